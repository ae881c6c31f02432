"""Reads and writes proposals and the audit log. Every change is a compare-and-swap on the proposal's revision."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter

from store.audit import AuditFilter, AuditLog
from store.database import Connection, Database, Row, from_column, insert, scalar, staged, to_column
from store.findings import Verdict
from store.issues import IssueKey
from store.journal import recording
from store.proposals import (
    PENDING,
    QUEUED,
    Actions,
    AuditEntry,
    Basis,
    CloseReason,
    Event,
    PostingProgress,
    Proposal,
    ProposalKind,
    Redraft,
    State,
    Ticket,
)

_PROGRESS = TypeAdapter(PostingProgress)
_BASIS = TypeAdapter(Basis)
_ACTIONS = tuple(field.name for field in fields(Actions))
_OWN = tuple(field.name for field in fields(Proposal) if field.name != "actions")
_COLUMNS = ", ".join(f'"{name}"' for name in (*_ACTIONS, *_OWN))
_MOMENTS = ("drafted_at", "decided_at", "posted_at")
_IN_STATES = "state IN (SELECT unnest(?::VARCHAR[]))"


class ProposalTables:
    def __init__(self, database: Database) -> None:
        self._database = database

    def current(self, states: Collection[State] = tuple(State)) -> list[Proposal]:
        """Each issue's proposal, if it is in one of ``states``, by repository and number."""
        with self._database.connect() as connection:
            return _select(connection, f"current_proposals WHERE {_IN_STATES} ORDER BY repo, number", list(states))

    def pending_actions(self) -> dict[IssueKey, list[str]]:
        """The actions that wait for a decision or for posting. An issue with none is left out."""
        return {proposal.key: proposal.actions.describe() for proposal in self.current(PENDING)}

    def get(self, keys: Sequence[IssueKey]) -> list[Proposal]:
        """The proposals of those of ``keys`` that have one, in that order."""
        histories = self.histories(keys)
        return [histories[key][-1] for key in keys if key in histories]

    def histories(self, keys: Sequence[IssueKey]) -> dict[IssueKey, list[Proposal]]:
        """Every proposal of these issues, oldest first."""
        if not keys:
            return {}
        with self._database.connect() as connection, staged(connection, [key._asdict() for key in keys]):
            proposals = _select(connection, "proposals SEMI JOIN staged USING (repo, number) ORDER BY id")
        found = defaultdict(list)
        for proposal in proposals:
            found[proposal.key].append(proposal)
        return dict(found)

    def by_id(self, ids: Sequence[int]) -> dict[int, Proposal]:
        if not ids:
            return {}
        with self._database.connect() as connection, staged(connection, [{"id": proposal_id} for proposal_id in ids]):
            return {proposal.id: proposal for proposal in _select(connection, "proposals SEMI JOIN staged USING (id)")}

    def queue(self) -> list[Proposal]:
        """What waits to be sent: first what was interrupted, then what is to be undone, then in order of approval."""
        order = "state != 'posting', state != 'undoing', decided_at, number"
        with self._database.connect() as connection:
            return _select(connection, f"proposals WHERE {_IN_STATES} ORDER BY {order}", list(QUEUED))

    def counts(self) -> dict[State, int]:
        """How many proposals, past ones included, are in each state."""
        with self._database.connect() as connection:
            found = dict(connection.execute("SELECT state, count(*) FROM proposals GROUP BY ALL").fetchall())
        return {state: found.get(state, 0) for state in State}

    def change(self, changes: Sequence[tuple[Proposal, str]], event: Event, by: str, at: datetime) -> list[Proposal]:
        """Saves changed copies of proposals, each with a detail for the audit log, in one transaction.

        Returns those that were saved. One that somebody else has changed since it was read is left out.
        """
        if not changes:
            return []
        with recording(self._database) as connection:
            with staged(connection, [{"id": proposal.id} for proposal, _ in changes]):
                query = "SELECT id, revision FROM proposals SEMI JOIN staged USING (id)"
                stored = set(connection.execute(query).fetchall())
            fresh = {
                proposal.id: (proposal, detail) for proposal, detail in changes if proposal.ticket in stored
            }.values()
            _log(
                connection, [AuditEntry(at, proposal.id, proposal.key, event, by, detail) for proposal, detail in fresh]
            )
            if ended := [proposal.key._asdict() for proposal, _ in fresh if proposal.state not in PENDING]:
                with staged(connection, ended):  # what is proposed next, and when, depends on how this one ended
                    connection.execute("DELETE FROM drafts WHERE (repo, number) IN (FROM staged)")
            return _overwrite(connection, [proposal for proposal, _ in fresh])

    def log(self, entry: AuditEntry) -> None:
        """For what changes no proposal."""
        with recording(self._database) as connection:
            _log(connection, [entry])

    def outdated(
        self, keys: Sequence[IssueKey], rules: str, settings: str | None = None, now: datetime | None = None
    ) -> dict[IssueKey, str]:
        """Those of ``keys`` that need drafting again, with their new inputs.

        That is when the rules, the finding, the issue, its guidance or its submissions have changed. Other ``settings``
        and the passing of time count only if they are given.
        """
        if not keys:
            return {}
        with self._database.connect() as connection, staged(connection, [key._asdict() for key in keys]):
            return _outdated(connection, "staged", rules, settings, now)

    def outdated_waiting(self, rules: str) -> dict[IssueKey, str]:
        """The same among the issues whose proposal waits for a decision."""
        with self._database.connect() as connection:
            return _outdated(connection, "(FROM current_proposals WHERE state = 'proposed')", rules, None, None)

    def forget_drafts(self, keys: Sequence[IssueKey]) -> None:
        """Has these issues count as outdated."""
        if keys:
            with self._database.connect() as connection, staged(connection, [key._asdict() for key in keys]):
                connection.execute("DELETE FROM drafts WHERE (repo, number) IN (FROM staged)")

    def redraft(self, redrafts: Sequence[Redraft], lapse: str, at: datetime) -> None:
        """Puts new proposals in the place of old ones. An approved one lapses, for its own reason or ``lapse``.

        An issue whose proposal changed while it was being drafted is left for the next time.
        """
        if not redrafts:
            return
        with recording(self._database) as connection:
            with staged(connection, [redraft.key._asdict() for redraft in redrafts]):
                query = "SELECT repo, number, id, revision FROM current_proposals SEMI JOIN staged USING (repo, number)"
                stored = {row[:2]: Ticket(*row[2:]) for row in connection.execute(query).fetchall()}
                connection.execute("DELETE FROM drafts WHERE (repo, number) IN (FROM staged)")
            fresh = [
                redraft
                for redraft in redrafts
                if stored.get(redraft.key) == (redraft.previous and redraft.previous.ticket)
            ]
            replaced = [redraft.previous for redraft in fresh if redraft.previous and redraft.new]
            reasons = {redraft.key: redraft.lapse or lapse for redraft in fresh}
            approved = [proposal for proposal in replaced if proposal.state in (State.APPROVED, State.FAILED)]
            lapsed = [replace(proposal, state=State.LAPSED, problem=reasons[proposal.key]) for proposal in approved]
            unseen = [proposal for proposal in replaced if proposal.state in (State.PROPOSED, State.NOTHING)]
            _log(
                connection,
                [AuditEntry(at, proposal.id, proposal.key, Event.LAPSED, "", proposal.problem) for proposal in lapsed],
            )
            _overwrite(connection, lapsed)
            _overwrite(connection, [replace(proposal, state=State.SUPERSEDED) for proposal in unseen])
            first = scalar(connection, "SELECT coalesce(max(id), 0) + 1 FROM proposals")
            new = enumerate((redraft.new for redraft in fresh if redraft.new), first)
            insert(connection, "proposals", [{**_row(proposal), "id": row} for row, proposal in new])
            drafts: list[Row] = [
                {
                    **redraft.key._asdict(),
                    "inputs": redraft.inputs,
                    "settings": redraft.settings,
                    "again_at": to_column(redraft.again_at),
                }
                for redraft in fresh
            ]
            insert(connection, "drafts", drafts)

    def builds(self, runs: Sequence[str]) -> dict[str, tuple[str, str]]:
        """The release and the exact build on which each of these runs was made."""
        if not runs:
            return {}
        query = """SELECT runs.id, runs.release, build FROM runs
                   SEMI JOIN staged USING (id) JOIN environments ON environments.id = environment"""
        with self._database.connect() as connection, staged(connection, [{"id": run} for run in runs]):
            return {run: (release, build) for run, release, build in connection.execute(query).fetchall()}

    def audit(self, key: IssueKey | None = None, last: int | None = None) -> list[AuditEntry]:
        """The audit log, of one issue or of all, oldest first."""
        chosen = AuditFilter(key.repo, key.number) if key else AuditFilter()
        return AuditLog(self._database).page(chosen, last).entries

    def writes_since(self, moment: datetime) -> list[datetime]:
        """When each write to GitHub since ``moment`` was begun, oldest first."""
        query = "SELECT logged_at FROM audit_log WHERE event = 'sending' AND logged_at > ? ORDER BY 1"
        with self._database.connect() as connection:
            return [at.replace(tzinfo=UTC) for (at,) in connection.execute(query, [to_column(moment)]).fetchall()]


def _select(connection: Connection, source: str, *parameters: object) -> list[Proposal]:
    return [_proposal(row) for row in connection.execute(f"SELECT {_COLUMNS} FROM {source}", parameters).fetchall()]


def _overwrite(connection: Connection, proposals: Sequence[Proposal]) -> list[Proposal]:
    revised = [replace(proposal, revision=proposal.revision + 1) for proposal in proposals]
    if revised:
        with staged(connection, [{"id": proposal.id} for proposal in revised]):
            connection.execute("DELETE FROM proposals WHERE id IN (FROM staged)")
        insert(connection, "proposals", [_row(proposal) for proposal in revised])
    return revised


def _log(connection: Connection, entries: Sequence[AuditEntry]) -> None:
    first = scalar(connection, "SELECT coalesce(max(id), 0) + 1 FROM audit_log")
    rows: list[Row] = [
        {
            "id": row,
            "logged_at": to_column(entry.at),
            "proposal": entry.proposal,
            **entry.key._asdict(),
            "event": entry.event,
            "actor": entry.actor,
            "detail": entry.detail,
        }
        for row, entry in enumerate(entries, first)
    ]
    insert(connection, "audit_log", rows)


def _row(proposal: Proposal) -> Row:
    return {
        **{name: getattr(proposal.actions, name) for name in _ACTIONS},
        **{name: getattr(proposal, name) for name in _OWN},
        **{name: to_column(getattr(proposal, name)) for name in _MOMENTS},
        "progress": _PROGRESS.dump_json(proposal.progress, exclude_defaults=True).decode(),
        "basis": proposal.basis and _BASIS.dump_json(proposal.basis).decode(),
    }


def _proposal(row: tuple[Any, ...]) -> Proposal:
    comment, add, remove, refresh, close = row[: len(_ACTIONS)]
    values = dict(zip(_OWN, row[len(_ACTIONS) :], strict=True))
    values.update(
        {name: from_column(values[name]) for name in _MOMENTS},
        kind=ProposalKind(values["kind"]),
        verdict=Verdict(values["verdict"]),
        state=State(values["state"]),
        actions=Actions(comment, tuple(add), tuple(remove), tuple(refresh), close and CloseReason(close)),
        offered_close=values["offered_close"] and CloseReason(values["offered_close"]),
        progress=_PROGRESS.validate_json(values["progress"]),
        basis=values["basis"] and _BASIS.validate_json(values["basis"]),
    )
    return Proposal(**values)


def _outdated(
    connection: Connection, among: str, rules: str, settings: str | None, now: datetime | None
) -> dict[IssueKey, str]:
    rows = connection.execute(
        f"""SELECT repo, number, concat_ws(' ', $rules, f.id, i.digest, g.guidance, g.submissions::TEXT) AS wanted
            FROM (SELECT repo, number, max(id) AS id FROM findings
                  SEMI JOIN {among} USING (repo, number) GROUP BY ALL) f
            JOIN issues i USING (repo, number) LEFT JOIN given_inputs g USING (repo, number)
            LEFT JOIN drafts d USING (repo, number)
            WHERE d.inputs IS DISTINCT FROM wanted OR d.settings <> $settings OR d.again_at <= $now""",
        {"rules": rules, "settings": settings, "now": to_column(now)},
    ).fetchall()
    return {IssueKey(repo, number): inputs for repo, number, inputs in rows}
