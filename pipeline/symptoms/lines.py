"""Compares lines of output: with each other, across releases, and with the values that a report gives."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from pipeline.scripts import checks
from pipeline.symptoms.words import values_in

MOST_LINES = 80
_FLOAT = re.compile(r"-?\d+\.\d*(?:e[+-]?\d+)?")
_LABEL = re.compile(r"^[A-Za-z][\w ./=-]{0,40}?(: +| +|:)(?=\S)")
_VERSION = re.compile(r"\d\.\d+\.\d")
_NOT_FINITE = frozenset({"nan", "inf", "-inf"})
_NOT_NUMBERS = frozenset({"true", "false", "none"})


def lines_in(text: str) -> list[str]:
    """Without those that give a version, which changes along the ladder and is never the bug."""
    return [line for line in text.splitlines() if checks.output_lines(line) and not _VERSION.search(line)]


@lru_cache(maxsize=1 << 16)
def alike(one: str, other: str) -> bool:
    """Equal, but for the last digits of floating-point numbers."""
    [first], [second] = checks.output_lines(one), checks.output_lines(other)
    if _FLOAT.sub("#", first) != _FLOAT.sub("#", second):
        return False
    pairs = zip(_FLOAT.findall(first), _FLOAT.findall(second), strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=2e-2, abs_tol=2e-3) for a, b in pairs)


def without(lines: Sequence[str], others: Sequence[str]) -> list[str]:
    """``lines``, less one for each of ``others`` that is like it."""
    left = list(lines[: 4 * MOST_LINES])
    for other in others[: 4 * MOST_LINES]:
        if like := next((line for line in left if alike(line, other)), None):
            left.remove(like)
    return left


def differ(one: str, other: str) -> bool:
    first, second = lines_in(one), lines_in(other)
    return len(first) != len(second) or not all(map(alike, first, second))


def _shows(line: str, value: str) -> bool:
    """Whether it ends in ``value``. People also write a lone number for a tensor that holds nothing else."""
    printed = checks.output_lines(line)[0]
    return bool(re.search(rf"(?<![\d.-]){re.escape(value)}\.?0*\)?$|\(\[+{re.escape(value)}\.?0*\]+\)$", printed))


def holding(values: str, lines: Sequence[str]) -> list[str]:
    """The lines that print ``values`` in order, each as a line or as the end of one. Empty unless all are there."""
    printed, found = iter(lines), []
    for value in checks.output_lines("\n".join(lines_in(values))):
        if not (line := next((line for line in printed if _shows(line, value)), None)):
            return []
        found.append(line)
    return found


def _shown(line: str) -> list[str]:
    """Its values, whichever library printed them. A line that has none shows its text, less the label."""
    return values_in(line) or checks.output_lines(_LABEL.sub("", line))


def sides_agree(some: Sequence[str], lines: Sequence[str]) -> bool:
    """Whether each of ``some`` shows one thing twice, or shows what another of ``lines`` does."""
    everything = [_shown(line) for line in lines]

    def agrees(shown: list[str]) -> bool:
        half = len(shown) // 2
        return everything.count(shown) > 1 or (half > 0 and shown[:half] == shown[half:])

    return bool(some) and all(agrees(_shown(line)) for line in some)


def outcome_in(line: str) -> str:
    """The word with which a line that reports on a check ends, such as `False` or `MISMATCH`."""
    words = [word for word in re.findall(r"\w+", line) if not word[0].isdigit()]
    return words[-1] if words else ""


def _has_numbers(line: str) -> bool:
    return bool(set(values_in(line)) - _NOT_NUMBERS)


def has_come_right(then: Sequence[str], now: Sequence[str]) -> bool:
    """Whether all the numbers that changed did so as those of a mended bug do.

    Two sides have come to agree, or nothing is NaN or infinite any more.
    """
    old, new = without(then, now), without(now, then)
    if not all(map(_has_numbers, old)):
        return False
    if sides_agree(new, now) and not any(sides_agree([line], then) for line in old):
        return True
    is_finite = not _NOT_FINITE & set(values_in(" ".join(now)))
    return is_finite and all(_NOT_FINITE & set(values_in(line)) for line in old)
