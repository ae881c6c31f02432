"""What waits for a maintainer's answer. An answer is refused if somebody else answered first."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from store.database import Connection, Database, Row, from_column, insert, scalar, to_column
from store.findings import Guidance, Kind, Ruling, Verdict
from store.issue_tables import OVERRULING, IssueTables
from store.issues import IssueKey, digest
from store.journal import recording
from store.overrulings import Overruling


class Topic(StrEnum):
    FLAGGED = "flagged"  # the safety review flagged a line
    AUTHOR = "author"  # held only because its author is not a collaborator
    CONFIRMED = "confirmed"
    ANSWERED = "answered"  # and still to be swept again
    SKIPPED = "skipped"  # it waits for nothing, and can still be allowed


@dataclass(frozen=True)
class Question:
    key: IssueKey
    topic: Topic
    script: str
    revision: int


@dataclass(frozen=True)
class Answer:
    """Guidance on one issue, from someone who saw it at ``revision``."""

    key: IssueKey
    revision: int
    subject: str
    value: str | None

    @staticmethod
    def ruling(key: IssueKey, revision: int, script: str, ruling: Ruling | None) -> "Answer":
        return Answer(key, revision, f"ruling:{digest(script)}", ruling)

    @staticmethod
    def script(key: IssueKey, revision: int, script: str | None) -> "Answer":
        return Answer(key, revision, "script", script)

    @staticmethod
    def kind(key: IssueKey, revision: int, kind: Kind | None) -> "Answer":
        return Answer(key, revision, "kind", kind)

    @staticmethod
    def reverify(key: IssueKey, revision: int) -> "Answer":
        return Answer(key, revision, "reverify", "yes")

    @staticmethod
    def overruling(key: IssueKey, revision: int, overruling: Overruling | None) -> "Answer":
        value = OVERRULING.dump_json(overruling, exclude_defaults=True).decode() if overruling else None
        return Answer(key, revision, "overruling", value)

    @staticmethod
    def not_duplicate(key: IssueKey, revision: int, holds: bool) -> "Answer":
        return Answer(key, revision, "not_duplicate", "yes" if holds else None)


@dataclass(frozen=True)
class Conflict:
    key: IssueKey
    answered_by: str


@dataclass(frozen=True)
class ScriptEdit:
    """The last that a maintainer did about one issue's script."""

    revision: int = 0  # 0 if nobody ever did anything
    script: str | None = None  # None for the issue's own
    by: str = ""
    at: datetime | None = None


_STOPPED = """
    SELECT repo, number, verdict, record ->> '$.flags[*].rule', coalesce(script, ''), original
    FROM current_findings JOIN issues USING (repo, number) LEFT JOIN repros ON finding = id
    WHERE verdict IN ('needs_review', 'recently_confirmed') AND NOT closed
    ORDER BY number DESC, repo"""


class Questions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def waiting(self) -> list[Question]:
        """Newest issue first."""
        with self._database.connect() as connection:
            rows = connection.execute(_STOPPED).fetchall()
            latest = _latest(connection)
        # Read after the revisions, so that guidance given in between makes an answer stale and is never lost.
        guidance = IssueTables(self._database).guidance()
        found = []
        for repo, number, verdict, rules, script, original in rows:
            key = IssueKey(repo, number)
            topic = _topic(verdict, rules or [], script, original, guidance.get(key, Guidance()))
            found.append(Question(key, topic, script, latest.get(key, (0, ""))[0]))
        return found

    def revision(self, key: IssueKey) -> int:
        """A number that rises whenever anyone gives guidance on this issue."""
        with self._database.connect() as connection:
            return _latest(connection).get(key, (0, ""))[0]

    def skipped(self) -> list[Question]:
        """Every script that stands skipped and that some finding has, newest issue first."""
        query = """SELECT DISTINCT repo, number, script FROM findings JOIN repros ON finding = id
                   SEMI JOIN (FROM guidance WHERE value = 'skip') USING (repo, number)
                   SEMI JOIN (FROM issues WHERE NOT closed) USING (repo, number) ORDER BY number DESC, repo, script"""
        with self._database.connect() as connection:
            scripts = [(IssueKey(repo, number), text) for repo, number, text in connection.execute(query).fetchall()]
        guidance = IssueTables(self._database).guidance() if scripts else {}
        return [
            Question(key, Topic.SKIPPED, script, guidance[key].revision)
            for key, script in scripts
            if (digest(script), Ruling.SKIP) in guidance[key].rulings
        ]

    def newest_revision(self) -> int:
        """The highest of any issue."""
        with self._database.connect() as connection:
            return scalar(connection, "SELECT coalesce(max(id), 0) FROM guidance")

    def last_edit(self, key: IssueKey) -> ScriptEdit:
        query = """SELECT id, value, given_by, given_at FROM guidance
                   WHERE repo = ? AND number = ? AND subject = 'script' ORDER BY id DESC LIMIT 1"""
        with self._database.connect() as connection:
            row = connection.execute(query, key).fetchone()
        return ScriptEdit(row[0], row[1], row[2], from_column(row[3])) if row else ScriptEdit()

    def answer(self, answers: Sequence[Answer], by: str, at: datetime) -> list[Conflict]:
        """Records ``answers`` in one step, but for those on issues that got other guidance since they were seen."""
        with recording(self._database) as connection:
            latest = _latest(connection)
            stale = {answer.key for answer in answers if latest.get(answer.key, (0, ""))[0] > answer.revision}
            first = scalar(connection, "SELECT coalesce(max(id), 0) + 1 FROM guidance")
            given = {"given_by": by, "given_at": to_column(at)}
            rows: list[Row] = [
                {"id": row, **answer.key._asdict(), "subject": answer.subject, "value": answer.value, **given}
                for row, answer in enumerate((question for question in answers if question.key not in stale), first)
            ]
            insert(connection, "guidance", rows)
        return [Conflict(key, latest[key][1]) for key in sorted(stale)]


def _topic(verdict: Verdict, rules: list[str], script: str, original: str, guidance: Guidance) -> Topic:
    if guidance.script not in (None, original):
        return Topic.ANSWERED
    if verdict == Verdict.RECENTLY_CONFIRMED:
        return Topic.ANSWERED if guidance.reverify else Topic.CONFIRMED
    if ruling := dict(guidance.rulings).get(digest(script)):
        # Only a sweep can tell whether the issue has another script to ask about.
        return Topic.SKIPPED if ruling == Ruling.SKIP and "skipped" in rules else Topic.ANSWERED
    return Topic.AUTHOR if set(rules) == {"author"} else Topic.FLAGGED


def _latest(connection: Connection) -> dict[IssueKey, tuple[int, str]]:
    query = "SELECT repo, number, max(id), arg_max(given_by, id) FROM guidance GROUP BY ALL"
    return {IssueKey(repo, number): (row, by) for repo, number, row, by in connection.execute(query).fetchall()}
