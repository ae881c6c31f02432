"""What a script prints, beside what its report shows and what eager mode prints."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pipeline.scripts import judging, source
from pipeline.symptoms import failures
from pipeline.symptoms.claims import Claims
from pipeline.symptoms.lines import has_come_right, holding, lines_in, outcome_in, sides_agree, without
from pipeline.symptoms.pasted import Pasted, read_beside_prints, read_pasted
from pipeline.symptoms.rows import Row, RowKind, rows_of
from pipeline.symptoms.words import values_in
from pipeline.verdict.histories import Nearness, ScriptRuns
from store.observations import Difference
from store.runs import Run

# A compiled module is of another class than the eager one by design.
_WRAPPERS = ("OptimizedModule", "ScriptModule", "TracedModule", "ScriptFunction")
_EQUALITY = ("allclose(", "equal(")


@dataclass(frozen=True)
class Printed:
    script: ScriptRuns
    claims: Claims

    @cached_property
    def pasted(self) -> Pasted:
        return read_pasted(self.script.candidate, self.claims)

    def code_of(self, row: Row) -> str:
        lines = ["", *self.script.repro.script.split("\n")]
        return " ".join(lines[line] for line in row.lines if line < len(lines))

    def is_heading(self, row: Row) -> bool:
        """Whether the script would print this very text whatever torch does."""
        text = row.text.strip()
        is_a_rule = len(set(text)) == 1 and not text.isalnum()
        return is_a_rule or (any(map(str.isalpha, text)) and any(text in literal for literal in self._fixed_texts))

    @cached_property
    def _fixed_texts(self) -> list[str]:
        """The script's strings that no `if` chooses."""
        nodes = source.nodes(self.script.repro.script)
        choices = (node for node in nodes if isinstance(node, ast.If | ast.IfExp))
        chosen = {part for node in choices if "__name__" not in source.names_read(node.test) for part in ast.walk(node)}
        constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in chosen)
        return [value for value in constants if isinstance(value, str)]

    def as_reported(self, run: Run) -> list[str]:
        """The lines of an output that is just what the report shows. Empty for any other output."""
        lines = self.script.steady_lines(run)
        if pasted := holding(self.pasted.wrong, lines):
            return pasted
        # Nothing calls the rest wrong, so it takes the reporter's own script near their own release to print it.
        is_right = holding(self.pasted.right, lines)
        if is_right or not self.script.is_the_reporters or self.script.nearness(run.release) == Nearness.FAR:
            return []
        if beside := holding(read_beside_prints(self.script.repro.script), lines):
            return beside
        results = [
            row.text for row in self.script.rows(run) if row.kind == RowKind.PRINTED and not self.is_heading(row)
        ]
        is_transcript = self.script.candidate.transcript  # it says exactly what each input printed
        return results if len(results) > 1 and not is_transcript and not without(results, self._report) else []

    @cached_property
    def _report(self) -> list[str]:
        return [line for block in self.script.candidate.outputs for line in lines_in(block.text)[:200]]

    def is_mentioned(self, row: Row) -> bool:
        """Whether the report has the values of this one line, anywhere."""
        is_pasted = any(holding(value, [row.text]) for value in lines_in(self.pasted.wrong)[:200])
        return is_pasted or self.claims.words.quotes_values(row.text, self.code_of(row))

    def is_called_right(self, row: Row) -> bool:
        is_right = any(holding(value, [row.text]) for value in lines_in(self.pasted.right)[:200])
        return is_right and not any(holding(value, [row.text]) for value in lines_in(self.pasted.wrong)[:200])

    def differs_from_eager(self, row: Row, run: Run) -> bool | None:
        """None where eager mode is no measure."""
        eager = self.script.eager_lines(run.release)
        is_random = any(twin.difference == Difference.RANDOM_NUMBERS for twin in failures.twins(run))
        if eager is None:
            return None
        differs = row.text in without(lines_in(run.stdout), eager) and not any(name in row.text for name in _WRAPPERS)
        return None if differs and is_random else differs

    def is_suspect(self, row: Row, run: Run) -> bool:
        """Not what eager mode prints, a test of equality that is false, or a NaN or infinity that the report minds."""
        code = ast.unparse(source.tree(self.script.repro.script)).lower()
        arisen = {value.lstrip("-") for value in values_in(row.text)} & {"nan", "inf"}
        is_not_finite = any(f"'{value}'" not in code.replace("-", "") and f".{value}" not in code for value in arisen)
        is_unequal = outcome_in(row.text) == "False" and any(word in self.code_of(row) for word in _EQUALITY)
        return bool(self.differs_from_eager(row, run)) or is_unequal or (is_not_finite and self.is_mentioned(row))

    def right_output(self, wrong: Sequence[Row], run: Run) -> tuple[list[str], bool]:
        """What is printed without the bug, if anything tells, and whether only the way it changed tells that."""
        script, now = self.script, self.script.now
        if any(self.differs_from_eager(row, run) for row in wrong):
            release = now.release if script.eager_lines(now.release) else run.release
            there = script.on(release) or run
            unsteady = without(lines_in(there.stdout), script.steady_lines(there))
            return without(script.eager_lines(release) or [], unsteady), False
        then, lines = script.steady_lines(run), script.steady_lines(now)
        if run.release == now.release or not now.succeeded:
            return [], False
        if self.pasted.right:
            return (lines if holding(self.pasted.right, lines) and not holding(self.pasted.right, then) else []), False
        return (lines if self.seems_mended(run) else []), True

    def seems_mended(self, run: Run) -> bool:
        """Whether the output changed as that of a mended bug does: checks turned, sides agree, or NaN is gone."""
        then, now = self.script.steady_lines(run), self.script.steady_lines(self.script.now)
        old, new = without(then, now), without(now, then)
        before, after = self._checks(run, old), self._checks(self.script.now, now)
        if len(before) == len(after) == 1 and before != after:
            return True
        is_quoted = any(self.is_mentioned(row) for row in rows_of(run) if row.text in old)
        return len(old) == len(new) and (has_come_right(then, now) or (is_quoted and sides_agree(new, now)))

    def _checks(self, run: Run, lines: Sequence[str]) -> set[str]:
        """The outcomes of the script's own comparisons among ``lines``."""
        text = self.script.repro.script
        rows = [row for row in rows_of(run) if row.kind == RowKind.PRINTED and row.text in lines]
        return {outcome_in(row.text) for row in rows if any(judging.prints_a_check(text, line) for line in row.lines)}
