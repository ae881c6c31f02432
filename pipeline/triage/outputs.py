"""Reads what a report says its script prints, and what it should print."""

import re
from dataclasses import dataclass

from pipeline.scripts.candidates import Candidate
from pipeline.text.tracebacks import quoted_errors

_RIGHT = re.compile(r"\b(expect\w*|should|correct|desired|without (torch\.)?compil\w+|eager|used to|previously)\b")
_WRONG = re.compile(r"\b(actual\w*|but|instead|got|observed|current\w*|wrong|incorrect|however|compiled?|vs)\b")
_REMARK = re.compile(
    r"#\s*(?:(expected|expect|should (?:be|print|give|return)|correct)|(actual|prints|got|gives|returns|outputs?))"
    r"(?: (?:output|result|value))?(?: is)?:? +(\S.{0,300})",
    re.IGNORECASE,
)
_VALUE_START = re.compile(r"[\w.]*[(\[{]")
_LOG_LINE = re.compile(
    r"\s*(\$ |\[?[EWIV]\d{4} |\[\d+/\d+\]|\[\d{4}-|\.\.\.$|\(\.\.\.\)|\S+\.py:\d+: |warnings\.warn|Process finished)"
)
_ANNOTATION = re.compile(r"(?<=\S)\s{1,80}(# |<[-=]{1,9} ).*")  # what an author writes beside a line of output
_LONGEST = 6000


@dataclass(frozen=True)
class Outputs:
    wrong: str = ""
    right: str = ""


def _value(remark: str) -> str:
    """The value that a remark starts with, without the words after it."""
    if quoted := re.match(r"([\"'`])(.+?)\1", remark):
        return quoted[2]
    if _VALUE_START.match(remark):
        depth = 0
        for index, character in enumerate(remark):
            depth += (character in "([{") - (character in ")]}")
            if depth == 0 and character in ")]}":
                return remark[: index + 1]
    plain = re.match(r"(-?\d[\d.e+-]*|True|False|None|nan|-?inf)\b\.?", remark)
    return plain[0] if plain else ""


def read_outputs(candidate: Candidate) -> Outputs:
    remarks = [(bool(found[1]), _value(found[3])) for found in _REMARK.finditer(candidate.repro.script)]
    pasted: list[tuple[bool, str]] = []
    for block in candidate.outputs:
        lead = block.lead[-120:].lower().split(". ")[-1]
        if len(block.text) < _LONGEST and all(each.type.endswith("Warning") for each in quoted_errors(block.text)):
            lines = [line for line in block.text.split("\n") if line.strip() and not _LOG_LINE.match(line)]
            text = "\n".join(_ANNOTATION.sub("", line) for line in lines)
            called_wrong = _WRONG.search(lead.split("\n")[-1])
            is_right = bool(_RIGHT.search(lead)) and not called_wrong
            if is_right or called_wrong or not candidate.contrasted:
                pasted.append((is_right, text))

    def chosen(right: bool) -> str:
        block = next((text for is_right, text in pasted if is_right == right and text), "")
        return block or "\n".join(text for is_right, text in remarks if is_right == right and text)

    return Outputs(chosen(False), chosen(True))
