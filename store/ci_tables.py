"""Queries over the findings that name a test. Their parts are read from the JSON record."""

from dataclasses import dataclass
from enum import StrEnum

from store.database import Database
from store.finding_tables import finding_source
from store.findings import Verdict
from store.issues import IssueKey


class Grouping(StrEnum):
    TEMPLATE = "template"
    OPERATOR = "operator"
    DEVICE = "device"
    DTYPE = "dtype"


@dataclass(frozen=True)
class CiFailure:
    key: IssueKey
    verdict: Verdict
    test: str
    result: str | None
    template: str
    operator: str | None
    device: str | None
    dtypes: tuple[str, ...]

    def groups(self, grouping: Grouping) -> tuple[str, ...]:
        """Those that it counts in: none if its name lacks that part, and several if it has several dtypes."""
        parts = {Grouping.TEMPLATE: self.template, Grouping.OPERATOR: self.operator, Grouping.DEVICE: self.device}
        return tuple(dict.fromkeys(self.dtypes if grouping == Grouping.DTYPE else filter(None, [parts[grouping]])))


@dataclass(frozen=True)
class CiGroup:
    name: str
    issues: int
    still_broken: int
    fixed: int


_FAILURES = f"""
    SELECT repo, number, verdict, concat_ws('.', test->>'test_class', test->>'name'), result,
           concat_ws('.', test->>'template_class', test->>'template_method'),
           nullif(concat_ws('.', test->>'op', test->>'variant'), ''), test->>'device', test->>'$.dtypes[*]'
    FROM (SELECT repo, number, verdict, record->'test' AS test, record->>'test_result' AS result
          FROM {finding_source(counted=True)} WHERE contains(record, '"test":'))
    WHERE test IS NOT NULL ORDER BY repo, number DESC"""


def ci_failures(database: Database) -> list[CiFailure]:
    """Newest first, each as the figures count it."""
    with database.connect() as connection:
        rows = connection.execute(_FAILURES).fetchall()
    return [
        CiFailure(IssueKey(repo, number), Verdict(verdict), test, result, template, operator, device, tuple(dtypes))
        for repo, number, verdict, test, result, template, operator, device, dtypes in rows
    ]


def grouped(failures: list[CiFailure], grouping: Grouping) -> list[CiGroup]:
    """The largest first."""
    verdicts: dict[str, list[Verdict]] = {}
    for failure in failures:
        for name in failure.groups(grouping):
            verdicts.setdefault(name, []).append(failure.verdict)
    groups = [
        CiGroup(name, len(found), sum(verdict.still_broken for verdict in found), found.count(Verdict.FIXED))
        for name, found in verdicts.items()
    ]
    return sorted(groups, key=lambda group: (-group.issues, group.name))


def patched_issues(database: Database) -> list[IssueKey]:
    """Those with a trivial fix on offer."""
    query = "SELECT repo, number FROM current_findings WHERE verdict = 'fixed' AND json_exists(record, '$.patch')"
    with database.connect() as connection:
        return sorted(IssueKey(*row) for row in connection.execute(query).fetchall())
