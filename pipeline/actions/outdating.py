"""Whether a finding's inputs still hold. It is asked when a finding is saved, drafted from, approved and posted."""

from pipeline.rules import FINDING_RULES
from pipeline.triage.triage import text_digest
from store.findings import Finding, Given
from store.issues import Issue


def why_outdated(finding: Finding, issue: Issue, given: Given) -> str:
    """Empty if they hold. The releases and the settings are each sweep's choice, so only a newer finding ends those."""
    inputs = finding.inputs
    if inputs.rules != FINDING_RULES:
        cause = "torchscrub's rules have changed"
    elif inputs.guidance != given.guidance:
        cause = "A maintainer has given it another script, kind or ruling"
    elif inputs.submissions != given.submissions:
        cause = "A script has been submitted or withdrawn"
    elif inputs.text and inputs.text != text_digest(issue):
        cause = "It has changed"
    else:
        return ""
    return f"{cause} since its finding was made. Sweep it again."
