"""Small issues, one for each repair, symptom and trap, from their text to a verdict. recording.py has their format."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from pipeline.actions.comments import Templates
from pipeline.reports.rows import ReportRow
from store.issues import Issue
from store.proposals import ProposalKind
from tests.pipeline.verdict.recording import FILES, IssueFile

EACH_FILE = pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}.{path.stem}")


@pytest.fixture(scope="module")
def live_findings(request, ladder, sandbox):
    """Those of the selected tests, worked out two at a time."""

    def find(path):
        file = IssueFile(path)
        return file.finding(ladder, replace(sandbox, config=file.config.sandbox))

    live = [item for item in request.session.items if "live_findings" in item.fixturenames]
    with ThreadPoolExecutor(2) as pool:
        yield {item.callspec.params["path"]: pool.submit(find, item.callspec.params["path"]) for item in live}


@EACH_FILE
def test_the_recorded_runs_give_the_expected_finding(path):
    file = IssueFile(path)
    assert_as_expected(file.replayed(), file)


@pytest.mark.slow
@EACH_FILE
def test_real_releases_give_the_expected_finding(live_findings, path):
    assert_as_expected(live_findings[path].result(), IssueFile(path))


def assert_as_expected(finding, file):
    found, expected = json.loads(json.dumps(ReportRow(finding).fields())), dict(file.record["expect"])
    assert expected.pop("says", "") in " ".join([found["reason"], *found["notes"]])
    assert set(expected.pop("codes", ())) <= {found["reason_code"], *found["note_codes"]}, found["reason"]
    assert {key: found[key] for key in expected} == expected, found["reason"]
    if finding.verdict.decided:
        comment = Templates(file.config.actions).analysis(ProposalKind.REPRODUCES, finding, Issue("", 1), "", None)
        assert all(part in comment for part in ("**Seen on ", "```python"))
        assert not any(helper in comment for helper in ("assert_same", "matches_eager"))
