"""Hypotheses for scripts that show their bug only by what they print."""

import math
import re
from collections.abc import Iterator

from pipeline.scripts import checks
from pipeline.scripts.comparisons import eager_twin
from pipeline.triage.outputs import Outputs
from pipeline.verdict.lab import Lab
from pipeline.verdict.trial import Hypothesis
from store.findings import Repro, Symptom, SymptomKind

_NUMBER = re.compile(r"-?\d+\.\d*(?:e[+-]?\d+)?")
_MOST_LINES = 40


def _hypothesis(repro: Repro, wrong: str, right: str, doubt: str = "") -> Hypothesis:
    shown = " ".join(wrong.split())
    symptom = Symptom(
        SymptomKind.WRONG_RESULT,
        f"prints {shown[:120]}{'…' * (len(shown) > 120)}",
        reported=not doubt,
        check=checks.WRONG_OUTPUT,
        output=tuple(wrong.split("\n")),
    )
    return Hypothesis(checks.assert_output(repro, wrong, right or None), symptom, doubt, open_ended=not right)


def _alike(one: str, other: str) -> bool:
    """Equal, but for the last digits of floating-point numbers."""
    [first], [second] = checks.output_lines(one), checks.output_lines(other)
    if _NUMBER.sub("#", first) != _NUMBER.sub("#", second):
        return False
    pairs = zip(_NUMBER.findall(first), _NUMBER.findall(second), strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=2e-2, abs_tol=2e-3) for a, b in pairs)


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if checks.output_lines(line)]


def differ(one: str, other: str) -> bool:
    first, second = _lines(one), _lines(other)
    return len(first) != len(second) or not all(map(_alike, first, second))


def _steady_output(script: str, place: int, lab: Lab) -> str | None:
    """What the script prints, if it succeeds, and prints little, and the same whatever the seed."""
    run = lab.run(script, place)
    if not run.succeeded or not 0 < len(_lines(run.stdout)) <= _MOST_LINES:
        return None
    return run.stdout.strip("\n") if lab.run(script, place, 1).stdout == run.stdout else None


def _holds(values: str, stdout: str) -> bool:
    """Whether each of ``values`` was printed, in order, as a line or as the end of one."""
    printed = iter(checks.output_lines(stdout))
    endings = [re.compile(rf"(?<![\d.-]){re.escape(each)}\.?0*\)?$") for each in checks.output_lines(values)]
    return bool(endings) and all(any(ending.search(line) for line in printed) for ending in endings)


def against_eager(repro: Repro, said: Outputs, claimed: bool, lab: Lab) -> Iterator[Hypothesis]:
    """The right output is the one with torch.compile switched off. ``claimed``: the report calls a result wrong."""
    twin = eager_twin(repro.script)
    right = twin and _steady_output(twin, lab.current, lab)
    if not twin or not right or (said.right and not _holds(said.right, right) and _holds(said.wrong, right)):
        return
    if said.wrong and not _holds(said.wrong, right):
        yield from _as_reported(repro, said.wrong, right, lab)
    for place in lab.near:
        run = lab.run(repro.script, place)
        if run.succeeded and differ(run.stdout, right) and not differ(lab.run(twin, place).stdout, right):
            if wrong := _steady_output(repro.script, place, lab):
                stated = said.right and _holds(said.right, right) and not _holds(said.right, wrong)
                doubt = (
                    "" if stated or claimed else "The report names no wrong result; the output differs from eager's."
                )
                yield _hypothesis(repro, wrong, right, doubt)
            return


def _as_reported(repro: Repro, wrong: str, right: str, lab: Lab) -> Iterator[Hypothesis]:
    """A report may quote a value where the script prints a whole line. Then the lines come from a run."""
    for place in (lab.current, *lab.near):
        stdout = lab.run(repro.script, place).stdout
        if checks.was_printed(wrong, stdout):
            break
        if _holds(wrong, stdout) and (whole := _steady_output(repro.script, place, lab)):
            wrong = whole
            break
    if not right or not checks.was_printed(wrong, right):
        yield _hypothesis(repro, wrong, right)


def against_report(repro: Repro, said: Outputs, lab: Lab) -> Iterator[Hypothesis]:
    """The report pastes the wrong output, the right one, or both."""
    now = lab.now(repro.script).stdout
    right = said.right
    if right and not checks.was_printed(right, now) and _holds(right, now):
        right = _steady_output(repro.script, lab.current, lab) or right
    twin = eager_twin(repro.script)
    if said.wrong:
        if not twin or not _holds(said.wrong, lab.now(twin).stdout):  # else it is what eager prints: a control
            yield from _as_reported(repro, said.wrong, right, lab)
    elif right and checks.was_printed(right, now):
        for place in lab.near:
            if (wrong := _steady_output(repro.script, place, lab)) and not _holds(said.right, wrong):
                yield _hypothesis(repro, wrong, right)
                return
