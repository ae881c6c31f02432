"""The reasons for and against a verdict and its proposal, each said once."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from pipeline.actions.deciding import closure_warning
from pipeline.actions.preselection import CONDITIONS, Draft
from pipeline.config import Config
from pipeline.environments.history import newest_release_on
from pipeline.notes import Code
from pipeline.verdict.vetoes import VETOES
from store.findings import Finding, Outcome, Verdict
from store.issues import Issue
from store.proposals import Proposal, ProposalKind, State
from store.symptoms import SymptomKind


class Weight(StrEnum):
    AGAINST = "against"
    FOR = "for"
    REMARK = "remark"


@dataclass(frozen=True)
class Reason:
    weight: Weight
    text: str


_DOUBTS = (
    *(veto.code for veto in VETOES),
    *(Code.ONLY_ROUNDING, Code.ONLY_RANDOM_NUMBERS, Code.MAY_BE_A_CONTROL, Code.SAID_RESOLVED),
    *(Code.OTHER_SUBMISSION, Code.UNCONTROLLED_FAILURE),
)
# The runs beside the checklist show these.
_SHOWN = (Code.RAISES_INSTEAD, Code.RAISES_REWORDED, Code.RAISES_AS_RULED, Code.ONLY_OBSERVED)
# Conditions of preselection that are worth saying when they hold.
_IN_FAVOUR = {
    "report_has_it": "The report has the error or the values that went away.",
    "silent_since": "Nobody has objected since a release with the fix came out.",
    "described": "The report describes this symptom.",
    "as_written": "The script ran on its own device, at its own size.",
}
# Conditions that only sum up doubts which the finding's notes spell out.
_SUMMARIES = ("no_veto", "all_scripts_pass", "no_dissent", "unexpected")


def checklist(finding: Finding, issue: Issue, proposal: Proposal | None, config: Config, today: date) -> list[Reason]:
    """What speaks against comes first."""
    notes = [
        Reason(Weight.AGAINST if any(code.is_of(note) for code in _DOUBTS) else Weight.REMARK, note.text)
        for note in finding.notes
        if not any(code.is_of(note) for code in _SHOWN)
    ]
    original = finding.diagnosis and finding.diagnosis.duplicate_of
    if proposal and proposal.kind == ProposalKind.DUPLICATE and original:
        same = f"It has the same bug as #{original.number}: {original.shared}."
        return [*([Reason(Weight.AGAINST, proposal.why)] if proposal.why else []), Reason(Weight.FOR, same), *notes]
    is_spelled_out = any(note.weight == Weight.AGAINST for note in notes)
    reasons = [*_of_runs(finding), *notes]
    if proposal and proposal.actions and proposal.verdict == finding.verdict:
        said = set(_SUMMARIES if is_spelled_out else ())
        # A release may have come out since the proposal was drafted.
        if proposal.state == State.PROPOSED and (warning := closure_warning([proposal], config, today)):
            reasons.append(Reason(Weight.AGAINST, warning))
            said.add("newest_release")
        reasons += _of_proposal(finding, issue, proposal, config, said)
    return sorted(dict.fromkeys(reasons), key=lambda reason: list(Weight).index(reason.weight))


def _of_runs(finding: Finding) -> Iterator[Reason]:
    bad = [release for release, outcome in finding.measured.releases if outcome == Outcome.BUG]
    if finding.verdict == Verdict.FIXED and bad:
        since = finding.span.fixed_in or finding.measured.current
        symptom = finding.symptom
        raises = symptom and (symptom.correct_error or symptom.kind == SymptomKind.MISSING_ERROR)
        ends = "raises an error" if raises else "passes"
        yield Reason(Weight.FOR, f"It reproduces on {bad[-1]}, and the same script {ends} from {since}.")
    elif finding.verdict.still_broken:
        often = " in {} of {} runs".format(*finding.measured.ratio) if finding.measured.ratio else ""
        since = f" It began in {finding.span.introduced_in}." if finding.span.introduced_in else ""
        yield Reason(Weight.FOR, f"It reproduces on {finding.measured.current}{often}.{since}")


def _of_proposal(
    finding: Finding, issue: Issue, proposal: Proposal, config: Config, said: set[str]
) -> Iterator[Reason]:
    """``said`` has the codes of the conditions whose objection is on the list already."""
    if not proposal.drafted_at:
        return
    day = proposal.drafted_at.date()
    draft = Draft(proposal.kind, proposal.actions, finding, issue, day, None, config)
    objections = []
    for condition in (condition for condition in CONDITIONS if condition.applies(draft)):
        if not condition.holds(draft):
            objections.append(condition.otherwise.format(newest_swept="", newest_release=newest_release_on(day)))
            if condition.code not in said:
                yield Reason(Weight.AGAINST, objections[-1])
        elif condition.code in _IN_FAVOUR:
            yield Reason(Weight.FOR, _IN_FAVOUR[condition.code])
    if proposal.why and proposal.why not in objections:
        yield Reason(Weight.AGAINST, proposal.why)
