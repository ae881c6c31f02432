"""How long a stage will still take, going by what its issues have cost so far. Pure."""

from collections import Counter
from collections.abc import Mapping

from store.issues import IssueKey

_WEIGHT_OF_THE_GUESS = 1  # in issues: one that has ended counts as much
# The longer an issue has taken, the longer it is likely to go on. One that is overdue gets this share on top.
_OVERDUE = 0.5
_TELLING_ISSUES = 3


class Estimate:
    """``guesses`` are each issue's expected seconds. Issues with the same guess are taken to be alike."""

    def __init__(self, guesses: Mapping[IssueKey, float]) -> None:
        self._open = dict(guesses)
        self._open_alike = Counter(guesses.values())
        self._ended, self._spent = Counter[float](), dict.fromkeys(self._open_alike, 0.0)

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

    def _costs(self) -> dict[float, float]:
        """By guess. Where few alike have ended, the guess is scaled as all the others had to be."""
        pace = sum(self._spent.values()) / sum(guess * count for guess, count in self._ended.items())
        return {
            guess: (spent + _WEIGHT_OF_THE_GUESS * guess * pace) / (self._ended[guess] + _WEIGHT_OF_THE_GUESS)
            for guess, spent in self._spent.items()
        }
