"""Finds, orders and pages through issues."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from store.analytics import records
from store.analytics_records import Dimension, Group, RateBasis, ReleaseChange, ReleaseState
from store.database import Connection, Database, staged
from store.diagnosed import DIAGNOSED
from store.diagnoses import TorchLayer
from store.finding_tables import finding_source
from store.findings import Kind, Outcome, Verdict
from store.issues import IssueKey
from store.proposals import ProposalKind, Ticket
from store.proposals import State as ProposalState
from store.search import read_search
from store.symptoms import SymptomKind


class Order(StrEnum):
    NEWEST = "newest"
    OLDEST = "oldest"
    RECENTLY_UPDATED = "recently_updated"
    MOST_COMMENTS = "most_comments"
    FIXING_RELEASE = "fixing_release"


class Strength(StrEnum):
    STRONG = "strong"  # its proposal is preselected
    DOUBTFUL = "doubtful"


class Openness(StrEnum):
    OPEN = "open"
    CLOSED = "closed"


@dataclass(frozen=True)
class IssueFilter:
    """An issue must meet every field that is set."""

    search: str = ""  # words, each in the title, labels, reason or errors; or issues, by number or URL
    verdict: tuple[Verdict, ...] = ()
    kind: Kind | None = None
    openness: Openness | None = None
    label: str = ""
    fixed_in: str = ""  # a release, or a series such as 2.8
    introduced_in: str = ""
    age: str = ""
    symptom: SymptomKind | None = None
    layer: TorchLayer | None = None
    reached: int | None = None  # this stage of the funnel, or a later one
    stopped: int | None = None  # at this stage
    need: str = ""
    release: str = ""  # the one that state, basis and change are about
    state: ReleaseState | None = None
    basis: RateBasis | None = None
    change: ReleaseChange | None = None
    regressed: bool = False
    span: str = ""  # from report to fix
    sweep: int | None = None  # this sweep changed its verdict
    before: str = ""  # from this verdict, or "new"
    after: Verdict | None = None
    only: tuple[int, ...] = ()  # these numbers
    status: ProposalState | None = None  # of its proposal
    proposal: ProposalKind | None = None
    evidence: Strength | None = None
    new: int | None = None  # its kind of proposal was first drafted this many days ago (UTC), or since
    order: Order = Order.NEWEST

    @property
    def is_counted(self) -> bool:
        """Whether it goes by the findings that the figures count. A list of work to do goes by the current ones."""
        is_about_proposals = self.status or self.proposal or self.evidence or self.new
        return not (is_about_proposals or self.need or self.sweep or self.verdict == (Verdict.ERROR,))

    @staticmethod
    def of(group: Group) -> "IssueFilter":
        match group.dimension:
            case Dimension.ALL:
                return IssueFilter()
            case Dimension.MODULE | Dimension.ONCALL:
                return IssueFilter(label=group.name)
            case Dimension.AGE:
                return IssueFilter(age=group.name)
            case Dimension.SYMPTOM:
                return IssueFilter(symptom=SymptomKind(group.name))


@dataclass(frozen=True)
class Listed:
    """An issue as a row of a list shows it."""

    repo: str
    number: int
    title: str
    labels: tuple[str, ...]
    closed: bool
    created_at: datetime | None
    verdict: Verdict
    latest: Verdict  # of its current finding, which may not be the one that is counted
    strong: bool
    reason: str
    fixed_in: str | None
    introduced_in: str | None
    reported_error: str | None
    observed_error: str | None
    outcomes: dict[str, Outcome]

    @property
    def key(self) -> IssueKey:
        return IssueKey(self.repo, self.number)


@dataclass(frozen=True)
class Listing:
    keys: list[IssueKey]  # of all that match, in order
    page: int  # from 1; the last one, if a later one was asked for
    rows: list[Listed]
    ladder: list[str]
    counted: bool = False  # its rows show the findings that the figures count, and not the current ones


class PendingProposal(NamedTuple):
    """A proposal that waits for a decision."""

    ticket: Ticket
    preselected: bool


@dataclass(frozen=True)
class _Lookup:
    """Fields of a filter, each with its column, that one row of a view must meet together."""

    view: str
    asking: dict[str, str]
    narrowing: dict[str, str]  # these mean nothing alone


_KEY = "(repo, number)"
_CONDITIONS = {
    "verdict": "list_contains($verdict, verdict)",
    "kind": "kind = $kind",
    "openness": "closed = ($openness = 'closed')",
    "label": "list_contains([lower(name) for name in labels], lower($label))",
    "fixed_in": "starts_with(fixed_in || '.', $fixed_in || '.')",
    "introduced_in": "starts_with(introduced_in || '.', $introduced_in || '.')",
    "age": f"{_KEY} IN (SELECT repo, number FROM issue_groups WHERE dimension = 'age' AND name = $age)",
    "symptom": "symptom = $symptom",
    "layer": f"{_KEY} IN (SELECT repo, number FROM {DIAGNOSED} WHERE layer = $layer)",
    "new": f"""{_KEY} IN (
        SELECT repo, number FROM proposals SEMI JOIN current_proposals USING (repo, number, kind) GROUP BY repo, number
        HAVING date_diff('day', min(drafted_at), make_timestamp(epoch_us(now()))) <= $new)""",
    "reached": f"{_KEY} IN (SELECT repo, number FROM issue_facts WHERE stage >= $reached)",
    "stopped": f"{_KEY} IN (SELECT repo, number FROM issue_facts WHERE stage = $stopped)",
    "only": "list_contains($only, number)",
    "need": "list_contains(needs, $need)",
    "regressed": f"$regressed AND {_KEY} IN (SELECT repo, number FROM regressions)",
    "span": f"{_KEY} IN (SELECT repo, number FROM fix_times WHERE span = $span)",
}
_LOOKUPS = (
    _Lookup("release_matrix", {"state": "state", "basis": "basis"}, {"release": "release"}),
    _Lookup("release_changes", {"change": "change"}, {"release": "release"}),
    _Lookup("verdict_changes", {"sweep": "sweep"}, {"before": "coalesce(before, 'new')", "after": "after"}),
    _Lookup(
        "current_proposals",
        {"status": "state", "proposal": "kind", "evidence": "CASE WHEN preselected THEN 'strong' ELSE 'doubtful' END"},
        {},
    ),
)
_FILTERED = """(
    SELECT * REPLACE (coalesce(verdict, 'not_run') AS verdict) FROM issues LEFT JOIN {findings} USING (repo, number)
)"""
_ORDERS = {
    Order.NEWEST: "number DESC",
    Order.OLDEST: "number",
    Order.RECENTLY_UPDATED: "updated_at DESC NULLS LAST, number DESC",
    Order.MOST_COMMENTS: "comment_count DESC, number DESC",
    Order.FIXING_RELEASE: "fixed_in IS NULL, release_order(fixed_in) DESC, number DESC",
}
_LISTED = """(
    SELECT repo, number, title, labels, closed, created_at, coalesce(verdict, 'not_run') AS verdict,
           coalesce(latest, 'not_run') AS latest,
           coalesce(strong, false) AS strong, coalesce(reason, 'No sweep has reached it yet.') AS reason,
           fixed_in, introduced_in,
           record ->> 'reported_error' AS reported_error, record ->> 'observed_error' AS observed_error,
           coalesce({outcomes}, map {{}}) AS outcomes
    FROM (FROM issues SEMI JOIN staged USING (repo, number))
    LEFT JOIN (FROM {findings} SEMI JOIN staged USING (repo, number)) USING (repo, number)
    LEFT JOIN (SELECT repo, number, verdict AS latest FROM current_findings) USING (repo, number)
)"""

_OWN_OUTCOMES = "(SELECT map(list(release), list(outcome)) FROM outcomes WHERE finding = id)"
_COUNTED_OUTCOMES = "map_from_entries(outcomes)"


class Browser:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listing(self, chosen: IssueFilter, page: int, size: int) -> Listing:
        with self._database.connect() as connection:
            keys = _matching(connection, chosen, chosen.is_counted)
            page = max(1, min(page, -(-len(keys) // size)))
            rows = _rows(connection, keys[(page - 1) * size : page * size], chosen.is_counted)
            return Listing(keys, page, rows, _ladder(connection), chosen.is_counted)

    def current_matches(self, chosen: IssueFilter) -> list[IssueKey]:
        """All whose current finding matches, in order."""
        with self._database.connect() as connection:
            return _matching(connection, chosen, counted=False)

    def listing_of(self, keys: Sequence[IssueKey], *, counted: bool = False) -> Listing:
        with self._database.connect() as connection:
            return Listing(list(keys), 1, _rows(connection, keys, counted), _ladder(connection), counted)

    def around(self, key: IssueKey, chosen: IssueFilter) -> list[IssueKey]:
        """All that match, with ``key`` in its place even if it no longer does, as after a decision on it."""
        with self._database.connect() as connection:
            return _matching(connection, chosen, chosen.is_counted, also=key)

    def ladder(self) -> list[str]:
        """Every release that was swept, oldest first."""
        with self._database.connect() as connection:
            return _ladder(connection)

    def offers(self) -> dict[IssueKey, PendingProposal]:
        query = "SELECT repo, number, id, revision, preselected FROM current_proposals WHERE state = 'proposed'"
        with self._database.connect() as connection:
            rows = connection.execute(query).fetchall()
        return {
            IssueKey(repo, number): PendingProposal(Ticket(proposal, revision), preselected)
            for repo, number, proposal, revision, preselected in rows
        }

    def labels(self) -> list[str]:
        """The most used first."""
        query = "SELECT label FROM (SELECT unnest(labels) AS label FROM issues) GROUP BY 1 ORDER BY count(*) DESC, 1"
        with self._database.connect() as connection:
            return [label for (label,) in connection.execute(query).fetchall()]


def _matching(
    connection: Connection, chosen: IssueFilter, counted: bool, also: IssueKey | None = None
) -> list[IssueKey]:
    where, parameters = _where(chosen)
    order = [_ORDERS[chosen.order], "repo"]
    if search := read_search(chosen.search):
        where += f" AND {search.condition}"
        parameters |= search.parameters
        order = [search.rank, *order] if search.rank else order
    if also:
        where += " OR (repo = $repo AND number = $number)"
        parameters |= also._asdict()
    source = _FILTERED.format(findings=finding_source(counted))
    query = f"SELECT repo, number FROM {source} WHERE {where} ORDER BY {', '.join(order)}"
    return [IssueKey(*row) for row in connection.execute(query, parameters).fetchall()]


def _where(chosen: IssueFilter) -> tuple[str, dict[str, object]]:
    """Only the names of fields go into the SQL. Their values are parameters."""
    given = {field.name: value for field in fields(chosen) if (value := getattr(chosen, field.name))}
    parameters: dict[str, object] = {name: given[name] for name in _CONDITIONS if name in given}
    conditions = [_CONDITIONS[name] for name in parameters]
    for lookup in _LOOKUPS:
        if given.keys() & lookup.asking:
            used = {name: column for name, column in (lookup.asking | lookup.narrowing).items() if name in given}
            tests = " AND ".join(f"{column} = ${name}" for name, column in used.items())
            conditions.append(f"{_KEY} IN (SELECT repo, number FROM {lookup.view} WHERE {tests})")
            parameters |= {name: given[name] for name in used}
    return f"({' AND '.join(conditions) or 'true'})", parameters


def _rows(connection: Connection, keys: Sequence[IssueKey], counted: bool) -> list[Listed]:
    if not keys:
        return []
    source = _LISTED.format(findings=finding_source(counted), outcomes=_COUNTED_OUTCOMES if counted else _OWN_OUTCOMES)
    with staged(connection, [key._asdict() for key in keys]):
        found = {row.key: row for row in records(connection, Listed, source)}
    return [found[key] for key in keys if key in found]


def _ladder(connection: Connection) -> list[str]:
    return [release for (release,) in connection.execute("SELECT release FROM ladder ORDER BY position").fetchall()]
