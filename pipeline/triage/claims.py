"""What a report says goes wrong."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from pipeline.scripts.safety import is_host_variable
from pipeline.text.markdown import Post, inline_code
from pipeline.text.tracebacks import quoted_errors
from store.runs import Raised


class Claim(StrEnum):
    FAILURE = "failure"
    CRASH = "crash"
    HANG = "hang"
    MEMORY = "memory"
    WRONG_RESULT = "wrong result"
    GRAPH_BREAK = "graph break"
    RECOMPILE = "recompile"
    WARNING = "warning"
    MISSING_ERROR = "missing error"
    WORDING = "wording"  # an error is right, and its message is what the report is about
    TOOL = "tool"  # it takes a type checker or a sanitizer to see it
    INTERMITTENT = "intermittent"
    EXPECTATION = "expectation"


_RAISE = r"(raise|throw|error|fail|reject|complain)"
_CUES = {
    Claim.FAILURE: (
        r"\b(fail\w*|errors?\b(?! logs)|exception|rais\w+|throws?|crash\w*|breaks?|broken|unsupported|cannot|can't"
        r"|unable|not (be )?(work|support|handle|implement|compil|script)\w*|n't (work|support|handle|compile)"
        r"|support for)"
    ),
    Claim.CRASH: (
        r"seg(mentation)? ?fault|sig(segv|abrt|fpe|bus|ill)\b|core dump|floating point exception|\baborted\b|bus error"
        r"|illegal instruction|double free|exit code -?(139|134|136|11)\b|free\(\): invalid|heap.buffer.overflow"
        r"|(kernel|interpreter) (die|crash)"
    ),
    Claim.HANG: (
        r"\b(hangs?|hanging|hung|deadlocks?|freezes?|infinite loop|never (returns|finishes|terminates|ends)"
        r"|(gets?|is) stuck)\b"
    ),
    Claim.MEMORY: (
        r"memory leak|leaks? memory|out.of.memory|\boom\b|memory (usage|consumption|blow|grow|explo)|too much memory"
    ),
    Claim.WRONG_RESULT: (
        r"\b(wrong\w*|incorrect\w*|mismatch\w*|discrepanc\w+|inconsisten\w+|differs?|differen(t|ce)\b|silently"
        r"|instead of|diverg\w+|inaccura\w+|nans?\b|garbage|stale|n't (match|propagate)|falsely|ignor(es|ed)"
        r"|not (equal|match|the same|correct|preserved|respected|propagat)|as expected"
        r"|expected (result|output|value)|should (be|return|print|give|equal))"
    ),
    Claim.GRAPH_BREAK: r"graph[ _-]?break|breaks? (the )?graph",
    Claim.RECOMPILE: r"(?<!not )(?<!n't )(?<!no )(?<!see )(?<!cause )\b(re-?compil\w+|always speciali[sz]\w+)",
    Claim.WARNING: r"\bwarn(s|ings?)?\b",
    Claim.MISSING_ERROR: (
        rf"(should|must|ought to|expected? (it |this )?to|supposed to)( also| have| instead)? {_RAISE}"
        r"|(does|do|did|will)( ?n[o']t| not) (raise|throw|error|reject|validate|check)"
        r"|fails to (raise|throw|reject|validate)|silently accept|accepts (invalid|negative)"
        r"|(should|would)( also)? (give|be|produce|report|issue) an? (\w+ )?(error|exception)"
        r"|(missing|lacks?|no) (\w+ ){1,2}(check|validation)|no (error|exception) is (raised|thrown)"
        r"|without (raising|an error)|only (issues|raises|gives|throws) (an )?error"
    ),
    Claim.WORDING: (
        r"(error|exception) (message|msg|text)s? (\w+ ){0,3}"
        r"(should|could|confus|mislead|unclear|unhelpful|wrong|not (help|clear))"
        r"|(better|clearer|improve\w*|fix|confusing|misleading|unclear|unhelpful|cryptic|bad|poor|incorrect|wrong"
        r"|nicer) (the |an? )?error( messages?| msg|$| when| for)"
        r"|(nice|helpful|better) if (we|it|the \w+) (show|said|say|mention|print|told|explain)"
    ),
    Claim.TOOL: r"\b(mypy|pyright|pylance|pylint|[aut]b?san|\w*sanitizer|valgrind)\b",
    Claim.INTERMITTENT: (
        r"\b(flaky|intermittent\w*|sporadic\w*|randomly|sometimes|occasional\w*|non-?deterministic\w*"
        r"|race condition)\b"
    ),
    Claim.EXPECTATION: (
        r"\b(expect\w*|should|slow\w*|regress\w*|unexpected\w*|intended|by design|designed behaviou?r|a bug"
        r"|surprising\w*)\b"
    ),
}
_CUE_PATTERNS = {claim: re.compile(pattern, re.MULTILINE | re.ASCII) for claim, pattern in _CUES.items()}
_SOUNDS_LIKE_ERROR = re.compile(
    r"\b(error|expected an?|cannot|could not|missing|not (supported|implemented|allowed)|unsupported|failed|invalid"
    r"|unknown"
    r"|unexpected|must (be|have)|but (got|found)|has type|no attribute)\b",
    re.IGNORECASE,
)
_COLLECTED = re.compile(r"Collecting environment information|Is debug build:")  # by collect_env.py
_BREAK_REASON = re.compile(r"(?:Graph [bB]reak(?: Reason)?|\bReason): (?:Unsupported: )?(.{8,500})")
_VARIABLE = re.compile(r"\b((?:TORCH|PYTORCH|OMP|MKL|ATEN|ONEDNN|DNNL|KMP)\w{2,60})=[\"']?([\w.,:+-]{0,80}\w)")
_ONLY_LOGS = re.compile("LOG|VERBOSE|DEBUG|TRACE|_DSA$|PRINT|_DIR$|ARCH_LIST|VERSION")
# The wording of a bug is in its first pages. What follows is logs, and searching those costs time.
_LONGEST_PROSE = 6000
_MOST_UNTYPED = 6


@dataclass(frozen=True)
class Claims:
    anywhere: frozenset[Claim] = frozenset()
    in_title: frozenset[Claim] = frozenset()
    errors: tuple[Raised, ...] = ()  # an empty type marks a message that was quoted without one
    warnings: tuple[Raised, ...] = ()
    break_reasons: tuple[str, ...] = ()
    wanted_error: str | None = None  # the class that should be raised
    variables: tuple[tuple[str, str], ...] = ()
    processes: int = 2
    prose: str = ""
    title: str = ""

    def __contains__(self, claim: Claim) -> bool:
        return claim in self.anywhere


def _cues(text: str, among: Iterable[Claim] = Claim) -> frozenset[Claim]:
    return frozenset(claim for claim in among if _CUE_PATTERNS[claim].search(text))


def _own_words(posts: Sequence[Post]) -> str:
    """The prose and the comments in code, without the headings of the template and pasted tracebacks."""
    prose = "\n".join(post.prose for post in posts)
    lines = [line for line in prose.split("\n") if line.strip() and not line.startswith(("#", "  ", "cc @"))]
    remarks = [remark for post in posts for block in post.blocks for remark in re.findall(r"(?:^| )# (.*)", block.text)]
    return "\n".join(lines)[:_LONGEST_PROSE] + "\n" + "\n".join(remarks)[: _LONGEST_PROSE // 4]


def _untyped_errors(title: str, posts: Sequence[Post], outputs: Sequence[str]) -> list[Raised]:
    """Messages that were pasted without their class."""
    said = [output for output in outputs if not _COLLECTED.search(output[:2000])]
    lines = [line.lstrip("> ") for output in said for line in output.split("\n", 40)[:40]]
    lines += [span for text in (title, *(post.prose[:_LONGEST_PROSE] for post in posts)) for span in inline_code(text)]
    messages = {line[:500]: None for line in lines if len(line.split()) >= 4 and _SOUNDS_LIKE_ERROR.search(line[:500])}
    return [Raised("", message) for message in list(messages)[:_MOST_UNTYPED]]


def read_claims(title: str, posts: Sequence[Post], outputs: Sequence[str]) -> Claims:
    """From the title and the reporter's posts. ``outputs`` is what was pasted with the scripts."""
    texts = [text for post in posts for text in (post.prose, *(block.text for block in post.blocks))]
    quoted = [error for text in texts for error in quoted_errors(text)]
    quoted += [error for error in quoted_errors(title) if error.message and not quoted]
    errors = [each for each in quoted if not each.type.endswith(("Warning", "Interrupt"))]
    words = _own_words(posts)
    logs = "\n".join(text[-1000:] for text in outputs).lower()
    anywhere = _cues(f"{title}\n{words}".lower()) | _cues(logs, [Claim.CRASH])
    reasons = (
        [reason for text in texts for reason in _BREAK_REASON.findall(text)] if Claim.GRAPH_BREAK in anywhere else []
    )
    wanted = re.search(
        r"(?:should|expected?|must)[\w ]{0,30}?(?:raise|throw)s? (?:an? )?`?((?:Runtime|Value|Type|Index)Error)", words
    )
    commands = re.findall(
        r"^.{0,200}\b(?:python|export|torchrun)\b.{0,200}$", "\n".join(t[:2000] for t in texts), re.MULTILINE
    )
    named = "\n".join([title, words, *commands])
    variables = {name: value for name, value in _VARIABLE.findall(named) if not _ONLY_LOGS.search(name)}
    processes = re.search(r"nproc[_-]per[_-]node[= ](\d{1,3})", named)
    return Claims(
        anywhere,
        _cues(title.lower()),
        tuple(errors[:12] or _untyped_errors(title, posts, outputs)),
        tuple(each for each in quoted if each.type.endswith("Warning") and each.message)[:6],
        tuple(reasons[:6]),
        wanted[1] if wanted else None,
        tuple((name, value) for name, value in variables.items() if not is_host_variable(name))[:6],
        min(4, max(1, int(processes[1]))) if processes else 2,
        words,
        title,
    )
