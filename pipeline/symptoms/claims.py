"""What a report says goes wrong. pipeline/triage/claims.py reads it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from pipeline.scripts import judging
from pipeline.symptoms import matching
from pipeline.symptoms.words import Words, words_in
from pipeline.text.cues import Cue
from store.observations import Raised
from store.symptoms import SymptomKind

FAILURE = Cue(
    "something fails",
    r"\b(fail\w*|errors?\b(?! logs)|exception|rais\w+|throws?|crash\w*|breaks?|broken|unsupported|can not|unable"
    r"|not (be )?(work|support|handle|implement|compil|script)\w*|support for|should (be )?(support|work))",
    ("Export doesn't work with sets", "I can't trace it"),
    ("Error logs", "It works"),
)
EXPECTATION = Cue(
    "it is not as it should be",
    r"\b(expect\w*|should|slow\w*|regress\w*|unexpected\w*|intended|designed|by design|a bug|surprising\w*)\b",
    ("Is this intended?",),
    ("Here is my model",),
)
OTHER_ITEM = Cue(
    "an item of a list that is a task, or an issue of its own",
    r"^ *[-*] \[ \] |^ *\d{1,2}[.)] .{0,200}(/issues/|/pull/|#)\d{2}",
    ("- [ ] Sets", "2) Sets fail, see #4711", "3. https://host.example/owner/name/issues/4711"),
    ("1. Make a loader", "- [x] I searched the tracker", "It began with #4711"),
)
INTERMITTENT = Cue(
    "it shows only at times",
    r"\b(flaky|intermittent\w*|sporadic\w*|randomly|sometimes|occasional\w*|non-?deterministic\w*|race condition)\b",
    ("It sometimes hangs",),
    ("torch.random is slow",),
)
TOOL = Cue(
    "it takes a type checker or a sanitizer to see it",
    r"\b(mypy|pyright|pylance|pylint|[aut]b?san|\w*sanitizer|valgrind)\b",
    ("mypy rejects Tensor.add_",),
    ("a type error",),
)
COMPILER = Cue(
    "it is about a compiler",
    r"compil|dynamo|inductor|\baot|export|\bjit\b|script|\btrac(e|ed|ing)\b|_trace|\bfx\b|\bpt2\b|graph",
    ("[dynamo] sets fail", "A scripted loop is wrong"),
    ("A traceback from view",),
)
DEVICE = Cue(
    "it is about a device",
    r"cuda|gpu|triton|mps|xpu|rocm|cudnn|cublas|nccl",
    ("[Triton] A wrong sum",),
    ("A wrong sum",),
)
WORDING = Cue(
    "an error is right, and its message is what the report is about",
    r"(error|exception) (message|msg|text)s? (\w+ ){0,3}(should|could|confus|mislead|unclear|unhelpful|wrong|not help)"
    r"|(better|clearer|improve\w*|fix|confusing|misleading|unclear|unhelpful|cryptic|bad|poor|incorrect|wrong|nicer)"
    r" (the |an? )?error( messages?| msg|$| when| for)|(nice|helpful|better) if (we|it|the \w+) (show|sa[iy]|mention)",
    ("Confusing error for an empty list", "The error message should give the size"),
    ("The error message is below", "An error for sparse inputs"),
)
_RAISE = r"(raise|throw|error|fail|reject|complain)"
ASKS_FOR_ERROR = Cue(
    "the report asks for an error",
    rf"(should|must|ought to|expected? (it |this )?to|supposed to)( also| have| instead| either| probably)? {_RAISE}"
    r"|(should|would)( also)? (give|be|produce|report|issue) an? (\w+ )?(error|exception)"
    r"|(expect\w*:?|or) an? (\w+ ){0,2}\w*(error|exception)\b",
    ("This should raise", "Expected: a shape, or a clear error", "I expect a ValueError"),
    ("It should not raise", "It gives an error", "There is no error or warning"),
)
# How a report names each kind of symptom.
KIND_CUES = {
    SymptomKind.CRASH: Cue(
        "the process dies",
        r"seg(mentation)? ?fault|sig(segv|abrt|fpe|bus|ill)\b|core dump|floating point exception|\baborted\b|bus error"
        r"|illegal instruction|double free|exit code -?(139|134|136|11)\b|free\(\): invalid|heap.buffer.overflow"
        r"|(kernel|interpreter) (die|crash)",
        ("Segfault in unfold", "The notebook's kernel dies", "Aborted (core dumped)"),
        ("It crashes with a KeyError",),
    ),
    SymptomKind.HANG: Cue(
        "it never ends",
        r"\b(hangs?|hanging|hung|deadlocks?|freezes|infinite loop|never (returns|finishes|terminates|ends)"
        r"|(gets?|is) stuck)\b",
        ("The loader hangs", "It never returns"),
        ("jit.freeze changes the result",),
    ),
    SymptomKind.MEMORY: Cue(
        "it takes too much memory",
        r"memory leak|leaks? memory|out.of.memory|\boom\b|memory (usage|consumption|blow|grow|explo)|too much memory",
        ("Out of memory in cdist",),
        ("A wrong memory format",),
    ),
    SymptomKind.WRONG_RESULT: Cue(
        "a result is wrong",
        r"\b(wrong\w*|incorrect\w*|mismatch\w*|discrepanc\w+|inconsisten\w+|differs?|differen(t|ce)\b|silently"
        r"|instead of|diverg\w+|inaccura\w+|nans?\b|garbage|stale|falsely|ignor(es|ed)|disagree\w*"
        r"|not (equal|match|the same|correct|preserve|respect|propagat)|as expected"
        r"|expected (result|output|value)|should (be (?!able|\w+ed\b)|return|print|give|equal))",
        ("The output doesn't match eager", "It returns 3 instead of 4"),
        ("It raises a KeyError", "Sets should be supported"),
    ),
    SymptomKind.MISSING_ERROR: Cue(
        "nothing is raised",
        rf"(should|must|ought to)( also)? {_RAISE}"
        r"|((do|does|did) not|fails to) (raise|throw|error|reject|validate|check)"
        r"|(silently accept|accepts (invalid|negative))|(missing|lacks?) (\w+ ){0,2}(check|validation)"
        r"|no (error|exception) (is )?(raised|thrown|when|for)|without (raising|an error)",
        ("cross doesn't raise on overlap", "Missing bounds check in gather"),
        ("No way to check membership", "It raises on overlap", "load shouldn't raise"),
    ),
    SymptomKind.GRAPH_BREAK: Cue(
        "the graph breaks",
        r"graph[ _-]?break|breaks? (the )?graph|falls? back to eager",
        ("Graph break on len", "It falls back to eager"),
        ("The graph is wrong",),
    ),
    SymptomKind.RECOMPILE: Cue(
        "it recompiles",
        r"(?<!not )(?<!no )(?<!not see )(?<!not cause )(?<!not trigger )\b(re-?compil\w+|always speciali[sz]\w+)",
        ("Each call recompiles",),
        ("It doesn't recompile when the flag changes",),
    ),
    SymptomKind.WARNING: Cue(
        "it warns", r"(?<!or )(?<!no )\bwarn(s|ings?)?\b", ("A needless warning",), ("No error or warning",)
    ),
}
_SIGNALS = {
    "SIGSEGV": ("sigsegv", "segfault", "segmentation"),
    "SIGABRT": ("sigabrt", "aborted"),
    "SIGFPE": ("sigfpe", "floating point exception"),
}
_CLASSES = ("RuntimeError", "ValueError", "TypeError", "IndexError")
# Dynamo breaks the graph at these by design, and scripts use them to look at something else.
_MEANT_TO_BREAK = {"print": "print(", "graph_break": "graph_break()", "disable": ".disable"}


@dataclass(frozen=True)
class Claims:
    title: str = ""  # this and the next two are normalised
    prose: str = ""  # the reporter's own words, with the comments in their code
    text: str = ""  # all that they wrote or pasted, but for the code itself
    as_written: str = ""  # the prose alone, in which values keep their case
    named: frozenset[SymptomKind] = frozenset()
    in_title: frozenset[SymptomKind] = frozenset()
    errors: tuple[Raised, ...] = ()  # an empty type marks a message that was quoted without one
    warnings: tuple[Raised, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    processes: int = 2

    @lru_cache(maxsize=1024)  # noqa: B019 (bounded, and asked for every row of every run)
    def says(self, cue: Cue) -> bool:
        return bool(cue.search(self.title) or cue.search(self.prose))

    def title_says(self, cue: Cue) -> bool:
        return bool(cue.search(self.title))

    @cached_property
    def words(self) -> Words:
        return Words(self.text)

    @cached_property
    def telling_errors(self) -> tuple[Raised, ...]:
        return tuple(filter(matching.is_telling, self.errors))

    @cached_property
    def quotes_exception(self) -> bool:
        """Whether the report quotes an error of torch's, as opposed to a failed check or a graph break."""
        return any(error.type not in ("", "AssertionError", *matching.GRAPH_BREAKS) for error in self.telling_errors)

    @cached_property
    def classes_in_title(self) -> frozenset[str]:
        """The classes of error that the title names, in lower case. A report may give no more of its error."""
        return frozenset(word for word in words_in(self.title) if word.endswith("error") and word != "error")

    @property
    def lists_more(self) -> bool:
        """Whether it gathers several problems, of which a script shows one at most."""
        return len(OTHER_ITEM.regex.findall(self.prose)) > 1

    def is_about(self, kind: SymptomKind) -> bool:
        """Whether the title names ``kind``, or the text does and neither the title nor an error points elsewhere."""
        return kind in self.in_title or (kind in self.named and not self.in_title and not self.quotes_exception)

    def wants_error(self, script: str) -> bool:
        """Whether the report plainly says that the bug is that nothing is raised."""
        asked = (self.says(ASKS_FOR_ERROR) and not self.in_title) or judging.marked_to_raise(script)
        return SymptomKind.MISSING_ERROR in self.in_title or bool(asked and not self.errors)

    @cached_property
    def errors_asked_for(self) -> tuple[Raised, ...]:
        """The class that it wants raised, if it names just one."""
        asking = [line for line in self.prose.split("\n") if ASKS_FOR_ERROR.search(line)]
        named = [name for name in _CLASSES if any(name.lower() in line for line in asking)]
        return (Raised(named[0], ""),) if len(named) == 1 else ()

    def names_signal(self, signal: str | None) -> bool:
        return any(name in self.text for name in _SIGNALS.get(signal or "", ()))

    def breaks_on_purpose(self, script: str) -> tuple[str, ...]:
        """Words of the graph breaks that the script asks for, and that the report is not about."""
        about = " ".join([self.title, *(error.message for error in self.errors)])
        return tuple(word for word, use in _MEANT_TO_BREAK.items() if use in script and word not in about)
