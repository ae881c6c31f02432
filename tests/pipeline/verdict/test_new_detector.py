"""The example of docs/architecture.md: one function and one entry in a list make a new symptom."""

from pipeline.config import load_config
from pipeline.execution.issue_runs import IssueRuns
from pipeline.sources.records import issue_from
from pipeline.symptoms import rows
from pipeline.triage.triage import Context, triage
from pipeline.verdict.scripted import investigate_scripts
from store.observations import Raised
from store.runs import Environment, Run
from tests.pipeline.verdict.recording import NOW

LOGGED = "[W] falling back to the slow reference kernel for strided pooling"
BODY = f"```python\nimport torch\ntorch.ones(2).sum()\n```\nIt logs `{LOGGED}`.\nPyTorch version: 2.4.1"


def native_logs(run):
    for line in run.stderr.splitlines():
        if line.startswith("[W"):
            yield rows.Row(rows.RowKind.WARNING, line, chain=(Raised("Log", line),))


def verdict():
    def runner(jobs):
        said = {"2.4.1": LOGGED, "2.13.0": ""}
        return [Run(job.key, (name := job.environment.release), "", exit_code=0, stderr=said[name]) for job in jobs]

    rows.rows_of.cache_clear()
    config, issue = load_config(), issue_from({"number": 1, "title": "A needless warning in pooling", "body": BODY})
    ladder = [Environment(name, name, name, name, "", "", "", ()) for name in ("2.4.1", "2.13.0")]
    case = triage(issue, Context(NOW), config)
    return investigate_scripts(case, IssueRuns(ladder, runner, case.setting.around), config.verdict).verdict


def test_a_new_detector_decides_an_issue_that_was_undecided(monkeypatch):
    assert not verdict().decided
    monkeypatch.setattr(rows, "DETECTORS", [*rows.DETECTORS, native_logs])
    assert verdict() == "fixed"
