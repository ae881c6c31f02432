"""Small issues, one for each repair, symptom and trap, from their text to a verdict on real releases.

Each table of issues/*.toml is an issue in the keys of GitHub's REST API, and `expect` is what its finding must say.
Where no real bug has the history that a trap needs, the script acts one out by looking at torch's version.
"""

import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pipeline.actions.comments import Templates
from pipeline.config import load_config
from pipeline.execution.issue_runs import IssueRuns
from pipeline.reports.rows import Row
from pipeline.sources.records import issue_from
from pipeline.triage.triage import Context, triage
from pipeline.verdict.scripted import investigate_scripts
from store.issues import Issue
from store.proposals import ProposalKind

NOW = datetime(2026, 8, 1, tzinfo=UTC)
ISSUES = {
    f"{file.stem}.{name}": record
    for file in sorted((Path(__file__).parent / "issues").glob("*.toml"))
    for name, record in tomllib.loads(file.read_text()).items()
}


@pytest.fixture(scope="module")
def findings(request, ladder, sandbox):
    """Those of the selected tests, worked out two at a time."""

    def find(record):
        config = load_config(**record.get("settings", {}))
        limited = replace(sandbox, config=config.sandbox)
        case = triage(issue_from({"number": 1, "user": "reporter", **record}), Context(NOW), config)
        releases = [each for each in ladder if each.release in record.get("releases", ["2.4.1", "2.13.0"])]
        lacks = set(record.get("environments_lack", ()))
        releases = [replace(each, capabilities=tuple({*each.capabilities} - lacks)) for each in releases]
        runs = IssueRuns(releases, limited, case.setting.around)
        return investigate_scripts(case, runs, config.verdict) if case.candidates else case.finding

    names = [item.callspec.params["name"] for item in request.session.items if item.module is request.module]
    with ThreadPoolExecutor(2) as pool:
        yield {name: pool.submit(find, ISSUES[name]) for name in names}


@pytest.mark.parametrize("name", ISSUES)
def test_the_finding_is_as_expected(findings, name):
    found = json.loads(json.dumps(Row(findings[name].result()).fields()))
    expected = dict(ISSUES[name]["expect"])
    assert expected.pop("says", "") in " ".join([found["reason"], *found["notes"]])
    assert set(expected.pop("codes", ())) <= {found["reason_code"], *found["note_codes"]}, found["reason"]
    assert {key: found[key] for key in expected} == expected, found["reason"]
    if findings[name].result().verdict.decided:
        assert_comment_is_plain(findings[name].result())


def assert_comment_is_plain(finding):
    templates = Templates(load_config().actions)
    comment = templates.analysis(ProposalKind.REPRODUCES, finding, Issue("", 1), "", None)
    assert all(part in comment for part in ("**Seen on ", "**Expected:** ", "```python"))
    assert not any(helper in comment for helper in ("assert_same", "matches_eager", "captured_output", "re.sub"))
