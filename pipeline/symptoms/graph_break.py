"""The bug is that Dynamo breaks the graph, which a script without `fullgraph=True` does not show by itself."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.scripts import checks
from pipeline.scripts.demands import compiles
from pipeline.symptoms import matching
from pipeline.symptoms.failures import compiled_calls
from pipeline.symptoms.way import Basis, Hypothesis, View, Way, got_past, quote
from pipeline.symptoms.words import rare_words
from pipeline.text.cues import Cue
from store.findings import Contrast, Outcome
from store.observations import Raised
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

# Dynamo breaks the graph at these by design, and scripts use them to look at something else.
_MEANT_TO_BREAK = {"print": "print(", "graph_break": "graph_break()", "disable": ".disable"}


def _reasons(run: Run, ignored: tuple[str, ...]) -> list[str]:
    reasons = run.observed.graph_breaks if run.observed else ()
    return [reason for reason in reasons if not any(word in _gist(reason) for word in ignored)]


def _gist(reason: str) -> str:
    """Without the advice and the links that newer releases add."""
    lines = reason.split("\n")
    return "\n".join(line for line in lines if not line.strip().startswith(("Hint:", "For more details")))


def _names(reason: str) -> set[str]:
    """What it is about. Each release words its reasons anew, and these stay."""
    return rare_words(" ".join(matching.lines_of(_gist(reason))))


def _described(reason: str) -> str:
    return f"a graph break: {matching.headline([Raised('', reason)]).lstrip(': ')}"


def _ignored(view: View) -> tuple[str, ...]:
    about = " ".join([view.claims.title, *(error.message for error in view.claims.errors)])
    return tuple(word for word, use in _MEANT_TO_BREAK.items() if use in view.repro.script and word not in about)


class GraphBreak(Way):
    name, kind, mark = "graph_break", SymptomKind.GRAPH_BREAK, checks.GRAPH_BREAK
    is_easily_faked = False
    cue = Cue(
        "the graph breaks",
        r"graph[ _-]?break|breaks? (the )?graph|falls? back to eager",
        ("Graph break on len", "It falls back to eager"),
        ("The graph is wrong",),
    )

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        claims, ignored = view.claims, _ignored(view)
        if not view.run.succeeded or claims.quotes_exception or claims.in_title - {self.kind}:
            return
        for reason in _reasons(view.run, ignored):
            symptom = replace(self.symptom("a graph break"), seen=(Raised("Unsupported", reason),), ignored=ignored)
            symptom = replace(symptom, lines=compiled_calls(view.run))
            shared = claims.words.shared(_gist(reason))
            quoted = any(matching.says_same(error.message, reason, view.text_match) for error in claims.telling_errors)
            if quoted or any(map(claims.words.quotes, matching.lines_of(reason)[:2])):
                yield view.hypothesis(replace(symptom, errors=symptom.seen), Basis.QUOTED, reason)
            elif not view.speaks_for_itself or self.kind not in claims.named:
                continue
            elif self.kind in claims.in_title and not claims.telling_errors:
                yield view.hypothesis(symptom, Basis.NAMED, reason)
            elif shared & rare_words(view.repro.script) and view.is_near and not claims.telling_errors:
                yield view.hypothesis(symptom, Basis.NAMED, reason)  # the break and the report name the same thing

    def expected(self, view: View) -> Symptom | None:
        if self.kind in view.claims.in_title and compiles(view.repro.script) and view.speaks_for_itself:
            return replace(self.symptom("a graph break"), ignored=_ignored(view))
        return None

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        """Where the report quotes a break, only one about the same thing counts. Otherwise any does."""
        reasons = _reasons(run, symptom.ignored) if run.succeeded else []
        quoted = {name for error in symptom.errors for name in _names(error.message)}
        return [_described(reason) for reason in reasons if not quoted or quoted & _names(reason)]

    def without_bug(self, run: Run, symptom: Symptom) -> Outcome:
        """Another break is no pass, since it may be the reported one in new words, or come before it."""
        return Outcome.OTHER_FAILURE if self.shows_instead(run, symptom) else got_past(run, symptom)

    def shows_instead(self, run: Run, symptom: Symptom) -> str:
        return next(map(_described, _reasons(run, symptom.ignored)), "")

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        return Contrast(f"Dynamo breaks the graph: {quote(case.partition(': ')[2])}", "no graph break")

    def exposed(self, repro: Repro, symptom: Symptom, run: Run) -> Iterator[tuple[Repro, Symptom]]:
        shown = symptom.seen or symptom.errors
        checked = replace(self.checked(symptom), errors=shown, seen=shown)
        branches = any(reason.startswith(checks.BRANCH) for reason in _reasons(run, symptom.ignored))
        yield checks.assert_no_graph_break(repro, symptom.ignored, branches=branches), checked

    def sample_check(self, sample: Repro) -> Repro:
        return checks.assert_no_graph_break(sample, (), branches=True)
