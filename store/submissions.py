"""Scripts that people and models have proposed for an issue."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from store.database import Database, scalar, to_column
from store.issues import IssueKey, digest
from store.journal import recording
from store.repros import Origin, Source


@dataclass(frozen=True)
class Submission:
    script: str
    author: str
    error: str | None = None  # that its author says is the bug
    model: str | None = None  # that wrote it

    @property
    def id(self) -> str:
        return digest(self.script, self.author, self.error, self.model)[:12]

    @property
    def origin(self) -> Origin:
        label = f"a script that {self.author} submitted" + (
            f", written by the model {self.model}" if self.model else ""
        )
        return Origin(label, Source.SUBMITTED, self.author, self.model)


class SubmissionTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: IssueKey, submission: Submission, at: datetime) -> None:
        """One that the issue already has is left as it is, withdrawn or not."""
        count = "SELECT count(*) FROM submissions WHERE repo = ? AND number = ?"
        with recording(self._database) as connection:
            if not scalar(connection, f"{count} AND id = ?", [*key, submission.id]):
                texts = [submission.script, submission.error, submission.author, submission.model]
                row = [submission.id, *key, scalar(connection, count, key), *texts, to_column(at)]
                connection.execute("INSERT INTO submissions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", row)

    def withdraw(self, key: IssueKey, submission: str, by: str) -> None:
        """Has sweeps do without the submission of this id."""
        query = "UPDATE submissions SET withdrawn_by = ? WHERE repo = ? AND number = ? AND id = ?"
        with recording(self._database) as connection:
            connection.execute(query, [by, *key, submission])

    def of(self, key: IssueKey) -> tuple[Submission, ...]:
        """Oldest first, without those that were withdrawn."""
        return self._select("repo = ? AND number = ?", list(key)).get(key, ())

    def all(self) -> dict[IssueKey, tuple[Submission, ...]]:
        return self._select("true", [])

    def _select(self, condition: str, parameters: list[object]) -> dict[IssueKey, tuple[Submission, ...]]:
        query = f"""SELECT repo, number, script, author, error, model FROM submissions
                    WHERE withdrawn_by IS NULL AND {condition} ORDER BY position"""
        with self._database.connect() as connection:
            rows = connection.execute(query, parameters).fetchall()
        found = defaultdict(list)
        for repo, number, *fields in rows:
            found[IssueKey(repo, number)].append(Submission(*fields))
        return {key: tuple(submissions) for key, submissions in found.items()}
