"""Finds the tests that change another's result by running before it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from pipeline.ci import running
from pipeline.ci.running import Company
from store.runs import Run

Item = TypeVar("Item")
_Test = tuple[str, int]  # a file, and a place among its tests


@dataclass(frozen=True)
class Pollution:
    run: Run  # one in which the result was changed
    polluters: tuple[str, ...]  # empty when the search did not settle on any


def culprits(items: Sequence[Item], flips: Callable[[list[Item]], bool], most: int) -> list[Item] | None:
    """A few of ``items`` that flip the result, given that all together do and none do not.

    The last item of the shortest prefix that flips is needed. With it kept, the search repeats on what came before.
    """
    needed: list[Item] = []
    high = len(items)
    while high and len(needed) < most:
        low = 0
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if flips([*items[:middle], *needed]) else (middle, high)
        needed.insert(0, items[high - 1])
        if flips(needed):
            return needed
        high -= 1
    return None


def _as_company(tests: Sequence[_Test]) -> Company:
    company: dict[str, list[tuple[int, int]]] = {}
    for (file, _), adjacent in groupby(
        enumerate(tests), lambda occurrence: (occurrence[1][0], occurrence[1][1] - occurrence[0])
    ):
        places = [place for _, (_, place) in adjacent]
        company.setdefault(file, []).append((places[0], places[-1] + 1))
    return company


def search(
    files: Sequence[str], run: Callable[[Company, int], Run], differs: Callable[[Run], bool], most: int
) -> Pollution | None:
    """``run`` makes an attempt at the test after some others. None if all those of ``files`` change nothing."""
    whole = run(dict.fromkeys(files), 0)
    if not differs(whole):
        return None
    counts = running.report_of(whole).counts
    tests = [(file, place) for file in files for place in range(counts.get(file, 0))]
    found = culprits(tests, lambda some: differs(run(_as_company(some), 0)), most)
    # A test that merely fails now and then would lead the search to an innocent one.
    if found and all(differs(again := run(_as_company(found), attempt)) for attempt in (1, 2)):
        return Pollution(again, running.report_of(again).before)
    return Pollution(whole, ())


def shard_files(listing: str) -> list[str]:
    """From what `run_test.py --dry-run` prints, in the order it runs them. Its second batch is what it leaves out."""
    to_run = listing.split("Name: excluded")[0]
    names = re.findall(r"^ +((?:\w+/)*test_\w+)(?: \d+/\d+)?\s*$", to_run, re.MULTILINE)
    return list(dict.fromkeys(f"test/{name}.py" for name in names))
