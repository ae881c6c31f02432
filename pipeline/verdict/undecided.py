"""What to say when no release has shown the bug."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from pipeline.environments.versions import OLDEST, series
from pipeline.sandbox.jobs import compiles
from pipeline.scripts import imports, repairs
from pipeline.triage.claims import Claim
from pipeline.triage.triage import Case
from pipeline.verdict import hypotheses, outcomes, printed
from pipeline.verdict.hypotheses import Subject
from pipeline.verdict.judging import noted, with_evidence
from pipeline.verdict.lab import Lab
from pipeline.verdict.outcomes import Lack, Obstacle
from pipeline.verdict.trial import Trial
from store.findings import Finding, Outcome, Repro, Verdict

_LONGEST_OUTPUT = 4000
_LOGS = {"TORCH_LOGS": "dynamo,aot,inductor,graph_breaks,recompiles", "TORCHDYNAMO_VERBOSE": "1"}


def explain(case: Case, subject: Subject, lacking: Sequence[Obstacle], trials: Sequence[Trial]) -> Finding:
    """The finding for one script. ``trials`` are its own, and ``lacking`` is what it was run without."""
    lab, script = subject.lab, subject.repro.script
    now, release = lab.now(script), lab.release(lab.current)
    passing = [each for each in trials if each.outcome(lab.current) == Outcome.PASS and not each.hypothesis.open_ended]
    finding = replace(
        case.finding, repro=subject.repro, observed_error=None if now.succeeded else outcomes.describe(now)
    )
    if shown := next(iter(passing or trials), None):
        finding = with_evidence(finding, shown) if passing or shown.script == script else finding
    stopped = outcomes.obstacle(now)
    platform = [Obstacle(Lack.HARDWARE, case.setting.platform)] if case.setting.platform else []
    waiting = [each for each in (*filter(None, [stopped]), *lacking, *platform) if each.lack in _WAITS]
    if waiting and not (waiting == platform and lab.gpus_for(script)):
        posted = subject.candidate.repro
        return _waiting(replace(finding, repro=posted, symptom=None, releases=()), waiting, posted)
    if stopped and stopped.lack == Lack.NAME:
        return replace(finding, verdict=Verdict.NEEDS_REPRODUCTION, reason=f"The script is incomplete: {stopped.what}.")
    if stopped:
        reason = f"torch {release} cannot run the script, and no release showed the bug: {outcomes.describe(now)}."
        return replace(finding, verdict=Verdict.INCONCLUSIVE, reason=reason)
    if not now.succeeded and not passing:
        reason = f"It fails on {release}, but not in a way that the report describes: {outcomes.describe(now)}."
        return replace(finding, verdict=Verdict.DIFFERENT_ERROR, reason=reason)
    if Claim.TOOL in case.claims:
        reason = f"The script runs on {release}, but the report relies on a type checker or a sanitizer."
        return replace(finding, verdict=Verdict.INCONCLUSIVE, reason=reason)
    says_it_fails = hypotheses.may_learn(subject) and Claim.FAILURE in case.claims.in_title
    if passing or says_it_fails:
        return _no_baseline(finding, case, lab)
    return _only_prints(replace(finding, repro=subject.forms[-1]), subject.forms[-1].script, lab)


_WAITS = (Lack.PACKAGE, Lack.HARDWARE, Lack.FILE)


def _waiting(finding: Finding, waiting: Sequence[Obstacle], posted: Repro) -> Finding:
    first = min(waiting, key=lambda each: _WAITS.index(each.lack))
    if first.lack == Lack.PACKAGE:
        modules = {each.what for each in waiting if each.lack == Lack.PACKAGE} | imports.used_third_party(posted.script)
        needs = tuple(sorted(map(imports.package_of, modules)))
        reason = f"The script needs {', '.join(needs)}, which torchscrub installs only when you ask it to."
        return replace(finding, verdict=Verdict.NEEDS_PACKAGES, reason=reason, needs=needs)
    if first.lack == Lack.HARDWARE:
        need = finding.reported_device if first.what != "more memory" and finding.reported_device else first.what
        reason = f"It needs {need}, which no worker has, and the bug did not show without."
        return replace(finding, verdict=Verdict.NEEDS_HARDWARE, reason=reason, needs=(need,))
    reason = f"The script reads {first.what}, which the issue does not include."
    return replace(finding, verdict=Verdict.NEEDS_FILES, reason=reason, needs=(first.what,))


def _no_baseline(finding: Finding, case: Case, lab: Lab) -> Finding:
    release = lab.release(lab.current)
    reason = f"The script passes on {release}, but no release that was tried showed the bug, so that proves no fix."
    if not lab.current:
        reason = f"The script passes on {release}; with a single release there is no baseline and no bisection."
    needs: tuple[str, ...] = ()
    if (around := case.setting.around) and Version(around) >= OLDEST:
        major, minor = series(around)
        if all(series(each.release) != (major, minor) for each in lab.ladder):
            needs = (f"{major}.{minor}",)
            finding = noted(finding, f"It was reported around torch {needs[0]}, which is not among the releases.")
    return replace(finding, verdict=Verdict.NO_BASELINE, reason=reason, needs=needs)


def _only_prints(finding: Finding, script: str, lab: Lab) -> Finding:
    now, release = lab.now(script), lab.release(lab.current)
    finding = replace(finding, verdict=Verdict.INCONCLUSIVE)
    for place in lab.near:
        then = lab.run(script, place)
        if then.succeeded and printed.differ(then.stdout, now.stdout):
            outputs = ((then.release, then.stdout[:_LONGEST_OUTPUT]), (release, now.stdout[:_LONGEST_OUTPUT]))
            reason = f"Its output differs between {then.release} and {release}, and nothing tells which is right."
            return replace(finding, reason=reason, outputs=outputs)
    shown = ((release, now.stdout[:_LONGEST_OUTPUT]),) if now.stdout.strip() else ()
    reason = f"The script runs on {release}, but nothing in it or in the report tells the bug from correct behaviour."
    return replace(finding, reason=reason, outputs=shown)


def with_logs(finding: Finding, lab: Lab) -> Finding:
    """Runs an unclear failure of the compiler again with torch's logging on. The log stays with the run."""
    if finding.verdict != Verdict.DIFFERENT_ERROR or not finding.repro or not compiles(finding.repro.script):
        return finding
    lab.now(repairs.set_variables(finding.repro, _LOGS).script)
    return noted(finding, "The last run was made with TORCH_LOGS, and its log is kept.")
