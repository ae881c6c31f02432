"""Forms of a script that fail by themselves while the bug is there, for a comment and for the minimizer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.scripts import checks, comparisons, judging, repairs
from pipeline.symptoms import failures
from pipeline.symptoms.lines import lines_in, without
from pipeline.symptoms.recognising import row_kind
from pipeline.symptoms.rows import IN_RESULT, RowKind
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

Exposed = Iterator[tuple[Repro, Symptom]]


def exposed(repro: Repro, symptom: Symptom, run: Run, right_output: Sequence[str]) -> Exposed:
    """The likeliest first. ``run`` has the bug, and ``right_output`` is what a run without it prints, if known."""
    yield from _by_kind(repro, symptom, run)
    printed = lines_in(run.stdout)
    wrong = symptom.output or (without(printed, right_output) if right_output else ())
    right = without(symptom.right_output or right_output, printed)
    if wrong and run.succeeded:
        for lines in ([line for line in printed if line in wrong], [run.stdout]):  # a control may print the same line
            yield checks.assert_output(repro, lines, right), _checked(symptom, checks.WRONG_OUTPUT)


def _checked(symptom: Symptom, mark: str) -> Symptom:
    return Symptom(symptom.kind, symptom.description, symptom.reported, symptom.quoted, check=mark)


def _by_kind(repro: Repro, symptom: Symptom, run: Run) -> Exposed:
    match row_kind(symptom):
        case RowKind.ERROR | RowKind.CHECK:
            if not run.succeeded or not failures.caught(run):
                yield repro, symptom
            for surfaced in repairs.surface_errors(repro) if failures.caught(run) else ():
                yield surfaced, replace(symptom, lines=())
        case RowKind.CRASH | RowKind.LIMIT:
            yield repro, symptom
        case RowKind.DIFFERENCE if symptom.differences == IN_RESULT:
            if (compared := comparisons.assert_compiled_matches_eager(repro)) != repro:
                yield compared, _checked(symptom, comparisons.WRONG_RESULT)
        case RowKind.FINISHED | RowKind.DIFFERENCE if symptom.kind == SymptomKind.MISSING_ERROR:
            if statement := judging.statement_at(repro.script, symptom.lines[0]):
                wanted = symptom.errors[0].type if symptom.errors else None
                yield checks.assert_raises(repro, statement, wanted), _checked(symptom, checks.MISSING_ERROR)
        case RowKind.GRAPH_BREAK:
            branches = any(checks.BRANCH in reason for reason in (run.observed.graph_breaks if run.observed else ()))
            checked = replace(_checked(symptom, checks.GRAPH_BREAK), errors=symptom.seen, seen=symptom.seen)
            yield checks.assert_no_graph_break(repro, symptom.ignored, branches=branches), checked
        case RowKind.RECOMPILE:
            yield checks.assert_few_recompiles(repro, symptom.count), _checked(symptom, checks.RECOMPILE)
        case RowKind.WARNING:
            checked = replace(_checked(symptom, checks.WARNING), errors=symptom.errors)
            yield checks.assert_no_warning(repro, symptom.errors[0]), checked
