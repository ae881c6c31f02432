"""Names all that a finding depends on, so that a sweep redoes it only when something of that changed."""

import tomllib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import pipeline
from pipeline.bundled import bundled
from pipeline.ci.stage import ci_digest
from pipeline.config import Config
from pipeline.sweep.rules import rules_digest
from pipeline.triage.triage import Case
from store.findings import Finding
from store.issues import digest
from store.runs import Environment

_ENTRY_POINTS = ["pipeline.sweep.classifying", "pipeline.sweep.running"]
_RUN, _MINIMIZED = "run:", ":minimized"


@cache
def _rules_digest() -> str:
    calendar = bundled("configs/releases.toml").read_text("utf-8")
    return digest(rules_digest(Path(pipeline.__file__).parent, _ENTRY_POINTS), tomllib.loads(calendar))


def setup_digest(config: Config, ladder: Sequence[Environment], gpus: int) -> str:
    """Of what all the investigations of a sweep have in common."""
    settings = [section.model_dump() for section in (config.sandbox, config.verdict)]
    return digest(_rules_digest(), settings, [environment.id for environment in ladder], gpus, ci_digest(config))


def of_case(case: Case, setup: str) -> str:
    scripts = [
        [candidate.repro.script for candidate in case.candidates],
        [candidate.repro.script for candidate, _ in case.held],
    ]
    if case.submitted:
        _, context = case.submitted
        scripts.append([repr(context.guidance), *(submission.id for submission in context.submissions)])
    return _RUN + digest(setup, repr(case.finding), scripts, repr(case.setting), repr(case.thread))


def of_triage(finding: Finding) -> str:
    return digest(repr(finding))


def stamped(finding: Finding, inputs_digest: str) -> Finding:
    return replace(finding, digests=replace(finding.digests, inputs=inputs_digest))


def rests_on_runs(inputs_digest: str) -> bool:
    return inputs_digest.startswith(_RUN)


def is_minimized(inputs_digest: str) -> bool:
    return inputs_digest.endswith(_MINIMIZED)


def marked_minimized(finding: Finding) -> Finding:
    """Also for a script that needed no minimizing, so that the next sweep does not look at it again."""
    return stamped(finding, finding.digests.inputs + _MINIMIZED)
