import pytest

from pipeline.access import Role, admit, check_exposure
from pipeline.config import load_config
from pipeline.errors import UserError
from tests.dashboard.conftest import text_of

AUTH = """[auth]
redirect_uri = "https://scrub.example/oauth2callback"
cookie_secret = "a"
client_id = "b"
client_secret = "c"
server_metadata_url = "http://127.0.0.1:9/configuration"
"""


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
        ({"is_logged_in": True, "email": "A@example.org"}, Role.MAINTAINER),
        ({"is_logged_in": True, "email": "a@example.org", "email_verified": False}, Role.REFUSED),
        ({"is_logged_in": True, "email": "b@example.org"}, Role.REFUSED),
    ],
)
def test_only_a_listed_and_verified_address_may_decide(public, claims, role):
    assert admit(load_config(dashboard=public).dashboard, claims, "local").role == role


def test_a_visitor_who_is_not_signed_in_sees_only_the_door(browse, swept_once, public):
    app = browse(swept_once, "review", settings={"dashboard": public})
    assert ([each.label for each in app.button], "narrow_copy" in text_of(app)) == (["Sign in"], False)
