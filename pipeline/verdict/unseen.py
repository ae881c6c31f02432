"""The part of `decide` for a bug that no release has shown."""

from dataclasses import replace

from packaging.version import Version

from pipeline.environments import history
from pipeline.environments.versions import OLDEST, series
from pipeline.notes import Code
from pipeline.symptoms.obstacles import Lack
from pipeline.triage.triage import is_skipped, why_held
from pipeline.verdict.decision import Decision
from pipeline.verdict.evidence import Evidence, Tried
from store.findings import Verdict
from store.notes import Note

# Of several undecided scripts, the one whose verdict comes first here speaks for the issue.
_MOST_TELLING = (
    Verdict.NEEDS_REVIEW, Verdict.NEEDS_PACKAGES, Verdict.NEEDS_HARDWARE, Verdict.NEEDS_FILES, Verdict.DIFFERENT_ERROR,
)  # fmt: skip


def decide_unseen(evidence: Evidence) -> Decision:
    first, *others = evidence.tried
    speaking = [first, *(tried for tried in others if tried.by_reporter)]
    speaking.sort(key=lambda tried: is_skipped(tried.flags))  # so that the next held script is asked about
    decisions = [replace(_about(tried, evidence), speaker=tried) for tried in speaking]
    whole = [decision for decision in decisions if decision.verdict != Verdict.NEEDS_REPRODUCTION] or decisions
    return next((decision for verdict in _MOST_TELLING for decision in whole if decision.verdict == verdict), whole[0])


def _about(tried: Tried, evidence: Evidence) -> Decision:
    current = evidence.current
    if tried.flags:
        return Decision(Verdict.NEEDS_REVIEW, why_held(tried.flags))
    if waiting := _waiting(tried, evidence):
        return waiting
    if tried.stopped and tried.stopped.lack == Lack.NAME:
        return Decision(Verdict.NEEDS_REPRODUCTION, Code.INCOMPLETE(what=tried.stopped.what))
    if tried.stopped:
        ending = tried.failure or tried.stopped.what
        return Decision(Verdict.INCONCLUSIVE, Code.CANNOT_RUN(current=current, noun=evidence.noun, ending=ending))
    if ending := "" if tried.may_raise and tried.expected else tried.failure or tried.swallowed:
        return Decision(Verdict.DIFFERENT_ERROR, Code.FAILS_UNREPORTED(current=current, ending=ending))
    if tried.is_idle:
        return Decision(Verdict.NEEDS_REPRODUCTION, Code.IDLE_SCRIPT())
    if evidence.needs_tool:
        return Decision(Verdict.INCONCLUSIVE, Code.NEEDS_TOOL(current=current))
    if tried.expected:
        return _no_baseline(evidence)
    if not evidence.has_report:
        return Decision(Verdict.NO_BASELINE, Code.NEVER_FAILS())
    if len(tried.outputs) > 1:
        return Decision(Verdict.INCONCLUSIVE, Code.OUTPUTS_DIFFER(release=tried.outputs[0][0], current=current))
    return Decision(
        Verdict.INCONCLUSIVE, Code.NOTHING_TELLS(current=current), _about_missing(_missing_releases(evidence))
    )


def _waiting(tried: Tried, evidence: Evidence) -> Decision | None:
    lacks = {lack.lack: lack.what for lack in reversed((*filter(None, [tried.stopped]), *tried.lacking))}
    if Lack.PACKAGE in lacks:
        reason = Code.NEEDS_PACKAGES(noun=evidence.noun, packages=", ".join(tried.packages))
        return Decision(Verdict.NEEDS_PACKAGES, reason, needs=tried.packages)
    if fault := lacks.get(Lack.MACHINE):
        reason = Code.MACHINE_FAULT(current=evidence.current, noun=evidence.noun, fault=fault)
        return Decision(Verdict.NEEDS_HARDWARE, reason, needs=("CUDA",))
    if Lack.HARDWARE in lacks or Lack.MEMORY in lacks:
        need = evidence.device or lacks[Lack.HARDWARE] if Lack.HARDWARE in lacks else lacks[Lack.MEMORY]
        return Decision(Verdict.NEEDS_HARDWARE, Code.NEEDS_HARDWARE(hardware=need), needs=(need,))
    if file := lacks.get(Lack.FILE):
        return Decision(Verdict.NEEDS_FILES, Code.NEEDS_FILE(noun=evidence.noun, file=file), needs=(file,))
    return None


def _no_baseline(evidence: Evidence) -> Decision:
    about, around = {"noun": evidence.noun, "current": evidence.current}, evidence.setting.around
    reason = Code.NEVER_SHOWN(**about) if len(evidence.ladder) > 1 else Code.NO_OLDER_RELEASE(**about)
    if around and series(around) > series(evidence.current):
        wanted = _named(series(around))
        return Decision(Verdict.NO_BASELINE, Code.NEEDS_NEWER_RELEASE(**about, wanted=wanted), needs=(wanted,))
    missing = _missing_releases(evidence)
    return Decision(Verdict.NO_BASELINE, reason, _about_missing(missing), needs=missing)


def _missing_releases(evidence: Evidence) -> tuple[str, ...]:
    """Those likeliest to show the bug. One that was seen on main is often fixed before the next release."""
    if not (around := evidence.setting.around):
        return ()
    likeliest = [series(around), history.series_before(around) if Version(around).is_prerelease else None]
    in_use = {series(release) for release in evidence.releases}
    return tuple(
        _named(series_numbers)
        for series_numbers in likeliest
        if series_numbers and series_numbers not in in_use and series_numbers >= series(str(OLDEST))
    )


def _about_missing(missing: tuple[str, ...]) -> tuple[Note, ...]:
    return tuple(Code.RELEASE_MISSING(wanted=wanted) for wanted in missing[:1])


def _named(numbers: tuple[int, int]) -> str:
    return "{}.{}".format(*numbers)
