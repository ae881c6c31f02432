"""A binary search over builds, of which some cannot tell. It runs nothing: its caller asks what to try, and reports."""

from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise


class Side(Enum):
    BEFORE = auto()  # it behaves as the older end does
    AFTER = auto()
    NEITHER = auto()


@dataclass
class Halving:
    """Over the builds 0 to ``count`` - 1. The two ends lie just outside, and are taken to differ."""

    count: int
    most_skips: int
    skipped: set[int] = field(default_factory=set)
    low: int = -1  # the last that is known to be before the change
    high: int = field(init=False)

    def __post_init__(self) -> None:
        self.high = self.count

    @property
    def untold(self) -> range:
        """The builds that may be on either side."""
        return range(self.low + 1, self.high)

    def wants(self, build: int) -> bool:
        in_the_way = self.skipped.intersection(self.untold)
        return build in self.untold and build not in in_the_way and len(in_the_way) <= self.most_skips

    def next(self) -> int | None:
        """None when it is over. Broken builds come in stretches, so it keeps away from those that it has met."""
        known = sorted({self.low, self.high, *self.skipped.intersection(self.untold)})
        _, start, end = max((end - start, start, end) for start, end in pairwise(known))
        middle = (start + end) // 2
        return middle if self.wants(middle) else None

    def report(self, build: int, side: Side) -> None:
        if side == Side.NEITHER:
            self.skipped.add(build)
        elif side == Side.BEFORE:
            self.low = build
        else:
            self.high = build
