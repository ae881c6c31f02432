"""How many passes rule out luck."""

import math


def chance_of_luck(shown: int, runs: int, passes: int) -> float:
    """That a bug which showed in ``shown`` of ``runs`` is still there, and gives so many passes in a row.

    The rate is itself a measurement, so this averages over the rates that could have given it (a flat prior).
    """
    return math.prod((runs - shown + 1 + earlier) / (runs + 2 + earlier) for earlier in range(passes))


def passes_needed(shown: int, runs: int, confidence: float, most: int) -> int | None:
    """None if ``most`` are not enough."""
    enough = (passes for passes in range(1, most + 1) if chance_of_luck(shown, runs, passes) <= 1 - confidence)
    return next(enough, None)
