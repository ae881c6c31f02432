"""The order in which a sweep takes its cases."""

from collections.abc import Mapping, Sequence

from pipeline.scripts import demands, imports
from pipeline.scripts.demands import compiles
from pipeline.triage.triage import Case
from store.findings import Kind
from store.symptoms import SymptomKind

# Seconds of runs for a script that has no past, going by the reference issues.
_LONG, _INDUCTOR, _COMPILING, _PLAIN = 60.0, 50.0, 15.0, 3.0


def _script(case: Case) -> str:
    return case.candidates[0].repro.script if case.candidates else ""


def _expected_seconds(case: Case, past: Mapping[str, float]) -> float:
    return sum(past.get(candidate.repro.digest, 0) for candidate in case.candidates) or _new_seconds(case)


def _new_seconds(case: Case) -> float:
    if SymptomKind.HANG in case.claims.in_title or any(
        demands.starts_interpreters(candidate.repro.script) for candidate in case.candidates
    ):
        return _LONG
    if demands.uses_inductor(_script(case)):
        return _INDUCTOR
    return _COMPILING if compiles(_script(case)) else _PLAIN


def _promise(case: Case) -> float:
    """Roughly how likely its runs are to decide it."""
    blocked = imports.third_party(_script(case)) or demands.accelerator(_script(case)) or case.setting.platform
    odds = (1.0 if case.claims.errors else 0.6) * (1.0 if case.finding.kind == Kind.BUG else 0.3)
    return odds * (0.1 if blocked or not case.candidates else 1.0)


def longest_first(cases: Sequence[Case], past: Mapping[str, float]) -> list[Case]:
    """So that no long case is left to run by itself at the end. ``past`` has seconds by script digest."""
    return sorted(cases, key=lambda case: -_expected_seconds(case, past))


def most_valuable_first(cases: Sequence[Case], past: Mapping[str, float]) -> list[Case]:
    """For a sweep with a budget: what was never run before what was, then by verdicts expected per second."""

    def value(case: Case) -> tuple[bool, float]:
        is_new = not (case.candidates and case.candidates[0].repro.digest in past)
        return is_new, _promise(case) / (_expected_seconds(case, past) + _PLAIN)

    return sorted(cases, key=value, reverse=True)
