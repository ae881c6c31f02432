"""Finds the proposals that have been decided: by how far their posting got, by batch, and by action type."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from store.database import Database, scalar
from store.issues import IssueKey
from store.proposals import State, Ticket


@dataclass(frozen=True)
class Batch:
    """What one person approved in one step, and where it stands now."""

    number: int
    approved_at: datetime
    approved_by: str
    states: Counter[State]  # of those that no later batch has
    approved_again: int  # taken back or undone, and then approved in a later batch
    unfinished: int  # approved, and not yet posted in full
    sent: int  # with something on GitHub that has not been undone

    @property
    def size(self) -> int:
        return self.states.total() + self.approved_again


@dataclass(frozen=True)
class Rejections:
    """Among the latest decisions on the preselected proposals of one action type."""

    action: str
    rejected: int
    decided: int


@dataclass(frozen=True)
class Lapse:
    """An approval that lapsed, and on whose issue nobody has decided since."""

    key: IssueKey
    why: str
    is_proposed_again: bool  # or else the issue waits for a sweep


_TRIED = "json_exists(progress, '$.tried')"


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def tickets(self, states: Collection[State]) -> list[Ticket]:
        """The latest first."""
        query = """SELECT id, revision FROM proposals WHERE list_contains(?, state)
                   ORDER BY coalesce(posted_at, decided_at) DESC, number"""
        with self._database.connect() as connection:
            return [Ticket(*row) for row in connection.execute(query, [list(states)]).fetchall()]

    def batches(self) -> list[Batch]:
        """The latest first, whatever became of it. One that was undone keeps its place."""
        query = f"""SELECT batch, approved_at, approved_by, coalesce(histogram(state) FILTER (latest), map {{}}),
                           count(*) FILTER (NOT latest),
                           count(*) FILTER (latest AND state IN ('approved', 'posting', 'failed')),
                           count(*) FILTER (latest AND {_TRIED} AND state <> 'undone')
                    FROM batch_members JOIN proposals ON id = proposal GROUP BY ALL ORDER BY batch DESC"""
        with self._database.connect() as connection:
            rows = connection.execute(query).fetchall()
        return [
            Batch(number, at.replace(tzinfo=UTC), by, Counter({State(name): n for name, n in states.items()}), *counts)
            for number, at, by, states, *counts in rows
        ]

    def members(self, batch: int) -> list[int]:
        """The ids of its proposals, without those that a later batch has."""
        query = "SELECT proposal FROM batch_members WHERE batch = ? AND latest ORDER BY 1"
        with self._database.connect() as connection:
            return [proposal for (proposal,) in connection.execute(query, [batch]).fetchall()]

    def batch_of(self, proposal: int) -> int:
        """For a proposal that has been approved."""
        with self._database.connect() as connection:
            return scalar(connection, "SELECT max(batch) FROM batch_members WHERE proposal = ?", [proposal])

    def lapses(self) -> list[Lapse]:
        """The newest issue first."""
        query = """SELECT repo, number, lapsed.problem, latest.state = 'proposed'
                   FROM (FROM proposals WHERE state NOT IN ('nothing', 'proposed', 'superseded')
                         QUALIFY id = max(id) OVER (PARTITION BY repo, number)) lapsed
                   JOIN current_proposals latest USING (repo, number)
                   WHERE lapsed.state = 'lapsed' AND latest.state IN ('lapsed', 'proposed')
                   ORDER BY number DESC, repo"""
        with self._database.connect() as connection:
            rows = connection.execute(query).fetchall()
        return [Lapse(IssueKey(repo, number), why, again) for repo, number, why, again in rows]

    def rejections(self, latest: int) -> list[Rejections]:
        query = """SELECT action, count(*) FILTER (state = 'rejected'), count(*)
                   FROM (SELECT action, state FROM proposals JOIN action_types USING (id)
                         WHERE preselected AND decided_at IS NOT NULL
                         QUALIFY row_number() OVER (PARTITION BY action ORDER BY decided_at DESC, id) <= ?)
                   GROUP BY action ORDER BY action"""
        with self._database.connect() as connection:
            return [Rejections(*row) for row in connection.execute(query, [latest]).fetchall()]

    def preselected_among(self, actions: Collection[str]) -> dict[int, str]:
        """The ids of the waiting, preselected proposals of these action types, each with its type."""
        if not actions:
            return {}
        query = """SELECT id, action FROM proposals JOIN action_types USING (id)
                   WHERE state = 'proposed' AND preselected AND list_contains(?, action)"""
        with self._database.connect() as connection:
            return dict(connection.execute(query, [list(actions)]).fetchall())
