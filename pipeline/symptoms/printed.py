"""The bug is in what the script prints.

The wrong lines are those in which a release differs from the right output. That comes from eager mode, from the report,
or from the current release. With none of these, the bug is that the pasted output is printed as a whole.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.scripts import checks, demands, judging
from pipeline.symptoms import failures
from pipeline.symptoms.claims import EXPECTATION, FAILURE
from pipeline.symptoms.lines import (
    MOST_LINES,
    differ,
    has_come_right,
    has_same_form,
    holding,
    lines_in,
    outcome_in,
    sides_agree,
    without,
)
from pipeline.symptoms.pasted import Pasted, read_beside_prints, read_pasted
from pipeline.symptoms.way import Basis, Hypothesis, View, Way, got_past, quote
from pipeline.symptoms.words import values_in
from store.findings import Contrast, Outcome
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

# A compiled module is of another class than the eager one by design.
_WRAPPERS = ("OptimizedModule", "ScriptModule", "TracedModule", "ScriptFunction")
_EQUALITY = ("allclose(", "equal(")


def _steady_lines(view: View) -> list[str]:
    """What the script prints whatever the seed, if it prints little."""
    lines = lines_in(view.run.stdout)
    if len(lines) > MOST_LINES:
        return []
    if not demands.is_random(view.repro.script) and "time" not in view.repro.script:
        return lines
    again = set(checks.output_lines(view.runs.run(view.repro.script, view.run.release, 1).stdout))
    return [line for line in lines if checks.output_lines(line)[0] in again]


def _printing(view: View, lines: Sequence[str]) -> tuple[int, ...]:
    """The statements that printed ``lines``."""
    statements = view.run.observed.statements if view.run.observed else ()
    return tuple(statement.line for statement in statements if set(lines) & set(statement.printed.splitlines()))


def _checks_in(view: View, lines: Sequence[str]) -> list[str]:
    """Those of ``lines`` that give the outcome of one of the script's own comparisons."""
    script = view.repro.script
    return [line for line in lines if any(judging.prints_a_check(script, place) for place in _printing(view, [line]))]


def _checks_have_turned(view: View, wrong: Sequence[str]) -> bool:
    """Whether the checks among ``wrong`` have one outcome, and all of the script's checks now have one other."""
    now = view.on(view.runs.current)
    before = {outcome_in(line) for line in _checks_in(view, wrong)}
    after = {outcome_in(line) for line in _checks_in(now, lines_in(now.run.stdout)[:MOST_LINES])}
    return len(before) == len(after) == 1 and before != after


def _failed_checks_as_pasted(view: View, steady: Sequence[str], pasted: Pasted) -> list[str]:
    """For an output that is the pasted one but for its random numbers: the tests of equality that come out false."""
    reported, script = lines_in(pasted.wrong), ["", *view.repro.script.split("\n")]
    if not has_same_form(reported, lines_in(view.run.stdout)) or without(steady, reported):
        return []
    false = [line for line in steady if outcome_in(line) == "False"]
    return [line for line in false if any(word in script[at] for at in _printing(view, [line]) for word in _EQUALITY)]


def _tells_of_errors(view: View) -> bool:
    """Whether the pasted output is the script's own account of which of its calls raised, and with what."""
    if SymptomKind.MISSING_ERROR in view.claims.in_title:
        return bool(failures.caught(view.run))
    errors = view.claims.errors
    return bool(errors) and all(not error.type and error.message.strip() in view.run.stdout for error in errors)


def _deciding(view: View, lines: Sequence[str]) -> tuple[int, ...]:
    """The statements that must run again for a pass. A `print` that announces the bug does not: its `if` does."""
    found = ((line, judging.deciding_statement(view.repro.script, line)) for line in _printing(view, lines))
    return tuple(dict.fromkeys(statement.lineno if statement else line for line, statement in found))


def _is_reporters_output(view: View) -> bool:
    return view.candidate.by_reporter and "print" in view.repro.script


def _pasted(view: View) -> Pasted:
    """Values beside a `print` are the reported ones if the reporter's own release prints them."""
    pasted, beside = read_pasted(view.candidate, view.claims), read_beside_prints(view.repro.script)
    reported = view.as_reported() if beside.wrong and not pasted.wrong else None
    is_printed = reported and holding(beside.wrong, lines_in(reported.stdout))
    return replace(beside, right=pasted.right) if is_printed else pasted


class Printed(Way):
    name, kind, mark = "printed", SymptomKind.WRONG_RESULT, checks.WRONG_OUTPUT
    holds_for_any_input = False

    def _is_about_output(self, view: View) -> bool:
        claims = view.claims
        is_about_more = claims.telling_errors or claims.in_title or claims.title_says(FAILURE)
        return claims.is_about(self.kind) or not is_about_more

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        is_first_run = view.run.key.attempt == 0
        if not (view.run.succeeded and is_first_run and view.run.stdout.strip() and _is_reporters_output(view)):
            return
        if self._is_about_output(view):
            lines, pasted = _steady_lines(view), _pasted(view)
            found = self._against_eager(view, lines, pasted) or self._against_current(view, lines, pasted)
            yield from found or self._as_pasted(view, lines, pasted)
        elif _tells_of_errors(view):
            # A part of it may be a control's. Only all of it shows that nothing has changed.
            lines, pasted = lines_in(view.run.stdout), _pasted(view)
            if len(lines_in(pasted.wrong)) == len(lines):
                yield from self._as_pasted(view, lines, pasted)

    def _hypothesis(self, view: View, wrong: Sequence[str], right: Sequence[str], basis: Basis) -> Hypothesis:
        shown = " ".join(" ".join(wrong).split())
        symptom = self.symptom(f"it prints {shown[:120]}{'…' * (len(shown) > 120)}")
        symptom = replace(symptom, output=tuple(wrong), right_output=tuple(right), lines=_deciding(view, wrong))
        return view.hypothesis(symptom, basis)

    def _is_quoted(self, view: View, wrong: Sequence[str], pasted: Pasted) -> bool:
        """Whether the report has one of these lines, and does not call it right."""
        script = ["", *view.repro.script.split("\n")]
        code = " ".join(script[line] for line in _printing(view, wrong))
        is_pasted = any(holding(value, wrong) for value in lines_in(pasted.wrong)[:MOST_LINES])
        if not is_pasted and pasted.right and holding(pasted.right, wrong):
            return False
        return is_pasted or any(view.claims.words.quotes_values(line, code) for line in wrong)

    def _against_eager(self, view: View, lines: list[str], pasted: Pasted) -> list[Hypothesis]:
        eager = view.uncompiled() if lines else None
        right = lines_in(eager.stdout) if eager and eager.succeeded else []
        wrong = without(lines, right) if right else []
        wrong = [line for line in wrong if not any(wrapper in line for wrapper in _WRAPPERS)]
        if not wrong or (pasted.right and not holding(pasted.right, right) and holding(pasted.wrong, right)):
            return []
        if self._is_quoted(view, wrong, pasted):
            basis = Basis.QUOTED
        elif not view.is_near or view.is_altered:
            return []
        elif self.kind in view.claims.named or holding(pasted.right, right):
            basis = Basis.NAMED
        elif pasted.wrong or view.claims.says(EXPECTATION) or demands.is_steady(view.repro.script):
            basis = Basis.LEARNED
        else:
            return []  # Inductor draws other random numbers than eager mode, even from the same seed
        unsteady = without(lines_in(view.run.stdout), lines)
        return [self._hypothesis(view, wrong, without(right, unsteady), basis)]

    def _against_current(self, view: View, lines: list[str], pasted: Pasted) -> list[Hypothesis]:
        now = view.on(view.runs.current)
        if view.is_current or not now.run.succeeded or not differ(view.run.stdout, now.run.stdout):
            return []
        right = _steady_lines(now)
        wrong, new = without(lines, right), without(right, lines)
        if not wrong:
            return []
        is_quoted = self._is_quoted(view, wrong, pasted)
        hypothesis = self._hypothesis(view, wrong, right, Basis.QUOTED)
        if pasted.right:
            is_stated = holding(pasted.right, right) and not holding(pasted.right, lines)
            return [hypothesis] if is_stated and (is_quoted or view.is_near) else []
        if is_quoted:
            is_mended = view.run.release in view.runs.outward[:3] and self._seems_mended(view, lines, right, pasted)
            return [replace(hypothesis, only_changed=True)] if is_mended else []
        # An older release than the report's may differ because the bug had not yet begun.
        has_the_bug = view.is_near and view.speaks_for_itself and not view.runs.predates_report(view.run.release)
        is_mended = len(wrong) == len(new) and (_checks_have_turned(view, wrong) or has_come_right(lines, right))
        if has_the_bug and is_mended and not pasted.wrong:
            return [replace(self._hypothesis(view, wrong, right, Basis.LEARNED), only_changed=True)]
        return []

    def _seems_mended(self, view: View, then: list[str], now: list[str], pasted: Pasted) -> bool:
        """For a reported output that has changed, where nothing says what is right."""
        wrong, new = without(then, now), without(now, then)
        # A pasted line that has not changed may be a case that remains.
        unchanged = [line for line in without(then, wrong) if values_in(line)]
        remaining = [line for line in unchanged if self._is_quoted(view, [line], pasted)]
        if _checks_have_turned(view, wrong) and remaining == _checks_in(view, remaining):
            return True
        if len(wrong) != len(new):
            return False
        new_values = values_in(" ".join(new))
        has_other_values = new_values != values_in(" ".join(wrong)) and not {"nan", "inf"} & set(new_values)
        has_both_sides = all(view.claims.words.quotes_values(line) for line in new)
        return sides_agree(new, now) or ((has_other_values or has_both_sides) and not remaining)

    def _as_pasted(self, view: View, lines: list[str], pasted: Pasted) -> list[Hypothesis]:
        wrong = holding(pasted.wrong, lines) or _failed_checks_as_pasted(view, lines, pasted)
        if not wrong or pasted.may_be_right or (pasted.right and holding(pasted.right, wrong)):
            return []
        eager = view.uncompiled()
        if eager and holding(pasted.wrong, lines_in(eager.stdout)):
            return []  # it is what eager prints: a control
        return [self._hypothesis(view, wrong, (), Basis.QUOTED)]

    def expected(self, view: View) -> Symptom | None:
        """Only where the right output is known, and is printed."""
        pasted = read_pasted(view.candidate, view.claims)
        right = holding(pasted.right, lines_in(view.run.stdout))
        if not (pasted.wrong and right and _is_reporters_output(view) and self._is_about_output(view)):
            return None
        return replace(self.symptom("a wrong output"), output=tuple(lines_in(pasted.wrong)), right_output=tuple(right))

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        lines = lines_in(run.stdout) if run.succeeded else []
        if not symptom.right_output:
            return [symptom.description] if checks.was_printed("\n".join(symptom.output), "\n".join(lines)) else []
        surplus = without(lines, symptom.right_output)
        still_wrong = without(surplus, without(surplus, symptom.output))
        return [f"it prints {' '.join(line.split())[:120]}" for line in still_wrong]

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        lines = lines_in(run.stdout)
        wrong = without(lines, symptom.right_output) if symptom.right_output else symptom.output
        right = without(symptom.right_output, lines)
        expected = quote(" ".join(right)) if right else "another output; this is the one that was reported as wrong"
        return Contrast(f"it prints {quote(' '.join(wrong))}", expected)

    def without_bug(self, run: Run, symptom: Symptom) -> Outcome:
        outcome = got_past(run, symptom)
        if outcome != Outcome.PASS or symptom.correct_error:
            return outcome
        is_right = symptom.right_output and not without(symptom.right_output, lines_in(run.stdout))
        return Outcome.PASS if is_right else Outcome.OTHER_FAILURE

    def exposed(self, repro: Repro, symptom: Symptom, run: Run) -> Iterator[tuple[Repro, Symptom]]:
        right = "\n".join(without(symptom.right_output, lines_in(run.stdout)))
        for wrong in dict.fromkeys(("\n".join(symptom.output), "\n".join(lines_in(run.stdout)))):
            yield checks.assert_output(repro, wrong, right or None), self.checked(symptom)

    def sample_check(self, sample: Repro) -> Repro:
        return checks.assert_output(sample, "wrong", "right")
