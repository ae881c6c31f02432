"""Reads what a report says goes wrong."""

from collections.abc import Sequence

from pipeline.scripts.demands import is_about_logs
from pipeline.scripts.safety import is_host_variable
from pipeline.symptoms.claims import KIND_CUES, Claims
from pipeline.text.cues import Cue, normalise
from pipeline.text.markdown import Post, inline_code
from pipeline.text.tracebacks import quoted_errors
from store.observations import Raised
from store.symptoms import SymptomKind

_SOUNDS_LIKE_ERROR = Cue(
    "a message that was pasted without its class",
    r"\b(error|expected an?|can not|could not|missing|not (supported|implemented|allowed)|unsupported|failed|invalid"
    r"|unknown|unexpected|must (be|have)|but (got|found)|has type|no attribute)\b",
    ("Expected a value of type int but found str", "cannot be converted"),
    ("tensor([1., 2.])",),
)
_VARIABLE = Cue(
    "a variable that the script is run with",
    r"\b((?:TORCH|PYTORCH|OMP|MKL|ATEN|ONEDNN|DNNL|KMP)\w{2,60})=[\"']?([\w.,:+-]{0,80}\w)",
    ("OMP_NUM_THREADS=1 python a.py",),
    ("PATH=/bin",),
    verbatim=True,
)
_PROCESSES = Cue(
    "how many processes torchrun starts",
    r"nproc[_-]per[_-]node[= ](\d{1,3})",
    ("torchrun --nproc-per-node 4 a.py",),
    ("nprocs=4",),
    verbatim=True,
)
_ABOUT_THE_BUILD = ("_DSA", "_DIR", "ARCH_LIST", "VERSION")
_COLLECTED = ("Collecting environment information", "Is debug build:")  # by collect_env.py
# The wording of a bug is in its first pages. What follows is logs, and searching those costs time.
_LONGEST_PROSE, _LONGEST_TEXT = 6000, 60_000
_MOST_UNTYPED = 6


def _own_words(posts: Sequence[Post]) -> tuple[str, str]:
    """The prose, without the headings of the template and pasted tracebacks, and the comments in code."""
    lines = [line for post in posts for line in post.prose.split("\n")]
    prose = "\n".join(line for line in lines if line.strip() and not line.startswith(("#", "  ", "cc @")))
    code = [line for post in posts for block in post.blocks for line in block.text.split("\n")]
    comments = [comment for line in code if (comment := f" {line}".partition(" # ")[2])]
    return prose[:_LONGEST_PROSE], "\n".join(comments)[: _LONGEST_PROSE // 4]


def _without_code(texts: Sequence[str], scripts: Sequence[str]) -> str:
    """A script shares every name with its own error, which says nothing about what was reported."""
    code = {line.strip() for script in scripts for line in script.split("\n")}
    lines = [line for text in texts for line in text[:_LONGEST_TEXT].split("\n")]
    kept = (line.partition("#")[2] if line.strip().removeprefix(">>> ") in code else line for line in lines)
    return "\n".join(filter(None, kept))[:_LONGEST_TEXT]


def _untyped_errors(title: str, posts: Sequence[Post], outputs: Sequence[str]) -> list[Raised]:
    pasted = [output for output in outputs if not any(mark in output[:2000] for mark in _COLLECTED)]
    lines = [line.lstrip("> ")[:500] for output in pasted for line in output.split("\n", 40)[:40]]
    lines += [span for text in (title, *(post.prose[:_LONGEST_PROSE] for post in posts)) for span in inline_code(text)]
    messages = [line[:500] for line in lines if len(line.split()) >= 4 and _SOUNDS_LIKE_ERROR.search(normalise(line))]
    return [Raised("", message) for message in list(dict.fromkeys(messages))[:_MOST_UNTYPED]]


def _kinds_in(text: str) -> frozenset[SymptomKind]:
    return frozenset(kind for kind, cue in KIND_CUES.items() if cue.search(text))


def _variables(text: str) -> tuple[tuple[str, str], ...]:
    named = dict(_VARIABLE.regex.findall(text))
    wanted = [name for name in named if not is_host_variable(name) and not is_about_logs(name)]
    wanted = [name for name in wanted if not name.endswith(_ABOUT_THE_BUILD)]
    return tuple((name, named[name]) for name in wanted[:6])


def read_claims(title: str, posts: Sequence[Post], outputs: Sequence[str], scripts: Sequence[str] = ()) -> Claims:
    """From the title and the reporter's posts. ``outputs`` is what was pasted with the ``scripts``."""
    texts = [text for post in posts for text in (post.prose, *(block.text for block in post.blocks))]
    quoted = [error for text in texts for error in quoted_errors(text)]
    quoted = quoted or [error for error in quoted_errors(title) if error.message]
    errors = [error for error in quoted if not error.type.endswith(("Warning", "Interrupt"))]
    prose, comments = _own_words(posts)
    plain_title, words = normalise(title), normalise(f"{prose}\n{comments}")
    ends_of_logs = normalise("\n".join(output[-1000:] for output in outputs))
    lines = "\n".join(text[:2000] for text in texts).split("\n")
    commands = [line[:400] for line in lines if any(word in line for word in ("python", "export ", "torchrun"))]
    about_running = "\n".join([title, prose, comments, *commands])
    processes = _PROCESSES.search(about_running)
    return Claims(
        plain_title,
        words,
        _without_code([title, *texts], scripts).lower() if scripts else "",
        prose,
        _kinds_in(f"{plain_title}\n{words}") | (_kinds_in(ends_of_logs) & {SymptomKind.CRASH}),
        _kinds_in(plain_title),
        tuple(errors[:12] or _untyped_errors(title, posts, outputs)),
        tuple(error for error in quoted if error.type.endswith("Warning") and error.message)[:6],
        _variables(about_running),
        min(4, max(1, int(processes[1]))) if processes else 2,
    )
