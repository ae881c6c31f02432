"""Makes a symptom of a row, and knows that symptom again among the rows of another run."""

from dataclasses import replace

from pipeline.scripts import checks, comparisons
from pipeline.symptoms import failures, matching
from pipeline.symptoms.lines import alike
from pipeline.symptoms.matching import Likeness, likeness
from pipeline.symptoms.rows import IN_RESULT, Row, RowKind
from pipeline.symptoms.words import rare_words
from store.observations import Chain, Raised
from store.runs import Limit
from store.symptoms import Symptom, SymptomKind

# What each assertion that we add to a script checks, by the start of its message.
_MARKS = {
    comparisons.WRONG_RESULT: SymptomKind.WRONG_RESULT,
    checks.WRONG_OUTPUT: SymptomKind.WRONG_RESULT,
    checks.MISSING_ERROR: SymptomKind.MISSING_ERROR,
    checks.GRAPH_BREAK: SymptomKind.GRAPH_BREAK,
    checks.RECOMPILE: SymptomKind.RECOMPILE,
    checks.WARNING: SymptomKind.WARNING,
}
_ROW_KINDS = {
    SymptomKind.CRASH: RowKind.CRASH,
    SymptomKind.HANG: RowKind.LIMIT,
    SymptomKind.MEMORY: RowKind.LIMIT,
    SymptomKind.MISSING_ERROR: RowKind.FINISHED,
    SymptomKind.RECOMPILE: RowKind.RECOMPILE,
    SymptomKind.WARNING: RowKind.WARNING,
}


def kind_of_error(error: Raised) -> SymptomKind:
    return SymptomKind.GRAPH_BREAK if error.type == "Unsupported" else SymptomKind.EXCEPTION


def symptom_of_error(chain: Chain) -> Symptom:
    return Symptom(kind_of_error(chain[0]), matching.headline(chain), lines=failures.script_lines(chain), seen=chain)


def symptom_of(row: Row) -> Symptom:
    symptom = Symptom(SymptomKind.WRONG_RESULT, row.text, lines=row.lines)
    match row.kind:
        case RowKind.ERROR:
            return symptom_of_error(row.chain)
        case RowKind.CHECK:
            mark = next((mark for mark in _MARKS if row.chain[0].message.startswith(mark)), "")
            return replace(symptom, kind=_MARKS[mark], check=mark) if mark else replace(symptom, own_assertion=True)
        case RowKind.CRASH:
            return replace(symptom, kind=SymptomKind.CRASH)
        case RowKind.LIMIT:
            return replace(symptom, kind=SymptomKind.HANG if Limit.TIME in row.text.split() else SymptomKind.MEMORY)
        case RowKind.DIFFERENCE:
            assert row.twin
            differences = IN_RESULT if row.twin.difference in IN_RESULT else (row.twin.difference,)
            kind = SymptomKind.MISSING_ERROR if row.twin.eager_error else symptom.kind
            return replace(symptom, kind=kind, differences=differences)
        case RowKind.FINISHED:
            return replace(symptom, kind=SymptomKind.MISSING_ERROR, count=row.count)
        case RowKind.GRAPH_BREAK:
            return replace(symptom, kind=SymptomKind.GRAPH_BREAK, seen=row.chain, errors=row.chain)
        case RowKind.RECOMPILE:
            return replace(symptom, kind=SymptomKind.RECOMPILE, count=row.count)
        case RowKind.WARNING:
            return replace(symptom, kind=SymptomKind.WARNING, errors=row.chain)
        case RowKind.PRINTED:
            return replace(symptom, description=f"it prints {' '.join(row.text.split())[:120]}", output=(row.text,))


def row_kind(symptom: Symptom) -> RowKind:
    """The kind of row that shows it."""
    if symptom.check or symptom.own_assertion:
        return RowKind.CHECK
    if symptom.differences:
        return RowKind.DIFFERENCE
    if symptom.output:
        return RowKind.PRINTED
    # With `fullgraph=True` a graph break is raised. One from Dynamo's counters has no frames.
    is_raised = symptom.seen[0].frames if symptom.seen else symptom.errors
    if symptom.kind == SymptomKind.GRAPH_BREAK and not is_raised:
        return RowKind.GRAPH_BREAK
    return _ROW_KINDS.get(symptom.kind, RowKind.ERROR)


def is_case(row: Row, symptom: Symptom, text_match: float) -> bool:
    if row.kind != row_kind(symptom):
        return False
    match row.kind:
        case RowKind.ERROR:
            return _is_the_error(row, symptom, text_match)
        case RowKind.CHECK if symptom.check:
            return _is_our_check(row, symptom, text_match)
        case RowKind.LIMIT:
            return symptom_of(row).kind == symptom.kind
        case RowKind.DIFFERENCE:
            return bool(row.twin and row.twin.difference in symptom.differences)
        case RowKind.FINISHED:
            return row.lines == symptom.lines[:1] and row.count >= symptom.count
        case RowKind.GRAPH_BREAK:  # each release words its reasons anew, and the names in them stay
            names = {name for error in symptom.errors for name in _names_in(error)}
            return not is_asked_for(row, symptom.ignored) and (not names or bool(names & _names_in(row.chain[0])))
        case RowKind.RECOMPILE:
            return row.count >= symptom.count
        case RowKind.WARNING:
            return matching.says_same(symptom.errors[0].message, row.chain[0].message, text_match)
        case RowKind.PRINTED:
            return any(alike(row.text, line) for line in symptom.output)
    return True


def _is_the_error(row: Row, symptom: Symptom, text_match: float) -> bool:
    error = row.chain[0]
    if symptom.correct_error and matching.same_error(symptom.correct_error, error):
        return False
    is_eagers = row.eager_error and (row.eager_error.type == error.type or failures.is_from_interpreter(row.chain))
    if is_eagers and symptom.seen and not matching.same_error(symptom.seen[0], error):
        return False  # the bug was another error, or a wrapper around this one
    least = Likeness.SAME if symptom.exact else Likeness.QUOTED
    if any(likeness(quoted, row.chain, text_match) >= least for quoted in symptom.errors):
        return True
    return not symptom.exact and matching.same_failure(symptom.seen, row.chain)


def _is_our_check(row: Row, symptom: Symptom, text_match: float) -> bool:
    """Its message may list graph breaks or warnings, of which one must be the reported one."""
    message = row.chain[0].message
    if not message.startswith(symptom.check):
        return False
    listed = [message, *message.split("\n")[1:40]]
    is_listed = any(matching.says_same(error.message, line, text_match) for error in symptom.errors for line in listed)
    return is_listed or bool(symptom.seen) or not symptom.errors


def _names_in(reason: Raised) -> set[str]:
    return rare_words(" ".join(matching.lines_of(reason.message)))


def is_asked_for(graph_break: Row, ignored: tuple[str, ...]) -> bool:
    """Whether it is one that the script makes on purpose."""
    return any(word in line for line in matching.lines_of(graph_break.chain[0].message) for word in ignored)
