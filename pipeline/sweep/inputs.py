"""Writes down all that a finding depends on, so that a sweep redoes it only when something of that has changed."""

import tomllib
from collections.abc import Sequence
from dataclasses import astuple, replace

from pipeline.actions.outdating import why_outdated
from pipeline.bundled import bundled
from pipeline.ci.stage import ci_digest
from pipeline.execution.executor import Executor
from pipeline.rules import FINDING_RULES
from pipeline.triage.triage import Case, Context, text_digest
from store.findings import Finding, Inputs
from store.issues import Issue, digest
from store.store import Store


def after_triage(case: Case, issue: Issue, context: Context) -> Case:
    """The case with the inputs of a finding that needs no run."""
    scripts = [
        [candidate.repro.script for candidate in case.candidates],
        [candidate.repro.script for candidate, _ in case.held],
    ]
    # Values without the names of their classes and fields, so that renaming those changes nothing.
    reading = digest(astuple(case.finding), scripts, astuple(case.setting), astuple(case.thread))
    submissions = tuple(submission.id for submission in context.submissions)
    inputs = Inputs(text_digest(issue), context.guidance.revision, submissions, reading, rules=FINDING_RULES)
    return replace(case, finding=replace(case.finding, inputs=inputs))


class RunInputs:
    """What a finding that rests on runs depends on besides. It is made for one ladder."""

    def __init__(self, executor: Executor) -> None:
        self._executor, config = executor, executor.config
        self._releases = tuple(environment.release for environment in executor.ladder)
        sections = [section.model_dump() for section in (config.sandbox, config.verdict, config.diagnosis)]
        calendar = tomllib.loads(bundled("configs/releases.toml").read_text("utf-8"))
        environments = [environment.id for environment in executor.ladder]
        self._settings = digest(sections, calendar, environments, executor.gpus, ci_digest(config))

    def added_to(self, case: Case) -> Case:
        settings = digest(self._settings, self._executor.allowed_digest(case.modules))
        inputs = replace(case.finding.inputs, releases=self._releases, settings=settings)
        return replace(case, finding=replace(case.finding, inputs=inputs))


def provisional(finding: Finding) -> Finding:
    return replace(finding, inputs=replace(finding.inputs, provisional=True))


def save_unless_outdated(store: Store, findings: Sequence[Finding], sweep: int) -> list[Finding]:
    """Returns those that it left out, since their issue, guidance or submissions changed while they were being made.

    Another sweep may have answered that change already. An issue's first finding replaces nothing, and is always saved.
    """
    if not findings:
        return []
    with store.database.locked():
        keys = [key for key, stamp in store.findings.stamps([finding.key for finding in findings]) if stamp]
        issues, given = {issue.key: issue for issue in store.issues.get(keys)}, store.findings.given(keys)
        current: list[Finding] = []
        outdated: list[Finding] = []
        for finding in findings:
            is_outdated = finding.key in issues and why_outdated(finding, issues[finding.key], given[finding.key])
            (outdated if is_outdated else current).append(finding)
        store.findings.save(current, sweep)
    return outdated


def save_additions(store: Store, findings: Sequence[Finding], sweep: int) -> None:
    """For findings that gained a minimized script or a culprit. One that was replaced meanwhile does not come back."""
    if not findings:
        return
    with store.database.locked():
        stamps = store.findings.stamps([finding.key for finding in findings])
        stored = {key: stamp.inputs for key, stamp in stamps if stamp}
        store.findings.save([finding for finding in findings if stored.get(finding.key) == finding.inputs], sweep)
