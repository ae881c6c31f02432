"""Finds the proposals that have been decided, by how far their posting got."""

from collections.abc import Collection

from store.database import Database, scalar
from store.proposals import QUEUED, State, Ticket

_IN_STATES = "list_contains(?, state)"


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def tickets(self, states: Collection[State]) -> list[Ticket]:
        """The latest first."""
        return self._tickets(_IN_STATES, list(states))

    def last_batch(self) -> list[Ticket]:
        """What is posted of the latest approval that led to a post."""
        latest = "SELECT max(decided_at) FROM proposals WHERE state = 'posted'"
        return self._tickets(f"state = 'posted' AND decided_at = ({latest})")

    def handled(self) -> int:
        """How many have left the queue, of those approved together with its oldest entry or later."""
        query = f"""SELECT count(*) FROM proposals WHERE state IN ('posted', 'failed', 'lapsed', 'undone')
                    AND decided_at >= (SELECT min(decided_at) FROM proposals WHERE {_IN_STATES})"""
        with self._database.connect() as connection:
            return scalar(connection, query, [list(QUEUED)])

    def _tickets(self, condition: str, *parameters: object) -> list[Ticket]:
        order = "coalesce(posted_at, decided_at) DESC, number"
        query = f"SELECT id, revision FROM proposals WHERE {condition} ORDER BY {order}"
        with self._database.connect() as connection:
            return [Ticket(*row) for row in connection.execute(query, parameters).fetchall()]
