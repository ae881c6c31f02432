"""A backlog on the fake GitHub that is synced, given findings, and drafted."""

from datetime import UTC, datetime

import pytest

from pipeline.actions import deciding
from pipeline.actions.drafting import draft
from pipeline.actions.posting import post
from pipeline.config import load_config
from pipeline.sources.github.sync import fetch_issues
from pipeline.triage.triage import text_digest
from store.issues import IssueKey
from tests.fake_github.fixtures import NO_WAITING, github  # noqa: F401
from tests.pipeline.actions.specimens import NOW, REPO, finding


class Workflow:
    """What a maintainer does, by issue number."""

    def __init__(self, store):
        self.store, self.said = store, []
        self.configure()

    def configure(self, github=(), posting=()):  # noqa: F811
        self.config = load_config(
            github={**NO_WAITING["github"], **dict(github)},
            actions={"posting": {**NO_WAITING["actions"]["posting"], **dict(posting)}},
        )

    def sweep(self, verdicts, **fields):
        """Syncs, and gives the issues these verdicts."""
        keys = fetch_issues(self.store, self.config, REPO, [], self.said.append)
        issues = self.store.issues.get([IssueKey(REPO, number) for number in verdicts])
        found = [
            finding(verdicts[each.number], each.number, issue_digest=text_digest(each), **fields) for each in issues
        ]
        self.store.findings.save(found)
        draft(self.store, self.config, keys, NOW)

    def proposal(self, number):
        return self.store.proposals.get([IssueKey(REPO, number)])[0]

    def tickets(self, *numbers):
        return [each.ticket for each in self.store.proposals.get([IssueKey(REPO, number) for number in numbers])]

    def states(self, *numbers):
        return [each.state for each in self.store.proposals.get([IssueKey(REPO, number) for number in numbers])]

    def approve(self, *numbers, note=None):
        tickets = self.tickets(*numbers)
        assert not deciding.approve(self.store, self.config, tickets, "ann", datetime.now(UTC), note=note).refused

    def queue(self, verdicts):
        self.sweep(verdicts)
        self.approve(*verdicts)

    def decide(self, decision, *numbers):
        assert not decision(self.store, self.tickets(*numbers), "ann", datetime.now(UTC)).refused

    def post(self):
        return post(self.store, self.config, self.said.append)


@pytest.fixture
def workflow(store, github):  # noqa: F811
    return Workflow(store)
