"""The few passages of a report that bear on what its script did."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipeline.symptoms.claims import EXPECTATION, FAILURE
from pipeline.symptoms.words import rare_words, values_in
from pipeline.text import markdown
from pipeline.text.cues import normalise
from store.issues import Issue

_ROOM = 6  # lines of the screen, for all passages together
_COLUMNS = 85
_FEWEST_WORDS = 4  # a shorter line is a heading
_MOST_LINES = 3  # of a block of output
_LONGEST = 240  # characters of a sentence or of a line
_LONGEST_REPORT = 65_536
_SENTENCE_END = re.compile(r"(?<=[a-z)`][.!?]) +(?=[A-Z`])")
_NO_SENTENCE = re.compile(r"#|cc @|<|\||[-=*_ ]*$|_No response_")
_MARKUP = re.compile(r"^(> ?)+|^([-*]|\d+\.) +|\*\*(?=\w)|(?<=[\w:.])\*\*")
# A line that was wrapped by hand is long, and ends in the middle of a sentence.
_WRAPPED = re.compile(r"(?<=[^\n]{60}[^\n.:!?|])\n(?:> ?)?(?=[^\s#|*>-])")
_CODE = re.compile(r"(import|from|def|class) \w|\$ |>>>|\.\.\. ")
# Words in common beyond these add nothing, or a long log would always come before a sentence.
_ENOUGH_IN_COMMON = 3


@dataclass(frozen=True)
class Quote:
    text: str
    is_output: bool = False
    intro: str = ""  # the words that lead up to an output, such as "Expected:"


def quotes(issue: Issue, script: str, observed: Sequence[str]) -> list[Quote]:
    """In the report's order. ``observed`` is what the runs of ``script`` showed."""
    post = markdown.split(issue.body[:_LONGEST_REPORT])
    seen = _terms(" ".join(observed))
    outputs = list(_outputs(post, script, seen))
    intros = {quote.intro for quote in outputs}
    sentences = [
        Quote(re.sub(":$", "…", text))
        for text in _sentences(post.prose)
        if text not in intros and len(text.split()) >= _FEWEST_WORDS
    ]
    topic = rare_words(issue.title)

    def relevance(quote: Quote) -> int:
        said, terms = normalise(f"{quote.intro} {quote.text}"), _terms(quote.text)
        in_common = min(len(terms & seen), _ENOUGH_IN_COMMON) + min(len(terms & topic), _ENOUGH_IN_COMMON - 1)
        is_opening = quote in sentences[:1]  # which most often sums the report up
        return in_common + 3 * is_opening + 3 * bool(EXPECTATION.search(said)) + bool(FAILURE.search(said))

    chosen: list[Quote] = []
    room = _ROOM
    for quote in sorted(dict.fromkeys([*outputs, *sentences]), key=relevance, reverse=True):
        height = sum(1 + len(line) // _COLUMNS for line in f"{quote.intro} {quote.text}".split("\n"))
        if not chosen or height <= room:
            chosen.append(quote)
            room -= height
    report = _letters(issue.body[:_LONGEST_REPORT])
    return sorted(chosen, key=lambda quote: report.find(_letters(quote.text.partition("\n")[0])))


def _letters(text: str) -> str:
    """By these a quote is found in the report, whose markup and line ends it has lost."""
    return re.sub(r"\W", "", text)


def _terms(text: str) -> set[str]:
    return rare_words(text) | set(values_in(text))


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def _sentences(prose: str) -> Iterator[str]:
    for line in (_MARKUP.sub("", line.strip()) for line in _WRAPPED.sub(" ", prose).split("\n")):
        if not _NO_SENTENCE.match(line):
            yield from map(_shortened, _SENTENCE_END.split(line))


def _outputs(post: markdown.Post, script: str, seen: set[str]) -> Iterator[Quote]:
    """Of each block that is no script, the lines that have the most in common with the runs."""
    code = set(map(str.strip, script.split("\n")))
    for block in post.blocks:
        lines = [line for line in block.text.split("\n") if line.strip()]
        if block.text in post.versions or any(line.startswith(("import ", "from ", "def ")) for line in lines):
            continue
        lines = [line for line in lines if line.strip() not in code and not _CODE.match(line)]
        if len(lines) > _MOST_LINES or any(line.startswith("Traceback") for line in lines):
            ranked = sorted(lines, key=lambda line: len(_terms(line) & seen))[::-1]  # of equals, the last
            chosen = [ranked[0], *(line for line in ranked[1:_MOST_LINES] if len(_terms(line) & seen) > 1)]
            lines = [line for line in dict.fromkeys(lines) if line in chosen]
        if lines:
            intro = [*_sentences(block.intro.rpartition("\n")[2])][-1:]
            is_lead = bool(intro) and not intro[0].endswith((".", "!", "?"))
            yield Quote("\n".join(map(_shortened, lines)), True, intro[0] if is_lead else "")
