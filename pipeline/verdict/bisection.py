"""Which releases to run in order to find where a bug began and ended, and what their outcomes then say."""

from collections.abc import Callable, Mapping, Sequence

from pipeline.verdict.binary_search import BinarySearch, Side
from store.findings import Outcome, Span

Probe = Callable[[Sequence[str]], list[Outcome]]
_FAILING = (Outcome.BUG, Outcome.OTHER_FAILURE)


def span_of(ladder: Sequence[str], known: Mapping[str, Outcome]) -> Span:
    """For the latest stretch of releases with the bug, of which ``known`` has at least one."""
    outcomes = [known.get(release) for release in ladder]
    last_bug = max(index for index, outcome in enumerate(outcomes) if outcome == Outcome.BUG)
    last_failure = max(index for index, outcome in enumerate(outcomes) if outcome in _FAILING)
    passes = [index for index, outcome in enumerate(outcomes) if outcome == Outcome.PASS]
    fixed_in = next((ladder[index] for index in passes if index > last_failure), None)
    last_pass = max((index for index in passes if index < last_bug), default=None)
    if last_pass is None:
        return Span(fixed_in)
    first_bug = outcomes.index(Outcome.BUG, last_pass)
    regressed = outcomes[-1] == Outcome.BUG and Outcome.BUG in outcomes[:last_pass]
    is_pinned = regressed or None not in outcomes[last_pass:first_bug]
    return Span(fixed_in, ladder[first_bug] if is_pinned else None, regressed)


def _narrow(probe: Probe, between: Sequence[str], side_of: Callable[[Outcome], Side], width: int) -> None:
    """Probes ``width`` releases at a time, until it is known where the change lies."""
    search = BinarySearch(len(between), most_skips=len(between))
    while chosen := search.next(width):
        for index, outcome in zip(chosen, probe([between[index] for index in chosen]), strict=True):
            if search.wants(index):
                search.report(index, side_of(outcome))


def _find_start(probe: Probe, ladder: Sequence[str], known: Mapping[str, Outcome], bug: int, width: int) -> None:
    """Going back, a release that lacks the API ends the stretch as surely as one that passes."""
    start = max((index + 1 for index in range(bug) if known.get(ladder[index]) == Outcome.PASS), default=0)
    _narrow(probe, ladder[start:bug], lambda outcome: Side.AFTER if outcome == Outcome.BUG else Side.BEFORE, width)


def probe_fixed(probe: Probe, ladder: Sequence[str], known: Mapping[str, Outcome], width: int) -> None:
    """For a bug that some release in ``known`` shows, and that the current one does not."""

    def side_of_fix(outcome: Outcome) -> Side:
        return {Outcome.CANNOT_RUN: Side.NEITHER, Outcome.PASS: Side.AFTER}.get(outcome, Side.BEFORE)

    last_failure = max(ladder.index(release) for release, outcome in known.items() if outcome in _FAILING)
    last_bug = max(ladder.index(release) for release, outcome in known.items() if outcome == Outcome.BUG)
    _narrow(probe, ladder[last_failure + 1 : -1], side_of_fix, width)
    _find_start(probe, ladder, known, last_bug, width)


def probe_broken(probe: Probe, ladder: Sequence[str], reported: str, width: int) -> None:
    """For a bug that the current release shows. Only a look at each release since the report finds a lost fix."""
    since = ladder[ladder.index(reported) :]
    known = dict(zip(since, probe(since), strict=True))
    if Outcome.PASS not in known.values():
        first_bug = next(release for release in since if known[release] == Outcome.BUG)
        _find_start(probe, ladder, known, ladder.index(first_bug), width)
