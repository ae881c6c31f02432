"""An issue's page says whose script its finding rests on."""

from dataclasses import replace
from datetime import UTC, datetime

from pipeline.notes import Code, worded
from pipeline.proposers.proving import Proof
from pipeline.proposers.settling import settle
from pipeline.proposers.submitting import repro_of
from store.submissions import Submission
from tests.dashboard.conftest import text_of
from tests.pipeline.actions.specimens import SCRIPT, finding, issue


def test_the_page_names_the_model_and_says_why_an_earlier_script_proved_nothing(browse, store):
    cheating, honest = Submission("print('<b>')", "bo"), Submission(SCRIPT, "ann", model="some-model")
    fixed = replace(finding("fixed"), repro=repro_of(honest))
    proofs = [Proof(cheating, worded(Code.ECHOES_ERROR())), Proof(honest, fixed.reason, finding=fixed)]
    store.issues.save([issue()])
    for submission in (cheating, honest):
        store.submissions.add(fixed.key, submission, datetime.now(UTC))
    store.findings.save([settle(finding("needs_reproduction"), proofs)])
    evidence, text = (text_of(browse(store, "issue", number=1, tab=tab)) for tab in ("Evidence", "Script"))
    assert "from a script that ann submitted, written by the model some-model" in evidence
    assert "a script that bo submitted. The script itself supplies the words of the error" in text
