"""Finds what a report without a runnable script still gives a person: steps, links, code or source files.

Asking for a reproduction, or calling an issue stale, puts the fault on its reporter. So anything that looks like
substance counts as such.
"""

from collections.abc import Sequence
from enum import Enum

from pipeline.config.sweeping import TriageConfig
from pipeline.notes import Code
from pipeline.symptoms.claims import FAILURE, Claims
from pipeline.text.cues import Cue, normalise
from pipeline.text.markdown import Post
from pipeline.text.tracebacks import without_errors
from pipeline.triage.kinds import has_other_purpose
from store.issues import Issue
from store.notes import Note
from store.symptoms import SymptomKind


class Substance(Enum):
    """The value goes on from "The report"."""

    CODE = "has code"
    STEPS = "gives steps"
    PLACE = "names the code at fault"
    LINK = "points to more elsewhere"
    BUILD = "is about building or installing"
    PURPOSE = "asks for something, or describes no failure"


_CODE = Cue(
    "a call or an assignment in any language",
    r"[A-Za-z_]\w[\w.:]{0,80}\((?![a-z]{1,2}\))[^()\n]{0,200}\)|\b[a-z_][\w.]{0,60} = \S",
    matches=("Call it as fold(x, 2)", "auto y = x;", "model.eval()"),
    misses=("It fails (at times).", "Two GPU(s)"),
    verbatim=True,
)
_STEPS = Cue(
    "a numbered step, a command, or words on how to reproduce",
    r"^ *\d{1,2}[.)] *[a-z`]\S* \S+ \S|\b(python3?|pytest|torchrun) \S{1,200}\.py"
    r"|\b(to repro(duce)?( it| this)?,?|repro\w*:) \w",
    matches=("1. Build a loader with two workers", "Run python train.py", "To reproduce, save it", "Repro: load it"),
    misses=("1.\n2.", "## To Reproduce", "1. Ubuntu 22.04"),
)
_PLACE = Cue(
    "a source file, a C++ name or a private one",
    r"\w\.(pyi?|cpp|cc|cuh?|h|hpp|mm|yaml)\b|\w::\w|(?<![\w*])_[a-z]+_\w|\._\w",
    matches=("The loop in Fold.cpp", "at::fold", "torch._refs", "`_get_default_group`"),
    misses=("torch.compile", "It is _very_ slow", "batch_size"),
)
_LINK = Cue(
    "an address, or the number of an issue",
    r"https?://|(?<![\w&])#\d{2}",
    matches=("See https://host.example/gist", "Since #4711"),
    misses=("## Bug", "Worker #1 dies"),
)
_BUILD = Cue(
    "building, installing or importing torch",
    r"\b(build\w*|install\w*|cmake|linker|linking|wheels?|pip3?|conda|import(ing|error)?|dll|compil(e|ation) error)\b"
    r"|undefined (symbol|reference)|shared (object|librar)",
    matches=("Build fails with GCC 14", "Can't install it", "ImportError on start", "An undefined symbol"),
    misses=("An important op fails", "torch.compile fails"),
)
_NAME = Cue(
    "a name from code, or a component's tag",
    r"\w\.[a-z_]\w|\w_\w|[a-z][A-Z][a-z]{2}(?<!PyTor)|`|^\[",
    matches=("torch.fold is wrong", "batch_norm is slow", "The DataLoader hangs", "[jit] Loops fail"),
    misses=("Training is broken.", "PyTorch 2.1 hangs"),
    verbatim=True,
)
_OWN_PROGRAM = Cue(
    "it happened in a program that the reporter has not shown",
    r"\b(my|our) (\w+ )?(model|code|script|network|net|training|project|program|app\w*|job|pipeline|data\w*)\b"
    r"|\b(i|we) (am |was |are |tried to |try to )?(train|ran|run)\w{0,4}\b|\bnot (\w+ )?share\b",
    matches=("My model gives NaN", "When I train on two GPUs", "I can't share it"),
    misses=("We should run this pass later", "The model fails"),
)
_SECURITY = Cue(
    "a matter of security",
    r"\b(security|vulnerab\w+|cve-\d|exploit\w*|(arbitrary|remote) code|use.after.free|buffer.over(flow|run))",
    matches=("A security hole in load", "CVE-2025-1", "It runs arbitrary code"),
    misses=("An integer overflow",),
)
_LONGEST = 6000


def _has_code(post: Post) -> bool:
    """A block is taken for code unless all of it is an error."""
    return any(without_errors(block.text[:_LONGEST]).strip() for block in post.blocks)


def substance_of(
    issue: Issue, own: Sequence[Post], others: Sequence[Post], claims: Claims, config: TriageConfig
) -> list[Substance]:
    """``own`` are the reporter's posts, and ``others`` everyone else's."""
    written = without_errors("\n".join([issue.title, *(post.prose for post in (*own, *others))])[:_LONGEST])
    words, errors = normalise(written), " ".join(f"{error.type} {error.message}" for error in claims.errors)
    denies = " not " in f"{claims.title} {claims.prose}"
    says_it_fails = claims.errors or claims.named - {SymptomKind.WARNING} or claims.says(FAILURE) or denies
    found = {
        Substance.CODE: any(map(_has_code, (*own, *others))) or _CODE.search(written),
        Substance.STEPS: _STEPS.search(words),
        Substance.PLACE: _PLACE.search(words),
        Substance.LINK: _LINK.search(words),
        Substance.BUILD: any(map(issue.has_label, config.build_labels))
        or _BUILD.search(normalise(f"{issue.title} {errors}")),
        Substance.PURPOSE: not says_it_fails or has_other_purpose(issue.title, own[0].prose),
    }
    return [substance for substance, is_there in found.items() if is_there]


def about_asking(issue: Issue, substance: Sequence[Substance], claims: Claims) -> Note:
    """Whether it is fair to ask this report for a reproduction."""
    if substance:
        return Code.HAS_SUBSTANCE(what=substance[0].value)
    names_code = _NAME.search(without_errors(f"{issue.title}\n{claims.as_written}"))
    return Code.WORDS_MAY_DO() if names_code and not claims.says(_OWN_PROGRAM) else Code.NOTHING_TO_GO_ON()


def is_grave(issue: Issue, claims: Claims, config: TriageConfig) -> bool:
    """Whether it stays open however little it says."""
    crashes = SymptomKind.CRASH in claims.named or "crash" in claims.title
    return crashes or claims.says(_SECURITY) or any(map(issue.has_label, config.never_stale_labels))
