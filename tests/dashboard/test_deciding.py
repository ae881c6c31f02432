"""What maintainers do in the dashboard, and what two of them do at once."""

import pytest

from dashboard import background
from dashboard.visit import Site
from pipeline.environments import history
from store.ci import Patch
from store.findings import Ruling
from store.issues import digest
from store.proposals import State
from tests.dashboard import backlog
from tests.dashboard.conftest import keys_of, listed, text_of
from tests.pipeline.sweep.sweeper import wait_for


def proposal(store, number):
    return store.proposals.get([backlog.key(number)])[0]


def approved(store):
    return {each.number for each in store.proposals.current([State.APPROVED])}


def widget(elements, start):
    return next(each for each in elements if (each.key or "").startswith(start))


def confirm(app, opener, button):
    """AppTest reruns the whole page for a click in a dialog, so the button that opens it is pressed again."""
    app.button(key=opener).click().run()
    app.button(key=opener).click()
    return app.button(key=button).click().run()


def test_select_all_leaves_out_all_doubtful_closures(browse, swept):
    app = browse(swept, "review").button(key="select_all").click().run()
    assert "Closures 3" in text_of(app.button(key="approve").click().run())
    confirm(app, "approve", "confirm_approve")
    assert set(backlog.STRONG) <= approved(swept)
    assert not approved(swept) & {backlog.WEAK, backlog.DISSENT, backlog.NO_BASELINE, backlog.STALE}
    assert proposal(swept, 1).decided_by == "first"


def test_a_doubtful_proposal_takes_its_own_tick(browse, swept):
    app = browse(swept, "review")
    widget(app.checkbox, f"tick_{proposal(swept, backlog.WEAK).id}_").check().run()
    confirm(app, "reject", "confirm_reject")
    assert [each.number for each in swept.proposals.current([State.REJECTED])] == [backlog.WEAK]


def test_a_large_batch_comes_with_a_sample_to_read(browse, swept):
    app = browse(swept, "review", settings={"dashboard": {"audit_from": 3, "audit_size": 2}})
    app.button(key="select_all").click().run().button(key="audit").click().run()
    assert len(listed(app)) == 2


def test_a_tick_lapses_when_somebody_else_edits_the_proposal(browse, swept):
    first = browse(swept, "review").button(key="select_all").click().run()
    second = browse(swept, "issue", number=1, tab="Comment", settings={"actions": {"maintainer": "second"}})
    widget(second.text_area, "comment_").input("Other words.")
    widget(second.button, f"save_{proposal(swept, 1).id}_").click().run()
    assert "No longer selected" in text_of(first.run())
    confirm(first, "approve", "confirm_approve")
    assert {1, 2} & approved(swept) == {2}


def test_of_two_decisions_at_once_the_second_is_refused(browse, swept):
    first, second = (browse(swept, "issue", number=1) for _ in range(2))
    confirm(first, widget(first.button, "reject_").key, "confirm_reject")
    widget(second.button, "approve_").click().run()
    assert (proposal(swept, 1).state, "Left as it was" in text_of(second)) == (State.REJECTED, True)


def test_a_rejection_shows_its_reason_costs_its_type_the_preselection_and_can_be_reopened(browse, swept, monkeypatch):
    monkeypatch.setattr(history, "newest_release_on", lambda day: backlog.LADDER[-1])  # reopening drafts anew, today
    settings = {"actions": {"maintainer": "first", "record": {"least_decisions": 1}}}
    app = browse(swept, "issue", number=1)
    opener = widget(app.button, "reject_").key
    app.button(key=opener).click().run().text_input(key="batch_reason").input("The fix was <b>reverted</b>.")
    app.button(key=opener).click()
    assert "Somebody else" not in text_of(app.button(key="confirm_reject").click().run())

    review = browse(swept, "review", settings=settings, proposal="fixed")
    assert "“fixed” is no longer preselected" in review.warning[0].value
    assert review.button(key="select_all").label.startswith("Select all 0 ")
    posting = browse(swept, "posting", show="rejected")
    assert "Reason: The fix was <b>reverted</b>." in text_of(posting)
    widget(posting.button, "reopen_").click().run()
    assert review.run().button(key="select_all").label.startswith("Select all 3 ")


def test_an_edited_comment_survives_next_and_previous_and_goes_with_a_batch(browse, swept):
    app = browse(swept, "issue", number=2, tab="Comment")
    widget(app.text_area, "comment_").input("In my own words.")
    app.button(key="next").click().run()
    assert widget(app.text_area, "comment_").value != "In my own words."
    app.button(key="previous").click().run()
    assert widget(app.text_area, "comment_").value == "In my own words."

    review = browse(swept, "review")
    review.session_state["unsaved_edits"] = app.session_state["unsaved_edits"]  # AppTest cannot change pages
    confirm(review.button(key="select_all").click().run(), "approve", "confirm_approve")
    assert "In my own words." in proposal(swept, 2).text


def test_an_unsaved_edit_goes_with_an_approval_from_another_tab(browse, swept):
    app = browse(swept, "issue", number=2, tab="Comment")
    widget(app.text_area, "comment_").input("In my own words.").run()
    app.query_params["tab"] = "Evidence"
    widget(app.run().run().button, "approve_").click().run()
    assert "In my own words." in proposal(swept, 2).text


def test_the_checklist_warns_of_a_release_that_came_out_after_the_draft(browse, swept_once, tmp_path):
    (tmp_path / "latest").write_text("9.1.0")
    app = browse(swept_once, "issue", number=1, settings={"environments": {"home": str(tmp_path)}})
    assert text_of(app).count("9.1 is out") == 1


def test_without_a_token_the_posting_page_shows_what_would_be_sent(browse, swept, monkeypatch):
    monkeypatch.setenv("PATH", "")  # nor is there a `gh` to ask
    app = browse(swept, "issue", number=1, tab="Comment")
    widget(app.text_area, "note_").input("Thank you.")
    widget(app.button, "approve_").click().run()
    app = browse(swept, "posting")
    assert "post" not in keys_of(app.button)
    assert all(part in text_of(app) for part in ("/issues/1/comments", "Thank you.", '"state": "closed"'))


def test_a_held_script_is_shown_with_its_flagged_line_and_can_be_skipped(browse, swept, config, ladder):
    app = browse(swept, "waiting")
    assert "Line 3: subprocess.run runs a shell command" in text_of(app)
    widget(app.button, "skip_").click().run()
    assert swept.issues.guidance()[backlog.key(backlog.FLAGGED)].rulings == ((digest(backlog.RISKY), Ruling.SKIP),)
    for job in background.jobs(Site(swept, config)):
        wait_for(lambda job=job: not job.running)


@pytest.mark.slow
def test_an_edited_script_is_run_in_the_background_and_kept(browse, swept, config, ladder):
    app = browse(swept, "issue", number=backlog.PACKAGE, tab="Script")
    script = "import torch\nassert torch.ones(1).item() == 2\n"
    widget(app.text_area, "script_").input(script).run()
    widget(app.button, "save_example").click().run()
    [job] = background.jobs(Site(swept, config))
    wait_for(lambda: not job.running, 300)
    [finding] = swept.findings.get([backlog.key(backlog.PACKAGE)])
    assert (finding.verdict, finding.repro.script) == ("reproduces", script), job.output()


def test_only_a_plain_package_name_gets_a_command(browse, swept_once):
    text = text_of(browse(swept_once, "waiting", about="missing packages"))
    assert "allow timm" in text and "allow a;" not in text


def test_a_trivial_fix_is_applied_only_on_a_click(browse, swept, tmp_path):
    (tmp_path / "test_a.py").write_text("@expectedFailure\ndef test(): ...\n")
    diff = "--- a/test_a.py\n+++ b/test_a.py\n@@ -1,2 +1 @@\n-@expectedFailure\n def test(): ...\n"
    swept.findings.save([backlog.fixed(2, trivial_fix="A marker can go.", patch=Patch(str(tmp_path), diff))])
    app = browse(swept, "waiting", about="trivial fixes")
    assert "expectedFailure" in (tmp_path / "test_a.py").read_text()
    widget(app.button, "apply_").click().run()
    assert ((tmp_path / "test_a.py").read_text(), listed(app)) == ("def test(): ...\n", [])
