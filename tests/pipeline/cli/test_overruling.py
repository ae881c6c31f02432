"""`torchscrub overrule`. What sweeps make of a ruling is tested with the verdicts."""

import pytest

from store.overrulings import Judgement
from store.store import Store
from store.timeline import timeline
from tests.dashboard import backlog

KEY = backlog.key(backlog.WEAK)


@pytest.fixture
def overrule(store, config, torchscrub):
    backlog.fill(store, config)
    return lambda *options: torchscrub("overrule", KEY.number, "--by", "ann", "--store", store.folder, *options)


def test_a_ruling_is_kept_in_the_journal_withdraws_the_proposal_and_can_be_taken_back(overrule, store):
    before = store.database.file.read_bytes()
    assert overrule("--right", "2.13").returncode == 0
    assert store.proposals.get([KEY])[0].state == "nothing"
    store.database.file.write_bytes(before)
    ruling = Store(store.folder).issues.guidance_on(KEY).overruling
    assert (ruling.judgement, ruling.release, ruling.by) == (Judgement.RIGHT, "2.13.0", "ann")
    assert overrule("--clear").returncode == 0 and not store.issues.guidance_on(KEY).overruling
    told = [happening.what for happening in timeline(store.database, KEY) if happening.by == "ann"]
    assert told == ["Took a ruling back.", "Ruled that the output on 2.13.0 is the right one."]


def test_it_shows_the_outputs_and_refuses_a_ruling_that_they_do_not_allow(overrule):
    assert "torch 2.6.0: bug\n  prints   on 2.6.0\n  raises   RuntimeError: stride mismatch" in overrule().stdout
    refused = overrule("--right", "2.1")
    assert refused.returncode == 2 and "--right 2.13.0" in refused.stderr
