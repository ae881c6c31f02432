"""The ways in which a script could show the bug that its report describes, the least repaired first.

Each function in `_STATED` yields hypotheses that rest on something that the report says.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pipeline.sandbox.jobs import compiles
from pipeline.scripts import checks, comparisons, repairs
from pipeline.scripts.candidates import Candidate
from pipeline.triage.claims import Claim, Claims
from pipeline.triage.outputs import read_outputs
from pipeline.verdict import matching, outcomes, printed
from pipeline.verdict.lab import Lab
from pipeline.verdict.trial import Hypothesis
from store.findings import Repro, Symptom, SymptomKind
from store.runs import Raised

# Dynamo breaks the graph at these by design, and scripts use them to look at something else.
_MEANT_TO_BREAK = {"print": r"\bprint\(", "graph_break": r"\bgraph_break\(\)", "disable": r"\.disable\b"}
_ALTERING = ("cut_package", "move_to_cpu", "shrink_tensors")
_COMPARES = re.compile(r"assert_close|allclose|assertEqual|torch\.equal")
_ASSERTS = re.compile(r"\bassert(\b|[A-Z_])|\braise\b")


@dataclass(frozen=True)
class Subject:
    """A script that runs here, and what is said about it."""

    repro: Repro
    candidate: Candidate
    claims: Claims
    lab: Lab

    @cached_property
    def is_altered(self) -> bool:
        """Whether it lost a part or a device to run here. It may then fail, or pass, for that reason alone."""
        return any(repair.name in _ALTERING for repair in self.repro.repairs)

    @property
    def speaks_for_itself(self) -> bool:
        """Whether a symptom may be read into it that the report does not quote."""
        return self.candidate.by_reporter and not self.is_altered

    @cached_property
    def forms(self) -> list[Repro]:
        """The script as it is, and with each repair that could bring a hidden bug out."""
        with_variables = repairs.set_variables(self.repro, dict(self.claims.variables))
        forms = (self.repro, with_variables, repairs.reset_dynamo(with_variables))
        return list({each.script: each for each in forms}.values())

    @cached_property
    def wants_error(self) -> bool:
        """Whether the bug is that nothing is raised. Then a quoted error is the correct behaviour."""
        claims = self.claims
        marked = checks.should_raise(self.repro.script)[1] and not claims.errors
        in_passing = Claim.MISSING_ERROR in claims and not (claims.errors or claims.in_title - {Claim.EXPECTATION})
        return Claim.MISSING_ERROR in claims.in_title or marked or in_passing

    @cached_property
    def errors(self) -> tuple[Raised, ...]:
        return () if self.wants_error else tuple(filter(matching.is_telling, self.claims.errors))

    @cached_property
    def quotes_exception(self) -> bool:
        """Whether the report quotes an error of torch's, as opposed to a failed check or a graph break."""
        return any(each.type not in ("", "AssertionError", *matching.GRAPH_BREAKS) for each in self.errors)

    @property
    def about_results(self) -> bool:
        pasted = "print" in self.repro.script and not self.errors and bool(read_outputs(self.candidate).wrong)
        said = Claim.WRONG_RESULT in self.claims or Claim.EXPECTATION in self.claims or pasted
        other = self.claims.in_title & {Claim.GRAPH_BREAK, Claim.CRASH, Claim.WORDING, Claim.HANG, Claim.MEMORY}
        in_title = Claim.WRONG_RESULT in self.claims.in_title
        return self.candidate.by_reporter and not other and (in_title or (said and not self.quotes_exception))


def _quoted_error(subject: Subject) -> Iterator[Hypothesis]:
    errors = _without_eager_errors(subject)
    if not errors:
        return
    last = errors[-1]
    kind = SymptomKind.GRAPH_BREAK if last.type == "Unsupported" else SymptomKind.EXCEPTION
    exact = Claim.WORDING in subject.claims
    symptom = Symptom(kind, matching.headline([last]).removeprefix(": "), errors=errors, exact=exact)
    for form in subject.forms:
        yield Hypothesis(form, symptom)
    for surfaced in repairs.surface_errors(subject.forms[-1]):
        yield Hypothesis(surfaced, symptom)


def _without_eager_errors(subject: Subject) -> tuple[Raised, ...]:
    """A report about compiling may also quote what eager raises, which is the right answer."""
    twin = comparisons.eager_twin(subject.repro.script)
    if not twin or len(subject.errors) < 2 or subject.lab.now(subject.repro.script).succeeded:
        return subject.errors
    eager = outcomes.failure(subject.lab.now(twin))
    others = tuple(each for each in subject.errors if not matching.matches(each, eager, outcomes.TEXT_MATCH))
    return others or subject.errors


def _death(subject: Subject) -> Iterator[Hypothesis]:
    claims, form = subject.claims, subject.forms[-1]
    if Claim.CRASH in claims:
        yield from (Hypothesis(each, Symptom(SymptomKind.CRASH, "a crash")) for each in subject.forms)
    for claim, kind in ((Claim.HANG, SymptomKind.HANG), (Claim.MEMORY, SymptomKind.MEMORY)):
        if claim in claims.in_title and subject.speaks_for_itself:
            limit = "time" if claim == Claim.HANG else "memory"
            doubt = f"A script can reach the {limit} limit, or stay under it, for other reasons than the bug."
            yield Hypothesis(form, Symptom(kind, f"it reaches the {limit} limit"), doubt)


def _own_assertion(subject: Subject) -> Iterator[Hypothesis]:
    quotes_torch = subject.quotes_exception and not subject.about_results
    if (_COMPARES if subject.is_altered else _ASSERTS).search(subject.repro.script) and not quotes_torch:
        symptom = Symptom(SymptomKind.WRONG_RESULT, "the script's own check fails", own_assertion=True)
        yield from (Hypothesis(form, symptom) for form in subject.forms)


def _missing_error(subject: Subject) -> Iterator[Hypothesis]:
    statement, _ = checks.should_raise(subject.repro.script)
    if subject.wants_error and statement and subject.speaks_for_itself:
        # A script that raises on the release of the report is the control that shows what should happen.
        lab = subject.lab
        if any(lab.run(subject.repro.script, place).succeeded for place in lab.near or [lab.current]):
            repro = checks.assert_raises(subject.repro, statement, subject.claims.wanted_error)
            yield Hypothesis(
                repro, Symptom(SymptomKind.MISSING_ERROR, checks.MISSING_ERROR, check=checks.MISSING_ERROR)
            )


def _graph_break(subject: Subject) -> Iterator[Hypothesis]:
    claims, script = subject.claims, subject.repro.script
    reasons = (*(Raised("Unsupported", each) for each in claims.break_reasons), *subject.errors)
    quotes_break = any(each.type == "Unsupported" for each in reasons)
    if not (quotes_break or Claim.GRAPH_BREAK in claims.in_title) or subject.quotes_exception or not compiles(script):
        return
    if re.search(r"(fullgraph|nopython) *= *True", script):
        if not subject.errors and subject.speaks_for_itself:
            yield Hypothesis(subject.repro, Symptom(SymptomKind.GRAPH_BREAK, "a graph break"))
    elif quotes_break or subject.speaks_for_itself:
        about = " ".join([claims.title, *(each.message for each in reasons)])
        ignored = [word for word, use in _MEANT_TO_BREAK.items() if re.search(use, script) and word not in about]
        quoted = reasons if quotes_break else ()
        symptom = Symptom(SymptomKind.GRAPH_BREAK, "a graph break", errors=quoted, check=checks.GRAPH_BREAK)
        yield Hypothesis(checks.assert_no_graph_break(subject.repro, ignored), symptom)


def _recompile(subject: Subject) -> Iterator[Hypothesis]:
    if Claim.RECOMPILE not in subject.claims.in_title or subject.errors or not subject.speaks_for_itself:
        return
    counting = checks.assert_few_recompiles(subject.repro, 1).script
    for place in subject.lab.near:
        chain = outcomes.failure(subject.lab.run(counting, place))
        if found := chain and re.match(rf"{checks.RECOMPILE} after (\d+)", chain[0].message):
            symptom = Symptom(SymptomKind.RECOMPILE, "it recompiles", reported=False, check=checks.RECOMPILE)
            doubt = "How many recompiles are too many was taken from a run near the reported version."
            yield Hypothesis(checks.assert_few_recompiles(subject.repro, int(found[1])), symptom, doubt)
            return


def _warning(subject: Subject) -> Iterator[Hypothesis]:
    claims = subject.claims
    if claims.warnings and (Claim.WARNING in claims.in_title or not (subject.errors or claims.in_title)):
        first = claims.warnings[0]
        symptom = Symptom(SymptomKind.WARNING, matching.headline([first]), errors=(first,), check=checks.WARNING)
        yield Hypothesis(checks.assert_no_warning(subject.repro, first), symptom)


def _wrong_result(subject: Subject) -> Iterator[Hypothesis]:
    if not subject.about_results or subject.wants_error:
        return
    said, lab = read_outputs(subject.candidate), subject.lab
    yield from _compared(subject, comparisons.assert_actual_is_expected)
    for form in subject.forms:
        if "print" in form.script:
            yield from printed.against_eager(form, said, Claim.WRONG_RESULT in subject.claims, lab)
            yield from printed.against_report(form, said, lab)
    yield from _compared(subject, comparisons.assert_compiled_matches_eager)


def _compared(subject: Subject, compare: Callable[[Repro], Repro]) -> Iterator[Hypothesis]:
    symptom = Symptom(SymptomKind.WRONG_RESULT, "a wrong result", check=comparisons.WRONG_RESULT)
    for form in subject.forms if Claim.WRONG_RESULT in subject.claims else ():
        if (checked := compare(form)) != form:
            yield Hypothesis(checked, symptom)


_STATED: tuple[Callable[[Subject], Iterator[Hypothesis]], ...] = (
    _quoted_error, _death, _own_assertion, _missing_error, _graph_break, _recompile, _warning, _wrong_result,
)  # fmt: skip


def stated(subject: Subject) -> Iterator[Hypothesis]:
    return (hypothesis for source in _STATED for hypothesis in source(subject))


def may_learn(subject: Subject) -> bool:
    """Whether the report says that the script fails, and not how."""
    claims = subject.claims
    says_how = any(each.type for each in subject.errors) or subject.wants_error or Claim.WORDING in claims
    about_more = claims.in_title & {Claim.WRONG_RESULT, Claim.CRASH, Claim.HANG, Claim.MEMORY, Claim.WARNING}
    return subject.speaks_for_itself and not (says_how or about_more or subject.candidate.undefined)


def learned(subject: Subject) -> Iterator[Hypothesis]:
    """A failure inside torch near the reported version, for a report that quotes none."""
    script, lab = subject.repro.script, subject.lab
    twin = comparisons.eager_twin(script)
    for place in lab.near if may_learn(subject) else ():
        run = lab.run(script, place)
        symptom = outcomes.learn_symptom(run)
        if not symptom or symptom.own_assertion or not (symptom.signal or outcomes.is_inside_torch(symptom.seen)):
            continue
        # What also fails with nothing compiled is a mistake in the script.
        if not twin or not matching.same_failure(outcomes.failure(lab.run(twin, place))[:1], symptom.seen):
            doubt = f"The report quotes no symptom; the baseline is a failure inside torch {lab.release(place)}."
            yield Hypothesis(subject.repro, symptom, doubt)
            return
