"""Edits of scripts and kinds, and the sweeps that follow them."""

from dataclasses import replace

import pytest

from dashboard import background
from pipeline.sweep.locking import sweeping
from store.findings import Kind, Ruling, Verdict
from tests.dashboard import backlog
from tests.dashboard.conftest import keys_of, text_of
from tests.dashboard.test_deciding import widget

ONE = backlog.key(1)
SECOND = {"actions": {"maintainer": "second"}}


@pytest.fixture
def asked(monkeypatch):
    """The issues and options of each sweep that a page asks for. test_deciding.py and test_busy.py let them run."""
    sweeps = []

    def start_sweep(site, keys, options):
        sweeps.append(([key.number for key in keys], options))
        (log := site.store.folder / "ended.log").touch()
        log.with_suffix(".status").write_text("0")
        return background.BackgroundJob(log)

    monkeypatch.setattr(background, "start_sweep", start_sweep)
    return sweeps


def save(app, script, button="save_example"):
    widget(app.text_area, "script_").input(script)
    return widget(app.button, button).click().run()


def allow_the_flagged_script(store):
    store.issues.rule(backlog.key(backlog.FLAGGED), backlog.RISKY, Ruling.ALLOW, "second", backlog.NOW)


def test_each_issue_is_swept_again_on_its_own_releases(browse, swept, asked):
    narrow = swept.sweeps.start("scrub", ["2.13.0"], backlog.NOW)
    swept.findings.save([each for each in backlog.findings() if each.number == backlog.STRANGERS[0]], narrow)
    swept.findings.save([backlog.fixed(1)], swept.sweeps.start("with no runs", [], backlog.NOW))
    browse(swept, "issue", number=1, tab="Script").button(key="sweep_again").click().run()
    browse(swept, "waiting", about="unknown authors").button(key="allow_all").click().run()
    ladder = [f"--releases={','.join(backlog.LADDER)}"]
    assert asked == [([1], ladder), ([11], ladder), ([10], ["--releases=2.13.0"])]


def test_waiting_offers_to_sweep_only_what_no_running_sweep_will(browse, swept, asked):
    flagged = [backlog.key(backlog.FLAGGED)]
    with sweeping(swept, flagged, alone=True):  # it has read the guidance before the answer
        allow_the_flagged_script(swept)
        with sweeping(swept, [ONE], alone=False):
            drawn_before = browse(swept, "waiting")
        assert "sweep_answered" in keys_of(drawn_before.button)
    with sweeping(swept, flagged, alone=True):
        app = browse(swept, "waiting")
        assert "Sweeping #9" in text_of(app) and "sweep_answered" not in keys_of(app.button)
        drawn_before.button(key="sweep_answered").click().run()
    assert not asked
    app.run().button(key="sweep_answered").click().run()
    assert [numbers for numbers, _ in asked] == [[backlog.FLAGGED]]


@pytest.mark.parametrize(("button", "stands"), [("replace_", "x = 2\n"), ("theirs_", "x = 1\n")])
def test_an_edit_replaces_one_that_was_made_meanwhile_only_by_choice(browse, swept, asked, button, stands):
    first, second = (
        browse(swept, "issue", number=1, tab="Script"),
        browse(swept, "issue", number=1, tab="Script", settings=SECOND),
    )
    save(first, "x = 1\n")
    save(second, "x = 2\n")
    assert swept.issues.guidance()[ONE].script == "x = 1\n"
    assert "` first ` saved another script" in text_of(second) and "-x = 1 +x = 2" in text_of(second)
    widget(second.button, button).click().run()
    assert (swept.issues.guidance()[ONE].script, widget(second.text_area, "script_").value) == (stands, stands)
    assert "is not saved" not in text_of(second)


def test_ones_own_edits_follow_each_other_and_dropping_them_brings_back_the_issues_script(browse, swept, asked):
    app = save(save(browse(swept, "issue", number=1, tab="Script"), "x = 1\n"), "x = 2\n")
    assert swept.issues.guidance()[ONE].script == "x = 2\n"
    assert "decides nothing. No sweep has run it yet" in text_of(app)
    widget(app.button, "own_script_").click().run()
    assert widget(app.text_area, "script_").value == backlog.REPRO.script
    assert "decides nothing" not in text_of(app)


def test_the_command_shows_the_edit_of_another_that_it_replaces(swept, torchscrub, tmp_path):
    swept.issues.set_script(ONE, "theirs = 1\n", "somebody else", backlog.NOW)
    (tmp_path / "mine.py").write_text("mine = 2\n")
    said = torchscrub("edit", 1, "mine.py", "--store", swept.folder).stderr
    assert "somebody else saved on 2026-08-01" in said and "theirs = 1" in said


def test_a_corrected_kind_can_go_back_to_automatic(browse, swept, asked):
    app = browse(swept, "issue", number=1, tab="Script")
    widget(app.selectbox, "kind_").select(Kind.DOCS).run().button(key="save_kind").click().run()
    assert swept.issues.guidance()[ONE].kind == Kind.DOCS
    swept.findings.save([replace(backlog.stopped(1, Verdict.NOT_ACTIONABLE), kind=Kind.DOCS)])
    widget(app.run().selectbox, "kind_").select("automatic").run().button(key="save_kind").click().run()
    assert (swept.issues.guidance()[ONE].kind, len(asked)) == (None, 2)
