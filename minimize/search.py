"""Finds out which of a stage's edits the oracle accepts together.

A fixed number of trials is open at a time, and their answers are taken in the order in which they were opened. So
the result is the same for any number of workers. A trial that wins on a script which has changed meanwhile is not
believed, since edits interact: it is merged with the other such winners, and tried again.
"""

import copy
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from minimize.edits import Edit, conflicts

Build = Callable[[list[Edit], str], str | None]


@dataclass(frozen=True)
class OpenCandidate:
    edits: list[Edit]
    text: str
    after: int  # how many edits had been kept when it was opened
    likely: bool  # to be accepted


class EditSearch:
    """With ``together``, all edits are tried at once, and a group that fails is tried in halves."""

    def __init__(self, text: str, edits: Sequence[Edit], together: bool, build: Build, window: int) -> None:
        self._build, self._window = build, window
        self.history = [text]
        self.refused: list[Edit] = []  # each was tried by itself
        self.open: deque[OpenCandidate] = deque()
        self._kept: list[Edit] = []
        self._waiting = deque([(list(edits), True)] if together else (([edit], False) for edit in edits))
        self._winners: list[Edit] = []

    def fork(self) -> "EditSearch":
        """One that can be given other answers."""
        other = copy.copy(self)
        vars(other).update(
            {name: value.copy() for name, value in vars(self).items() if isinstance(value, list | deque)}
        )
        return other

    def next(self) -> OpenCandidate | None:
        """The trial whose answer is due, or None at the end."""
        # Winners wait for the other trials that are out of date, so that one run verifies them all.
        if self._winners and all(candidate.after == len(self._kept) for candidate in self.open):
            self._waiting.appendleft((self._winners, True))
            self._winners = []
        while self._waiting and len(self.open) < self._window:
            self._try(*self._waiting.popleft())
        return self.open[0] if self.open else None

    def answer(self, accepted: bool) -> None:
        trial = self.open.popleft()
        if not accepted:
            self.refused += trial.edits * (len(trial.edits) == 1)
            self._split(trial.edits)
        elif trial.after < len(self._kept):
            self._winners += trial.edits
        else:
            self._keep(trial)

    def _try(self, edits: list[Edit], likely: bool) -> None:
        chosen: list[Edit] = []
        rivals: list[Edit] = []
        for edit in edits:
            if not conflicts(edit, self._kept):
                (rivals if conflicts(edit, chosen) else chosen).append(edit)
        if rivals:
            self._waiting.append((rivals, likely))
        if chosen and (text := self._candidate(chosen)):
            self.open.append(OpenCandidate(chosen, text, len(self._kept), likely))
        else:
            self._split(chosen)

    def _keep(self, trial: OpenCandidate) -> None:
        self._kept += trial.edits
        self.history.append(trial.text)
        for candidate in list(self.open):
            if any(conflicts(edit, trial.edits) for edit in candidate.edits) or not self._candidate(candidate.edits):
                self.open.remove(candidate)
                self._waiting.append((candidate.edits, candidate.likely))

    def _candidate(self, edits: list[Edit]) -> str | None:
        return self._build([*self._kept, *edits], self.history[-1])

    def _split(self, edits: list[Edit]) -> None:
        if len(edits) > 1:
            half = len(edits) // 2
            self._waiting.extendleft([(edits[half:], False), (edits[:half], False)])
