"""The button that has a model asked, and the tab that shows what was said."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from dashboard import background
from dashboard.visit import Site
from store.exchanges import Exchange, Reply, ReplyEnding
from tests.dashboard import backlog
from tests.dashboard.conftest import keys_of, text_of
from tests.fake_model.server import KEY, KEY_VARIABLE, FakeModel, as_toml
from tests.pipeline.sweep.sweeper import wait_for

MODEL = {"assist": {"model": "scripted-1", "api": "openai", "url": "http://127.0.0.1:9/v1"}}


@pytest.mark.parametrize(
    ("number", "settings", "offered"),
    [
        (backlog.STALE, MODEL, True),
        (backlog.STALE, {}, False),
        (backlog.BROKEN, MODEL, False),
        (backlog.STALE, MODEL | {"dashboard": {"read_only": True}}, False),
    ],
    ids=["undecided", "no model", "decided", "a reader"],
)
def test_a_maintainer_is_offered_a_configured_model_for_an_undecided_issue(
    browse, swept_once, number, settings, offered
):
    assert (
        "ask_model" in keys_of(browse(swept_once, "issue", number=number, settings=settings, tab="Script").button)
    ) == offered


def test_what_a_model_said_is_shown_as_text_and_one_that_refused_is_not_offered_again(browse, swept):
    [finding] = swept.findings.get([backlog.key(backlog.STALE)])
    whose = finding.key, finding.inputs.text, "scripted-1", 1
    reply = Reply(ReplyEnding.REFUSED, backlog.HOSTILE, 1000, 200)
    swept.exchanges.save(Exchange(*whose, "Be brief.", "The report.", reply, datetime.now(UTC)))
    assert "ask_model" not in keys_of(browse(swept, "issue", number=backlog.STALE, settings=MODEL, tab="Script").button)
    app = browse(swept, "issue", number=backlog.STALE, settings=MODEL, tab="Model")
    assert "1,200 tokens" in text_of(app)
    assert backlog.HOSTILE in [code.value for code in app.code]
    assert all(caption.value.startswith("``") for caption in app.caption if "<img" in caption.value)


@pytest.mark.slow
def test_a_click_has_the_model_asked_about_that_issue_alone(browse, swept, config, ladder, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    swept.issues.save([replace(backlog.issue(backlog.STALE), body="narrow_copy fails with an error on my tensors.")])
    with FakeModel(lambda _: '{"give_up": "It names no tensor."}') as model:
        (tmp_path / "own.toml").write_text(as_toml(model.settings("anthropic")))
        app = browse(swept, "issue", number=backlog.STALE, config_file=tmp_path / "own.toml", tab="Script")
        app.button(key="ask_model").click().run()
        [job] = background.jobs(Site(swept, config))
        wait_for(lambda: not job.running, 600)
    assert not job.failed, job.output()
    [asked] = model.requests
    assert f"case {backlog.STALE}" in asked.prompts[0] and asked.key == KEY
    assert "ask_model" not in keys_of(app.run().button)
    app.query_params["tab"] = "Model"
    assert "It names no tensor." in text_of(app.run())
