"""A binary search over releases, nightlies or commits that skips broken ones. Its caller makes the runs."""

from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise


class Side(Enum):
    BEFORE = auto()  # it behaves as the older end does
    AFTER = auto()
    NEITHER = auto()


@dataclass
class BinarySearch:
    """Over the builds 0 to ``count`` - 1. The two ends lie just outside, and are taken to differ."""

    count: int
    most_skips: int
    skipped: set[int] = field(default_factory=set)
    low: int = -1  # the last that is known to be before the change
    high: int = field(init=False)

    def __post_init__(self) -> None:
        self.high = self.count

    @property
    def undecided(self) -> range:
        """The builds that may be on either side."""
        return range(self.low + 1, self.high)

    def wants(self, build: int) -> bool:
        skipped = self.skipped.intersection(self.undecided)
        return build in self.undecided and build not in skipped and len(skipped) <= self.most_skips

    def next(self, count: int = 1) -> list[int]:
        """Up to ``count`` builds to try, the latest first, or none once it is over.

        They divide the widest gap, which keeps them away from skipped builds: broken ones come in stretches.
        """
        known = sorted({self.low, self.high, *self.skipped.intersection(self.undecided)})
        gap, start = max((end - start, start) for start, end in pairwise(known))
        spread = {start + gap * step // (count + 1) for step in range(1, count + 1)}
        return sorted(filter(self.wants, spread), reverse=True)

    def report(self, build: int, side: Side) -> None:
        if side == Side.NEITHER:
            self.skipped.add(build)
        elif side == Side.BEFORE:
            self.low = build
        else:
            self.high = build
