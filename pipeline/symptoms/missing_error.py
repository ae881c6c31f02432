"""The bug is that a statement raises nothing."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from pipeline.scripts import checks, source
from pipeline.symptoms import failures
from pipeline.symptoms.obstacles import obstacle_in
from pipeline.symptoms.way import Basis, Hypothesis, View, Way, quote, touches
from pipeline.text.cues import Cue, normalise
from store.findings import Contrast, Outcome
from store.observations import Raised
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

_RAISE = r"(raise|throw|error|fail|reject|complain)"
ASKS_FOR_ERROR = Cue(
    "the report asks for an error",
    rf"(should|must|ought to|expected? (it |this )?to|supposed to)( also| have| instead| either| probably)? {_RAISE}"
    r"|(should|would)( also)? (give|be|produce|report|issue) an? (\w+ )?(error|exception)"
    r"|(expect\w*:?|or) an? (\w+ ){0,2}\w*(error|exception)\b",
    ("This should raise", "Expected: a shape, or a clear error", "I expect a ValueError"),
    ("It should not raise", "It gives an error", "There is no error or warning"),
)
_SAME_ERROR = Cue(
    "the report asks for an error that something else already raises",
    r"(should|would|must)( also (raise|throw|error|give an error)"
    r"| (raise|throw|give) (the same|a similar|this) \w*(error|exception)"
    r"| (raise|throw|error)( \w+){0,3} (too|as well))",
    ("The view should also raise", "It should throw the same error", "This should raise an error too"),
    ("It should raise a ValueError instead",),
)
_MARK = Cue(
    "a comment marks the statement that should raise",
    r"#.*\b((should|must|expected to|ought to|supposed to)( have)? (fail|raise|throw|error)|no error)",
    ("f(x)  # should raise",),
    ("f(x)  # raises",),
)
_CLASSES = ("RuntimeError", "ValueError", "TypeError", "IndexError")
_SHOWING = {"print", "repr", "type", "len"}


def _marked(script: str) -> ast.stmt | None:
    lines = ["", *script.split("\n")]
    for statement in sorted(source.simple_statements(script), key=lambda node: node.lineno):
        above = lines[statement.lineno - 1] if lines[statement.lineno - 1].lstrip().startswith("#") else ""
        if _MARK.search(normalise(f"{above[:300]} {lines[statement.end_lineno or 0][:300]}")):
            return statement
    return None


def _last_call(body: list[ast.stmt]) -> ast.stmt | None:
    for statement in reversed(body):
        called = {source.dotted(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)}
        if not isinstance(statement, source.Definition) and called - _SHOWING:
            return _last_call(statement.body) if isinstance(statement, ast.Try) else statement
    return None


def _should_raise(script: str) -> ast.stmt | None:
    return _marked(script) or _last_call(source.tree(script).body)


def _may_swallow(script: str, statement: ast.stmt) -> bool:
    """Whether it holds a `try`, or calls a function that does. It would then raise nothing even after a fix."""
    called = source.names_read(statement)
    functions = [node for node in source.nodes(script) if isinstance(node, ast.FunctionDef) and node.name in called]
    return any(isinstance(node, ast.Try) for part in (statement, *functions) for node in ast.walk(part))


def _raises_more(line: int, then: Run, now: Run) -> bool:
    """A statement in a loop may have raised for a control already. It must then raise every time now."""
    if not any(touches(then, chain, (line,)) for chain in failures.caught(then)):
        return True
    statement = now.observed.statement_at(line) if now.observed else None
    return statement is not None and not statement.ended


def wants_error(view: View) -> bool:
    """Whether the report plainly says that the bug is that nothing is raised."""
    claims = view.claims
    if SymptomKind.MISSING_ERROR in claims.in_title or claims.says(_SAME_ERROR):
        return True
    asked = claims.says(ASKS_FOR_ERROR) and not claims.in_title
    return not claims.errors and bool(asked or _marked(view.repro.script))


class MissingError(Way):
    name, kind, mark = "missing_error", SymptomKind.MISSING_ERROR, checks.MISSING_ERROR
    has_neighbours = False
    cue = Cue(
        "nothing is raised",
        rf"(should|must|ought to)( also)? {_RAISE}|(not|fails to) (raise|throw|error|reject|validate|check)"
        r"|(silently accept|accepts (invalid|negative))|(missing|lacks?) (\w+ ){0,2}(check|validation)"
        r"|no (error|exception) (is )?(raised|thrown|when|for)|without (raising|an error)",
        ("cross doesn't raise on overlap", "Missing bounds check in gather"),
        ("No way to check membership", "It raises on overlap"),
    )

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        yield from self._pointed_to(view)
        yield from self._raises_now(view)

    def _pointed_to(self, view: View) -> Iterator[Hypothesis]:
        """The statement that a comment marks, or else the last call."""
        symptom = self.expected(view)
        if not symptom or not view.run.observed:
            return
        watched = view.run.observed.statement_at(symptom.lines[0])
        # A statement that raises on the releases of the report is the control that shows what should happen.
        near = [view.on(release).run for release in view.runs.near] or [view.run]
        if watched and watched.ended and any(self.cases(run, symptom, view.text_match) for run in near):
            yield view.hypothesis(replace(symptom, count=watched.ended), Basis.NAMED)

    def _raises_now(self, view: View) -> Iterator[Hypothesis]:
        """A new, clear error where the report asked for one is the fix, whichever statement it comes from."""
        claims, observed = view.claims, view.run.observed
        is_asked = wants_error(view) or (claims.says(ASKS_FOR_ERROR) and not claims.telling_errors)
        if not (is_asked and observed and view.is_near and view.run.succeeded and view.speaks_for_itself):
            return
        now = view.on(view.runs.current).run
        for chain in failures.all_errors(now) if not failures.eager_errors(view.run) else ():
            statement = next(map(observed.statement_at, failures.script_lines(chain)), None)
            is_clear = not (obstacle_in(chain) or failures.is_own_assertion(chain) or failures.is_internal(chain[0]))
            if statement and statement.ended and is_clear and _raises_more(statement.line, view.run, now):
                symptom = replace(self.symptom(self.mark), lines=(statement.line,), count=statement.ended)
                is_related = wants_error(view) or claims.words.shared(chain[0].message[:500])
                yield view.hypothesis(symptom, Basis.NAMED if is_related else Basis.LEARNED)

    def expected(self, view: View) -> Symptom | None:
        statement = _should_raise(view.repro.script) if wants_error(view) and view.speaks_for_itself else None
        # The eager twin tells which of a compiler's calls should raise, and the last statement does not.
        if not statement or failures.eager_errors(view.run):
            return None
        asking = [line for line in view.claims.prose.split("\n") if ASKS_FOR_ERROR.search(line)]
        named = [name for name in _CLASSES if any(name.lower() in line for line in asking)]
        errors = (Raised(named[0], ""),) if len(named) == 1 else ()
        return replace(self.symptom(self.mark), lines=(statement.lineno,), errors=errors, count=1)

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        statement = run.observed.statement_at(symptom.lines[0]) if run.observed else None
        # One that catches errors runs to its end whether or not the call inside it raises.
        if not statement or statement.line != symptom.lines[0] or statement.swallowed:
            return []
        return [self.mark] if statement.ended >= symptom.count else []

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        wanted = quote(symptom.errors[0].type) if symptom.errors else "an error"
        return Contrast("it raises nothing", wanted)

    def without_bug(self, run: Run, symptom: Symptom) -> Outcome:
        raised = [chain for chain in failures.all_errors(run) if touches(run, chain, symptom.lines)]
        statement = run.observed.statement_at(symptom.lines[0]) if run.observed else None
        if not raised or any(map(obstacle_in, raised)):
            return Outcome.CANNOT_RUN if run.succeeded else Outcome.OTHER_FAILURE
        wanted = [error.type for error in symptom.errors]
        is_proper = not any(failures.is_internal_assert(chain[0]) for chain in raised)
        is_wanted = not wanted or any(chain[0].type in wanted for chain in raised)
        return Outcome.PASS if is_proper and is_wanted and statement and not statement.ended else Outcome.OTHER_FAILURE

    def exposed(self, repro: Repro, symptom: Symptom, run: Run) -> Iterator[tuple[Repro, Symptom]]:
        if (statement := _should_raise(repro.script)) and not _may_swallow(repro.script, statement):
            wanted = symptom.errors[0].type if symptom.errors else None
            yield checks.assert_raises(repro, statement, wanted), self.checked(symptom)
