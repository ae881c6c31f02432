"""Pages that follow a running sweep or post."""

import re

from streamlit.testing.v1 import AppTest

from dashboard.visit import Site
from pipeline.sweep.locking import running_sweeps, sweeping
from tests.dashboard import backlog
from tests.dashboard.conftest import text_of


def _after_a_fragment(site):
    import streamlit as st

    from dashboard import app

    st.container().__enter__()  # and never left, as by a fragment that ran alone on this thread
    app.draw(site)


def test_a_page_is_not_drawn_into_the_container_of_the_fragment_that_ran_before_it(swept_once, config):
    app = AppTest.from_function(_after_a_fragment, args=(Site(swept_once, config),), default_timeout=60).run()
    assert app.title and not app.main.children[0].children


def test_a_notice_outlasts_the_timed_drawings_but_not_a_change_of_place(browse, swept):
    with sweeping(swept, alone=False):
        app = browse(swept, "sweeps")
        app.session_state["notices"] = [("error", "Left as it was.")]
        assert "Left as it was." in text_of(app.run().run().run())
        app.query_params["sweep"] = "1"
        assert "Left as it was." not in text_of(app.run())


def test_on_a_page_that_follows_nothing_a_notice_is_shown_once(browse, swept_once):
    app = browse(swept_once, "issues")
    app.session_state["notices"] = [("error", "Left as it was.")]
    assert ["Left as it was." in text_of(app.run()) for _ in range(2)] == [True, False]


def test_sweeps_of_one_source_run_side_by_side_and_a_killed_one_is_stopped(browse, swept):
    keys = [backlog.key(number) for number in range(1, 8)]
    killed, first, second = (swept.sweeps.start("the store", backlog.LADDER, backlog.NOW, total) for total in (3, 7, 1))
    (swept.folder / "running-killed.jsonl").write_text(f'{{"keys": [], "revision": 0, "id": {killed}}}\n')
    assert not running_sweeps(swept)
    with sweeping(swept, keys, alone=True) as whole, sweeping(swept, keys[:1], alone=False) as single:
        whole.note(id=first, stage="Running")
        bars = [bar.proto.text for bar in browse(swept, "sweeps").get("progress")]
        assert re.fullmatch(r"Sweep 3: 0 of 7 issues, .* Running\. A sweep of 1 issue is starting\.", " ".join(bars))
        single.note(id=second)
        history = text_of(browse(swept, "sweeps"))
    assert re.findall(r"(\d of \d) (running|stopped)", history) == [
        ("0 of 1", "running"),
        ("0 of 7", "running"),
        ("0 of 3", "stopped"),
    ]
    assert not list(swept.folder.glob("running*"))
