"""Reads and writes sweeps and their findings."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from store.database import Database, Row, from_column, insert, scalar, staged, to_column
from store.finding_records import from_record, to_record
from store.findings import Finding, Given, Inputs, Kind, Outcome, Span, Sweep, Verdict
from store.issues import IssueKey
from store.notes import Note
from store.repros import Origin, Repair, Repro, Source

_REPAIRS = TypeAdapter(tuple[Repair, ...])
INPUTS = TypeAdapter(Inputs)
_COLUMNS = "f.record, r.script, r.original, r.origin, r.repairs"
_FROM = "FROM {} f LEFT JOIN repros r ON r.finding = f.id"
_SELECT = f"SELECT {_COLUMNS} {_FROM}"
_STANDING = "verdict, strong, reason, reason_code, fixed_in, introduced_in"
_PAGE = 5000


def finding_source(counted: bool) -> str:
    """For SQL's FROM: each issue's current finding, or the one by which the figures count it."""
    if counted:
        return f"""(FROM (SELECT * EXCLUDE ({_STANDING}) FROM findings)
                    JOIN (SELECT finding AS id, {_STANDING}, outcomes FROM standings) USING (id))"""
    return "current_findings"


@dataclass(frozen=True)
class Stamp:
    """Just enough of an issue's finding to tell whether a sweep must redo it."""

    verdict: Verdict
    inputs: Inputs


@dataclass(frozen=True)
class Changed:
    """The issues that went from one verdict, or from none, to another."""

    was: Verdict | None
    now: Verdict
    issues: int
    first: tuple[IssueKey, ...]


@dataclass(frozen=True)
class Unlock:
    """A package, a piece of hardware or a release, and how many issues wait for it."""

    verdict: Verdict
    need: str
    issues: int


@dataclass(frozen=True)
class Tally:
    """How many issues share a verdict, and for fixed ones a release and a strength."""

    verdict: Verdict
    fixed_in: str | None
    strong: bool
    issues: int


class FindingTables:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, findings: Sequence[Finding], sweep: int | None = None) -> None:
        """Makes each the current finding of its issue. Earlier ones stay, as history."""
        if not findings:
            return
        with self._database.connect() as connection:
            first = scalar(connection, "SELECT coalesce(max(id), 0) + 1 FROM findings")
            numbered = list(enumerate(findings, first))
            insert(connection, "findings", [_finding_row(row, finding, sweep) for row, finding in numbered])
            insert(connection, "repros", [_repro_row(row, found.repro) for row, found in numbered if found.repro])
            outcomes: list[Row] = [
                {"finding": row, "release": release, "outcome": outcome.value}
                for row, finding in numbered
                for release, outcome in finding.measured.releases
            ]
            insert(connection, "outcomes", outcomes)
            with staged(connection, [finding.key._asdict() for finding in findings]):
                connection.execute("DELETE FROM standings WHERE (repo, number) IN (FROM staged)")
                connection.execute("INSERT INTO standings FROM standings_of('staged')")

    def amend(self, findings: Sequence[Finding]) -> None:
        """Saves new forms of current findings, each under the sweep that made it."""
        rows = self._among("SELECT repo, number, sweep FROM {}", "current_findings", [found.key for found in findings])
        sweeps = {IssueKey(repo, number): sweep for repo, number, sweep in rows}
        for sweep in set(sweeps.values()):
            self.save([finding for finding in findings if sweeps[finding.key] == sweep], sweep)

    def get(self, keys: Sequence[IssueKey], *, counted: bool = False) -> list[Finding]:
        """The current or the ``counted`` findings of those of ``keys`` that have one, by repository and number."""
        if not keys:
            return []
        standing = f", {_STANDING}, outcomes" if counted else ""
        query = f"SELECT {_COLUMNS}{standing} {_FROM.format(finding_source(counted))}"
        query += " SEMI JOIN staged USING (repo, number) ORDER BY repo, number"
        with self._database.connect() as connection, staged(connection, [key._asdict() for key in keys]):
            rows = connection.execute(query).fetchall()
        return [_as_counted(_finding(row[:5]), row[5:]) if counted else _finding(row) for row in rows]

    def pages(self, keys: Sequence[IssueKey] | None = None) -> Iterator[list[Finding]]:
        """The current findings of ``keys``, or of all, by repository and number. The store is free between pages."""
        keys = self.keys() if keys is None else sorted(keys)
        for start in range(0, len(keys), _PAGE):
            yield self.get(keys[start : start + _PAGE])

    def keys(self, verdicts: Sequence[Verdict] = (), kinds: Sequence[Kind] = ()) -> list[IssueKey]:
        """The issues whose finding has one of these verdicts and one of these kinds. Empty stands for any."""
        query = """SELECT repo, number FROM current_findings
                   WHERE list_contains(?, verdict) AND list_contains(?, kind) ORDER BY repo, number"""
        wanted = [[verdict.value for verdict in verdicts or Verdict], [kind.value for kind in kinds or Kind]]
        with self._database.connect() as connection:
            return [IssueKey(*row) for row in connection.execute(query, wanted).fetchall()]

    def verdicts(self) -> dict[IssueKey, Verdict]:
        """Of every current finding."""
        rows = self._among("SELECT repo, number, verdict FROM {}", "current_findings", None)
        return {IssueKey(repo, number): Verdict(verdict) for repo, number, verdict in rows}

    def headings(self, keys: Sequence[IssueKey]) -> dict[IssueKey, tuple[str, str]]:
        """The title and URL of each of these issues, which is all of them that a list of findings shows."""
        rows = self._among("SELECT repo, number, title, url FROM {}", "issues", keys)
        return {IssueKey(repo, number): (title, url) for repo, number, title, url in rows}

    def tallies(self, keys: Sequence[IssueKey] | None = None) -> list[Tally]:
        """The current findings of ``keys``, or of all, counted."""
        query = """SELECT verdict, if(verdict = 'fixed', fixed_in, NULL), verdict = 'fixed' AND strong, count(*)
                   FROM {} GROUP BY ALL ORDER BY ALL"""
        return [Tally(Verdict(verdict), *rest) for verdict, *rest in self._among(query, "current_findings", keys)]

    def _among(self, query: str, table: str, keys: Sequence[IssueKey] | None) -> list[tuple[Any, ...]]:
        """The rows of ``query``, whose ``{}`` stands for ``table`` narrowed to ``keys``."""
        if keys is not None and not keys:
            return []
        with self._database.connect() as connection:
            if keys is None:
                return connection.execute(query.format(table)).fetchall()
            with staged(connection, [key._asdict() for key in keys]):
                return connection.execute(query.format(f"{table} SEMI JOIN staged USING (repo, number)")).fetchall()

    def history(self, key: IssueKey) -> list[Finding]:
        """Every finding of one issue, oldest first."""
        query = _SELECT.format("findings") + " WHERE repo = ? AND number = ? ORDER BY id"
        with self._database.connect() as connection:
            rows = connection.execute(query, key).fetchall()
        return [_finding(row) for row in rows]

    def stamps(self, keys: Sequence[IssueKey]) -> Iterator[tuple[IssueKey, Stamp | None]]:
        """Each of ``keys`` in turn, with None if it has no finding. The store is free between pages."""
        query = """SELECT repo, number, verdict, inputs FROM {}
                   QUALIFY id = max(id) OVER (PARTITION BY repo, number)"""
        for start in range(0, len(keys), _PAGE):
            page = keys[start : start + _PAGE]
            found = {
                (repo, number): Stamp(Verdict(verdict), INPUTS.validate_json(inputs))
                for repo, number, verdict, inputs in self._among(query, "findings", page)
            }
            yield from ((key, found.get(key)) for key in page)

    def given(self, keys: Sequence[IssueKey]) -> dict[IssueKey, Given]:
        """The guidance and the submissions that each of these issues has now."""
        rows = self._among("SELECT repo, number, guidance, submissions FROM {}", "given_inputs", keys)
        found = {IssueKey(repo, number): Given(guidance, tuple(ids)) for repo, number, guidance, ids in rows}
        return {key: found.get(key, Given()) for key in keys}

    def latest(self) -> int:
        """Marks this moment, for `changes_since`."""
        with self._database.connect() as connection:
            return scalar(connection, "SELECT coalesce(max(id), 0) FROM findings")

    def changes_since(self, latest: int, most: int) -> list[Changed]:
        """The issues whose verdict is new or another than it was, with the first ``most`` of each sort."""
        query = """SELECT was, now, count(*), min((repo, number), ?)
                   FROM (SELECT repo, number, arg_max(verdict, id) FILTER (id <= ?) AS was, arg_max(verdict, id) AS now
                         FROM findings GROUP BY repo, number)
                   WHERE was IS DISTINCT FROM now GROUP BY was, now ORDER BY now, was"""
        with self._database.connect() as connection:
            rows = connection.execute(query, [most, latest]).fetchall()
        return [
            Changed(was and Verdict(was), Verdict(now), issues, tuple(IssueKey(*key) for key in first))
            for was, now, issues, first in rows
        ]

    def ever_fixed(self) -> set[IssueKey]:
        with self._database.connect() as connection:
            rows = connection.execute("SELECT DISTINCT repo, number FROM findings WHERE verdict = 'fixed'").fetchall()
        return {IssueKey(*row) for row in rows}

    def still_broken(self) -> list[IssueKey]:
        """The issues whose bug showed when it was last run, whether or not they have been closed since."""
        query = "SELECT repo, number FROM {} WHERE verdict IN ('reproduces', 'flaky') ORDER BY ALL"
        return [IssueKey(*row) for row in self._among(query, "standings", None)]

    def likely_duplicates(self) -> dict[IssueKey, tuple[int, ...]]:
        """For each issue that has some, the others that its diagnosis names."""
        query = """SELECT repo, number, CAST(record ->> '$.diagnosis.duplicates[*].number' AS BIGINT[]) AS others
                   FROM {} WHERE verdict IN ('reproduces', 'flaky') AND len(others) > 0"""
        rows = self._among(query, "current_findings", None)
        return {IssueKey(repo, number): tuple(others) for repo, number, others in rows}

    def unlocks(self, keys: Sequence[IssueKey] | None = None) -> list[Unlock]:
        """What the undecided issues among ``keys``, or among all, wait for, the most wanted first."""
        query = """SELECT verdict, need, count(*) FROM (SELECT verdict, unnest(needs) AS need FROM {})
                   SEMI JOIN unlocks USING (verdict, need) GROUP BY ALL ORDER BY 3 DESC, 2"""
        rows = self._among(query, "current_findings", keys)
        return [Unlock(Verdict(verdict), need, issues) for verdict, need, issues in rows]


class SweepTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def start(self, source: str, releases: Sequence[str], at: datetime, total: int = 0) -> int:
        with self._database.connect() as connection:
            sweep = scalar(connection, "SELECT coalesce(max(id), 0) + 1 FROM sweeps")
            row = [sweep, source, to_column(at), list(releases), total]
            connection.execute("INSERT INTO sweeps VALUES (?, ?, ?, NULL, ?, ?, 0)", row)
        return sweep

    def update(self, sweep: int, done: int, total: int, finished_at: datetime | None = None) -> None:
        with self._database.connect() as connection:
            query = "UPDATE sweeps SET done = ?, total = ?, finished_at = ? WHERE id = ?"
            connection.execute(query, [done, total, to_column(finished_at), sweep])

    def releases_of(self, keys: Sequence[IssueKey]) -> dict[IssueKey, tuple[str, ...]]:
        """The releases on which each issue was last swept. One that was only ever read, with `--no-run`, has none."""
        if not keys:
            return {}
        query = """SELECT repo, number, arg_max(sweeps.releases, findings.id)
                   FROM findings SEMI JOIN staged USING (repo, number)
                   JOIN current_findings AS standing USING (repo, number) JOIN sweeps ON sweeps.id = findings.sweep
                   WHERE len(sweeps.releases) > 0 AND findings.id <= standing.id GROUP BY ALL"""
        with self._database.connect() as connection, staged(connection, [key._asdict() for key in keys]):
            rows = connection.execute(query).fetchall()
        return {IssueKey(repo, number): tuple(releases) for repo, number, releases in rows}

    def all(self) -> list[Sweep]:
        """Oldest first."""
        query = "SELECT id, source, started_at, finished_at, releases, total, done FROM sweeps ORDER BY id"
        with self._database.connect() as connection:
            rows = connection.execute(query).fetchall()
        return [
            Sweep(sweep, source, started.replace(tzinfo=UTC), from_column(finished), tuple(releases), total, done)
            for sweep, source, started, finished, releases, total, done in rows
        ]


def _finding_row(row: int, finding: Finding, sweep: int | None) -> Row:
    return {
        "id": row,
        "sweep": sweep,
        "repo": finding.repo,
        "number": finding.number,
        "kind": finding.kind.value,
        "verdict": finding.verdict.value,
        "reason": finding.reason.text,
        "reason_code": finding.reason.code,
        "strong": finding.trust.strong,
        "stale": finding.blocked.stale,
        "needs": finding.blocked.needs,
        "symptom": finding.symptom.kind.value if finding.symptom else None,
        "current": finding.measured.current,
        "signature": finding.measured.signature,
        **asdict(finding.span),
        "issue_digest": finding.inputs.text,
        "inputs": INPUTS.dump_json(finding.inputs, exclude_defaults=True).decode(),
        "record": to_json(to_record(finding)).decode(),
    }


def _repro_row(finding: int, repro: Repro) -> Row:
    return {
        "finding": finding,
        "script": repro.script,
        "original": repro.original,
        "origin": repro.origin.label,
        "repairs": _REPAIRS.dump_json(repro.repairs).decode(),
    }


def _finding(row: tuple[Any, ...]) -> Finding:
    text, script, original, label, repairs = row
    record = json.loads(text)
    if script is not None:
        origin = Origin(label, Source(record["source"]), record.get("author"), record.get("model"))
        record["repro"] = Repro(script, original, origin, _REPAIRS.validate_json(repairs))
    return from_record(record)


def _as_counted(finding: Finding, standing: tuple[Any, ...]) -> Finding:
    """With the outcomes that other sweeps measured, and what follows from them."""
    verdict, strong, reason, code, fixed_in, introduced_in, outcomes = standing
    releases = tuple((cell["release"], Outcome(cell["outcome"])) for cell in outcomes)
    if releases == finding.measured.releases:
        return finding
    return replace(
        finding,
        verdict=Verdict(verdict),
        reason=finding.reason if code == finding.reason.code else Note(code, text=reason),
        measured=replace(finding.measured, releases=releases, current=releases[-1][0]),
        span=Span(fixed_in, introduced_in, finding.span.regressed),
        trust=replace(finding.trust, strong=strong),
    )
