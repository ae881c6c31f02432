"""Which stage comes next, and when to stop. A position is a value, so the search can be played ahead from it."""

from dataclasses import dataclass, replace
from enum import StrEnum

from minimize import order
from minimize.passes import CAREFUL_STAGES, CLOSING_STAGES, STAGES, Stage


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

    @property
    def stage(self) -> Stage:
        return self.stages[0]


@dataclass(frozen=True)
class Schedule:
    limits: Limits | None
    pinned: tuple[str, ...]
    careful: bool

    def start(self, text: str, refused: frozenset[str] = frozenset(), idle: int = 0) -> Position:
        return Position(text, CAREFUL_STAGES if self.careful else STAGES, refused, text, bool(refused), idle)

    def after(self, position: Position, text: str, refused: set[str]) -> Position | Stop:
        """What follows once the stage at hand has made ``text`` of the script, and has ``refused`` these edits."""
        again = position.stage.repeats and text != position.text
        stages = position.stages if again else position.stages[1:]
        moved = replace(position, text=text, stages=stages, refused=position.refused | refused)
        return moved if stages else self._after_round(moved)

    def _after_round(self, position: Position) -> Position | Stop:
        size = order.size(position.text, self.pinned)
        idle = position.idle + 1 if size >= order.size(position.opening, self.pinned) else 0
        if self.limits:
            small = size <= self.limits.enough_lines
            enough = small or idle >= self.limits.idle_rounds
            if position.closing or (enough and self.careful):
                return Stop.SMALL if small else Stop.IDLE
            if enough:
                return replace(position, stages=CLOSING_STAGES, closing=True)
        if position.text != position.opening:
            return self.start(position.text, position.refused, idle)
        # What failed in another context gets one more chance.
        return self.start(position.text, idle=idle) if position.remembered else Stop.EXHAUSTED
