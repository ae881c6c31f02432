"""The outcome of a run under a symptom: the bug, a pass, another failure, or no evidence at all."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.sandbox.fault_texts import fault_in
from pipeline.symptoms import failures, matching
from pipeline.symptoms.assertion import OwnAssertion
from pipeline.symptoms.crash import Crash
from pipeline.symptoms.exception import Error
from pipeline.symptoms.obstacles import obstacle
from pipeline.symptoms.unequal import UnequalNames
from pipeline.symptoms.way import Basis, Hypothesis, View, Way, got_past
from pipeline.symptoms.ways import WAYS
from store.findings import Contrast, Outcome
from store.runs import Capability, Run
from store.symptoms import Symptom, SymptomKind

_SEEN_BY = {SymptomKind.GRAPH_BREAK: Capability.GRAPH_BREAKS, SymptomKind.RECOMPILE: Capability.RECOMPILES}


def way_of(symptom: Symptom) -> Way:
    if symptom.way:
        return next(way for way in WAYS if way.name == symptom.way)
    # A symptom that torchscrub 0.1 stored names no way.
    if symptom.check:
        return next(way for way in WAYS if way.mark == symptom.check)
    if symptom.own_assertion:
        return OwnAssertion()
    return next((way for way in WAYS if way.kind == symptom.kind and not way.mark), Error())


def hypotheses(view: View) -> list[Hypothesis]:
    """What in this run may be the reported bug, the likeliest first."""
    found = [(index, hypothesis) for index, way in enumerate(WAYS) for hypothesis in way.hypotheses(view)]
    found = [(index, hypothesis) for index, hypothesis in found if not _is_spoiled(view.run, hypothesis.symptom)]
    if view.lacks_the_subject:
        found = [(index, hypothesis) for index, hypothesis in found if hypothesis.basis == Basis.QUOTED]
    found.sort(key=lambda pair: (not pair[1].symptom.reported, pair[0], -pair[1].basis, -pair[1].shared))
    return [hypothesis for _, hypothesis in found]


def _is_spoiled(run: Run, symptom: Symptom) -> bool:
    """A fault of the machine is the bug only if the report quotes that very fault."""
    return bool(run.fault) and not any(fault_in(error.message) == run.fault for error in symptom.errors)


def expected(view: View) -> Iterator[Symptom]:
    return filter(None, (way.expected(view) for way in WAYS))


def cases(run: Run, symptom: Symptom, text_match: float) -> list[str]:
    """Each showing of the bug in the run."""
    if _is_spoiled(run, symptom):
        return []
    if not symptom.check:
        return way_of(symptom).cases(run, symptom, text_match)
    if not failures.check_failed(run, symptom.check):
        return []
    # The message may list graph breaks or warnings, of which one must be the reported one.
    message = failures.failure(run)[0].message
    listed = [message, *message.split("\n")[1:40]]
    is_listed = any(matching.says_same(error.message, line, text_match) for error in symptom.errors for line in listed)
    return [symptom.description] if is_listed or symptom.seen or not symptom.errors else []


def contrast(run: Run, symptom: Symptom, case: str) -> Contrast:
    """Empty for a script that came with one of our checks, whose failure says it all."""
    way = way_of(symptom)
    return way.contrast(run, symptom, case) if not symptom.check or isinstance(way, UnequalNames) else Contrast()


def outcome(run: Run, symptom: Symptom, text_match: float) -> Outcome:
    if cases(run, symptom, text_match):
        return Outcome.BUG
    if obstacle(run) or _SEEN_BY.get(symptom.kind) in run.blind:
        return Outcome.CANNOT_RUN
    return got_past(run, symptom) if symptom.check else way_of(symptom).without_bug(run, symptom)


def learn_symptom(run: Run) -> Symptom | None:
    """The symptom that is this run's own failure. None if it passed, or says nothing about torch."""
    description, chain = failures.describe(run), failures.failure(run)
    if failures.crash_signal(run) and not run.fault:
        return replace(Crash().shown_by(run), description=description, reported=False)
    if obstacle(run) or not chain:
        return None
    if not failures.is_own_assertion(chain):
        return replace(Error().shown_by(chain), reported=False)
    for way in WAYS:
        if way.mark and chain[0].message.startswith(way.mark):
            return way.checked(replace(way.symptom(description), reported=False))
    return replace(OwnAssertion().shown_by(chain), description=description, reported=False)
