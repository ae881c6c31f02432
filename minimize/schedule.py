"""Decides which stage of passes comes next, and when to stop."""

from dataclasses import dataclass, replace
from enum import StrEnum

from minimize import order
from minimize.passes import CAREFUL_STAGES, CLOSING_STAGES, COARSE_STAGES, STAGES, Stage


class Stop(StrEnum):
    MINIMAL = "it was already minimal"
    FRAGILE = "the bug depends on its comments or layout"
    SMALL = "it is small enough"
    IDLE = "rounds had stopped making it shorter"
    EXHAUSTED = "no edit makes it simpler"
    BUDGET = "the budget ran out"


@dataclass(frozen=True)
class Limits:
    minimal_lines: int
    enough_lines: int
    idle_rounds: int


@dataclass(frozen=True)
class Position:
    text: str
    stages: tuple[Stage, ...]  # what is left of the round, the one at hand first
    refused: frozenset[str]  # edits that have failed by themselves, and are not tried again
    opening: str  # the text with which the round began
    remembered: bool  # whether it began with refused edits
    idle: int  # rounds in a row that removed no line
    closing: bool = False
    coarse: bool = False  # the round tries only edits that remove much
    slipped: frozenset[Stage] = frozenset()  # these have ended with a script that failed one of the later checks

    @property
    def stage(self) -> Stage:
        return self.stages[0]

    @property
    def is_wary(self) -> bool:
        return self.stage in self.slipped

    def warily(self) -> "Position":
        """The same stage once more, with every check for every candidate."""
        return replace(self, slipped=self.slipped | {self.stage})


@dataclass(frozen=True)
class Schedule:
    limits: Limits | None
    pinned: tuple[str, ...]
    careful: bool

    def start(self, text: str) -> Position:
        return self._new_round(Position(text, (), frozenset(), text, False, 0, coarse=not self.careful))

    def _new_round(self, position: Position) -> Position:
        stages = COARSE_STAGES if position.coarse else CAREFUL_STAGES if self.careful else STAGES
        return replace(position, stages=stages, opening=position.text, remembered=bool(position.refused))

    def after(self, position: Position, text: str, refused: set[str]) -> Position | Stop:
        """What follows once the stage at hand has made ``text`` of the script, and has ``refused`` these edits."""
        again = position.stage.repeats and text != position.text
        stages = position.stages if again else position.stages[1:]
        moved = replace(position, text=text, stages=stages, refused=position.refused | refused)
        return moved if stages else self._after_round(moved)

    def _after_round(self, position: Position) -> Position | Stop:
        size = order.size(position.text, self.pinned)
        is_shorter = size < order.size(position.opening, self.pinned)
        if position.coarse:
            return self._new_round(replace(position, coarse=is_shorter))
        idle = 0 if is_shorter else position.idle + 1
        if self.limits:
            small = size <= self.limits.enough_lines
            enough = small or idle >= self.limits.idle_rounds
            if position.closing or (enough and self.careful):
                return Stop.SMALL if small else Stop.IDLE
            if enough:
                return replace(position, stages=CLOSING_STAGES, closing=True)
        if position.text != position.opening:
            return self._new_round(replace(position, idle=idle))
        # What failed in another context gets one more chance.
        forgetful = replace(position, refused=frozenset(), idle=idle)
        return self._new_round(forgetful) if position.remembered else Stop.EXHAUSTED
