"""Without sign-in, the dashboard serves only whoever has the link that the command printed."""

import socket
from urllib.parse import urlsplit

import psutil
import pytest
import requests
from playwright.sync_api import expect

from tests.dashboard import backlog
from tests.dashboard.browser import LINKS, chromium, serving


@pytest.fixture(scope="module")
def address(swept_once):
    with serving(swept_once.folder) as served:
        yield served


@pytest.fixture
def secret(address):
    return LINKS[address].partition("?token=")[2]


def websocket_status(address, cookie):
    """Every page is drawn, and every click is sent, over this socket."""
    url = urlsplit(address)
    request = (
        f"GET /_stcore/stream HTTP/1.1\r\nHost: {url.netloc}\r\nOrigin: {address}\r\nCookie: {cookie}\r\n"
        "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    )
    with socket.create_connection((url.hostname, url.port)) as connection:
        connection.sendall(request.encode())
        return int(connection.recv(100).split()[1])


@pytest.mark.parametrize("path", ["/", "/review", "/media/a.csv", "/?token=", "/?token=wrong", "/?token=ü"])
def test_without_the_secret_a_visitor_is_told_where_to_find_it(address, path):
    answer = requests.get(address + path)
    assert (answer.status_code, "Open the link" in answer.text, len(answer.cookies)) == (403, True, 0)


def test_the_health_check_needs_no_secret(address):
    assert requests.get(f"{address}/_stcore/health").text == "ok"


def test_the_link_leaves_a_cookie_that_opens_the_pages_and_their_socket(address, secret):
    with requests.Session() as browser:
        answer = browser.get(f"{address}/issue?number=1&token={secret}")
        [cookie] = (cookie for cookie in browser.cookies if cookie.name.startswith("torchscrub"))
    assert (answer.status_code, answer.url) == (200, f"{address}/issue?number=1")
    assert cookie.has_nonstandard_attr("HttpOnly")
    cookies = (f"{cookie.name}={secret}", f"{cookie.name}={secret[:-1]}", "a=b")
    assert [websocket_status(address, given) for given in cookies] == [101, 403, 403]


def test_the_secret_is_in_no_command_line_or_environment(secret):
    [server] = (child for child in psutil.Process().children() if "dashboard.serve" in child.cmdline())
    assert len(secret) >= 32 and secret not in repr((server.cmdline(), server.environ()))


@pytest.mark.slow
def test_a_browser_needs_the_link_once_for_every_page_and_reload(swept):
    expect.set_options(timeout=60_000)
    with serving(swept.folder) as address, chromium() as page:
        page.context.clear_cookies()
        page.goto(f"{address}/issue?number=1")
        expect(page.get_by_text("Open the link")).to_be_visible()

        page.goto(LINKS[address])
        page.get_by_role("link", name="Review").first.click()
        expect(page.get_by_role("heading", name="Review")).to_be_visible()
        page.reload()
        expect(page.get_by_role("heading", name="Review")).to_be_visible()
        assert "token" not in page.url

        page.goto(f"{address}/issue?number=1")
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_text("Approved #1.")).to_be_visible()
    assert swept.proposals.get([backlog.key(1)])[0].decided_by
