"""Shrinks sizes, moving those that are linked together."""

import re
from collections.abc import Iterator, Mapping

import libcst as cst

from minimize.assertions import TOLERANCE
from minimize.edits import Edit
from minimize.script import ParsedScript, callee, positional
from minimize.values import FACTORIES

_SMALL = (4, 8)
_MIDDLING = (16, 64)  # for bugs in vectorized or blocked kernels
_LARGEST_RATIO = 4  # as of a fused query, key and value, or a widening MLP
_SIZED = FACTORIES - {"randint", "arange", "linspace", "full"}  # each of their arguments is a size
_NOT_SIZES = re.compile(r"\w*seed\w*|Seed")


def integers(script: ParsedScript) -> dict[int, list[cst.Integer]]:
    """The literals that could be sizes, by value."""
    found: dict[int, list[cst.Integer]] = {}
    for node in script.find(cst.Integer):
        argument = script.enclosing(cst.Arg, node)
        named = argument.keyword.value if argument and argument.keyword else ""
        if not TOLERANCE.search(named) and not (argument and _NOT_SIZES.fullmatch(callee(script.parent(argument)))):
            found.setdefault(node.evaluated_value, []).append(node)
    return found


def _in_proportion(values: list[int], small: int) -> dict[int, int]:
    """A small multiple of another value stays that multiple of it."""
    mapping: dict[int, int] = {}
    for value in sorted(values):
        base = next(
            (divisor for divisor in reversed(mapping) if value % divisor == 0 and value // divisor <= _LARGEST_RATIO),
            None,
        )
        mapping[value] = mapping[base] * value // base if base else small
    return mapping


def shrink_sizes(script: ParsedScript) -> Iterator[Edit]:
    found = integers(script)
    large = sorted((size for size in found if size > max(_SMALL)), reverse=True)

    def moved(mapping: Mapping[int, int]) -> Edit:
        changed = {old: new for old, new in mapping.items() if new < old}
        return tuple(script.replace(node, str(new)) for old, new in changed.items() for node in found[old])

    for small in _SMALL if len(large) > 1 else ():
        yield moved(dict.fromkeys(large, small))
        yield moved(_in_proportion(large, small))
    for small in (*_SMALL, *_MIDDLING):
        for value in large:
            yield moved({value: small})
            yield moved({size: size // value * small for size in large if size % value == 0})
    if large:
        yield moved({size: size // 2 for size in large if size % 2 == 0})
    for call in script.find(cst.Call):
        given = positional(call)
        if callee(call) == "range" and len(given) == 1 and isinstance(given[0].value, cst.Integer):
            yield (script.replace(given[0].value, "2"),)


def drop_dimensions(script: ParsedScript) -> Iterator[Edit]:
    """The leading ones, down to two. Tensors that meet must mostly agree, so they first lose theirs together."""
    made = [call for call in script.find(cst.Call) if callee(call) in _SIZED]
    leading = [[script.drop_item(call.args, argument) for argument in positional(call)[:-2]] for call in made]
    yield tuple(change for changes in leading for change in changes)
    yield tuple(changes[0] for changes in leading if changes)
    yield from ((changes[0],) for changes in leading if changes)
