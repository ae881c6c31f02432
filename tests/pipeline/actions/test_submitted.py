"""Proposals that rest on a submitted script."""

from dataclasses import replace

import pytest

from pipeline.actions.comments import Templates
from pipeline.actions.proposing import Situation, propose
from pipeline.config import load_config
from pipeline.proposers.submitting import repro_of
from store.submissions import Submission
from tests.pipeline.actions.specimens import NOW, SCRIPT, finding, issue


def proposal(config, verdict, model="some-model", **fields):
    found = replace(finding(verdict, **fields), repro=repro_of(Submission(SCRIPT, "ann", model=model)))
    return propose(found, issue(), Situation(NOW), Templates(config.actions), config)


@pytest.mark.parametrize("verdict", ["fixed", "reproduces"])
def test_it_is_never_preselected_and_names_the_model(config, verdict):
    proposed = proposal(config, verdict)
    assert not proposed.preselected
    assert proposed.actions.comment.endswith("The language model `some-model` wrote it, and `ann` submitted it.")


def test_the_author_is_named_also_with_a_users_own_template(tmp_path):
    (tmp_path / "fixed.md.j2").write_text("Gone.")
    comment = proposal(load_config(actions={"templates": str(tmp_path)}), "fixed", model=None).actions.comment
    assert comment == "Gone.\n\nThe script is not the reporter's. `ann` submitted it."
