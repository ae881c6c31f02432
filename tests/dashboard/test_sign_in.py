"""Signing in with Chromium, at a real OpenID Connect server on loopback."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect
from uv import find_uv_bin

from tests.dashboard import backlog
from tests.dashboard.browser import chromium, free_port, serving

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

LISTED = "maintainer@example.org"
ACCOUNTS = {
    "verified": {"email": LISTED, "email_verified": True},
    "unverified": {"email": LISTED, "email_verified": False},
    "silent": {"email": LISTED},
    "stranger": {"email": "stranger@example.org", "email_verified": True},
}


@pytest.fixture(scope="module")
def issuer():
    script = Path(__file__).with_name("provider.py")
    line = [find_uv_bin(), "run", "--quiet", "--python", sys.executable, "--script", script, json.dumps(ACCOUNTS)]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as provider:
        try:
            yield f"http://127.0.0.1:{int(provider.stdout.readline())}"
        finally:
            provider.terminate()  # which uv passes on


@contextmanager
def behind_sign_in(store, issuer, folder, settings=""):
    port = free_port()
    (folder / "secrets.toml").write_text(
        f'[auth]\nredirect_uri = "http://127.0.0.1:{port}/oauth2callback"\ncookie_secret = "{"s" * 40}"\n'
        f'client_id = "torchscrub"\nclient_secret = "secret"\n'
        f'server_metadata_url = "{issuer}/.well-known/openid-configuration"\n'
    )
    (folder / "own.toml").write_text(
        f'[dashboard]\nsign_in = "{folder / "secrets.toml"}"\nmaintainers = {{ "{LISTED}" = "octo" }}\n{settings}'
    )
    with serving(store.folder, "--config", folder / "own.toml", port=port) as address:
        yield address


def sign_in(page, address, account):
    page.context.clear_cookies()
    page.goto(f"{address}/review")
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name=account, exact=True).first.click()


def test_only_a_listed_and_verified_address_gets_in_and_decides_under_its_login(swept, issuer, tmp_path):
    with behind_sign_in(swept, issuer, tmp_path) as address, chromium() as page:
        refusals = {"silent": f"trusted_issuers: {issuer}", "stranger": "not on the list of maintainers"}
        for account, why in refusals.items():
            sign_in(page, address, account)
            expect(page.get_by_text(why)).to_be_visible()
            expect(page.get_by_role("link", name="Review")).to_have_count(0)

        sign_in(page, address, "verified")
        expect(page.get_by_text("decisions are recorded under")).to_contain_text("octo")
        page.goto(f"{address}/issue?number=1")
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_text("Approved #1.")).to_be_visible()
        assert swept.proposals.get([backlog.key(1)])[0].decided_by == "octo"

        page.get_by_role("button", name="Sign out").click()
        page.get_by_role("button", name="End session").click()
        expect(page.get_by_role("button", name="Sign in")).to_be_visible()


def test_a_trusted_provider_need_not_say_that_it_verified_but_is_believed_if_it_did_not(swept, issuer, tmp_path):
    with behind_sign_in(swept, issuer, tmp_path, f'trusted_issuers = ["{issuer}"]') as address, chromium() as page:
        sign_in(page, address, "unverified")
        expect(page.get_by_text("has not verified your address")).to_be_visible()
        sign_in(page, address, "silent")
        expect(page.get_by_text("decisions are recorded under")).to_contain_text("octo")
