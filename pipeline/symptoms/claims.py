"""What a report says goes wrong. pipeline/triage/claims.py reads it."""

from dataclasses import dataclass
from functools import cached_property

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
