"""What an observation has in common with a report, wherever in the report that stands."""

import re
from collections import defaultdict
from functools import cached_property

_WORD = re.compile(r"[^\W\d]\w*")
_VALUE = re.compile(r"(?<![\w.])-?(?:\d+\.?\d*(?:e[+-]?\d+)?|inf\b)|\b(?:nan|true|false|none)\b")
_FILLER = frozenset(
    "a an the of to in is for and or at on be it as by if not no with from this that are was but can has have does do "  # noqa: SIM905
    "when you we class line".split()
)
# So frequent in torch's messages and in reports about it that sharing one says nothing.
_COMMON = _FILLER | frozenset(
    "torch pytorch python tensor tensors error errors exception function functions method module model call called "  # noqa: SIM905
    "calling argument arguments args input inputs output outputs expected got found type types value values object "
    "attribute size shape support supported unsupported failed fails only must should cannot could use used using "
    "compile compiled compiler dynamo inductor jit script graph break trace tracing traced variable variables self "
    "forward name code file bug report please issue eager backend run running while during following valid invalid "
    "none true false return returns all any one more than same other into which will would there here see get set "
    "explanation hint developer debug context know how user operation builtin torchscript unexpected given new".split()
)
_FEWEST_WORDS, _SHARE = 4, 0.9
_SHORTEST_START = 30  # characters


def words_in(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if len(word) > 1 and word not in _FILLER]


def rare_words(text: str) -> set[str]:
    return {word.strip("_") for word in words_in(text) if len(word) > 2} - _COMMON


def values_in(text: str) -> list[str]:
    """Its numbers and truth values, in order. ``2.`` and ``2.00`` are both ``2``."""
    values = _VALUE.findall(text.lower())
    return [f"{float(value) + 0:.4g}" if value[-1].isdigit() or value[-1] == "." else value for value in values]


class Words:
    """A report, indexed."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, word in enumerate(words_in(self._text)):
            positions[word].append(position)
        return dict(positions)

    @cached_property
    def _rare(self) -> set[str]:
        return rare_words(self._text)

    @cached_property
    def _values(self) -> str:
        return f" {' '.join(values_in(self._text))} "

    def shared(self, text: str) -> set[str]:
        """The rare words of ``text`` that the report has."""
        return rare_words(text) & self._rare

    def quotes(self, sentence: str) -> bool:
        return self._has_its_words(sentence) or self._has_its_start(sentence)

    def _has_its_words(self, sentence: str) -> bool:
        """Whether nearly all of its words stand close together somewhere, and a rare one is among them."""
        wanted = set(words_in(sentence))
        if len(wanted) < _FEWEST_WORDS or not self.shared(sentence):
            return False
        found = sorted((position, word) for word in wanted for position in self._positions.get(word, ())[:200])
        reach = 2 * len(words_in(sentence))
        for index, (start, _) in enumerate(found):
            together = {word for position, word in found[index : index + reach] if position < start + reach}
            if len(together) >= _SHARE * len(wanted):
                return True
        return False

    def _has_its_start(self, message: str) -> bool:
        """Whether a line of the report ends with the start of ``message``. Scripts often print only so much."""
        wanted = " ".join(message.lower().split())
        start = wanted[:_SHORTEST_START]
        if len(start) < _SHORTEST_START:
            return False
        endings = (line[line.index(start) :] for line in self._text.split("\n") if start in line)
        return any(wanted.startswith(ending.rstrip(" .…`'\")|")) and self.shared(ending) for ending in endings)

    def quotes_values(self, printed: str, beside: str = "") -> bool:
        """Whether the report has the values of a printed line. A lone short one must stand by a word of ``beside``."""
        values = values_in(printed)[:12]
        run_of_values = f" {' '.join(values)} "
        if not values or run_of_values not in self._values:
            return False
        if len(values) > 2 or any(len(value) > 3 and value[-1].isdigit() for value in values):
            return True
        names = rare_words(f"{printed} {beside}") - {"print", "repr"}
        lines = (line for line in self._text.split("\n") if run_of_values in f" {' '.join(values_in(line))} ")
        bare = "".join(printed.lower().split())
        return any(names & rare_words(line) or (len(bare) > 6 and bare in "".join(line.split())) for line in lines)
