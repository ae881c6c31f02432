"""A cue is a named pattern that carries its own examples. One test checks the examples of every cue."""

import re
from dataclasses import dataclass
from functools import cached_property

_TYPOGRAPHY = str.maketrans({"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\xa0": " "})
_IRREGULAR = {"can't": "can not", "cant": "can not", "cannot": "can not", "won't": "will not", "wont": "will not"}
_NEGATION = re.compile(r"\b(?:can'?t|cannot|won'?t|(do|does|did|is|are|was|were|has|have|had|[a-z]{1,2}ould)n'?t)\b")
_SHORT_FORMS = {
    "it's ": "it is ",
    "that's ": "that is ",
    "there's ": "there is ",
    "what's ": "what is ",
    "here's ": "here is ",
    "'d ": " would ",
    "'ll ": " will ",
}


def normalise(text: str) -> str:
    """Prose as cues expect it: in lower case, with plain quotes, and with contractions written out."""
    plain = text.translate(_TYPOGRAPHY).lower()
    plain = _NEGATION.sub(lambda found: _IRREGULAR.get(found[0]) or f"{found[1]} not", plain)
    for short, long in _SHORT_FORMS.items():
        plain = plain.replace(short, long)
    return plain


@dataclass(frozen=True)
class Cue:
    """Give `search` text from `normalise`, unless the cue is ``verbatim``: for what a program prints, or for code."""

    meaning: str
    pattern: str
    matches: tuple[str, ...]  # as a person or a program would write them
    misses: tuple[str, ...]
    verbatim: bool = False

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.MULTILINE | re.ASCII)

    def search(self, text: str) -> re.Match[str] | None:
        return self.regex.search(text)
