"""Whether two errors are the same one, through wrappers, rewording and changed numbers."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import takewhile

from pipeline.text.tracebacks import quoted_errors
from store.observations import Frame, Raised

SCRIPT = "repro.py"

# These carry another error, and say nothing by their own class.
_WRAPPERS = frozenset({
    "BackendCompilerFailed", "InternalTorchDynamoError", "TorchRuntimeError", "InductorError", "LoweringException",
    "ProcessRaisedException", "ChildFailedError",
})  # fmt: skip
_CLASSLESS = _WRAPPERS | {"", "Error", "UserError", "UncapturedHigherOrderOpError"}
# Dynamo's wrapper around the error of an operator, which has had several classes.
_FAKE_TENSOR_CALL = re.compile(r"^.{0,40}(Failed running call_|Dynamo failed to run FX node|when making fake tensor)")
GRAPH_BREAKS = frozenset({"Unsupported", "UserError", "ArgsMismatchError", "SkipFrame", "UncapturedHigherOrderOpError"})
# torch keeps moving errors from RuntimeError to subclasses of it.
_RUNTIME = frozenset({"RuntimeError", "NotImplementedError", "LinAlgError", "AcceleratorError", "DistBackendError"})
_ADVICE = re.compile(
    r"from user code|Set TORCH|You can suppress this|For more (information|details|debugging)|While executing %"
    r"|Original traceback|Exception raised from|\(most recent call first\)|User Stack|To execute this test"
    r"|Potential framework code|Caused by: "
)
_BOILERPLATE = re.compile(
    r"backend='?[\w.]*'? raised( \w+)?:"
    r"|RuntimeError when making fake tensor call|Explanation:"
    r"|(Failed running|Dynamo failed to run FX node with fake tensors:) call_\w+ .*?\*\*\{.*?\}\):( got)?"
    r"|\b\w*(Error|Exception|Unsupported|SymNode)(:|(?=\())"
    r"|The following operation failed in the TorchScript interpreter\.|please report a bug to PyTorch"
    r"|\bat 0x[0-9a-f]+|[\"']?(?<![\w.])[\w.~:-]*(?:[/\\][\w.+-]+){2,}[\"']?|^\s*Hint: .*"
)
_EXCERPT = re.compile(r"\s*(File \"|at \S+:\d|Traceback|[~^]{2,}|def |@torch|return |frame #)")
_EXPLANATION = "Explanation:"
_BUILD_FOLDER = re.compile(r"(?<![\w.])/(?:[\w.+-]+/)+(?=[\w.]+\.(?:cpp|cu|h)\b)")
_COMMON = frozenset(
    {"a", "an", "the", "of", "to", "in", "is", "for", "and", "or", "at", "on", "be", "it", "class", "line"}
)
# Frames that only raise or pass on an error made elsewhere.
_PASSING_ON = ("wrapper", "inner", "_fn", "__call__", "reraise", "run_node", "wrap_fake_exception", "get_fake_value")
_TELLING_WORDS = 3
_NEARLY_ALL = 0.92


class Likeness(IntEnum):
    DIFFERENT = 0
    RELATED = 1  # of one class, and raised at one place or with half their words in common
    QUOTED = 2  # it has the words of the known error, perhaps inside a wrapper
    SAME = 3  # it has those words and no others


def _relayed(error: Raised) -> Raised:
    """The error at the end of the traceback in its message, as from a worker, a thread or TorchScript."""
    inner = quoted_errors(error.message) if "(most recent call last)" in error.message else []
    return inner[-1] if inner else error


@lru_cache(maxsize=4096)
def lines_of(message: str) -> tuple[str, ...]:
    """The lines of a message that say something about this error in particular."""
    own = _ADVICE.split(_relayed(Raised("", message)).message[:6000], maxsplit=1)[0]
    lines = (_BOILERPLATE.sub(" ", line[:1200]).strip() for line in own.split("\n") if not _EXCERPT.match(line))
    return tuple(line for line in lines if words_of(line))


def words_of(text: str) -> set[str]:
    """Without numbers, which follow the input, and the module paths of classes, which move."""
    text = re.sub(r"\b(?:torch|__main__|__torch__)(?:\.\w+)*\.(?=[A-Z_]\w*['>])", "", text)
    words = {word for word in re.findall(r"[^\W\d]+", text.lower()) if len(word) > 1 or not word.isascii()}
    names = re.findall(r"(?<!\S)'([a-z])'", text.lower())  # of arguments, which tell the uses of one template apart
    return words.union(names) - _COMMON


def is_telling(error: Raised) -> bool:
    """Whether a quoted error has any text or frames to know it by."""
    return bool(lines_of(error.message) or innermost(error))


def named_error(text: str | None) -> tuple[Raised, ...]:
    """The error that a user names on the command line, with its class or as any part of its message."""
    return (*quoted_errors(text), Raised("Error", text))[:1] if text else ()


def innermost(error: Raised) -> Frame | None:
    """The frame in torch at which it went wrong."""
    in_torch = (frame for frame in error.frames if frame.file.startswith("torch/"))
    frames = [
        frame for frame in in_torch if frame.function not in _PASSING_ON and "unimplemented" not in frame.function
    ]
    return frames[-1] if frames else None


def below_script(error: Raised) -> Frame | None:
    """The frame in torch that raised. Those that only called the script, as a module's does, do not count."""
    inner = takewhile(lambda frame: frame.file != SCRIPT, reversed(error.frames))
    return innermost(Raised(error.type, error.message, tuple(inner)[::-1]))


def _same_place(one: Raised, other: Raised) -> bool:
    here, there = innermost(one), innermost(other)
    if not here or not there:
        return False
    same_file = here.file.rsplit("/", 1)[-1] == there.file.rsplit("/", 1)[-1]
    if here.code.startswith("assert") and there.code.startswith("assert"):
        return same_file and here.code == there.code  # one function can hold many
    return same_file and here.function == there.function


def _share(wanted: set[str], found: set[str]) -> float:
    return len(wanted & found) / len(wanted) if wanted else 0.0


def _has_class(known: Raised, chain: Sequence[Raised]) -> bool:
    if known.type in _CLASSLESS or any(known.type == error.type or known.type in error.message for error in chain):
        return True
    return any(known.type in kin and error.type in kin for kin in (GRAPH_BREAKS, _RUNTIME) for error in chain)


def _gist(error: Raised) -> set[str]:
    """The words of its first line, which says what is wrong unless it is only a heading for the next."""
    words: set[str] = set()
    for line in lines_of(error.message):
        words |= words_of(line)
        if len(words) >= _TELLING_WORDS and not line.endswith(":"):
            break
    return words


def likeness(known: Raised, chain: Sequence[Raised], share: float = 1.0) -> Likeness:
    """How like ``known`` the error of a run is. ``share`` of its words make a quote."""
    wanted, has_class = _gist(known), _has_class(known, chain)
    is_placed = any(_same_place(known, error) for error in chain)
    if not wanted:
        bare = [error for error in chain if error.type == known.type]
        is_placed = any(_same_place(known, error) for error in bare)
        is_blank = any(not _gist(error) and not innermost(error) for error in bare) and not innermost(known)
        return Likeness.SAME if is_placed or is_blank else Likeness.DIFFERENT
    if has_class and any(_gist(error) == wanted for error in chain) and (known.type or len(wanted) > _TELLING_WORDS):
        return Likeness.SAME
    best = max((_share(wanted, words_of(" ".join(lines_of(error.message)))) for error in chain), default=0.0)
    if not has_class:  # only the class has changed
        is_quoted = best == 1 and len(wanted) > 2 * _TELLING_WORDS
    elif len(wanted) <= _TELLING_WORDS:  # of so few, only the frames can make up for one, such as a class of the script
        is_quoted = bool(known.type) and (best == 1 or (is_placed and best > 0.5))
    elif is_placed:
        is_quoted = best >= share * 2 / 3
    else:
        # torch words many errors from one template, so it takes nearly all words where no class or place bears it out.
        is_elsewhere = innermost(known) and any(map(innermost, chain))
        is_quoted = best >= (max(share, _NEARLY_ALL) if is_elsewhere or not known.type else share)
    if is_quoted:
        return Likeness.QUOTED
    same_class = [error for error in chain if error.type == known.type and error.type not in _WRAPPERS]
    is_half = any(min(_share(wanted, _gist(error)), _share(_gist(error), wanted)) >= 0.5 for error in same_class)
    return Likeness.RELATED if is_half or any(_same_place(known, error) for error in same_class) else Likeness.DIFFERENT


def says_same(quoted: str, message: str, share: float) -> bool:
    """For two texts that have no class."""
    return likeness(Raised("Text", quoted), [Raised("Text", message)], share) >= Likeness.QUOTED


def script_line(chain: Sequence[Raised]) -> str:
    """The line of the script that led to the error. Dynamo and TorchScript give it in their message."""
    for error in chain:
        if lines := re.findall(rf'{SCRIPT}", line \d+, in \S+\n\s*(.+)', error.message):
            return str(lines[-1]).strip()
        if marked := re.search(r"(.+)\n\s*~+.* <--- HERE", error.message[:3000]):
            return marked[1].strip()
    return next((frame.code for error in chain for frame in reversed(error.frames) if frame.file == SCRIPT), "")


def same_failure(one: Sequence[Raised], other: Sequence[Raised]) -> bool:
    """Whether two runs of one script failed for one reason, however the two releases word it."""
    if not one or not other or script_line(one) != script_line(other):
        return False
    if one[0].type in GRAPH_BREAKS and other[0].type in GRAPH_BREAKS:
        return True
    return likeness(unwrapped(one), [unwrapped(other)]) >= Likeness.RELATED


def same_error(one: Raised, other: Raised) -> bool:
    return (
        one.type == other.type
        and likeness(Raised(one.type, one.message), [Raised(other.type, other.message)]) == Likeness.SAME
    )


def unwrapped(chain: Sequence[Raised]) -> Raised:
    """The first error of the chain that is no mere wrapper around the next."""
    real = (error for error in chain if error.type not in _WRAPPERS and not _FAKE_TENSOR_CALL.search(error.message))
    return next(real, chain[-1])


def headline(chain: Sequence[Raised]) -> str:
    """The real error in one line, for a person."""
    error = _relayed(unwrapped(chain))
    lines = [line for line in error.message.split("\n") if line.strip()]
    telling = [line for line in takewhile(lambda line: not _EXCERPT.match(line), lines) if lines_of(line)]
    telling = telling or [line for line in lines if lines_of(line)]
    headings = [line for line in telling if line.rstrip().endswith(":") and len(words_of(line)) < 2 * _TELLING_WORDS]
    text = next((line for line in telling if line not in headings), "".join(telling[:1])) or " ".join(lines)
    # Dynamo's first line names only the kind of graph break, and others end in a colon.
    rest = [line.strip() for line in lines[lines.index(text) + 1 :]] if text in lines else []
    if rest and (rest[0].startswith(_EXPLANATION) or (re.search(r"[a-z]: *$", text) and lines_of(rest[0]))):
        text = f"{text.rstrip('.: ')}: {rest[0].removeprefix(_EXPLANATION)}"
    text = _BUILD_FOLDER.sub("", " ".join(text.split()).removeprefix(f"{error.type}: "))
    if not telling and (frame := innermost(error)):
        return f"{f'{error.type}: {text}'.rstrip(': ')} in {frame.function} ({frame.file})"[:300]
    return f"{error.type}: {text}".rstrip(": .")[:300]


def signature(chain: Sequence[Raised]) -> str | None:
    """The class, the function that raised it and its words. None when the error is too general to search by."""
    error = unwrapped(chain)
    frame, words = innermost(error), sorted(words_of(" ".join(lines_of(error.message)[:2])))
    if not frame and len(words) < 2 * _TELLING_WORDS:
        return None
    return f"{error.type} in {frame.function if frame else 'C++'}: {' '.join(words)}"[:400]
