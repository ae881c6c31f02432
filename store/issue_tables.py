"""Reads and writes issues, their comments, and maintainers' guidance on them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter

from store.database import Connection, Database, Row, from_column, insert, scalar, staged, to_column
from store.findings import Guidance, Kind, Ruling
from store.issues import Author, Comment, Issue, IssueKey, LinkedPull, digest
from store.journal import recording
from store.overrulings import Overruling

# Shorter bodies, such as an untouched template, are equal by chance.
_SHORTEST_TELLING_BODY = 80
OVERRULING = TypeAdapter(Overruling)
_PULLS = TypeAdapter(tuple[LinkedPull, ...])


class IssueTables:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, issues: Sequence[Issue]) -> None:
        """Adds or updates ``issues``. An unchanged one costs no write."""
        latest = {issue.key: issue for issue in issues}
        if not latest:
            return
        digests = {key: digest(repr(issue)) for key, issue in latest.items()}
        with self._database.connect() as connection:
            with staged(connection, [key._asdict() for key in latest]):
                query = "SELECT repo, number, digest FROM issues JOIN staged USING (repo, number)"
                stored = {IssueKey(repo, number): old for repo, number, old in connection.execute(query).fetchall()}
            changed = [issue for key, issue in latest.items() if stored.get(key) != digests[key]]
            if outdated := [issue.key._asdict() for issue in changed if issue.key in stored]:
                with staged(connection, outdated):
                    for table in ("issues", "comments"):
                        connection.execute(f"DELETE FROM {table} WHERE (repo, number) IN (FROM staged)")
            insert(connection, "issues", [_issue_row(issue, digests[issue.key]) for issue in changed])
            insert(connection, "comments", [row for issue in changed for row in _comment_rows(issue)])

    def get(self, keys: Sequence[IssueKey]) -> list[Issue]:
        """The stored issues among ``keys``, in that order."""
        if not keys:
            return []
        with self._database.connect() as connection, staged(connection, [key._asdict() for key in keys]):
            comments = _comments(connection)
            rows = connection.execute(
                """SELECT repo, number, title, body, author, association, can_push, closed, locked, labels,
                          assignees, created_at, updated_at, url, comment_count, pulls
                   FROM issues SEMI JOIN staged USING (repo, number)"""
            ).fetchall()
        found = {row[:2]: _issue(row, comments[row[:2]]) for row in rows}
        return [found[key] for key in keys if key in found]

    def numbered(self, number: int) -> list[IssueKey]:
        """The stored issues with this number, in whichever repository."""
        with self._database.connect() as connection:
            rows = connection.execute("SELECT repo FROM issues WHERE number = ? ORDER BY 1", [number]).fetchall()
        return [IssueKey(repo, number) for (repo,) in rows]

    def open_in(self, repo: str) -> list[IssueKey]:
        """The repository's open issues, by number."""
        with self._database.connect() as connection:
            rows = connection.execute("SELECT number FROM issues WHERE repo = ? AND NOT closed ORDER BY 1", [repo])
            return [IssueKey(repo, number) for (number,) in rows.fetchall()]

    def closed_since_swept(self, repo: str) -> list[IssueKey]:
        """The repository's closed issues whose finding still takes them for open."""
        with self._database.connect() as connection:
            rows = connection.execute(
                """SELECT number FROM issues JOIN current_findings USING (repo, number)
                   WHERE repo = ? AND closed AND verdict != 'not_actionable' ORDER BY 1""",
                [repo],
            ).fetchall()
        return [IssueKey(repo, number) for (number,) in rows]

    def with_outdated_authors(self, repo: str, can_push: Collection[str]) -> list[IssueKey]:
        """Open issues with a post whose author's access is on record as other than the logins ``can_push`` say."""
        with self._database.connect() as connection:
            rows = connection.execute(
                """SELECT DISTINCT number
                   FROM (SELECT repo, number, author, can_push FROM issues
                         UNION ALL SELECT repo, number, author, can_push FROM comments)
                   SEMI JOIN (SELECT repo, number FROM issues WHERE repo = ? AND NOT closed) USING (repo, number)
                   WHERE can_push IS DISTINCT FROM (author IN (SELECT unnest(?::VARCHAR[]))) ORDER BY 1""",
                [repo, list(can_push)],
            ).fetchall()
        return [IssueKey(repo, number) for (number,) in rows]

    def with_labels(self, labels: Collection[str] = ()) -> dict[IssueKey, None]:
        """The stored issues that have all of ``labels``, in order."""
        query = "SELECT repo, number FROM issues WHERE list_has_all(labels, ?::VARCHAR[]) ORDER BY ALL"
        with self._database.connect() as connection:
            return dict.fromkeys(IssueKey(*row) for row in connection.execute(query, [list(labels)]).fetchall())

    def filed_twice(self) -> dict[IssueKey, int]:
        """Open issues whose title and body repeat an earlier open issue's, with that one's number."""
        with self._database.connect() as connection:
            rows = connection.execute(
                """SELECT repo, number, min(number) OVER (PARTITION BY repo, wording) AS first
                   FROM issues WHERE wording IS NOT NULL AND NOT closed QUALIFY first < number"""
            ).fetchall()
        return {IssueKey(repo, number): first for repo, number, first in rows}

    def guidance(self) -> dict[IssueKey, Guidance]:
        return self._guidance("true", ())

    def guidance_on(self, key: IssueKey) -> Guidance:
        return self._guidance("repo = ? AND number = ?", key).get(key, Guidance())

    def _guidance(self, condition: str, parameters: Sequence[object]) -> dict[IssueKey, Guidance]:
        with self._database.connect() as connection:
            rows = connection.execute(
                f"""SELECT id, repo, number, subject, value FROM guidance WHERE {condition}
                    QUALIFY id = max(id) OVER (PARTITION BY repo, number, subject) ORDER BY id""",
                parameters,
            ).fetchall()
        found: dict[IssueKey, Guidance] = defaultdict(Guidance)
        for revision, repo, number, subject, value in rows:
            key = IssueKey(repo, number)
            found[key] = replace(found[key], revision=revision)
            if subject == "script":
                found[key] = replace(found[key], script=value)
            elif subject == "kind":
                found[key] = replace(found[key], kind=value and Kind(value))
            elif subject == "reverify":
                found[key] = replace(found[key], reverify=bool(value))
            elif subject == "overruling":
                found[key] = replace(found[key], overruling=value and OVERRULING.validate_json(value))
            elif subject == "not_duplicate":
                found[key] = replace(found[key], not_duplicate=bool(value))
            elif value:
                ruling = (subject.removeprefix("ruling:"), Ruling(value))
                found[key] = replace(found[key], rulings=(*found[key].rulings, ruling))
        return dict(found)

    def rule(self, key: IssueKey, script: str, ruling: Ruling | None, by: str, at: datetime) -> None:
        """Allows or skips exactly this text. None takes a ruling back."""
        self._guide(key, f"ruling:{digest(script)}", ruling, by, at)

    def set_script(self, key: IssueKey, script: str | None, by: str, at: datetime) -> None:
        """Has sweeps run ``script`` for this issue. None goes back to the issue's own."""
        self._guide(key, "script", script, by, at)

    def _guide(self, key: IssueKey, subject: str, value: str | None, by: str, at: datetime) -> None:
        with recording(self._database) as connection:
            revision = scalar(connection, "SELECT coalesce(max(id), 0) + 1 FROM guidance")
            row = [revision, *key, subject, value, by, to_column(at)]
            connection.execute("INSERT INTO guidance VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def _issue(row: tuple[Any, ...], comments: Sequence[Comment]) -> Issue:
    closed, locked, labels, assignees, made, updated, url, count, pulls = row[7:]
    return Issue(
        row[0], row[1], row[2], row[3], Author(*row[4:7]), closed, locked, tuple(labels), tuple(assignees),
        from_column(made), from_column(updated), url, tuple(comments), count,
        _PULLS.validate_json(pulls) if pulls else (),
    )  # fmt: skip


def _issue_row(issue: Issue, issue_digest: str) -> Row:
    telling = len(issue.body) >= _SHORTEST_TELLING_BODY
    return {
        **issue.key._asdict(),
        "title": issue.title,
        "body": issue.body,
        "author": issue.author.login,
        "association": issue.author.association,
        "can_push": issue.author.can_push,
        "closed": issue.closed,
        "locked": issue.locked,
        "labels": issue.labels,
        "assignees": issue.assignees,
        "created_at": to_column(issue.created_at),
        "updated_at": to_column(issue.updated_at),
        "url": issue.url,
        "comment_count": issue.comment_count,
        "pulls": _PULLS.dump_json(issue.pulls).decode() if issue.pulls else None,
        "digest": issue_digest,
        "wording": digest(issue.title.strip(), issue.body.strip()) if telling else None,
    }


def _comment_rows(issue: Issue) -> list[Row]:
    return [
        {
            **issue.key._asdict(),
            "position": position,
            "body": comment.body,
            "author": comment.author.login,
            "association": comment.author.association,
            "can_push": comment.author.can_push,
            "created_at": to_column(comment.created_at),
        }
        for position, comment in enumerate(issue.comments)
    ]


def _comments(connection: Connection) -> dict[tuple[str, int], list[Comment]]:
    found = defaultdict(list)
    rows = connection.execute(
        """SELECT repo, number, body, author, association, can_push, created_at
           FROM comments SEMI JOIN staged USING (repo, number) ORDER BY position"""
    ).fetchall()
    for repo, number, body, login, association, can_push, created_at in rows:
        found[repo, number].append(Comment(body, Author(login, association, can_push), from_column(created_at)))
    return found
