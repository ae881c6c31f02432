"""The real server, and a real Chromium that can reach nothing but loopback."""

import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

_QUIET = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# The link that each running dashboard has printed, by its address.
LINKS = {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(store, *options, port=None):
    port = port or free_port()
    line = [sys.executable, "-m", "pipeline.cli", "dashboard", "--store", store, "--port", port, *options]
    address = f"http://127.0.0.1:{port}"
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(list(map(str, line)), stderr=log) as server:
        try:
            while not _answers(port):
                assert server.poll() is None, "the dashboard ended"
                time.sleep(0.1)
            LINKS[address] = re.search(r"dashboard is at (\S+)", Path(log.name).read_text())[1]
            yield address
        finally:
            server.kill()
            LINKS.pop(address, None)
            sys.stderr.write(Path(log.name).read_text())


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium(scheme="light", width=1400, height=1000):
    """A page, in a browser that has opened the link of each running dashboard."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "This needs Chromium: install the system's chromium package."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        page = browser.new_page(viewport={"width": width, "height": height}, color_scheme=scheme)
        page.set_default_timeout(60_000)
        for link in LINKS.values():
            page.request.get(link, max_redirects=0)
        yield page
        browser.close()


def in_view(locator):
    """Whether all of it is in the window, as it is scrolled now."""
    box, window = locator.bounding_box(), locator.page.viewport_size
    fits_across = box["x"] >= 0 and box["x"] + box["width"] <= window["width"]
    return fits_across and box["y"] >= 0 and box["y"] + box["height"] <= window["height"]


def drawn(page, address):
    """Opens a page as a new visitor, and waits for the end of it."""
    page.goto(address)
    page.get_by_text(re.compile("^torchscrub · ")).wait_for(state="attached")
    return page


class SlowLine:
    """Stands between a page and its server, so that a test can click on a page that is only half redrawn."""

    def __init__(self, page):
        self._page, self._mark, self._held = page, None, []
        page.route_web_socket("**/stream", self._connect)

    def click_and_stall(self, button, mark):
        """Holds back the answer from its first message that contains ``mark``, until the page speaks again."""
        self._mark = mark
        button.click()
        deadline = time.monotonic() + 60
        while not self._held:
            assert time.monotonic() < deadline, f"the server never sent {mark}"
            self._page.wait_for_timeout(20)

    def _connect(self, page_end):
        server_end = page_end.connect_to_server()

        def from_server(message):
            if self._held or (self._mark and self._mark in message):
                self._mark = None
                self._held.append(message)
            else:
                page_end.send(message)

        def from_page(message):
            server_end.send(message)
            while self._held:
                page_end.send(self._held.pop(0))

        server_end.on_message(from_server)
        page_end.on_message(from_page)
