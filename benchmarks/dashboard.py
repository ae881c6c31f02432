"""How long each page takes in Chromium on a store the size of PyTorch's backlog, and a bulk approval."""

import argparse
import re
import statistics
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Page

from benchmarks import dashboard_backlog
from dashboard.app import PAGES
from pipeline.actions import deciding
from pipeline.config import load_config
from store.issues import IssueKey
from store.proposals import State
from store.store import Store
from tests.dashboard.browser import chromium, serving

_REPEATS, _BATCH = 3, 500


def _answer_seconds(page: Page, address: str) -> float:
    """From the browser's request for a page to the last message of the server's answer."""
    sent: list[float] = []
    received: list[float] = []

    def listen(socket) -> None:  # type: ignore[no-untyped-def]
        socket.on("framesent", lambda _: sent.append(time.monotonic()))
        socket.on("framereceived", lambda _: received.append(time.monotonic()))

    page.once("websocket", listen)
    page.goto(address)
    page.get_by_text(re.compile("^torchscrub · ")).wait_for()
    page.wait_for_timeout(300)
    return received[-1] - sent[0]


def _views(store: Store) -> list[tuple[str, str]]:
    """Every page, and those parts of pages that do work of their own."""
    number = next(each.number for each in store.proposals.current([State.PROPOSED]) if each.verdict.decided)
    [issue] = store.issues.get([IssueKey(dashboard_backlog.REPO, number)])
    return [
        *((each.title, "" if each is PAGES[0] else each.path) for each in PAGES if each.listed),
        ("Groups, by layer", "groups?by=layer"),
        ("Groups, duplicates", "groups?by=duplicates"),
        ("Issues, searching for a line", f"issues?{urlencode({'search': issue.body[100:180]})}"),
        ("Review, with a row open", f"review?open={number}"),
        ("Review, new since yesterday", "review?new=1"),
        *((f"Issue, {tab}", f"issue?number={number}&tab={tab}") for tab in ("Evidence", "Runs", "History")),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", type=Path, help="where to keep the store, so that it is filled only once")
    given, config = parser.parse_args(), load_config()
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(given.store or scratch)
        if not store.sweeps.all():
            dashboard_backlog.fill(store, config)
        tickets = [each.ticket for each in store.proposals.current([State.PROPOSED]) if each.preselected][:_BATCH]
        started = time.monotonic()
        done = deciding.approve(store, config, tickets, "benchmark", datetime.now(UTC)).done
        print(f"Approving {len(done)} proposals: {time.monotonic() - started:.2f} s\n")
        print("| Page | Seconds |\n| --- | --- |")
        with serving(store.folder) as address, chromium() as page:
            for title, path in _views(store):
                seconds = [_answer_seconds(page, f"{address}/{path}") for _ in range(_REPEATS)]
                print(f"| {title} | {statistics.median(seconds):.2f} |", flush=True)


if __name__ == "__main__":
    main()
