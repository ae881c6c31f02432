"""Gathers what could speak against a script's verdict: its plain form, its neighbours, and the other scripts."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code
from pipeline.scripts import comparisons, demands, imports
from pipeline.symptoms import failures, lines, outcomes
from pipeline.symptoms.claims import Claims
from pipeline.symptoms.exposing import exposed
from pipeline.symptoms.obstacles import Lack, Obstacle, obstacle, obstacle_in
from pipeline.symptoms.rows import IN_RESULT, RowKind, rows_of
from pipeline.verdict.adapting import adds_flags
from pipeline.verdict.evidence import Circumstances, Tried
from pipeline.verdict.expecting import expected_symptom
from pipeline.verdict.histories import ScriptRuns
from pipeline.verdict.neighbours import showing_neighbours
from pipeline.verdict.search import ScriptForms
from pipeline.verdict.trial import LONGEST_OUTPUT, Trial
from store.findings import Outcome
from store.observations import Difference
from store.repros import Repro
from store.runs import Mode, Run
from store.symptoms import Symptom, SymptomKind


def tried(script: ScriptForms, claims: Claims, runs: IssueRuns, text_match: float) -> Tried:
    """What became of a script on the current release."""
    form, lacking = script.forms[0], script.lacking
    run, candidate, posted = form.now, form.candidate, form.candidate.repro
    stopped = obstacle(run)
    modules = {lack.what for lack in (stopped, *lacking) if lack and lack.lack == Lack.PACKAGE}
    installed = {name for name, _ in runs.environments[runs.current].packages}
    modules |= imports.used_third_party(posted.script) - installed if modules else set()
    symptom, made = expected_symptom(form, claims), list(filter(None, map(form.on, runs.releases)))
    judged = [(other.release, outcomes.outcome(other, symptom, text_match)) for other in made if symptom]
    if any(outcome == Outcome.BUG for _, outcome in judged):
        symptom, judged = None, []  # it showed, and there was a reason not to take it for the bug
    caught = (row for row in rows_of(run) if row.is_caught and not row.eager_error and not obstacle_in(row.chain))
    unexplained = (row.text for row in caught if row.kind == RowKind.CHECK or failures.is_inside_torch(row.chain))
    return Tried(
        posted,
        form.repro,
        candidate.by_reporter,
        is_whole=not candidate.undefined,
        is_idle=candidate.idle,
        stopped=stopped,
        lacking=tuple(lacking),
        packages=tuple(sorted(map(imports.package_of, modules))),
        failure="" if run.succeeded else failures.describe(run).rstrip("."),
        swallowed=next(unexplained, ""),
        may_raise=claims.wants_error(form.repro.script),
        expected=symptom,
        outcomes=tuple(judged),
        outputs=_outputs(run, [other for other in made if other.release in runs.near]),
    )


def _outputs(now: Run, near: Sequence[Run]) -> tuple[tuple[str, str], ...]:
    differing = [run for run in near if run.succeeded and lines.differ(run.stdout, now.stdout)][:1]
    shown = (*differing, now) if differing or now.stdout.strip() else ()
    return tuple((run.release, run.stdout[:LONGEST_OUTPUT]) for run in shown)


def circumstances(trial: Trial, claims: Claims, lacking: Sequence[Obstacle], form: ScriptRuns) -> Circumstances:
    script, current = trial.hypothesis.repro.script, trial.runs.current
    now = trial.run(current)
    around = Circumstances(
        lacking=tuple(dict.fromkeys(lack.what for lack in lacking)),
        hardware=now.hardware,
        compiles=demands.compiles(script),
        reads_version=demands.reads_version(script),
        is_guess=form.is_guess,
    )
    if trial.outcome(current) not in (Outcome.BUG, Outcome.PASS):
        return around
    last_bad = [release for release, outcome in trial.measured.items() if outcome == Outcome.BUG][-1]
    deciding = [trial.run(release) for release in dict.fromkeys((last_bad, current))]
    right_output = form.eager_lines(current) or [] if last_bad == current else lines.lines_in(now.stdout)
    # To raise an error that the script catches for comparison would make it fail for the wrong reason.
    shows_a_control = trial.hypothesis.doubt == Code.MAY_BE_A_CONTROL and now.succeeded
    plain = None if shows_a_control else _plain_form(trial, deciding, right_output)
    changed = not plain and _observing_changed_it(trial, deciding)
    around = replace(around, plain=plain, only_observed=not plain, observing_changed_it=changed)
    if plain and plain[1].check == comparisons.WRONG_RESULT:
        around = replace(around, asserted=_plainly_asserted(trial, plain[0].script, deciding))
    if last_bad == current:
        return around
    differs = any(twin.difference in (Difference.SHAPE, Difference.VALUES) for twin in failures.twins(now))
    is_new = differs and not any(twin.difference in IN_RESULT for twin in failures.twins(trial.run(last_bad)))
    neighbours = showing_neighbours(trial, last_bad, claims)
    return replace(around, differs_from_eager=is_new, uncompared=_uncompared(now, trial), neighbours=neighbours)


def _uncompared(now: Run, trial: Trial) -> str:
    """A wrong result is gone only if every call agrees. After an error, one call that agrees will do."""
    symptom = trial.hypothesis.symptom
    twins = [twin for twin in failures.twins(now) if twin.line in symptom.lines]
    if symptom.kind != SymptomKind.WRONG_RESULT and not all(twin.why for twin in twins):
        return ""
    return next((twin.why for twin in twins if twin.why), "")


def _unobserved(trial: Trial, script: str, like: Run) -> Run:
    job = trial.runs.job(script, like.release, like.key.attempt, cold=like.key.mode == Mode.COLD)
    return trial.runs.make([replace(job, observing=False)])[0]


def _plain_form(trial: Trial, deciding: Sequence[Run], right_output: Sequence[str]) -> tuple[Repro, Symptom] | None:
    """A form of the script that, unobserved, has the outcomes of ``deciding``. The first of those showed the bug."""
    hypothesis = trial.hypothesis
    if deciding[0].limit or hypothesis.symptom.check:
        forms = [(hypothesis.repro, hypothesis.symptom)]
    else:
        forms = list(exposed(hypothesis.repro, hypothesis.symptom, deciding[0], right_output))
    for repro, symptom in forms:
        symptom = replace(symptom, correct_error=hypothesis.symptom.correct_error)
        if not adds_flags(repro.script, hypothesis.repro.script) and _ends_alike(trial, repro, symptom, deciding):
            return repro, symptom
    return None


def _ends_alike(trial: Trial, repro: Repro, symptom: Symptom, deciding: Sequence[Run]) -> bool:
    for run in deciding:
        if run.limit:
            continue  # it would take as long again
        plain = _unobserved(trial, repro.script, run)
        if outcomes.outcome(plain, symptom, trial.config.text_match) != trial.judge(run):
            return False
    return True


def _plainly_asserted(trial: Trial, script: str, deciding: Sequence[Run]) -> str:
    """The script with `assert_close` in place of our helpers, if that fails and passes where they do."""

    def agrees(asserted: str, like: Run) -> bool:
        run = _unobserved(trial, asserted, like)
        return failures.is_own_assertion(failures.failure(run)) if trial.judge(like) == Outcome.BUG else run.succeeded

    forms = (comparisons.without_helpers(script, form) for form in (*comparisons.CLOSE, comparisons.EQUAL))
    return next((asserted for asserted in forms if all(agrees(asserted, run) for run in deciding)), "")


def _observing_changed_it(trial: Trial, deciding: Sequence[Run]) -> bool:
    """Whether the script, exactly as it is written, ends otherwise. A flaky one may do that by itself."""
    shown, runs = trial.ratio(deciding[0].release)
    script = trial.hypothesis.repro.script
    return shown == runs and any(run.succeeded != _unobserved(trial, script, run).succeeded for run in deciding)
