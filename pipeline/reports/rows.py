"""One row of a report: a finding with what the store knows around it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from pipeline.environments.history import REPOSITORY
from pipeline.history.wording import compare_link
from pipeline.notes import Code, worded
from store.build_findings import BuildFinding
from store.diagnoses import Diagnosis
from store.findings import Finding, Kind, Verdict
from store.issues import IssueKey
from store.notes import Note
from store.store import Store

_PAGE = 5000


@dataclass(frozen=True)
class ReportRow:
    finding: Finding
    title: str = ""
    url: str = ""
    actions: Sequence[str] = ()
    builds: Sequence[BuildFinding] = ()  # what nightlies and own builds showed

    @property
    def likely_duplicates(self) -> tuple[int, ...]:
        return tuple(other.number for other in self.finding.diagnosis.duplicates) if self.finding.diagnosis else ()

    def fields(self) -> dict[str, Any]:
        """The public keys of the jsonl and csv formats, in their order. docs/reports.md describes each."""
        finding, repro, symptom = self.finding, self.finding.repro, self.finding.symptom
        diagnosis = finding.diagnosis or Diagnosis()
        return {
            "repo": finding.repo,
            "number": finding.number,
            "title": self.title,
            "url": self.url,
            "kind": None if Code.NOT_SWEPT.is_of(finding.reason) else finding.kind.value,
            "verdict": finding.verdict.value,
            "reason": finding.reason.text,
            "strong": finding.trust.strong,
            "fixed_in": finding.span.fixed_in,
            "introduced_in": finding.span.introduced_in,
            "regressed": finding.span.regressed,
            "current": finding.measured.current,
            "releases": {release: outcome.value for release, outcome in finding.measured.releases},
            "ratio": finding.measured.ratio,
            "symptom": symptom and symptom.kind.value,
            "reported_release": finding.reported.release,
            "reported_error": finding.reported.error,
            "observed_error": finding.measured.observed_error,
            "notes": tuple(note.text for note in finding.notes),
            "needs": finding.blocked.needs,
            "flags": [asdict(flag) for flag in finding.blocked.flags],
            "stale": finding.blocked.stale,
            "dissent": finding.trust.dissent,
            "duplicate_of": finding.blocked.duplicate_of,
            "likely_duplicates": self.likely_duplicates,
            "actions": self.actions,
            "runs": len(finding.measured.runs),
            "origin": repro and repro.origin.label,
            "repairs": [repair.name for repair in repro.repairs] if repro else [],
            "conditions": finding.reduced.conditions,
            "repro": repro and repro.script,
            "minimized": finding.reduced.minimized,
            "reason_code": finding.reason.code,
            "note_codes": tuple(note.code for note in finding.notes),
            "source": repro and repro.origin.source.value,
            "author": repro and repro.origin.author,
            "model": repro and repro.origin.model,
            "doubted": finding.trust.doubted,
            "introduced_by": _culprit(finding, began=True),
            "fixed_by": _culprit(finding, began=False),
            "layer": diagnosis.layer and diagnosis.layer.value,
            "numerics": diagnosis.numerics and asdict(diagnosis.numerics),
            "experiments": {tried.variation.value: tried.shows for tried in diagnosis.experiments},
            "subsystem": diagnosis.subsystem or None,
            "operator": diagnosis.operator or None,
            "frame": diagnosis.frame or None,
        }


def _culprit(finding: Finding, *, began: bool) -> dict[str, Any] | None:
    culprit = next((culprit for culprit in finding.culprits if culprit.began == began), None)
    if not culprit:
        return None
    return {
        "releases": [culprit.before, culprit.after],
        "nightlies": [asdict(nightly) | {"day": str(nightly.day)} for nightly in culprit.nightlies or ()],
        "compare": compare_link(culprit, REPOSITORY),
        "commit": culprit.commit and asdict(culprit.commit),
        "suspects": [asdict(commit) for commit in culprit.suspects],
        "builds": culprit.builds,
        "notes": [note.text for note in culprit.notes],
    }


FIELDS = tuple(ReportRow(Finding("", 0, Kind.BUG, Verdict.NOT_RUN, Note(""))).fields())


@dataclass(frozen=True)
class Report:
    """The findings of ``keys`` in that order, read a page at a time."""

    store: Store
    keys: Sequence[IssueKey]
    counted: bool = False  # those by which the figures count the issues, in place of the current ones
    ranked: bool = False  # their order matters, and is kept in every format

    @cached_property
    def _several_repos(self) -> bool:
        return len({key.repo for key in self.keys} - {""}) > 1

    def name(self, key: IssueKey) -> str:
        """The shortest name that tells the issue from the report's others."""
        return str(key) if self._several_repos else f"#{key.number}"

    def rows(self) -> Iterator[ReportRow]:
        """With each issue's actions."""
        return self._rows(self.keys, self.store.proposals.pending_actions())

    def by_verdict(self, order: Sequence[Verdict]) -> Iterator[tuple[Verdict, Iterator[ReportRow]]]:
        """The rows of each of these verdicts that has any. In a ranked report, a verdict can come more than once."""
        verdicts = self.store.findings.verdicts()
        keys = [key for key in self.keys if verdicts.get(key) in order]
        keys = keys if self.ranked else sorted(keys, key=lambda key: order.index(verdicts[key]))
        return groupby(self._rows(keys, {}), lambda row: verdicts[row.finding.key])

    def _rows(self, keys: Sequence[IssueKey], actions: Mapping[IssueKey, Sequence[str]]) -> Iterator[ReportRow]:
        for start in range(0, len(keys), _PAGE):
            page = keys[start : start + _PAGE]
            findings = {finding.key: finding for finding in self.store.findings.get(page, counted=self.counted)}
            headings = self.store.findings.headings(page)
            builds = defaultdict(list)
            for found in self.store.builds.get(page):
                builds[found.finding.key].append(found)
            for key in page:
                finding = findings.get(key) or Finding(*key, Kind.BUG, Verdict.NOT_RUN, worded(Code.NOT_SWEPT()))
                title, url = headings.get(finding.key, ("", ""))
                yield ReportRow(finding, title, url, actions.get(key, ()), builds[key])
