"""What the commands print with `--json`, and the MCP server answers. docs/agents.md describes each."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pipeline.errors import UserError
from pipeline.proposers.dossier import Dossier, read_dossier
from pipeline.reports.card import card
from pipeline.reports.rows import Report, ReportRow
from store.findings import Finding
from store.issues import IssueKey
from store.store import Store
from store.submissions import Submission

if TYPE_CHECKING:
    from pipeline.reduction.minimizer import Minimized

_OF_A_BISECTION = ("verdict", "reason", "fixed_in", "introduced_in", "notes", "releases", "reason_code", "note_codes")

_OF_A_DIAGNOSIS = (
    "verdict", "releases", "introduced_in", "layer", "experiments", "subsystem", "operator", "frame", "numerics",
    "likely_duplicates", "actions",
)  # fmt: skip


def row_of(store: Store, key: IssueKey) -> dict[str, Any]:
    [row] = Report(store, [key]).rows()
    return row.fields()


def dossier_of(store: Store, key: IssueKey) -> Dossier:
    if not (dossier := read_dossier(store, key)):
        raise UserError(f"No sweep has reached {key} yet.")
    return dossier


def diagnosis_of(store: Store, key: IssueKey) -> dict[str, Any]:
    [row] = Report(store, [key]).rows()
    fields = row.fields()
    return {name: fields[name] for name in _OF_A_DIAGNOSIS} | {"card": [line._asdict() for line in card(row.finding)]}


def of_submission(store: Store, key: IssueKey, submission: Submission) -> dict[str, Any]:
    """The issue's row, and under `submission` what came of this script."""
    [attempt] = [attempt for attempt in dossier_of(store, key).attempts if attempt.id == submission.id]
    return row_of(store, key) | {
        "submission": {name: value for name, value in asdict(attempt).items() if name != "script"}
    }


def of_bisection(finding: Finding) -> dict[str, Any]:
    row = ReportRow(finding).fields()
    return {key: row[key] for key in (*_OF_A_BISECTION, "introduced_by", "fixed_by")}


def of_minimizing(result: "Minimized") -> dict[str, Any]:
    answer = {"script": result.script, "runs": result.runs, "conditions": result.conditions}
    return answer | {"notes": [note.text for note in result.notes], "seconds": round(result.seconds, 1)}
