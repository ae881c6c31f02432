"""The example backlog, and how `torchscrub demo` sweeps it."""

import json
import tomllib
from datetime import UTC, datetime

from pipeline.bundled import bundled
from pipeline.sources.records import issue_from
from store.issues import Issue

REPO = "torchscrub-example/backlog"
RELEASES = ("2.4.1", "2.6.0", "2.8.0", "2.13.0")
FIRST = 2  # an issue that compiles nothing, and that the oldest and the newest release settle
STORE = "torchscrub-demo"
AS_OF = datetime(2026, 6, 1, tzinfo=UTC)  # fixed, so that "recent" and "stale" mean the same on any day

NEXT_STEPS = (
    ("dashboard --store {store}", "Review the findings and the drafted comments in a browser"),
    (f"scrub 3 --store {{store}} --releases {','.join(RELEASES)}", "See one verdict explained"),
    ("sweep --repo pytorch/pytorch --label 'module: dynamo' --limit 50", "Sweep real issues; this posts nothing"),
)


def backlog() -> list[Issue]:
    records = tomllib.loads(bundled("examples/backlog.toml").read_text("utf-8"))["issue"]
    return [issue_from(record, REPO) for record in json.loads(json.dumps(records, default=str))]
