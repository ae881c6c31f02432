"""How long a stage will still take, going by what its issues have cost so far. Pure."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from store.issues import IssueKey

_WEIGHT_OF_THE_GUESS = 1  # in issues: one that has ended counts as much
# The longer an issue has taken, the longer it is likely to go on. One that is overdue gets this share on top.
_OVERDUE = 0.5
_TELLING_ISSUES = 3


class Guess(NamedTuple):
    """What an issue is expected to take. One that has a past may find any share of its runs in the store."""

    seconds: float
    has_past: bool = False


class Estimate:
    """Issues with the same guess are taken to be alike."""

    def __init__(self, guesses: Mapping[IssueKey, Guess]) -> None:
        self._open = dict(guesses)
        self._open_alike = Counter(guesses.values())
        self._ended, self._spent = Counter[Guess](), dict.fromkeys(self._open_alike, 0.0)

    def finish(self, key: IssueKey, seconds: float | None) -> None:
        """``seconds`` is None if they say nothing about the other issues."""
        guess = self._open.pop(key)
        self._open_alike[guess] -= 1
        if seconds is not None:
            self._ended[guess] += 1
            self._spent[guess] += seconds

    def seconds_left(self, under_way: Mapping[IssueKey, float]) -> float | None:
        """``under_way`` has the seconds that each has taken so far. None while there is too little to go by."""
        if self._ended.total() < _TELLING_ISSUES or not under_way:
            return None
        costs = self._costs()
        running = [(costs[self._open[key]], spent) for key, spent in under_way.items()]
        queued = sum(costs[guess] * count for guess, count in self._open_alike.items())
        queued -= sum(cost for cost, _ in running)
        rests = [max(cost - spent, _OVERDUE * spent) for cost, spent in running]
        return max((queued + sum(rests)) / len(under_way), *rests)

    def _pace(self, has_past: bool) -> float:
        """What such issues have taken, over what they were expected to."""
        ended = [guess for guess in self._ended if guess.has_past == has_past]
        expected = sum(guess.seconds * self._ended[guess] for guess in ended)
        return sum(self._spent[guess] for guess in ended) / expected if expected else 1.0

    def _costs(self) -> dict[Guess, float]:
        """Where few alike have ended, the guess is scaled as the others had to be."""
        paces = {has_past: self._pace(has_past) for has_past in (False, True)}
        costs = {}
        for guess, spent in self._spent.items():
            guessed = _WEIGHT_OF_THE_GUESS * guess.seconds * paces[guess.has_past]
            costs[guess] = (spent + guessed) / (self._ended[guess] + _WEIGHT_OF_THE_GUESS)
        return costs
