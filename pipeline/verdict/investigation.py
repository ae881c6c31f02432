"""Takes a case through its scripts and the ladder to a finding."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from pipeline.config.sweeping import VerdictConfig
from pipeline.environments.versions import series
from pipeline.sandbox.jobs import compiles
from pipeline.scripts import comparisons, demands
from pipeline.triage.claims import Claim
from pipeline.triage.triage import Case, held_for_review
from pipeline.verdict import hypotheses, judging, outcomes, undecided
from pipeline.verdict.adapting import adapt, adds_flags
from pipeline.verdict.hypotheses import Subject
from pipeline.verdict.judging import weakened
from pipeline.verdict.lab import Lab
from pipeline.verdict.outcomes import Lack, Obstacle
from pipeline.verdict.trial import Hypothesis, Trial
from store.findings import Finding, Kind, Outcome, Verdict
from store.runs import Capability

# Of several undecided scripts, the one whose verdict comes first here speaks for the issue.
_MOST_TELLING = (Verdict.NEEDS_PACKAGES, Verdict.NEEDS_HARDWARE, Verdict.NEEDS_FILES, Verdict.DIFFERENT_ERROR)
_MOST_RESEEDED = 2
_HIDDEN_BY_FORKS = frozenset({Claim.CRASH, Claim.HANG, Claim.INTERMITTENT})


@dataclass
class _Script:
    subject: Subject
    lacking: tuple[Obstacle, ...]
    trials: list[Trial] = field(default_factory=list)


def investigate(case: Case, lab: Lab, config: VerdictConfig) -> Finding:
    case = replace(case, finding=replace(case.finding, current=lab.release(lab.current)))
    lab.expects_hang = Claim.HANG in case.claims.in_title
    scripts: list[_Script] = []
    found: Finding | None = None
    for script, trial, place in _sightings(case, scripts, lab, config):
        judged = judging.judge(case.finding, trial, place)
        if judged and judged.verdict == Verdict.FIXED:
            judged = _challenged(judged, case, script, scripts)
        found = judged if judged and (not found or judged.verdict.decided) else found
        passes_now = trial.outcome(lab.current) == Outcome.PASS and not trial.hypothesis.open_ended
        if found and (found.verdict.decided or passes_now):
            break
    finding = undecided.with_logs(found or _undecided(case, scripts), lab)
    return _as_feature(finding) if finding.kind == Kind.FEATURE else finding


def _sightings(
    case: Case, scripts: list[_Script], lab: Lab, config: VerdictConfig
) -> Iterator[tuple[_Script, Trial, int]]:
    """Each trial that shows the bug, and where: all that do on the current release before any older one."""

    def start(script: _Script, found: Iterator[Hypothesis]) -> Iterator[Trial]:
        for hypothesis in found:
            repeated = any(each.hypothesis == hypothesis for each in script.trials)
            if not repeated and not adds_flags(hypothesis.repro.script, script.subject.candidate.repro.script):
                script.trials.append(trial := Trial(hypothesis, lab, config))
                trial.passes = config.flaky_runs if Claim.INTERMITTENT in case.claims.in_title else 1
                yield trial

    for candidate in case.candidates:
        adapted = adapt(candidate.repro, case.claims, lab)
        scripts.append(script := _Script(Subject(adapted.repro, candidate, case.claims, lab), adapted.lacking))
        for trial in start(script, hypotheses.stated(script.subject)):
            if trial.probe([lab.current]) == [Outcome.BUG]:
                yield script, trial, lab.current
    unseen = [(script, trial) for script in scripts if not _is_stuck(script) for trial in script.trials]
    for distance, place in enumerate(each for each in lab.outward if each != lab.current):
        for script, trial in list(unseen):
            too_far = lab.near and distance >= config.costly_releases and demands.starts_interpreters(trial.script)
            if not too_far and trial.probe([place]) == [Outcome.BUG]:
                unseen.remove((script, trial))
                yield script, trial, place
    for script in (each for each in scripts if not _is_stuck(each)):
        for trial in start(script, hypotheses.learned(script.subject)):
            yield script, trial, next(place for place in lab.near if trial.probe([place]) == [Outcome.BUG])
    # So far each release has had one seed, with which a bug may happen not to show.
    seeds = config.flaky_runs if Claim.INTERMITTENT in case.claims else 2 * config.repeats
    for script, trial in (each for each in unseen[:_MOST_RESEEDED] if demands.is_random(each[1].script)):
        for place in dict.fromkeys((lab.current, lab.outward[0])):
            if trial.outcome(place) == Outcome.PASS and Outcome.BUG in trial.sample([place], range(seeds)):
                yield script, trial, place
    for script, trial in (each for each in unseen[:1] if _deserves_cold_try(case, scripts, *each)):
        for place in dict.fromkeys((lab.current, lab.outward[0])):
            if trial.sample([place], cold=True) == [Outcome.BUG]:
                yield script, trial, place


def _deserves_cold_try(case: Case, scripts: Sequence[_Script], script: _Script, trial: Trial) -> bool:
    """A fork can hide a bug. So new processes get a try before the reporter is told that it showed nowhere, and
    wherever threads or the interpreter's shutdown are a likely cause."""
    shown = any(Outcome.BUG in other.measured.values() for each in scripts for other in each.trials)
    if shown or demands.starts_interpreters(trial.script):
        return False
    passes = trial.outcome(trial.lab.current) == Outcome.PASS and not (script.lacking or trial.hypothesis.open_ended)
    return passes or bool(case.claims.anywhere & _HIDDEN_BY_FORKS)


def _is_stuck(script: _Script) -> bool:
    """Whether what stops it on the current release would stop it on every other."""
    stopped = outcomes.obstacle(script.subject.lab.now(script.subject.repro.script))
    return bool(stopped and stopped.lack not in (Lack.API, Lack.TOOL))


def _challenged(finding: Finding, case: Case, shown_by: _Script, scripts: Sequence[_Script]) -> Finding:
    """A `fixed` finding, after everything that could speak against it."""
    lab, script = shown_by.subject.lab, shown_by.subject.repro.script
    current, fixed_in = lab.release(lab.current), finding.fixed_in or ""
    overruled = replace(finding, verdict=Verdict.INCONCLUSIVE, strong=False, fixed_in=None)
    if (reported := case.setting.release) and series(reported) > series(current):
        reason = f"It was reported on {reported}, which is newer than {current}, so a pass proves nothing."
        return replace(overruled, reason=reason)
    if reported and not Version(reported).is_prerelease and Version(reported) >= Version(fixed_in):
        reason = f"The script passes from {fixed_in}, yet the report is about {reported}, so it may be another bug."
        return replace(overruled, reason=reason)
    if failing := _still_failing(shown_by, scripts):
        reason = f"One script passes from {fixed_in}, but {failing}."
        return replace(overruled, verdict=Verdict.DIFFERENT_ERROR, reason=reason)
    later = [each for each in case.thread.confirmations if each.speaks_against(fixed_in)]
    unrun = [each.subject.candidate for each in scripts if _is_stuck(each)] + [each for each, _ in case.held]
    unrun = [each for each in unrun if each.by_reporter and not each.undefined]
    device = next((each.what for each in shown_by.lacking if each.lack == Lack.HARDWARE), case.setting.platform)
    cut = next((each.what for each in shown_by.lacking if each.lack == Lack.PACKAGE), None)
    ours, theirs = lab.now(script).hardware, case.setting.gpu
    other_gpu = ours and theirs and not re.search(rf"\b{theirs}\b", ours)
    works = lab.ladder[lab.current].capabilities
    scalar = Capability.INDUCTOR in works and Capability.VECTORS not in works and compiles(script)
    return weakened(
        replace(finding, dissent=bool(later)),
        f"A comment confirms the bug, and may be about {fixed_in} or later." if later else "",
        f"The script in {unrun[0].repro.origin} could not be run." if unrun else "",
        f"It was not tested with {device}." if device and not lab.gpus_for(script) else "",
        f"It passed on {ours}, and the report is about a {theirs}." if other_gpu else "",
        f"It was not tested with {cut}." if cut else "",
        f"Inductor cannot vectorize in the environment of {current}." if scalar else "",
        "The script was derived from a test's name, and is not that test." if shown_by.subject.repro.derived else "",
    )


def _still_failing(shown_by: _Script, scripts: Sequence[_Script]) -> str | None:
    lab = shown_by.subject.lab
    for script in scripts:
        subject = script.subject
        now = lab.now(subject.repro.script)
        doubtful = script.lacking or subject.candidate.undefined or subject.wants_error or outcomes.obstacle(now)
        if script is not shown_by and not now.succeeded and not doubtful:
            return f"the one in {subject.repro.origin} still fails: {outcomes.describe(now).rstrip('.')}"
    repro = shown_by.subject.repro
    compared = comparisons.assert_compiled_matches_eager(repro)
    if compared != repro and outcomes.check_failed(lab.now(compared.script), comparisons.WRONG_RESULT):
        return "its compiled result now differs from the eager one"
    return None


def _undecided(case: Case, scripts: Sequence[_Script]) -> Finding:
    if held := next(((each, flags) for each, flags in case.held if each.by_reporter), None):
        return held_for_review(case.finding, *held)
    speaking = [scripts[0], *(each for each in scripts[1:] if each.subject.candidate.by_reporter)]
    findings = [undecided.explain(case, each.subject, each.lacking, each.trials) for each in speaking]
    whole = [each for each in findings if each.verdict != Verdict.NEEDS_REPRODUCTION] or findings
    return next((each for verdict in _MOST_TELLING for each in whole if each.verdict == verdict), whole[0])


def _as_feature(finding: Finding) -> Finding:
    """A script cannot show that all of a request was met."""
    if finding.verdict == Verdict.FIXED:
        return weakened(finding, "It is a feature request, and may ask for more than its script shows.")
    if finding.verdict.still_broken or finding.verdict == Verdict.NEEDS_REVIEW:
        return finding
    reason = "It is a feature request, and its script shows neither that it is still open nor that it was met."
    return replace(judging.noted(finding, finding.reason), verdict=Verdict.NOT_ACTIONABLE, reason=reason, needs=())
