"""All that happened to one issue: its verdicts, maintainers' guidance, and its proposals."""

from dataclasses import dataclass
from datetime import datetime

from store.audit import AuditFilter, AuditLog
from store.database import Database, from_column
from store.findings import Ruling, Verdict
from store.issue_tables import OVERRULING
from store.issues import IssueKey


@dataclass(frozen=True)
class Happening:
    at: datetime | None  # None for a finding that no sweep made
    by: str  # a person, or which sweep
    what: str
    detail: str = ""  # such as the script that was saved
    verdict: Verdict | None = None


# A finding that only gained a minimized script or a diagnosis is nothing new.
_FINDINGS = """
    SELECT started_at, sweep, verdict, reason FROM findings LEFT JOIN sweeps ON sweeps.id = sweep
    WHERE repo = ? AND number = ?
    QUALIFY (verdict, reason, current, inputs ->> 'guidance')
            IS DISTINCT FROM lag((verdict, reason, current, inputs ->> 'guidance')) OVER (ORDER BY findings.id)
    ORDER BY findings.id"""
_GUIDANCE = "SELECT given_at, given_by, subject, value FROM guidance WHERE repo = ? AND number = ? ORDER BY id"


def timeline(database: Database, key: IssueKey) -> list[Happening]:
    """The latest first."""
    with database.connect() as connection:
        findings = connection.execute(_FINDINGS, key).fetchall()
        guidance = connection.execute(_GUIDANCE, key).fetchall()
    happenings = [
        Happening(from_column(at), f"sweep {sweep}" if sweep else "torchscrub", reason, verdict=Verdict(verdict))
        for at, sweep, verdict, reason in findings
    ]
    happenings += [Happening(from_column(at), by, *_told(subject, value)) for at, by, subject, value in guidance]
    for entry in AuditLog(database).page(AuditFilter(*key)).entries:
        event = entry.event.replace("_", " ")
        happenings.append(Happening(entry.at, entry.actor or "torchscrub", f"Proposal: {event}.", entry.detail))
    return sorted(happenings, key=lambda happening: happening.at.timestamp() if happening.at else 0)[::-1]


def _told(subject: str, value: str | None) -> tuple[str, str]:
    """A row of the guidance as a sentence, and its detail."""
    match subject, value:
        case "script", str(script):
            return "Edited the script.", script
        case "script", None:
            return "Went back to the issue's own script.", ""
        case "kind", _:
            return f"Set the kind to {value or 'automatic'}.", ""
        case "reverify", _:
            return "Asked to verify it again.", ""
        case "overruling", str(ruling):
            return f"Ruled that {OVERRULING.validate_json(ruling)}.", ""
        case "not_duplicate", str():
            return "Ruled that it is no duplicate.", ""
        case _, Ruling.ALLOW:
            return "Allowed a held script.", ""
        case _, Ruling.SKIP:
            return "Skipped a held script.", ""
    return "Took a ruling back.", ""
