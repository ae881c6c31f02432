"""The cues for an issue's kind: where each is looked for, and how much it counts."""

from dataclasses import dataclass
from enum import Enum

from pipeline.text.cues import Cue
from store.findings import Kind


class Part(Enum):
    """A part of an issue. The value is how a finding's reason names it."""

    TITLE = "its title"
    HEADINGS = "its template"
    PROSE = "its wording"


@dataclass(frozen=True)
class KindCue:
    """Weights of 5 and more outweigh the bug template. Weights under 3 decide only together, or where it is absent."""

    kind: Kind
    part: Part
    weight: float
    cue: Cue
    is_loose: bool = False  # it is also said of other kinds, so it does not help to make this one sure


# The start of a title, after any tags such as "[export]" and "Dynamo:".
_OPENING = r"\A(?: *\[[^\]]{0,40}\]:?| *[\w.]{1,20}(?: -|:)){0,8} *"

BUG_FORM = Cue(
    "the template for bugs",
    r"🐛|describe the bug|^#+ bug",
    matches=("### 🐛 Describe the bug", "## Bug"),
    misses=("## Debugging",),
)

KIND_CUES = (
    KindCue(Kind.CI, Part.TITLE, 20, Cue(
        "a title that switches off a test or a job",
        r"^ *(disabled|unstable) (test|multiple|\S+ /|\S+$)",
        matches=("DISABLED test_fold (__main__.TestFold)", "UNSTABLE nightly / docs"),
        misses=("Unstable gradients in fold", "Disabled hooks still run"),
    )),
    KindCue(Kind.CI, Part.TITLE, 5, Cue(
        "a title about CI's machinery",
        r"\b(ci|sev|workflow|(lint)?runners?|github actions?|circleci|jenkins|mergebot)\b"
        r"|\bflaky\b.*\btest|\btest\w*\b.*\bflaky\b|\bjobs? (is |are )?(fail|broken|tim|queue)",
        matches=("The ARM runners are out of disk", "test_fold is flaky", "Lint jobs are timing out"),
        misses=("Precision of fold", "My job has two ranks"),
    )),
    KindCue(Kind.CI, Part.HEADINGS, 6, Cue(
        "the template for outages",
        r"incident timeline|user impact|mitigation",
        matches=("## Incident timeline", "## User impact"),
        misses=("## Impact on memory",),
    )),
    KindCue(Kind.TRACKER, Part.TITLE, 8, Cue(
        "a title that gathers other work",
        r"\b(tracking( issue| task|:|\])|tracker(\]|:|$)|umbrella|roadmap|(master|meta)[ -](issue|task)|burn ?down)",
        matches=("[Tracker] Sparse gaps", "Umbrella for complex support", "Meta-issue: fold"),
        misses=("Memory tracker counts twice", "Tracking gradients fails"),
    )),
    KindCue(Kind.TRACKER, Part.PROSE, 4, Cue(
        "it says that it tracks work",
        r"\b(this|an?) (issue|task) (is )?(to |will |for )?(keep )?track|tracking issue for",
        matches=("This issue tracks the port.", "A task to keep track of the gaps."),
        misses=("I tracked the issue down.",),
    )),
    KindCue(Kind.DOCS, Part.HEADINGS, 5, Cue(
        "the template for documentation",
        r"📚|the doc issue|^#+ documentation",
        matches=("### 📚 The doc issue", "## Documentation"),
        misses=("## Docker image",),
    )),
    KindCue(Kind.DOCS, Part.TITLE, 5, Cue(
        "a title about documentation",
        r"\b(docs?|documentation|(mis-?|un)?documented|docstrings?|typos?|tutorials?|readme|broken link)\b"
        r"|^document\b",
        matches=("Typo in fold", "The stride is undocumented", "Document the stride"),
        misses=("Docker build fails", "Masking by document is slow"),
    )),
    KindCue(Kind.DOCS, Part.TITLE, 2.5, Cue(
        "a title that asks for a better example",
        r"\b(update|fix|add|wrong) (\S+ ){0,3}examples?\b",
        matches=("Add a fold example",),
        misses=("This example crashes",),
    )),
    KindCue(Kind.DOCS, Part.PROSE, 1.5, Cue(
        "it quotes or faults the documentation",
        r"\b(documentation|docs?|docstring) (\S+ ){0,2}(says?|states?|should|is (wrong|incorrect|unclear|misleading))"
        r"|according to the doc",
        matches=("The docs for fold say otherwise.", "The docstring is unclear."),
        misses=("I read the docs first.",),
    )),
    KindCue(Kind.QUESTION, Part.HEADINGS, 5, Cue(
        "the template for questions",
        r"❓|questions and help",
        matches=("## ❓ Questions and Help",),
        misses=("## Open questions",),
    )),
    KindCue(Kind.QUESTION, Part.TITLE, 5, Cue(
        "a title that asks how, what or where",
        _OPENING + r"(how (to|do|can|does|should|could)|(what|where) (is|are|does|do|can)|question)\b"
        r"|\[question\]",
        matches=("How to fold a batch", "[jit] What's a profile?", "Question: strides"),
        misses=("Explain how to fold", "where gives NaN"),
    )),
    KindCue(Kind.QUESTION, Part.TITLE, 3.6, Cue(
        "a title in the form of a question",
        _OPENING + r"(is|are|does|do|can i|why|when|which)\b.*\? *$",
        matches=("Is fold differentiable?",),
        misses=("When folding, it crashes", "Fold leaks?"),
    )),
    KindCue(Kind.QUESTION, Part.TITLE, 1, Cue(
        "a title with a question mark", r"\? *$", matches=("Fold leaks?",), misses=("Shape (?, 3) is refused",)
    )),
    KindCue(Kind.QUESTION, Part.PROSE, 4.2, Cue(
        "it asks how to do something",
        r"\bhow (can|do|should|could) i\b"
        r"|\b(how (to|\w+ we)|is there (a|any|some) (way|function|method|option))\b[^?\n]{0,160}\?",
        matches=("How can I fold a batch?", "Is there a way to skip it?"),
        misses=("How to reproduce: run it.",),
    )),
    KindCue(Kind.QUESTION, Part.PROSE, 2.2, Cue(
        "its author wants to understand",
        r"\b(like|want|wanted) to know\b|is (that|this|it) (normal|expected|intended)|i do not understand|my question"
        r"|\bhow (i|we) can\b",
        matches=("I'd like to know why.", "Is this intended?", "I don't understand the stride."),
        misses=("This is expected to pass.",),
    )),
    KindCue(Kind.QUESTION, Part.PROSE, 1.6, Cue(
        "it asks for help",
        r"any (help|ideas?|suggestions?|advice)|what am i (doing wrong|missing)"
        r"|((can|could) (you|someone|anyone|somebody)|please) (help|tell|explain|guide)",
        matches=("Any advice?", "Could someone explain this?", "Please help."),
        misses=("Padding does not help.",),
    )),
    KindCue(Kind.REFACTOR, Part.TITLE, 6, Cue(
        "a title that orders a cleanup",
        _OPENING + r"(clean ?up|consolidate|de-?duplicate|unify|rename|simplify|migrate|get rid of|delete|port)\b"
        r"|\[be\]|\brefactor|\b(dead|duplicated?) code",
        matches=("[fx] Unify the two printers", "Dead code in fold"),
        misses=("Crash on cleanup", "Portable builds fail"),
    )),
    KindCue(Kind.REFACTOR, Part.TITLE, 2.5, Cue(
        "a title that orders code moved or removed",
        _OPENING + r"(remove|move|replace|merge|split|stop|do not)\b",
        matches=("Move fold to ATen", "Don't copy the schema"),
        misses=("Cannot move a module",),
    )),
    KindCue(Kind.FEATURE, Part.HEADINGS, 4, Cue(
        "the template for features",
        r"🚀|feature, motivation|^#+ (feature|pitch|motivation)",
        matches=("### 🚀 The feature, motivation and pitch", "## Pitch"),
        misses=("## Input features",),
    )),
    KindCue(Kind.FEATURE, Part.TITLE, 6, Cue(
        "a title that calls itself a request",
        r"(feature|function) request|\[(feature|request|enhancement|fr)\]|^(feature|request)\b",
        matches=("[FR] Lazy folds", "Feature request: fold in 3D"),
        misses=("Wrong number of features",),
    )),
    KindCue(Kind.FEATURE, Part.TITLE, 6, Cue(
        "a title that calls itself a proposal",
        r"\[(rfc|proposal|discussion|idea)\]|^(rfc|proposal)\b",
        matches=("[RFC] Lazy folds", "Proposal: drop the old printer"),
        misses=("Wrong proposals in nms",),
    ), is_loose=True),
    KindCue(Kind.FEATURE, Part.TITLE, 2.6, Cue(
        "a title that orders something new",
        _OPENING + r"(please )?(add|support|allow|implement|enable|expose|provide|introduce|make|extend|improve"
        r"|better|option)\b|\bsupport for\b",
        matches=("[nn] Allow a tuple as the stride", "Sparse support for fold"),
        misses=("addmm is slow", "Cannot add two masks"),
    )),
    KindCue(Kind.FEATURE, Part.PROSE, 2, Cue(
        "it wishes or proposes",
        r"(would|will|could) be (\w+ )?(nice|great|useful|helpful|good|convenient|cool)|feature request"
        r"|\b(i|we) (would like to |want to )?(propose|suggest)"
        r"|should (be able to|support|allow|have an? (option|way))|\bwould (help|save|simplify|allow|enable|let)\b",
        matches=("It'd be very useful.", "I propose a flag.", "Fold should support 3D.", "That would help a lot."),
        misses=("The output is not useful.",),
    )),
    KindCue(Kind.BUG, Part.HEADINGS, 3.5, BUG_FORM),
    KindCue(Kind.BUG, Part.HEADINGS, 1.5, Cue(
        "the headings of a bug report",
        r"reproduce|^#+ repro|expected behaviou?r|error logs",
        matches=("## To Reproduce", "## Expected behavior"),
        misses=("## Alternatives",),
    )),
    KindCue(Kind.BUG, Part.TITLE, 1.9, Cue(
        "a title that names a failure",
        r"\b(bug|\w*error|\w*exception|fail\w*|crash\w*|seg\w*fault|incorrect\w*|wrong\w*|broken|breaks?|regression"
        r"|hangs?|leaks?|inconsistent|mismatch|nan|slow\w*|unexpected\w*|assert\w*|not (work\w*|match))\b",
        matches=("IndexError in fold", "Fold doesn't work", "Fold doesn't match unfold"),
        misses=("Debug mode for fold",),
    )),
    KindCue(Kind.BUG, Part.PROSE, 0.5, Cue(
        "it speaks of a failure",
        r"\b(fails?|crash\w*|errors?|incorrect|wrong|repro\w*)\b",
        matches=("The second call fails.",),
        misses=("A failsafe is wanted.",),
    )),
)  # fmt: skip
