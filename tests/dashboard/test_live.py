"""Pages that follow a running sweep or post."""

from streamlit.testing.v1 import AppTest

from dashboard.visit import Site
from pipeline.sweep.locking import sweeping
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
