"""The bug is in what the script prints.

The wrong lines are those in which a release differs from the right output. That comes from eager mode, from the report,
or from the current release. With none of these, the bug is that the pasted output is printed as a whole.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.scripts import checks, demands
from pipeline.symptoms.claims import EXPECTATION, FAILURE
from pipeline.symptoms.pasted import Pasted, read_pasted
from pipeline.symptoms.way import Basis, Hypothesis, View, Way, got_past, quote
from pipeline.symptoms.words import values_in
from store.findings import Contrast, Outcome
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

_FLOAT = re.compile(r"-?\d+\.\d*(?:e[+-]?\d+)?")
_LABEL = re.compile(r"^[A-Za-z][\w ./=-]{0,40}?(: +| +|:)(?=\S)")
_VERSION = re.compile(r"\d\.\d+\.\d")
_MOST_LINES = 80
# A compiled module is of another class than the eager one by design.
_WRAPPERS = ("OptimizedModule", "ScriptModule", "TracedModule", "ScriptFunction")


def _lines(text: str) -> list[str]:
    """Without those that give a version, which changes along the ladder and is never the bug."""
    return [line for line in text.splitlines() if checks.output_lines(line) and not _VERSION.search(line)]


def _alike(one: str, other: str) -> bool:
    """Equal, but for the last digits of floating-point numbers."""
    [first], [second] = checks.output_lines(one), checks.output_lines(other)
    if _FLOAT.sub("#", first) != _FLOAT.sub("#", second):
        return False
    pairs = zip(_FLOAT.findall(first), _FLOAT.findall(second), strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=2e-2, abs_tol=2e-3) for a, b in pairs)


def _without(lines: Sequence[str], others: Sequence[str]) -> list[str]:
    """``lines``, less one for each of ``others`` that is like it."""
    left = list(lines[: 4 * _MOST_LINES])
    for other in others[: 4 * _MOST_LINES]:
        if like := next((line for line in left if _alike(line, other)), None):
            left.remove(like)
    return left


def differ(one: str, other: str) -> bool:
    first, second = _lines(one), _lines(other)
    return len(first) != len(second) or not all(map(_alike, first, second))


def _holding(values: str, lines: Sequence[str]) -> list[str]:
    """The lines that print ``values`` in order, each as a line or as the end of one. Empty unless all are there."""
    printed, found = iter(lines), []
    for value in checks.output_lines("\n".join(_lines(values))):
        ending = re.compile(rf"(?<![\d.-]){re.escape(value)}\.?0*\)?$")
        if not (line := next((line for line in printed if ending.search(checks.output_lines(line)[0])), None)):
            return []
        found.append(line)
    return found


def _steady_lines(view: View) -> list[str]:
    """What the script prints whatever the seed, if it prints little."""
    lines = _lines(view.run.stdout)
    if len(lines) > _MOST_LINES:
        return []
    if not demands.is_random(view.repro.script) and "time" not in view.repro.script:
        return lines
    again = set(checks.output_lines(view.runs.run(view.repro.script, view.run.release, 1).stdout))
    return [line for line in lines if checks.output_lines(line)[0] in again]


def _printing(view: View, lines: Sequence[str]) -> tuple[int, ...]:
    """The statements that printed ``lines``."""
    statements = view.run.observed.statements if view.run.observed else ()
    return tuple(statement.line for statement in statements if set(lines) & set(statement.printed.splitlines()))


def _sides_agree(new: Sequence[str], lines: Sequence[str]) -> bool:
    """Whether each ``new`` line shows what another line does, as when both sides of a comparison are printed."""
    values = [checks.output_lines(_LABEL.sub("", line)) for line in lines]
    return bool(new) and all(values.count(checks.output_lines(_LABEL.sub("", line))) > 1 for line in new)


class Printed(Way):
    name, kind, mark = "printed", SymptomKind.WRONG_RESULT, checks.WRONG_OUTPUT
    holds_for_any_input = False

    def _is_about_output(self, view: View, pasted: Pasted) -> bool:
        claims = view.claims
        if not view.candidate.by_reporter or "print" not in view.repro.script:
            return False
        if claims.is_about(self.kind):
            return True
        is_about_more = claims.telling_errors or claims.in_title or claims.title_says(FAILURE)
        return not is_about_more and bool(pasted.wrong or claims.says(EXPECTATION))

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        pasted = read_pasted(view.candidate, view.claims)
        is_first_run = view.run.key.attempt == 0
        if view.run.succeeded and is_first_run and view.run.stdout.strip() and self._is_about_output(view, pasted):
            lines = _steady_lines(view)
            found = self._against_eager(view, lines, pasted) or self._against_current(view, lines, pasted)
            yield from found or self._as_pasted(view, lines, pasted)

    def _hypothesis(self, view: View, wrong: Sequence[str], right: Sequence[str], basis: Basis) -> Hypothesis:
        shown = " ".join(" ".join(wrong).split())
        symptom = self.symptom(f"it prints {shown[:120]}{'…' * (len(shown) > 120)}")
        symptom = replace(symptom, output=tuple(wrong), right_output=tuple(right), lines=_printing(view, wrong))
        return view.hypothesis(symptom, basis)

    def _is_quoted(self, view: View, wrong: Sequence[str], pasted: Pasted) -> bool:
        """Whether the report has one of these lines, and does not call it right."""
        script = ["", *view.repro.script.split("\n")]
        code = " ".join(script[line] for line in _printing(view, wrong))
        is_pasted = any(_holding(value, wrong) for value in _lines(pasted.wrong)[:_MOST_LINES])
        if not is_pasted and pasted.right and _holding(pasted.right, wrong):
            return False
        return is_pasted or any(view.claims.words.quotes_values(line, code) for line in wrong)

    def _against_eager(self, view: View, lines: list[str], pasted: Pasted) -> list[Hypothesis]:
        eager = view.uncompiled() if lines else None
        right = _lines(eager.stdout) if eager and eager.succeeded else []
        wrong = _without(lines, right) if right else []
        wrong = [line for line in wrong if not any(wrapper in line for wrapper in _WRAPPERS)]
        if not wrong or (pasted.right and not _holding(pasted.right, right) and _holding(pasted.wrong, right)):
            return []
        if self._is_quoted(view, wrong, pasted):
            basis = Basis.QUOTED
        elif not view.is_near or view.is_altered:
            return []
        else:
            basis = Basis.NAMED if self.kind in view.claims.named or _holding(pasted.right, right) else Basis.LEARNED
        unsteady = _without(_lines(view.run.stdout), lines)
        return [self._hypothesis(view, wrong, _without(right, unsteady), basis)]

    def _against_current(self, view: View, lines: list[str], pasted: Pasted) -> list[Hypothesis]:
        now = view.on(view.runs.current)
        if view.is_current or not now.run.succeeded or not differ(view.run.stdout, now.run.stdout):
            return []
        right = _steady_lines(now)
        wrong, new = _without(lines, right), _without(right, lines)
        if not wrong:
            return []
        is_quoted = self._is_quoted(view, wrong, pasted)
        hypothesis = self._hypothesis(view, wrong, right, Basis.QUOTED)
        if pasted.right:
            is_stated = _holding(pasted.right, right) and not _holding(pasted.right, lines)
            return [hypothesis] if is_stated and (is_quoted or view.is_near) else []
        if not is_quoted or view.run.release not in view.runs.outward[:3] or len(wrong) != len(new):
            return []
        # Nothing says what is right. A pasted line that has not changed may then be a case that remains.
        unchanged = [line for line in _without(lines, wrong) if values_in(line)]
        some_remain = any(self._is_quoted(view, [line], pasted) for line in unchanged)
        new_values = values_in(" ".join(new))
        has_other_values = new_values != values_in(" ".join(wrong)) and not {"nan", "inf"} & set(new_values)
        seems_mended = _sides_agree(new, right) or (has_other_values and not some_remain)
        return [replace(hypothesis, only_changed=True)] if seems_mended else []

    def _as_pasted(self, view: View, lines: list[str], pasted: Pasted) -> list[Hypothesis]:
        wrong = _holding(pasted.wrong, lines)
        if not wrong or (pasted.right and _holding(pasted.right, wrong)):
            return []
        eager = view.uncompiled()
        if eager and _holding(pasted.wrong, _lines(eager.stdout)):
            return []  # it is what eager prints: a control
        return [self._hypothesis(view, wrong, (), Basis.QUOTED)]

    def expected(self, view: View) -> Symptom | None:
        """Only where the right output is known, and is printed."""
        pasted = read_pasted(view.candidate, view.claims)
        right = _holding(pasted.right, _lines(view.run.stdout))
        if not (pasted.wrong and right and self._is_about_output(view, pasted)):
            return None
        return replace(self.symptom("a wrong output"), output=tuple(_lines(pasted.wrong)), right_output=tuple(right))

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        lines = _lines(run.stdout) if run.succeeded else []
        if not symptom.right_output:
            return [symptom.description] if checks.was_printed("\n".join(symptom.output), "\n".join(lines)) else []
        surplus = _without(lines, symptom.right_output)
        still_wrong = _without(surplus, _without(surplus, symptom.output))
        return [f"it prints {' '.join(line.split())[:120]}" for line in still_wrong]

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        lines = _lines(run.stdout)
        wrong = _without(lines, symptom.right_output) if symptom.right_output else symptom.output
        right = _without(symptom.right_output, lines)
        expected = quote(" ".join(right)) if right else "another output; this is the one that was reported as wrong"
        return Contrast(f"it prints {quote(' '.join(wrong))}", expected)

    def without_bug(self, run: Run, symptom: Symptom) -> Outcome:
        outcome = got_past(run, symptom)
        if outcome != Outcome.PASS or symptom.correct_error:
            return outcome
        is_right = symptom.right_output and not _without(symptom.right_output, _lines(run.stdout))
        return Outcome.PASS if is_right else Outcome.OTHER_FAILURE

    def exposed(self, repro: Repro, symptom: Symptom, run: Run) -> Iterator[tuple[Repro, Symptom]]:
        right = "\n".join(_without(symptom.right_output, _lines(run.stdout)))
        for wrong in dict.fromkeys(("\n".join(symptom.output), "\n".join(_lines(run.stdout)))):
            yield checks.assert_output(repro, wrong, right or None), self.checked(symptom)

    def sample_check(self, sample: Repro) -> Repro:
        return checks.assert_output(sample, "wrong", "right")
