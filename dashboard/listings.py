"""A script or an output as HTML: numbered, marked, and folded to what matters."""

import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from markupsafe import Markup

from dashboard.markup import html, join
from pipeline.quantities import counted
from pipeline.reports.side_by_side import Line
from pipeline.textfiles import printable

# How many lines fit on the first screen beside the rest of the evidence.
_SCRIPT_LINES, _OUTPUT_LINES = 20, 5
_COLUMNS = 72
_LONGEST_LINE = 2000
_TOKEN = re.compile(r"[\w.]+|\s+|.")
_ALIKE = 0.5  # lines that share less than this are marked whole


def visible(line: str) -> str:
    """Characters that would hide or reorder text are spelled out."""
    return "".join(character if printable(character) == character else ascii(character)[1:-1] for character in line)


def script(text: str, deciding: Collection[int], callers: Collection[int]) -> Markup:
    texts = text.rstrip("\n").split("\n")
    tones = dict.fromkeys(callers, "caller") | dict.fromkeys(deciding, "deciding")
    lines = [
        html('<div class="{}"><span>{}</span>{}</div>', tones.get(number, ""), number, visible(line))
        for number, line in enumerate(texts, 1)
    ]
    kept = _nearest(texts, [number - 1 for number in deciding] or [len(lines) - 1], _SCRIPT_LINES)
    return html('<div class="listing whole-script">{}</div>', _folded(lines, kept))


def output(lines: Sequence[Line], other: Sequence[Line] | None, tone: str) -> Markup:
    """What ``other`` lacks is marked, down to the word."""
    texts = _with_differences(lines, lines if other is None else other)
    shown = []
    for at, line in enumerate(lines):
        label = "" if at and lines[at - 1].label == line.label else line.label
        text = texts.get(at) or _shortened(line.text)
        shown.append(html('<div class="{}"><small>{}</small><code>{}</code></div>', "bug" * line.is_bug, label, text))
    wanted = [at for at, line in enumerate(lines) if line.is_bug or line.is_reference] + list(texts)
    kept = {*wanted[: _OUTPUT_LINES - 1], len(lines) - 1}
    kept |= _nearest([line.text for line in lines], sorted(kept), _OUTPUT_LINES)
    return html('<div class="output {}">{}</div>', tone, _folded(shown, kept))


def _shortened(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + "…")


def _with_differences(lines: Sequence[Line], other: Sequence[Line]) -> dict[int, Markup]:
    """The lines that differ, by position."""
    ours, theirs = ([(line.label, _shortened(line.text)) for line in side] for side in (lines, other))
    marked = {}
    for change, start, end, their_start, their_end in SequenceMatcher(None, ours, theirs).get_opcodes():
        for at in range(start, end) if change != "equal" else ():
            facing = their_start + at - start
            marked[at] = _marked(ours[at][1], theirs[facing][1] if facing < their_end else "")
    for at, line in enumerate(lines):
        if line.is_reference:  # the line before it is to be read against this, whatever the other release does
            marked.pop(at, None)
            marked[at - 1] = _marked(ours[at - 1][1], ours[at][1])
    return marked


def _marked(text: str, other: str) -> Markup:
    tokens = _TOKEN.findall(text)
    matcher = SequenceMatcher(None, tokens, _TOKEN.findall(other))
    if matcher.ratio() < _ALIKE:
        return html("<mark>{}</mark>", text)
    pieces = ((change, "".join(tokens[start:end])) for change, start, end, _, _ in matcher.get_opcodes())
    return join(piece if change == "equal" else html("<mark>{}</mark>", piece) for change, piece in pieces if piece)


def _nearest(texts: Sequence[str], wanted: Sequence[int], room: int) -> set[int]:
    """The positions of the lines nearest to those ``wanted`` that fill ``room`` lines of the screen."""

    def distance(at: int) -> float:
        """What leads up to a line says more than what follows it."""
        return min((place - at) / 3 if at <= place else at - place for place in wanted)

    kept: set[int] = set()
    for at in sorted(range(len(texts)), key=distance):
        room -= 1 + len(texts[at]) // _COLUMNS
        if room < 0 and kept:
            break
        kept.add(at)
    return kept


def _folded(lines: Sequence[Markup], kept: Collection[int]) -> Markup:
    """Each stretch of lines that are not ``kept`` opens on a click."""
    parts = []
    for is_kept, places in groupby(range(len(lines)), kept.__contains__):
        stretch = [lines[at] for at in places]
        fold = html("<details><summary>{}</summary>{}</details>", counted(len(stretch), "more line"), join(stretch))
        parts.append(join(stretch) if is_kept or len(stretch) == 1 else fold)
    return join(parts)
