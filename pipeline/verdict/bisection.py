"""Finds the releases at which a bug began and ended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from store.findings import Outcome

Probe = Callable[[Sequence[int]], list[Outcome]]


@dataclass(frozen=True)
class Span:
    """Places on the ladder."""

    introduced: int | None = None  # None when no release before the bug is known to pass
    fixed: int | None = None
    regressed: bool = False


def narrow(probe: Probe, low: int, high: int, after: Callable[[Outcome], bool], width: int) -> int:
    """The first place past ``low`` from which ``after`` holds, given that it does at ``high``.

    It probes ``width`` releases at a time, and steps over those that cannot run the script.
    """
    left = list(range(low + 1, high))
    while left:
        count = min(width, len(left))
        chosen = sorted({left[(len(left) * step) // (count + 1)] for step in range(1, count + 1)})
        told = [pair for pair in zip(chosen, probe(chosen), strict=True) if pair[1] != Outcome.CANNOT_RUN]
        low = max([low, *(place for place, outcome in told if not after(outcome))])
        high = min([high, *(place for place, outcome in told if place > low)])
        left = [place for place in left if low < place < high and place not in chosen]
    return high


def _introduction(probe: Probe, known: dict[int, Outcome], bug: int, width: int) -> int | None:
    """Where the stretch of releases with the bug that includes ``bug`` begins, if a passing one comes before it."""
    low = max((place for place, each in known.items() if place < bug and each == Outcome.PASS), default=-1)
    # Going back, a release that lacks the API ends the stretch as surely as one that passes.
    first = narrow(lambda places: [Outcome.PASS if each == Outcome.CANNOT_RUN else each for each in probe(places)],
                   low, bug, lambda outcome: outcome == Outcome.BUG, width)  # fmt: skip
    return first if first > 0 and probe([first - 1]) == [Outcome.PASS] else None


def span_of_fixed(probe: Probe, known: dict[int, Outcome], current: int, width: int) -> Span:
    """For a bug that some release in ``known`` shows, and that the current one does not."""
    bugs = [place for place, outcome in known.items() if outcome == Outcome.BUG]
    failing = [place for place, outcome in known.items() if outcome in (Outcome.BUG, Outcome.OTHER_FAILURE)]
    fixed = narrow(probe, max(failing), current, lambda outcome: outcome == Outcome.PASS, width)
    return Span(_introduction(probe, known, max(bugs), width), fixed)


def span_of_broken(probe: Probe, reported: int, current: int, width: int) -> Span:
    """For a bug that the current release shows. Only a look at each release since the report finds a lost fix."""
    since = range(reported, current + 1)
    known = dict(zip(since, probe(since), strict=True))
    last_pass = max((place for place in since if known[place] == Outcome.PASS), default=-1)
    first = min(place for place in since if place > last_pass and known[place] == Outcome.BUG)
    if last_pass < 0:
        return Span(_introduction(probe, known, first, width))
    return Span(first, regressed=any(known[place] == Outcome.BUG for place in since if place < last_pass))
