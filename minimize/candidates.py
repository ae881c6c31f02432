"""The candidates of one stage on one version of the script. Each is worked out once, however often it is wanted."""

from collections.abc import Callable, Container, Sequence
from functools import cache, lru_cache
from itertools import chain

from minimize import order, tidy
from minimize.edits import Edit, apply
from minimize.passes import Stage
from minimize.script import ParsedScript

_complexity = lru_cache(maxsize=512)(order.complexity)


class Candidates:
    def __init__(
        self, script: ParsedScript, stage: Stage, pinned: Sequence[str], admits: Callable[[str], bool]
    ) -> None:
        self._text, self._sweeps, self._admits = script.text, stage.sweeps, cache(admits)
        self._spared = tidy.unused_keys(script.text)
        self._edited = cache(self._apply)
        spans = [script.span(statement) for statement in script.statements if script.code(statement) in pinned]
        self._least_gain = stage.least_gain
        self.keys = {
            edit: f"{stage.sweeps} {_key(script.text, edit)}"  # what fails with a sweep may hold without
            for edit in dict.fromkeys(edit for make_edits in stage.passes for edit in make_edits(script))
            if not any(start <= change.start < change.end <= end for start, end in spans for change in edit)
        }

    def edits(self, refused: Container[str]) -> list[Edit]:
        """In the order in which to try them. An edit that takes much with it leaves many others nothing to do."""
        edits = [edit for edit, key in self.keys.items() if key not in refused]
        if self._least_gain is None:
            return edits
        gains = {edit: self._gain((edit,), self._text) for edit in edits}
        return sorted((edit for edit in edits if gains[edit] >= self._least_gain), key=lambda edit: -gains[edit])

    def _gain(self, edits: tuple[Edit, ...], best: str) -> int:
        return _complexity(best)[0] - _complexity(self._edited(edits) or best)[0]

    def _apply(self, edits: tuple[Edit, ...]) -> str | None:
        return tidy.normalize(apply(self._text, chain(*edits)), self._spared, self._sweeps)

    def build(self, edits: list[Edit], best: str) -> str | None:
        """The script with ``edits``, or None if that is not worth a run against the ``best`` so far."""
        text = self._edited(tuple(edits))
        if not text or _complexity(text) >= _complexity(best):
            return None
        is_worth_it = self._gain(tuple(edits), best) >= (self._least_gain or 0)
        return text if is_worth_it and self._admits(text) else None


def _key(text: str, edit: Edit) -> str:
    """Knows an edit again in a later version of the script, for as long as its lines stay the same."""
    parts = []
    for change in edit:
        start, end = text.rfind("\n", 0, change.start) + 1, text.find("\n", change.end)
        parts += [text[start:end].strip(), apply(text, [change], start, end).strip()]
    return "\0".join(parts)
