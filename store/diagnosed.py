"""The open issues that reproduce, by the layer that their diagnosis names and by the bug that they share."""

from collections import defaultdict
from dataclasses import dataclass

from store.analytics import records
from store.database import Database
from store.diagnoses import TorchLayer
from store.issues import IssueKey

DIAGNOSED = """(
    SELECT repo, number, introduced_in, diagnosis ->> 'layer' AS layer,
           coalesce((diagnosis ->> '$.numerics.expected')::BOOLEAN, false) AS expected,
           coalesce((diagnosis ->> '$.duplicates[*].number')::BIGINT[], []) AS others,
           diagnosis ->> '$.duplicates[0].shared' AS shared
    FROM (SELECT repo, number, introduced_in, record -> 'diagnosis' AS diagnosis
          FROM current_findings SEMI JOIN (FROM issues WHERE NOT closed) USING (repo, number)
          WHERE verdict IN ('reproduces', 'flaky'))
)"""


@dataclass(frozen=True)
class LayerStats:
    layer: TorchLayer | None
    issues: int
    regressions: int
    expected: int  # their numerics probably are
    duplicates: int  # another issue has the same bug


@dataclass(frozen=True)
class Cluster:
    """Issues that have the same bug."""

    keys: tuple[IssueKey, ...]  # the oldest first. Some may be closed
    layer: TorchLayer | None
    shared: str  # what two of them have in common


def by_layer(database: Database) -> list[LayerStats]:
    """The largest first."""
    query = f"""(SELECT layer, count(*) AS issues, count(introduced_in) AS regressions,
                        count(*) FILTER (expected) AS expected, count(*) FILTER (len(others) > 0) AS duplicates
                 FROM {DIAGNOSED} GROUP BY layer) ORDER BY layer IS NULL, issues DESC, layer"""
    with database.connect() as connection:
        return records(connection, LayerStats, query)


def clusters(database: Database) -> list[Cluster]:
    """The largest first. Two issues are in one if a chain of duplicates joins them."""
    query = f"SELECT repo, number, others, layer, shared FROM {DIAGNOSED} WHERE len(others) > 0 ORDER BY ALL"
    with database.connect() as connection:
        rows = connection.execute(query).fetchall()
    neighbours = defaultdict(set)
    for repo, number, others, _, _ in rows:
        for other in others:
            neighbours[IssueKey(repo, number)].add(IssueKey(repo, other))
            neighbours[IssueKey(repo, other)].add(IssueKey(repo, number))
    found = []
    for repo, number, _, layer, shared in rows:
        members, reached = [], [IssueKey(repo, number)]
        while reached:
            if (key := reached.pop()) in neighbours:
                members.append(key)
                reached += neighbours.pop(key)
        if members:
            found.append(Cluster(tuple(sorted(members)), layer and TorchLayer(layer), shared))
    return sorted(found, key=lambda cluster: -len(cluster.keys))
