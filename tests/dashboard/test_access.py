import pytest
import requests

from dashboard.app import PAGES
from pipeline.access import Role, admit, check_exposure
from pipeline.config import load_config
from pipeline.errors import UserError
from store.database import Database, apply_migrations
from store.store import Store
from tests.dashboard import backlog
from tests.dashboard.browser import LINKS, serving
from tests.dashboard.conftest import text_of

AUTH = """[auth]
redirect_uri = "https://scrub.example/oauth2callback"
cookie_secret = "a"
client_id = "b"
client_secret = "c"
server_metadata_url = "http://127.0.0.1:9/configuration"
"""
TRUSTED = "https://id.example"
SIGNED_IN = {"is_logged_in": True, "email": "a@example.org"}
VERIFIED = SIGNED_IN | {"email_verified": True}


@pytest.fixture
def public(tmp_path):
    (tmp_path / "secrets.toml").write_text(AUTH)
    return {"address": "0.0.0.0", "sign_in": str(tmp_path / "secrets.toml"), "maintainers": {"a@example.org": "first"}}


@pytest.mark.parametrize(("without", "cause"), [("sign_in", "could post to GitHub"), ("maintainers", "lists nobody")])
def test_another_address_needs_sign_in_and_a_list_unless_it_is_read_only(public, without, cause):
    check_exposure(load_config(dashboard=public).dashboard)
    del public[without]
    check_exposure(load_config(dashboard=public | {"read_only": True}).dashboard)
    with pytest.raises(UserError, match=cause):
        check_exposure(load_config(dashboard=public).dashboard)


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        ({}, Role.SIGNED_OUT),
        (VERIFIED | {"email": "A@example.org"}, Role.MAINTAINER),
        (VERIFIED | {"email_verified": "true"}, Role.MAINTAINER),
        (VERIFIED | {"email_verified": False}, Role.REFUSED),
        (VERIFIED | {"email": "b@example.org"}, Role.REFUSED),
        (SIGNED_IN, Role.REFUSED),
        (SIGNED_IN | {"iss": f"{TRUSTED}.example"}, Role.REFUSED),
        (SIGNED_IN | {"iss": TRUSTED}, Role.MAINTAINER),
        (SIGNED_IN | {"iss": TRUSTED, "email_verified": "false"}, Role.REFUSED),
    ],
)
def test_only_a_listed_and_verified_address_may_decide(public, claims, role):
    assert admit(load_config(dashboard=public | {"trusted_issuers": [TRUSTED]}).dashboard, claims, "local").role == role


def test_a_visitor_who_is_not_signed_in_sees_only_the_door(browse, swept_once, public):
    app = browse(swept_once, "review", settings={"dashboard": public})
    assert ([each.label for each in app.button], "narrow_copy" in text_of(app)) == (["Sign in"], False)


def _files(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in (folder, *folder.rglob("*"))
    }


def test_a_read_only_dashboard_says_so_writes_nothing_and_shows_what_others_write(browse, swept):
    before = _files(swept.folder)
    with serving(swept.folder, "--read-only") as address:
        assert (requests.get(address).status_code, requests.get(LINKS[address]).status_code) == (403, 200)
        untouched = Store(swept.folder, untouched=True)
    for page in PAGES:
        app = browse(untouched, page.path, number=1, settings={"dashboard": {"read_only": True}})
        assert "is read-only: nothing can be" in app.caption[0].value and not app.error
    assert _files(swept.folder) == before
    swept.sweeps.start("a later one", [], backlog.NOW)
    assert untouched.sweeps.all()[-1].source == "a later one"


def test_a_read_only_dashboard_migrates_only_a_copy(browse, tmp_path):
    with Database(folder := tmp_path / "old").connect() as connection:
        apply_migrations(connection, 1)
    (folder / "lock").unlink()
    before = _files(folder)
    app = browse(Store(folder, untouched=True), "overview", settings={"dashboard": {"read_only": True}})
    assert "shows a copy" in text_of(app) and _files(folder) == before
