"""What sweeps found on nightlies and own builds. It is shown beside an issue's finding, and decides nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from store.database import Database, Row, insert, staged
from store.finding_tables import INPUTS
from store.findings import Finding, Inputs, Verdict
from store.issues import IssueKey
from store.runs import Environment

_FINDING = TypeAdapter(Finding)
# One that was drawn from another text than the issue's finding is about another issue, in effect.
_BESIDE_CURRENT = """
    (SELECT own.*, standing.verdict AS on_releases FROM build_findings own
     JOIN current_findings standing USING (repo, number, issue_digest) SEMI JOIN staged USING (repo, number))"""


@dataclass(frozen=True)
class BuildFinding:
    release: str  # as --releases takes it
    build: str  # exact
    finding: Finding


@dataclass(frozen=True)
class Comparison:
    """The issues that have one verdict on releases, and one on a build."""

    release: str
    on_releases: Verdict
    on_build: Verdict
    numbers: tuple[int, ...]


class BuildFindings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, findings: Sequence[Finding], build: Environment, sweep: int, beside: Collection[str]) -> None:
        """Of these issues' earlier ones, only those on the builds ``beside`` stay, or each nightly would add a row."""
        rows: list[Row] = [
            {
                **finding.key._asdict(),
                "release": build.release,
                "build": build.build,
                "sweep": sweep,
                "verdict": finding.verdict.value,
                "reason": finding.reason.text,
                "issue_digest": finding.inputs.text,
                "inputs": INPUTS.dump_json(finding.inputs, exclude_defaults=True).decode(),
                "record": _FINDING.dump_json(finding, exclude_defaults=True).decode(),
            }
            for finding in findings
        ]
        if not rows:
            return
        with self._database.connect() as connection:
            with staged(connection, [finding.key._asdict() for finding in findings]):
                query = """DELETE FROM build_findings
                           WHERE (repo, number) IN (FROM staged) AND NOT list_contains(?::VARCHAR[], release)"""
                connection.execute(query, [[release for release in beside if release != build.release]])
            insert(connection, "build_findings", rows)

    def inputs(self, release: str) -> dict[IssueKey, Inputs]:
        query = "SELECT repo, number, inputs FROM build_findings WHERE release = ?"
        with self._database.connect() as connection:
            rows = connection.execute(query, [release]).fetchall()
        return {IssueKey(repo, number): INPUTS.validate_json(inputs) for repo, number, inputs in rows}

    def get(self, keys: Sequence[IssueKey]) -> list[BuildFinding]:
        """By repository and number, the oldest build first."""
        if not keys:
            return []
        query = f"SELECT release, build, record FROM {_BESIDE_CURRENT} ORDER BY repo, number, release_order(release)"
        with self._database.connect() as connection, staged(connection, [key._asdict() for key in keys]):
            rows = connection.execute(query).fetchall()
        return [BuildFinding(release, build, _FINDING.validate_json(record)) for release, build, record in rows]

    def compared(self, keys: Sequence[IssueKey]) -> list[Comparison]:
        """For each build, first the verdicts that differ from those on releases."""
        if not keys:
            return []
        query = f"""SELECT release, on_releases, verdict, list(number ORDER BY number) FROM {_BESIDE_CURRENT}
                    GROUP BY release, on_releases, verdict
                    ORDER BY release_order(release), release, on_releases = verdict, count(*) DESC, 2, 3"""
        with self._database.connect() as connection, staged(connection, [key._asdict() for key in keys]):
            rows = connection.execute(query).fetchall()
        return [Comparison(release, Verdict(was), Verdict(now), tuple(numbers)) for release, was, now, numbers in rows]

    def with_patches(self) -> list[Finding]:
        """Those that offer a trivial fix. It is for the checkout of that very build, so it needs no release."""
        query = "SELECT repo, number FROM build_findings WHERE verdict = 'fixed' AND json_exists(record, '$.ci.patch')"
        with self._database.connect() as connection:
            keys = [IssueKey(*row) for row in connection.execute(query).fetchall()]
        return [found.finding for found in self.get(keys) if found.finding.ci.patch]
