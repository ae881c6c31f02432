"""Every reason for and against `fixed`.

A fix is considered when some release has shown the bug, and the current one passes: it gets past the statements that
showed it, or raises the correct error there. It is strong unless a row of `VETOES` applies.
docs/verdicts.md lists the rows, and a test keeps that list true.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum

from pipeline.notes import Code
from pipeline.verdict.chance import chance_of_luck
from pipeline.verdict.evidence import Circumstances, Evidence, Rightness, SubmissionChecks, Tested
from store.findings import Kind, Outcome, Verdict
from store.notes import Note
from store.repros import Source
from store.symptoms import SymptomKind

REQUESTS = {Kind.FEATURE: "a feature request", Kind.DOCS: "about documentation"}
_UNJUDGED = (Rightness.BETTER_THAN_A_CRASH, Rightness.REWORDED)


@dataclass(frozen=True)
class FixEvidence:
    """The fix that is being considered."""

    evidence: Evidence
    tested: Tested
    last_bad: str
    fixed_in: str

    @property
    def around(self) -> Circumstances:
        return self.evidence.circumstances

    @property
    def submission(self) -> SubmissionChecks:
        """Nothing is doubted in a script that was not submitted."""
        return self.evidence.submission or SubmissionChecks()

    @property
    def baseline(self) -> str:
        """The release on which the bug's rate was measured."""
        bad = [release for release, outcome in self.evidence.outcomes.items() if outcome == Outcome.BUG]
        return max(bad, key=lambda release: self.tested.ratio(release)[1])


class Effect(Enum):
    """The verdict that is left when a veto applies. The first is the gravest."""

    UNPROVEN = Verdict.INCONCLUSIVE
    STILL_FAILS = Verdict.DIFFERENT_ERROR
    WEAK = Verdict.FIXED


_Values = Mapping[str, object] | bool  # whether it applies, or the parameters of its note if it does


@dataclass(frozen=True)
class Veto:
    code: Code
    effect: Effect
    applies: Callable[[FixEvidence], _Values]

    def note(self, fix: FixEvidence) -> Note | None:
        values = self.applies(fix)
        if not values:
            return None
        known = {"noun": fix.evidence.noun, "current": fix.evidence.current}
        known |= {"last_bad": fix.last_bad, "fixed_in": fix.fixed_in}
        used = {name: value for name, value in known.items() if f"{{{name}}}" in self.code.value}
        return self.code(**used, **(values if isinstance(values, Mapping) else {}))


def _reported(fix: FixEvidence) -> dict[str, object]:
    setting = fix.evidence.setting
    return {"reported": setting.release or ("main" if setting.on_main else f"the torch of {setting.filed}")}


def _report_is_newer(fix: FixEvidence) -> _Values:
    return fix.evidence.setting.is_newer_than(fix.evidence.current) and _reported(fix)


def _report_has_the_fix(fix: FixEvidence) -> _Values:
    return fix.evidence.setting.may_include(fix.fixed_in) and _reported(fix)


def _reported_release_passes(fix: FixEvidence) -> _Values:
    reported = fix.evidence.setting.release
    return fix.evidence.outcomes.get(reported or "") == Outcome.PASS and _reported(fix)


def _too_rare(fix: FixEvidence) -> _Values:
    shown_in, runs = fix.tested.ratio(fix.baseline)
    passes = fix.tested.ratio(fix.evidence.current)[1]
    is_luck = shown_in < runs and chance_of_luck(shown_in, runs, passes) > 1 - fix.evidence.confidence
    return is_luck and {"shown_in": shown_in, "runs": runs, "release": fix.baseline, "passes": passes}


def _no_cold_pass(fix: FixEvidence) -> _Values:
    return not any(sample.cold and sample.outcome == Outcome.PASS for sample in fix.tested.on(fix.evidence.current))


def _other_script_fails(fix: FixEvidence) -> _Values:
    for tried in () if fix.evidence.submission else fix.evidence.tried:
        is_excused = tried.lacking or tried.stopped or tried.may_raise or not tried.is_whole
        if tried.failure and tried.repro and not is_excused:
            return {"origin": tried.repro.origin.label, "ending": tried.failure}
    return False


def _error_remains(fix: FixEvidence) -> _Values:
    """One that is caught, or that has an excuse: it may be a control's, or the fault of a script that was replaced."""
    for tried in fix.evidence.tried:
        if tried.repro and tried.is_whole and not tried.stopped and (ending := tried.failure or tried.swallowed):
            return {"origin": tried.repro.origin.label, "ending": ending}
    return False


def _unfinished_runs(fix: FixEvidence) -> _Values:
    return any(sample.outcome == Outcome.CANNOT_RUN for sample in fix.tested.on(fix.evidence.current))


def _dissent(fix: FixEvidence) -> _Values:
    return any(confirmation.speaks_against(fix.fixed_in) for confirmation in fix.evidence.thread.confirmations)


def _unrun_script(fix: FixEvidence) -> _Values:
    whole = (tried for tried in fix.evidence.tried if tried.by_reporter and tried.is_whole)
    unrun = [
        tried.posted.origin.label for tried in whole if tried.posted and (tried.flags or tried.stopped or tried.lacking)
    ]
    return _listing("origin", (*unrun, *fix.evidence.unread)[:1])


def _other_gpu(fix: FixEvidence) -> _Values:
    ours, theirs = fix.around.hardware, fix.evidence.setting.gpu
    words = ours.replace("-", " ").replace(",", " ").split()
    return bool(ours and theirs and theirs not in words) and {"ours": ours, "theirs": theirs}


def _packages_differ(fix: FixEvidence) -> _Values:
    builds = {build.release: build for build in fix.evidence.ladder}
    changed = set(builds[fix.last_bad].packages) ^ set(builds[fix.fixed_in].packages)
    return bool(changed) and {"packages": ", ".join(sorted({name for name, _ in changed}))}


def _pollution_unruled(fix: FixEvidence) -> _Values:
    return next(({"company": company, "ending": ending} for company, ending in fix.around.pollution_unruled), False)


def _is(*kinds: SymptomKind) -> Callable[[FixEvidence], bool]:
    return lambda fix: fix.tested.hypothesis.symptom.kind in kinds


def _listing(name: str, items: tuple[str, ...]) -> _Values:
    return bool(items) and {name: " and ".join(items)}


def _given(name: str, value: object) -> _Values:
    return bool(value) and {name: value}


VETOES = (
    Veto(Code.REPORT_IS_NEWER, Effect.UNPROVEN, _report_is_newer),
    Veto(Code.REPORT_HAS_THE_FIX, Effect.UNPROVEN, _report_has_the_fix),
    Veto(Code.TOO_RARE, Effect.UNPROVEN, _too_rare),
    Veto(Code.NO_COLD_PASS, Effect.UNPROVEN, _no_cold_pass),
    Veto(Code.OBSERVING_CHANGED_IT, Effect.UNPROVEN, lambda fix: fix.around.observing_changed_it),
    Veto(Code.OTHER_SCRIPT_FAILS, Effect.STILL_FAILS, _other_script_fails),
    Veto(Code.DIFFERS_FROM_EAGER, Effect.STILL_FAILS, lambda fix: fix.around.differs_from_eager),
    Veto(Code.UNQUOTED, Effect.WEAK, lambda fix: not fix.tested.hypothesis.symptom.reported),
    Veto(Code.REPORTED_RELEASE_PASSES, Effect.WEAK, _reported_release_passes),
    Veto(Code.ONLY_CHANGED, Effect.WEAK, lambda fix: fix.tested.hypothesis.only_changed),
    Veto(Code.UNJUDGED_ERROR, Effect.WEAK, lambda fix: fix.tested.hypothesis.rightness in _UNJUDGED),
    Veto(Code.AT_A_LIMIT, Effect.WEAK, _is(SymptomKind.HANG, SymptomKind.MEMORY)),
    Veto(Code.COUNTED_RECOMPILES, Effect.WEAK, _is(SymptomKind.RECOMPILE)),
    Veto(Code.UNFINISHED_RUNS, Effect.WEAK, _unfinished_runs),
    Veto(Code.UNCOMPARED, Effect.WEAK, lambda fix: _given("why", fix.around.uncompared)),
    Veto(Code.NEIGHBOUR, Effect.WEAK, lambda fix: _listing("how", fix.around.neighbours)),
    Veto(Code.OTHER_SYMPTOM, Effect.WEAK, lambda fix: _listing("what", fix.tested.hypothesis.remaining[:1])),
    Veto(Code.DISSENT, Effect.WEAK, _dissent),
    Veto(Code.UNRUN_SCRIPT, Effect.WEAK, _unrun_script),
    Veto(Code.ERROR_REMAINS, Effect.WEAK, _error_remains),
    Veto(Code.UNTESTED_WITH, Effect.WEAK, lambda fix: _listing("what", fix.around.lacking)),
    Veto(Code.OTHER_GPU, Effect.WEAK, _other_gpu),
    Veto(Code.PACKAGES_DIFFER, Effect.WEAK, _packages_differ),
    Veto(Code.SCALAR_KERNELS, Effect.WEAK, lambda fix: fix.around.compiles and fix.evidence.ladder[-1].is_scalar),
    Veto(Code.READS_VERSION, Effect.WEAK, lambda fix: fix.around.reads_version),
    Veto(Code.GUESSED_SCRIPT, Effect.WEAK, lambda fix: fix.around.is_guess),
    Veto(Code.DERIVED_SCRIPT, Effect.WEAK, lambda fix: fix.tested.hypothesis.repro.origin.source == Source.TEST_NAME),
    Veto(Code.TWO_CHECKOUTS, Effect.WEAK, lambda fix: fix.around.two_checkouts),
    Veto(Code.POLLUTION_UNRULED, Effect.WEAK, _pollution_unruled),
    Veto(
        Code.ASKS_FOR_MORE,
        Effect.WEAK,
        lambda fix: fix.evidence.kind in REQUESTS and {"what": REQUESTS[fix.evidence.kind]},
    ),
    Veto(Code.LISTS_MORE, Effect.WEAK, lambda fix: fix.evidence.lists_more),
    Veto(Code.NOT_THE_QUOTED_ERROR, Effect.WEAK, lambda fix: not fix.submission.is_quoted),
    Veto(Code.OFF_TOPIC, Effect.WEAK, lambda fix: not fix.submission.is_on_topic),
)
