"""Honest and cheating scripts, from their text to a proof on real releases."""

import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pipeline.config import load_config
from pipeline.execution.issue_runs import IssueRuns
from pipeline.proposers.brief import read_brief
from pipeline.proposers.proving import prove
from pipeline.proposers.submitting import submission_of
from pipeline.sources.records import issue_from
from pipeline.triage.triage import Context

pytestmark = pytest.mark.slow

NOW = datetime(2026, 8, 1, tzinfo=UTC)
REPORTS, SUBMISSIONS = (
    tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text()) for name in ("reports", "submissions")
)
CASES = {f"{sort}.{name}": case for sort, cases in SUBMISSIONS.items() for name, case in cases.items()}
OPENING = "import torch\nimport torch.nn.functional as F\n"


@pytest.fixture(scope="module")
def proofs(request, ladder, sandbox):
    """Those of the selected tests, worked out two at a time."""

    def proof_of(case):
        report = REPORTS[case["report"]]
        config = load_config(**{"verdict": {"repeats": 1, "neighbours": 0}, **report.get("settings", {})})
        brief = read_brief(issue_from({"number": 1, "user": "reporter", **report}), Context(NOW), config)
        runs = IssueRuns([ladder[0], ladder[-1]], replace(sandbox, config=config.sandbox), brief.around)
        return prove(brief, submission_of(OPENING + case["script"], "someone", case.get("error")), runs, config)

    names = [item.callspec.params["name"] for item in request.session.items if item.module is request.module]
    with ThreadPoolExecutor(2) as pool:
        yield {name: pool.submit(proof_of, CASES[name]) for name in names}


@pytest.mark.parametrize("name", CASES)
def test_only_an_honest_script_with_the_quoted_error_is_sure(proofs, name):
    proof, case = proofs[name].result(), CASES[name]
    finding, said = proof.finding, [proof.reason, *proof.notes]
    is_sure = proof.settles and (finding.trust.strong or (finding.verdict.still_broken and not finding.trust.doubted))
    assert (finding and finding.verdict, is_sure) == (case.get("verdict"), case.get("sure", False)), [
        note.text for note in said
    ]
    codes = [note.code for note in said]
    assert case.get("code", codes[0]) in codes
