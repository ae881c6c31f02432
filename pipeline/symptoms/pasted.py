"""Reads what a report says its script prints, and what it should print. Phrases only tell which side is which."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.scripts.candidates import Candidate
from pipeline.symptoms.claims import Claims
from pipeline.text.cues import Cue, normalise
from pipeline.text.tracebacks import quoted_errors

_RIGHT = Cue(
    "what follows is the right output",
    r"\b(expect\w*|should|correct|desired|without (torch\.)?compil\w+|eager|used to|previously)\b",
    ("Expected output:", "Without torch.compile it gives"),
    ("Incorrect output:",),
)
_WRONG = Cue(
    "what follows is the wrong output",
    r"\b(actual\w*|but|instead|got|observed|current\w*|wrong|incorrect|however"
    r"|(?<!without )(?<!without torch\.)compiled?|vs)\b",
    ("But I get", "Actual:"),
    ("Expected:", "Without compile:"),
)
_SAYS_VALUE = Cue(
    "a value follows",
    r"(?i)\b(expected|expect|should (?:be|print|give|return)|correct|actual|observed|prints|got|gives|returns|outputs?)"
    r"(?: (?:output|result|value))?(?: is)?[:*]* +(?=\S)",
    ("# prints [0.0]", "Actual: `3`"),
    ("the printout",),
    verbatim=True,
)
_LOG_LINE = Cue(
    "a line of a log",
    r"\A\s*(\$ |\[?[EWIV]\d{4} |\[\d+/\d+\]|\[\d{4}-|\.\.\.$|\(\.\.\.\)|\S+\.py:\d+: |warnings\.warn|Process finished)",
    ("W0412 10:00:01 falling back", "$ python a.py"),
    ("[1, 2]",),
    verbatim=True,
)
_VALUE_START = re.compile(r"[\w.]*[(\[{]")
_MANY_DECIMALS = re.compile(r"\.\d{3}")
_PLAIN_VALUE = re.compile(r"(-?\d[\d.e+-]*|True|False|None|nan|-?inf)\b\.?")
_ANNOTATION = re.compile(r"(?<=\S)\s{1,80}(# |<[-=]{1,9} ).*")  # what an author writes beside a line of output
_LONGEST = 6000


@dataclass(frozen=True)
class Pasted:
    wrong: str = ""
    right: str = ""


def _value(remark: str) -> str:
    """The value that a remark starts with, without the words after it."""
    if remark[0] in "\"'`" and remark[0] in remark[1:]:
        return remark[1 : remark.index(remark[0], 1)]
    if _VALUE_START.match(remark):
        depth = 0
        for index, character in enumerate(remark):
            depth += (character in "([{") - (character in ")]}")
            if depth == 0 and character in ")]}":
                return remark[: index + 1]
    plain = _PLAIN_VALUE.match(remark)
    return plain[0] if plain else ""


def _is_distinct(value: str) -> bool:
    """A short number in a sentence may be about anything."""
    return bool(_VALUE_START.match(value) or _MANY_DECIMALS.search(value))


def _is_right(intro: str) -> bool:
    """By the last word that tells."""
    right, wrong = (max((found.start() for found in cue.regex.finditer(intro)), default=-1) for cue in (_RIGHT, _WRONG))
    return right > wrong


def _in_sentences(text: str) -> Iterator[tuple[bool, str]]:
    for line in text.split("\n")[:200]:
        for found in _SAYS_VALUE.regex.finditer(line[:1000]):
            yield _is_right(normalise(line[: found.end()]).split(". ")[-1]), _value(line[found.end() :][:300])


def _in_blocks(candidate: Candidate) -> Iterator[tuple[bool, str]]:
    # In a session, an input that raised does not spoil what the others printed.
    printed = [output for _, output in candidate.transcript if output and not quoted_errors(output)]
    if printed and any(quoted_errors(output) for _, output in candidate.transcript):
        yield False, "\n".join(printed)
    for block in candidate.outputs:
        intro = normalise(block.intro[-120:]).split(". ")[-1]
        if len(block.text) < _LONGEST and all(error.type.endswith("Warning") for error in quoted_errors(block.text)):
            lines = [line for line in block.text.split("\n") if line.strip() and not _LOG_LINE.search(line)]
            called_wrong = _WRONG.search(intro.split("\n")[-1])
            is_right = bool(_RIGHT.search(intro)) and not called_wrong
            if is_right or called_wrong or not candidate.contrasted:
                yield is_right, "\n".join(_ANNOTATION.sub("", line) for line in lines)


def read_pasted(candidate: Candidate, claims: Claims) -> Pasted:
    """A block of output counts before the comments in the script, and those before the prose."""
    comments = "\n".join(line.partition("#")[2] for line in candidate.repro.script.split("\n"))
    blocks, remarks = list(_in_blocks(candidate)), list(_in_sentences(comments))
    in_prose = [(is_right, value) for is_right, value in _in_sentences(claims.as_written) if _is_distinct(value)]

    def side(right: bool) -> str:
        block, remark, sentence = (
            [text for is_right, text in said if is_right == right and text] for said in (blocks, remarks, in_prose)
        )
        return "\n".join(block[:1] or remark or sentence[:1])

    return Pasted(side(False), side(True))


def read_beside_prints(script: str) -> str:
    """The values that comments give after a `print`. A lone one may be the right one, unless its comment objects."""
    lines = [line.partition("#") for line in script.split("\n")]
    remarks = []
    for above, (code, _, comment) in zip([("", "", ""), *lines], lines, strict=False):
        if "print" in (code.strip() or above[0]) and comment.strip() and _value(comment.strip()[:300]):
            remarks.append(comment.strip()[:300])
    is_objected_to = any(cue.search(normalise(remark)) for remark in remarks for cue in (_WRONG, _RIGHT))
    return "\n".join(map(_value, remarks)) if is_objected_to or len(remarks) > 1 else ""
