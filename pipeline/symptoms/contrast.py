"""Says what a run with the bug did, against what it should have done, as a comment tells it."""

from dataclasses import replace

from pipeline.scripts import comparisons
from pipeline.symptoms import matching
from pipeline.symptoms.rows import Row, RowKind
from store.findings import Contrast
from store.observations import Difference
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

_LONGEST_QUOTE, _LONGEST_OUTPUT = 300, 1500
_IN_VALUES = (Difference.VALUES, Difference.INPUTS, Difference.GRADIENTS)


def quote(text: str) -> str:
    """Something that a run raised or printed, as a code span on one line."""
    line = " ".join(text.replace("`", "'").split())
    return f"`{line[:_LONGEST_QUOTE]}{'…' * (len(line) > _LONGEST_QUOTE)}`"


def as_block(output: str) -> str:
    """Whole lines, up to a length that a comment can hold."""
    output = output.strip("\n")
    return output if len(output) <= _LONGEST_OUTPUT else output[:_LONGEST_OUTPUT].rpartition("\n")[0] + "\n…"


def with_output(contrast: Contrast, stdout: str) -> Contrast:
    if not stdout.strip():
        return contrast
    return replace(contrast, seen=f"{contrast.seen}. The script prints", output=as_block(stdout))


def contrast(run: Run, symptom: Symptom, case: Row) -> Contrast:
    match case.kind:
        case RowKind.ERROR:
            return Contrast(f"it raises {quote(case.text)}", "a clearer error" if symptom.exact else "no error")
        case RowKind.CHECK:
            return _of_check(case)
        case RowKind.CRASH:
            return Contrast(f"it is {case.text}", "a result, or an ordinary error")
        case RowKind.LIMIT:
            seen = "it is still running at our time limit" if symptom.kind == SymptomKind.HANG else case.text
            return Contrast(seen, "it finishes")
        case RowKind.DIFFERENCE:
            return _of_difference(case, run)
        case RowKind.FINISHED:
            expected = quote(symptom.errors[0].type) if symptom.errors else "an error"
            return with_output(Contrast("it raises nothing", expected), run.stdout)
        case RowKind.GRAPH_BREAK:
            return Contrast(f"Dynamo breaks the graph: {quote(case.text.partition(': ')[2])}", "no graph break")
        case RowKind.RECOMPILE:
            return Contrast(case.text, "fewer recompiles" if symptom.count > 1 else "no recompile")
        case RowKind.WARNING:
            return Contrast(f"it warns {quote(case.text)}", "no such warning")
        case RowKind.PRINTED if symptom.right_output:
            right = as_block("\n".join(symptom.right_output))
            return Contrast("it prints", "this output", output=as_block(run.stdout), right_output=right)
        case RowKind.PRINTED:
            return Contrast(f"it prints{' what the report shows' * symptom.quoted}", output=as_block(run.stdout))


def _of_check(case: Row) -> Contrast:
    message = case.chain[0].message.strip()
    if message.startswith(comparisons.WRONG_RESULT):
        actual, _, expected = message.partition(": ")[2].partition(", but expected ")
        return Contrast("the result is", "this result", output=as_block(actual), right_output=as_block(expected))
    if message:
        return Contrast("the script's own check fails", "that check holds", output=as_block(message))
    return Contrast(f"the script's own check {quote(matching.script_line(case.chain))} fails", "that check holds")


def _of_difference(case: Row, run: Run) -> Contrast:
    assert case.twin
    if case.twin.eager_error:
        error = quote(matching.headline([case.twin.eager_error]))
        return Contrast("the compiled call returns, and raises nothing", f"{error}, as in eager mode")
    compiled, eager = as_block(case.twin.compiled), as_block(case.twin.eager)
    seen = f"the compiled call differs from eager mode in its {case.twin.difference}"
    if case.twin.difference not in _IN_VALUES:
        return with_output(Contrast(f"{seen}: {quote(compiled)}", f"{quote(eager)}, as in eager mode"), run.stdout)
    if compiled == eager:  # they differ in a part that does not print
        return Contrast(seen, "what eager mode gives")
    return Contrast(f"{seen}. It gives", "what eager mode gives", output=compiled, right_output=eager)
