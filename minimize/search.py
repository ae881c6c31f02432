"""Finds out which of a stage's edits the oracle accepts together.

A fixed number of trials is open at a time, and their answers are taken in the order in which they were opened. So
the result is the same for any number of workers. A trial that wins on a script which has changed meanwhile is not
believed, since edits interact: it is merged with the other such winners, and tried again.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from minimize.edits import Edit, conflicts
from minimize.judge import Judge


@dataclass(frozen=True)
class _Trial:
    edits: list[Edit]
    text: str
    after: int  # how many edits had been kept when it was opened


class Search:
    def __init__(self, text: str, build: Callable[[list[Edit], str], str | None], judge: Judge, window: int) -> None:
        """``build`` gives the candidate for some edits, or None if it is not worth a run against the best so far."""
        self._build, self._judge, self._window = build, judge, window
        self.history = [text]
        self.refused: list[Edit] = []  # each was tried by itself
        self._kept: list[Edit] = []
        self._waiting: deque[list[Edit]] = deque()
        self._open: deque[_Trial] = deque()
        self._winners: list[Edit] = []

    def run(self, edits: Sequence[Edit], together: bool) -> None:
        """With ``together``, all edits are tried at once, and a group that fails is tried in halves."""
        self._waiting.extend([list(edits)] if together else ([each] for each in edits))
        while self._fill():
            trial = self._open.popleft()
            if not self._judge.accepts(trial.text, [each.text for each in self._open]):
                self.refused += trial.edits * (len(trial.edits) == 1)
                self._split(trial.edits)
            elif trial.after < len(self._kept):
                self._winners += trial.edits
            else:
                self._keep(trial)

    def _keep(self, trial: _Trial) -> None:
        self._kept += trial.edits
        self.history.append(trial.text)
        for each in list(self._open):
            if any(conflicts(edit, trial.edits) for edit in each.edits) or not self._candidate(each.edits):
                self._open.remove(each)
                self._waiting.append(each.edits)

    def _candidate(self, edits: list[Edit]) -> str | None:
        return self._build([*self._kept, *edits], self.history[-1])

    def _split(self, edits: list[Edit]) -> None:
        if len(edits) > 1:
            half = len(edits) // 2
            self._waiting.extendleft([edits[half:], edits[:half]])

    def _fill(self) -> bool:
        # Winners wait for the other trials that are out of date, so that one run verifies them all.
        if self._winners and all(each.after == len(self._kept) for each in self._open):
            self._waiting.appendleft(self._winners)
            self._winners = []
        while self._waiting and len(self._open) < self._window:
            chosen: list[Edit] = []
            rivals: list[Edit] = []
            for edit in self._waiting.popleft():
                if not conflicts(edit, self._kept):
                    (rivals if conflicts(edit, chosen) else chosen).append(edit)
            if rivals:
                self._waiting.append(rivals)
            if chosen and (text := self._candidate(chosen)):
                self._open.append(_Trial(chosen, text, len(self._kept)))
            else:
                self._split(chosen)
        return bool(self._open)
