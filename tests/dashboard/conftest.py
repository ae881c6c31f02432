"""The real app under Streamlit's AppTest, on real stores."""

import html
import re
import shutil

import pytest
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from dashboard.visit import Site
from pipeline.config import load_config
from store.store import Store
from tests.dashboard import backlog


def _script(site):
    from dashboard import app

    app.draw(site)


@pytest.fixture(scope="session")
def swept_once(tmp_path_factory, config):
    """The test backlog, for tests that change nothing."""
    return backlog.fill(Store(tmp_path_factory.mktemp("swept")), config)


@pytest.fixture
def swept(swept_once, tmp_path):
    return Store(shutil.copytree(swept_once.folder, tmp_path / "swept"))


@pytest.fixture
def browse():
    """Opens a page as a new visitor. ``settings`` are sections of the config, and other keywords go in the address."""

    def visit(store, page, /, *, settings=None, user=None, config_file=None, **query):
        sections = {"actions": {"maintainer": "first"}, **(settings or {})}
        site = Site(store, load_config(config_file, **sections), config_file)
        app = AppTest.from_function(_script, args=(site,), default_timeout=60)
        app.user = user or {}
        app.query_params.update(query)
        app._page_hash = calc_hash(page)  # AppTest.switch_page knows only pages that are files
        app.run()
        assert not app.exception, app.exception[0].value
        return app

    return visit


def text_of(app):
    """What a visitor reads, without tags."""
    kinds = ("title", "markdown", "caption", "code", "info", "warning", "error", "success")
    markup = [each.proto.body for each in app.get("html") if "<style" not in each.proto.body]
    plain = [html.unescape(re.sub("<[^>]*>", " ", each)) for each in markup]
    return " ".join(" ".join([*plain, *(each.value for kind in kinds for each in app.get(kind))]).split())


def listed(app):
    """The numbers of the issues that the page links to by title, in order."""
    found = (re.match(r"\*\*#(\d+)\*\*", each.proto.label) for each in app.get("page_link"))
    return [int(each[1]) for each in found if each]


def keys_of(widgets):
    return [each.key for each in widgets]
