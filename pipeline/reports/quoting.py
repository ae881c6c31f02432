"""The few passages of a report that bear on what its script did."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipeline.symptoms.claims import EXPECTATION, FAILURE
from pipeline.symptoms.words import rare_words, values_in
from pipeline.text import markdown
from pipeline.text.cues import normalise
from store.issues import Issue

_MOST_PASSAGES = 4
_MOST_LINES = 3  # of a block of output
_LONGEST = 240  # characters of a sentence or of a line
_LONGEST_REPORT = 65_536
_SENTENCE_END = re.compile(r"(?<=[a-z)`][.!?]) +(?=[A-Z`])")
_NO_SENTENCE = re.compile(r"#|cc @|<|\||[-=*_ ]*$|_No response_")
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
    sentences = [Quote(re.sub(":$", "…", text)) for text in _sentences(post.prose) if text not in intros]

    def relevance(quote: Quote) -> int:
        said = normalise(f"{quote.intro} {quote.text}")
        in_common = min(len(_terms(quote.text) & seen), _ENOUGH_IN_COMMON)
        return in_common + 2 * bool(EXPECTATION.search(said)) + bool(FAILURE.search(said))

    best = sorted(dict.fromkeys([*sentences, *outputs]), key=relevance, reverse=True)[:_MOST_PASSAGES]
    return sorted(best, key=lambda quote: issue.body.find(quote.text.partition("\n")[0].removesuffix("…")))


def _terms(text: str) -> set[str]:
    return rare_words(text) | set(values_in(text))


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def _sentences(prose: str) -> Iterator[str]:
    for line in map(str.strip, prose.split("\n")):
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
