"""Whether two errors are the same one, through wrappers, rewording and changed numbers."""

import re
from collections.abc import Sequence
from itertools import takewhile

from pipeline.text.tracebacks import quoted_errors
from store.observations import Frame, Raised

SCRIPT = "repro.py"

# These carry another error, and say nothing by their own class.
_WRAPPERS = frozenset({
    "", "BackendCompilerFailed", "InternalTorchDynamoError", "TorchRuntimeError", "InductorError", "LoweringException",
    "UserError", "ProcessRaisedException", "ChildFailedError", "UncapturedHigherOrderOpError",
})  # fmt: skip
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
    r"|(Failed running|Dynamo failed to run FX node with fake tensors:) call_\w+ .*?\*\*\{.*?\}\):( got)?"
    r"|\b\w*(Error|Exception|Unsupported|SymNode)(:|(?=\())"
    r"|The following operation failed in the TorchScript interpreter\.|please report a bug to PyTorch"
    r"|\bat 0x[0-9a-f]+|[\"']?(?<![\w.])[\w.~:-]*(?:[/\\][\w.+-]+){2,}[\"']?|^\s*Hint: .*"
)
_EXCERPT = re.compile(r"\s*(File \"|at \S+:\d|Traceback|[~^]{2,}|def |@torch|return |frame #)")
_COMMON = frozenset(
    {"a", "an", "the", "of", "to", "in", "is", "for", "and", "or", "at", "on", "be", "it", "class", "line"}
)
# Frames that only raise or pass on an error made elsewhere.
_PASSING_ON = ("wrapper", "inner", "_fn", "__call__", "reraise", "run_node", "wrap_fake_exception", "get_fake_value")
_TELLING_WORDS = 3
_WITHOUT_CLASS = 0.92


def lines_of(message: str) -> list[str]:
    """The lines of a message that say something about this error in particular."""
    own = _ADVICE.split(message[:6000], maxsplit=1)[0]
    lines = (_BOILERPLATE.sub(" ", line[:1200]).strip() for line in own.split("\n") if not _EXCERPT.match(line))
    return [line for line in lines if words_of(line)]


def words_of(text: str) -> set[str]:
    """Without numbers, which follow the input, and the module paths of classes, which move."""
    text = re.sub(r"\b(?:torch|__main__|__torch__)(?:\.\w+)*\.(?=[A-Z_]\w*['>])", "", text)
    words = {word for word in re.findall(r"[^\W\d]+", text.lower()) if len(word) > 1 or not word.isascii()}
    names = re.findall(r"(?<!\S)'([a-z])'", text.lower())  # of arguments, which tell the uses of one template apart
    return words.union(names) - _COMMON


def is_telling(error: Raised) -> bool:
    """Whether a quoted error has any text or frames to know it by."""
    return bool(lines_of(error.message) or innermost(error))


def innermost(error: Raised) -> Frame | None:
    """The frame in torch at which it went wrong."""
    in_torch = (frame for frame in error.frames if frame.file.startswith("torch/"))
    frames = [
        frame for frame in in_torch if frame.function not in _PASSING_ON and "unimplemented" not in frame.function
    ]
    return frames[-1] if frames else None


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


def _has_class(quoted: Raised, chain: Sequence[Raised]) -> bool:
    if quoted.type in _WRAPPERS or any(
        quoted.type == raised.type or f"{quoted.type}" in raised.message for raised in chain
    ):
        return True
    return any(quoted.type in kin and raised.type in kin for kin in (GRAPH_BREAKS, _RUNTIME) for raised in chain)


def matches(quoted: Raised, chain: Sequence[Raised], threshold: float, exact: bool = False) -> bool:
    """Whether ``chain``, from a run, shows the error that a report quotes."""
    lines = lines_of(quoted.message)
    if not lines:
        return any(quoted.type == raised.type and _same_place(quoted, raised) for raised in chain)
    wanted: set[str] = set()
    for line in lines:  # the first line says what is wrong, unless it is only a heading for the next
        wanted |= words_of(line)
        if len(wanted) >= _TELLING_WORDS and not line.endswith(":"):
            break
    found = [words_of(" ".join(lines_of(raised.message))) for raised in chain]
    if exact:
        return any(
            words_of(" ".join(lines_of(raised.message)[: len(lines)])) == words_of(" ".join(lines)) for raised in chain
        )
    best = max((_share(wanted, words) for words in found), default=0.0)
    if not _has_class(quoted, chain):
        return best == 1 and len(wanted) > 2 * _TELLING_WORDS  # only the class has changed
    placed = any(_same_place(quoted, raised) for raised in chain)
    if len(wanted) <= _TELLING_WORDS:  # of so few, only the frames can make up for one, such as a class of the script
        return bool(quoted.type) and (best == 1 or (placed and best > 0.5))
    if not quoted.type:  # no class bears it out, and torch words many errors from one template
        threshold = max(threshold, _WITHOUT_CLASS)
    return best >= threshold or (placed and best >= threshold * 2 / 3)


def says_same(quoted: str, message: str, threshold: float) -> bool:
    """`matches`, for two texts that have no class."""
    return matches(Raised("Text", quoted), [Raised("Text", message)], threshold)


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
    for first in one:
        for second in other:
            ours, theirs = (words_of(" ".join(lines_of(error.message)[:2])) for error in (first, second))
            alike = min(_share(ours, theirs), _share(theirs, ours)) >= 0.5 or ours == theirs == set()
            placed = _same_place(first, second) or not (ours or innermost(first) or innermost(second))
            if first.type == second.type and (placed or (alike and bool(ours))):
                return True
    return False


def same_error(one: Raised, other: Raised) -> bool:
    """Whether class and text are the same, wherever they were raised."""
    return one.type == other.type and words_of(one.message.split("\n")[0]) == words_of(other.message.split("\n")[0])


def headline(chain: Sequence[Raised]) -> str:
    """One line for a person."""
    error = chain[0]
    lines = [line for line in error.message.split("\n") if line.strip()]
    if "Traceback (most recent call last)" in error.message and (relayed := quoted_errors(error.message)):
        lines = f"{relayed[-1].type}: {relayed[-1].message}".split("\n")  # from a worker, a thread or TorchScript
    telling = [line for line in takewhile(lambda line: not _EXCERPT.match(line), lines) if lines_of(line)]
    telling = telling or [line for line in lines if lines_of(line)]
    headings = [line for line in telling if line.rstrip().endswith(":") and len(words_of(line)) < 2 * _TELLING_WORDS]
    text = next((line for line in telling if line not in headings), "".join(telling[:1]))
    if not lines_of(error.message) and (frame := innermost(error) or next(reversed(error.frames), None)):
        text = f"{frame.code} (in {frame.function})"
    text = " ".join((text or " ".join(lines)).split()).removeprefix(f"{error.type}: ")
    return f"{error.type}: {text}".rstrip(": .")[:300]


def signature(chain: Sequence[Raised]) -> str | None:
    """What two reports of one bug would have in common. None when the error is too general to say."""
    error = chain[0]
    frame, words = innermost(error), sorted(words_of(" ".join(lines_of(error.message)[:2])))
    if not frame and len(words) < 2 * _TELLING_WORDS:
        return None
    return f"{error.type} in {frame.function if frame else 'C++'}: {' '.join(words)}"[:400]
