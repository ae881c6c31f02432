"""Reads what @parametrize and @modules add to a test's name."""

import re
from collections.abc import Sequence

Parameters = tuple[tuple[str, str], ...]

DTYPE = (
    r"(?:float[48]_e\dm\d(?:fnuz|fnu|fn)?(?:_x2)?|b?float(?:16|32|64)|b?complex(?:32|64|128)|quint[24]x[24]"
    r"|q?u?int(?:[1-8]|16|32|64)|bits(?:8|16|\dx\d)|bool)"
)
TRAINING = "train_mode|eval_mode"

_FLAG = r"True|False"
_NUMBER = r"-?\d+(?:e[+-]\d+)?(?:_\d+(?:e[+-]\d+)?)*"
_VALUE = re.compile(rf"_({_FLAG}|None|{_NUMBER}|{DTYPE})(?=_|$)")
_ANCHOR = re.compile(rf"_({_FLAG}|{_NUMBER})(?=_|$)")
# Nothing says where a template's words end and its first parameter's begin. It is one word, unless it looks like this.
_FIRST_NAME = re.compile(
    r"_((?:use|is|has|num|enable|allow)(?:_[a-z\d]+){1,3}"
    r"|(?:(?:with|set|requires|keep|batch|kernel|block|head|seq|world|in|out)_)?[A-Za-z][A-Za-z\d]*)$"
)
# A number after one of these is a parameter even where nothing else shows that the name is generated.
_USUAL = re.compile(r"(\w+_)?([A-Za-z]|size|dim|ndim|rank|groups|stride|padding|dilation|alpha|beta|seed)|num_\w+")
_NUMBERED = ("issue", "gh", "bug", "regression", "case")
# Values that are words, or places in a list, can be told from a template's words only by being well known.
_WORDS = re.compile(
    r"_(?:(reduction)_(none|mean|sum)|(layout)_(torch_[a-z_]+)|(backend)_([a-z]+)"
    r"|((?:padding_)?mode)_(constant|zeros|reflect|replicate|circular|nearest|(?:bi|tri)?linear|bicubic|area)"
    r"|((?:shape|size|dim|stride|dtype|layout|memory_format|kwarg)s?)(\d{1,2}))$"
)


def is_training(mode: str) -> tuple[str, str]:
    return "training", str(mode == "train_mode")


def _value(text: str) -> str:
    """A float's point is written as an underscore."""
    return text.replace("_", ".") if re.fullmatch(r"-?\d+_\d+(e[+-]\d+)?", text) else text


def _peel_words(text: str, floor: int) -> tuple[str, Parameters]:
    found: Parameters = ()
    while match := _WORDS.search(text, floor):
        name, value = filter(None, match.groups())
        text, found = text[: match.start()], ((name, f"#{value}" if value.isdigit() else value), *found)
    return text, found


def _pairs(text: str) -> tuple[Parameters, str]:
    """Reads ``text``, which starts with a parameter's name, and returns also what follows its last clear value."""
    found: Parameters = ()
    start = 0
    for match in _VALUE.finditer(text):
        name = text[start : match.start()]
        cuts = [len(name), *(at for at in range(len(name) - 1, 0, -1) if name[at] == "_")]
        end = next((at for at in cuts[1:] if not _peel_words(name[:at], 0)[0]), 0)
        found += (*_peel_words(name[:end], 0)[1], (name[end + 1 :], _value(match[1])))
        start = match.end()
    rest, words = _peel_words(text[start:], 0)
    return (found, text[start:]) if rest else (found + words, "")


def _without_dtype(stem: str, dtypes: Sequence[str], floor: int) -> str:
    """A parameter called dtype is written twice: in its place, and again after the device."""
    bare = stem.removesuffix(f"_{dtypes[0]}") if len(dtypes) == 1 else stem
    return bare if len(bare) >= floor else stem


def peel(stem: str, generated: bool, dtypes: Sequence[str] = ()) -> tuple[str, Parameters]:
    """``stem`` without the parameters at its end, and those. ``generated`` is whether something else shows it is."""
    floor = len(stem) - len(re.sub(r"^[^_]*_*[^_]*", "", stem))  # a template has a word after "test"
    stem = _without_dtype(stem, dtypes, floor)
    for anchor in _ANCHOR.finditer(stem, floor):
        flagged = re.search(rf"_({_FLAG})(_|$)", stem[anchor.start() :])
        name = _FIRST_NAME.search(stem, floor, anchor.start()) if anchor[1].count("_") < 2 else None
        if name and not flagged and (name[1] in _NUMBERED or not (generated or _USUAL.fullmatch(name[1]))):
            continue
        if not name and not (flagged or (generated and anchor[1].count("_") > 1)):
            continue
        start = (name or anchor).start()
        found, rest = _pairs(stem[start:])
        if rest and not flagged:
            continue
        method, before = _peel_words(stem[:start], floor) if generated else (stem[:start], ())
        last_name, _, last_value = rest[1:].rpartition("_")
        found += ((last_name, last_value),) if rest else ()
        return method, tuple(parameter for parameter in before + found if parameter[0] or parameter[1] not in dtypes)
    return _peel_words(stem, floor) if generated else (stem, ())


def trailing(rest: str, dtypes: Sequence[str]) -> Parameters | None:
    """The parameters that make up all of ``rest``, which follows an operator. None if it is something else."""
    mode = re.match(rf"_({TRAINING})(?=_|$)", rest)
    found, left = _pairs(_without_dtype(rest[mode.end() :] if mode else rest, dtypes, 0))
    return None if left else (*([is_training(mode[1])] if mode else []), *found)


def ends_in_one(text: str) -> bool:
    """Whether ``text`` ends in a well-known parameter whose value is a word."""
    return bool(_WORDS.search(text))


def is_plain(parameter: tuple[str, str]) -> bool:
    """Whether its name is no longer than names usually are."""
    return bool(_FIRST_NAME.fullmatch("_" + parameter[0]))


def pattern_of(name: str) -> str:
    """How @parametrize writes an argument called ``name``, as two groups and a third for a bare dtype."""
    return rf"(?:{re.escape(name)}(?:_(.*?)|(\d+))|({DTYPE}|cpu|cuda(?::\d)?|meta))"


def value_of(text: str | None, index: str | None, bare: str | None) -> str:
    """From the groups of `pattern_of`. A value that torch cannot spell is given by its place in the list."""
    return f"#{index}" if index is not None else bare or _value(text or "")
