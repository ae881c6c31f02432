"""Finds the errors and warnings that a text quotes, with their frames."""

import re

from pipeline.text.cues import Cue
from store.observations import Frame, Raised

_ENDINGS = "Error|Exception|Warning|Failed|Unsupported|Interrupt|SymNode"
_NAME = rf"[A-Z]\w{{0,60}}?(?:{_ENDINGS})|Exception|Unsupported|StopIteration"
_MAY_NAME_AN_ERROR = re.compile(rf"{_ENDINGS}|StopIteration|exc\.")  # far cheaper than _ERROR, so it is asked first

_ERROR = Cue(
    "the type of an error, before its message or at the end of a line",
    rf"(?<![\w.])(?:(?:\w{{1,40}}\.){{0,6}}(?P<type>{_NAME})"
    r"|torch\.(?:\w{1,40}\.){1,5}(?P<torch_type>[A-Z]\w{1,60})(?=:))(?P<colon>:|$)",
    matches=("ValueError: bad stride", "torch._dynamo.exc.Restart: again", "AssertionError"),
    misses=("a ValueError is raised", "Error: bad stride"),
    verbatim=True,
)
_FRAME = Cue(
    "a frame as Python prints it",
    r'File "(?P<file>[^"]{1,400})", line (?P<line>\d{1,9}),? in (?P<function>\S+)',
    matches=('  File "run.py", line 3, in <module>',),
    misses=('File "run.py" is missing',),
    verbatim=True,
)
_NOTEBOOK_FRAME = Cue(
    "a frame as IPython prints it",
    r"(?<!\S)(?P<file>\S{1,400}\.py)(?::(?P<line>\d{1,9}),)? in (?P<function>[\w.<>]+)\(",
    matches=("File ~/net.py:12, in Net.forward(self, x)", "/srv/net.py in step(x)"),
    misses=("net.py in my project",),
    verbatim=True,
)
_PREFIX = Cue(
    "what a rank, pytest, a quote, a comment or a logger puts before a line",
    r"\A(\[rank\d+\]: ?|E {3}|> ?|# ?|[EWIV]\d{4} [\d:.]+ .{0,120}?\] (\[\d+/[\d_]+\] )?)+",
    matches=("[rank1]: KeyError: 3", "E   KeyError: 3", "W0102 10:00:00.5 7 run.py:9] [0/1] late"),
    misses=("KeyError: [rank1]",),
    verbatim=True,
)
_SOURCE = Cue(
    "code that names an error without having raised it",
    r"\b(raise|except|class|import|assertRaises\w*|raises)\b|\bprint\(",
    matches=("except KeyError:", "with pytest.raises(KeyError):"),
    misses=("It raised KeyError: 3",),
    verbatim=True,
)
_MESSAGE_END = Cue(
    "a line that is no longer part of an error's message",
    r"\A\s*(```|~~~$|Traceback|File \"|The above exception|During handling|from user code|#{2,} |>>>|cc @|</)",
    matches=("During handling of that", "### Versions", "</details>"),
    misses=("  expected 3 dimensions", "~~~~~~ <--- HERE"),
    verbatim=True,
)
_MOST_FRAMES = 30
_LONGEST_LINE, _MESSAGE_LINES, _MOST_ERRORS = 1500, 8, 12


def _message(first: str, lines: list[str], start: int) -> str:
    """The rest of an error's line and the lines that go on from it."""
    parts = [first.strip()]
    for line in lines[start : start + 2 * _MESSAGE_LINES]:
        said_enough = len(" ".join(parts).split()) > 3 and not parts[-1].endswith(":")
        if _MESSAGE_END.search(line) or len(parts) > _MESSAGE_LINES or (not line.strip() and said_enough):
            break
        if line.strip():
            parts.append(line.rstrip())
    return "\n".join(filter(None, parts))


def _short(file: str) -> str:
    file = file.replace("\\", "/")
    return "torch/" + file.rsplit("/torch/", 1)[1] if "/torch/" in file else file


def _frame(lines: list[str], index: int) -> Frame | None:
    line = lines[index]
    if "File" in line and (found := _FRAME.search(line)):
        code = lines[index + 1].strip() if index + 1 < len(lines) else ""
    elif ".py" in line and (found := _NOTEBOOK_FRAME.search(line)):
        code = ""
    else:
        return None
    return Frame(_short(found["file"]), int(found["line"] or 0), found["function"], code)


def _inline_message(rest: str) -> str:
    """Up to the backtick that closes the span in which the error stands. The message may have a pair of its own."""
    closing = rest.find("`") if rest.count("`") % 2 == 0 else rest.rfind("`")
    return rest[:closing].split("` ")[0].strip()


def _error(lines: list[str], index: int, in_comment: bool, frames: list[Frame]) -> Raised | None:
    line = lines[index]
    found = _ERROR.search(line.rstrip()) if _MAY_NAME_AN_ERROR.search(line) else None
    if not found:
        return None
    before, rest = line[: found.start()], line[found.end() :]
    if _SOURCE.search(before) or (before.strip() and not found["colon"]):
        return None
    in_backticks = before.count("`") % 2 == 1 and "```" not in before
    in_sentence = before.strip() and ".py:" not in before  # a warning is printed after its file
    if in_backticks and "`" in rest:
        message = _inline_message(rest)
    elif in_comment or "#" in before or in_sentence:
        message = rest.strip()
    elif rest.strip() or not frames or "Runtime" in line:  # TorchScript starts its message on the next line
        message = _message(rest, lines, index + 1)
    else:
        message = ""
    return Raised(found["type"] or found["torch_type"], message.strip("`"), tuple(frames[-_MOST_FRAMES:]))


def quoted_errors(text: str) -> list[Raised]:
    """In the order of the text. Warnings are among them, with a type that ends in Warning."""
    if not _MAY_NAME_AN_ERROR.search(text):
        return []
    raw = [line[:_LONGEST_LINE] for line in text.split("\n")]
    lines = [_PREFIX.regex.sub("", line) for line in raw]
    errors: list[Raised] = []
    frames: list[Frame] = []
    for index, line in enumerate(lines):
        if "Traceback (most" in line:
            frames = []
        elif frame := _frame(lines, index):
            frames.append(frame)
        elif error := _error(lines, index, raw[index].lstrip().startswith("#"), frames):
            errors.append(error)
            frames = []
    return _first_and_last(_without_repeats(errors))


def without_errors(text: str) -> str:
    """What is left of a text once its tracebacks and the first lines of its errors are cut out."""
    kept, in_traceback = [], False
    for line in (line[:_LONGEST_LINE] for line in text.split("\n")):
        if "Traceback (most" in line or _FRAME.search(line):
            in_traceback = True
        elif _MAY_NAME_AN_ERROR.search(line) and (error := _ERROR.search(line.rstrip())):
            kept.append(line[: error.start()].rstrip("` "))
            in_traceback = False
        elif not in_traceback:
            kept.append(line)
    return "\n".join(kept)


def _without_repeats(errors: list[Raised]) -> list[Raised]:
    """An error that is quoted twice has the frames of its first quote, and the position of its last."""
    first_quotes = {(error.type, error.message): error for error in reversed(errors)}
    return list(reversed(first_quotes.values()))


def _first_and_last(errors: list[Raised]) -> list[Raised]:
    half = _MOST_ERRORS // 2
    return errors if len(errors) <= _MOST_ERRORS else errors[:half] + errors[-half:]
