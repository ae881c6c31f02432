"""The last step: a decision and its evidence become a finding, with sentences for its codes."""

from dataclasses import replace

from pipeline.notes import Code, concluded, noted
from pipeline.symptoms import matching
from pipeline.symptoms.contrast import quote, with_output
from pipeline.verdict.decision import Decision
from pipeline.verdict.evidence import Evidence, Tested, Tried
from store.findings import Blocked, Contrast, Finding, Measured, Outcome, Verdict

_WAITING = (Verdict.NEEDS_REVIEW, Verdict.NEEDS_PACKAGES, Verdict.NEEDS_HARDWARE, Verdict.NEEDS_FILES)


def word(finding: Finding, evidence: Evidence, decision: Decision) -> Finding:
    """``finding`` is what was known of the issue before any run."""
    finding = noted(concluded(finding, decision.verdict, decision.reason), *decision.notes)
    flags = decision.speaker.flags if decision.speaker else ()
    finding = replace(finding, span=decision.span, trust=decision.trust, blocked=Blocked(flags, decision.needs))
    if decision.speaker:
        return _of_unseen(finding, evidence, decision.speaker)
    assert evidence.tested
    return _of_seen(finding, evidence, evidence.tested, decision)


def _of_seen(finding: Finding, evidence: Evidence, tested: Tested, decision: Decision) -> Finding:
    repro, symptom = evidence.circumstances.plain or (tested.hypothesis.repro, tested.hypothesis.symptom)
    last_bad = [release for release, outcome in evidence.outcomes.items() if outcome == Outcome.BUG][-1]
    then, now = tested.on(last_bad)[0], tested.on(evidence.current)[0]
    shows_outputs = Code.OTHER_OUTPUT.is_of(decision.reason) or tested.hypothesis.only_changed
    measured = Measured(
        evidence.current,
        tuple(evidence.outcomes.items()),
        observed_error=now.failure or None,
        ratio=decision.ratio,
        outputs=((then.release, then.stdout), (now.release, now.stdout)) if shows_outputs else (),
        signature=then.signature or None if decision.verdict.decided else None,
        gpus=then.gpus,
    )
    if repro.script != tested.hypothesis.repro.script:
        observed = tested.hypothesis
        measured = replace(measured, observed_script=observed.repro.digest, observed_symptom=observed.symptom)
    contrast = replace(then.contrast, script=evidence.circumstances.asserted)
    if not contrast.seen and then.failure:
        contrast = Contrast(f"it fails with {quote(then.failure)}", "it passes")
    if Code.MAY_BE_A_CONTROL.is_in(decision.notes):  # nothing says which part is the bug
        contrast = with_output(Contrast(f"as in the report, {contrast.seen}"), then.stdout)
    if error := tested.hypothesis.symptom.correct_error:
        contrast = replace(
            contrast, expected=f"a proper error, such as {quote(matching.headline([error]))}", right_output=""
        )
    return replace(
        finding, repro=repro if repro.script else None, symptom=symptom, measured=measured, contrast=contrast
    )


def _of_unseen(finding: Finding, evidence: Evidence, tried: Tried) -> Finding:
    measured = Measured(evidence.current, observed_error=tried.failure or tried.swallowed or None)
    if finding.verdict in _WAITING:  # what ran without the missing thing is not worth showing
        return replace(finding, repro=tried.posted, measured=measured)
    outputs = () if tried.expected or tried.failure else tried.outputs
    measured = replace(measured, releases=tried.outcomes, outputs=outputs)
    return replace(finding, repro=tried.repro, symptom=tried.expected, measured=measured)
