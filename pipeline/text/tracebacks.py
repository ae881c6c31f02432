"""Finds the errors and warnings that a text quotes, with their frames."""

import re

from store.runs import Frame, Raised

_NAME = (
    r"[A-Z]\w{0,60}?(?:Error|Exception|Warning|Failed|Unsupported|Interrupt|SymNode)"
    r"|Exception|Unsupported|StopIteration"
)
_ERROR = re.compile(
    rf"(?<![\w.])(?:(?:\w{{1,40}}\.){{0,6}}({_NAME})|torch\.(?:\w{{1,40}}\.){{1,5}}([A-Z]\w{{1,60}})(?=:))(:|$)"
)
_HINT = re.compile(r"Error|Exception|Warning|Failed|Unsupported|Interrupt|SymNode|StopIteration|exc\.")
_FRAME = re.compile(
    r'File "([^"]{1,400})", line (\d{1,9}),? in (\S+)|(?:File )?(\S{1,400}\.py)(?::(\d{1,9}),)? in ([\w.<>]+)\('
)
_PREFIX = re.compile(r"^(\[rank\d+\]: ?|E {3}|> ?|# ?|[EWIV]\d{4} [\d:.]+ .{0,120}?\] (\[\d+/[\d_]+\] )?)+")
_SOURCE = re.compile(r"\b(raise|except|class|import|assertRaises\w*|raises)\b|\bprint\(")
_MESSAGE_END = re.compile(
    r"\s*(```|~~~$|Traceback|File \"|The above exception|During handling|from user code|#{2,} |>>>|cc @|</)"
)
_LONGEST_LINE, _MESSAGE_LINES, _MOST_ERRORS = 1500, 8, 12


def _message(first: str, lines: list[str], start: int) -> str:
    """The rest of an error's line and the lines that go on from it."""
    parts = [first.strip()]
    for line in lines[start : start + 2 * _MESSAGE_LINES]:
        said_enough = len(" ".join(parts).split()) > 3 and not parts[-1].endswith(":")
        if _MESSAGE_END.match(line) or len(parts) > _MESSAGE_LINES or (not line.strip() and said_enough):
            break
        if line.strip():
            parts.append(line.rstrip())
    return "\n".join(filter(None, parts))


def _short(file: str) -> str:
    file = file.replace("\\", "/")
    return "torch/" + file.rsplit("/torch/", 1)[1] if "/torch/" in file else file


def quoted_errors(text: str) -> list[Raised]:
    """In the order of the text. Warnings are among them, with a type that ends in Warning."""
    if not _HINT.search(text):
        return []
    raw = [line[:_LONGEST_LINE] for line in text.split("\n")]
    lines = [_PREFIX.sub("", line) for line in raw]
    found: list[Raised] = []
    frames: list[Frame] = []
    for index, line in enumerate(lines):
        if "Traceback (most" in line:
            frames = []
        elif (".py" in line or "File" in line) and (frame := _FRAME.search(line)):
            code = lines[index + 1].strip() if frame[1] and index + 1 < len(lines) else ""
            frames.append(
                Frame(_short(frame[1] or frame[4]), int(frame[2] or frame[5] or 0), frame[3] or frame[6], code)
            )
        elif _HINT.search(line) and (error := _ERROR.search(line.rstrip())):
            before, rest = line[: error.start()], line[error.end() :]
            if _SOURCE.search(before) or (before.strip() and not error[3]):
                continue
            inline = before.count("`") % 2 == 1 and "```" not in before
            commented = raw[index].lstrip().startswith("#") or "#" in before
            if inline and (closing := rest.rfind("`")) >= 0:
                message = rest[: rest.find("`") if rest.count("`") % 2 == 0 else closing].split("` ")[0].strip()
            elif commented or (before.strip() and ".py:" not in before):
                message = rest.strip()
            else:
                message = _message(rest, lines, index + 1) if rest.strip() or not frames or "Runtime" in line else ""
            found.append(Raised(error[1] or error[2], message.strip("`"), tuple(frames[-30:])))
            frames = []
    unique = list({(each.type, each.message): each for each in reversed(found)}.values())[::-1]
    half = _MOST_ERRORS // 2
    return unique if len(unique) <= _MOST_ERRORS else unique[:half] + unique[-half:]
