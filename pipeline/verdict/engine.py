"""Gather, decide, word: the one path to a verdict, for an issue's scripts, a named test and a lone file alike."""

from collections.abc import Iterator
from typing import Protocol

from pipeline.execution.issue_runs import IssueRuns
from pipeline.verdict.decide import decide
from pipeline.verdict.evidence import Build, Evidence
from pipeline.verdict.measuring import measure
from pipeline.verdict.trial import Trial
from pipeline.verdict.wording import word
from store.findings import Finding
from store.runs import Capability

Sighting = tuple[Trial, str]  # a hypothesis on trial, and a release that has shown the bug under it


class Subject(Protocol):
    """Something that can be run to look for a bug."""

    def sightings(self) -> Iterator[Sighting]:
        """The likeliest first. It makes runs only as more are asked for."""

    def evidence(self, trial: Trial | None) -> Evidence:
        """All that is known, given a measured trial or that there was no sighting."""


def gather(subject: Subject) -> Evidence:
    """That of the best sighting which new processes bear out."""
    return subject.evidence(next((trial for trial, shown_on in subject.sightings() if measure(trial, shown_on)), None))


def investigate(subject: Subject, finding: Finding) -> Finding:
    """``finding`` is what is known before any run."""
    evidence = gather(subject)
    return word(finding, evidence, decide(evidence))


def builds_of(runs: IssueRuns) -> tuple[Build, ...]:
    builds = []
    for release, environment in runs.environments.items():
        works = environment.capabilities
        is_scalar = Capability.INDUCTOR in works and Capability.VECTORS not in works
        builds.append(Build(release, environment.packages, is_scalar))
    return tuple(builds)
