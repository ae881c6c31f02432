"""`sweep --no-run` on backlogs made by repeating the issues of a file, and the parsers on the worst bodies."""

import argparse
import json
import tempfile
import time
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

from benchmarks.commands import timed
from pipeline.ci.stage import read_ci
from pipeline.config import load_config
from pipeline.sources.files import read_issues
from pipeline.sources.updates import updated
from pipeline.triage.triage import Context, triage
from store.issues import Issue

_LONGEST_BODY = 65_536  # GitHub's limit
_PIECES = (
    *("`", "```\n", "~", " ", "\n", "(", "[", "a", "a.", "a/", "1.", "<!--", "> ", "#", "'", "\\", "形", "test_a_cpu "),
    *("x = 1\n", "x = x + (", "x + ", "x.y().", ">>> x\n", "import a\n", "def f():\n ", "    if x:\n", "f(x)\n"),
    *("RuntimeError: a\n", 'File "a.py", line 1, in f\n', "torch 2.", "```\nimport torch\nf(x)\n```\n"),
    *("def test_a(): torch.ones(1, 2, 3)\n", "x = torch.add(x, f(x), g(x, y), 1)\n"),
    *("torch.ones(1)\n", "def test_a(): torch.ones(1)\n", "torch.load(x)\n", "tensor([1.])\n", "class A(B): pass\n"),
)
_OPENINGS = ("", "```python\nimport torch\n", "RuntimeError: ")


def _parsers() -> None:
    config, context, seconds = load_config(), Context(datetime.now(UTC)), {}
    for opening in _OPENINGS:
        for piece in _PIECES:
            room = _LONGEST_BODY - len(opening)
            issue = Issue("", 1, "It fails", opening + piece * (room // len(piece)))
            started = time.monotonic()
            read_ci(issue, triage(issue, context, config), config)
            seconds[opening + piece] = time.monotonic() - started
    for shape in sorted(seconds, key=lambda each: -seconds[each])[:3]:
        print(f"A full-length body of {shape!r}: {seconds[shape]:.2f} s")


def _write(issues: list[Issue], count: int, file: Path) -> None:
    with file.open("w") as lines:
        for number, issue in zip(range(1, count + 1), cycle(issues)):
            # The number keeps a copy from being taken for a duplicate, which would spare it some of the work.
            record = {"number": number, "title": issue.title, "body": f"{issue.body}\n\n{number}"}
            more = {"labels": issue.labels, "comments": [each.body for each in issue.comments]}
            lines.write(json.dumps(record | more | {"created_at": issue.created_at}, default=str) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("issues", type=Path, nargs="?", help="real issues; without, only the parsers are timed")
    parser.add_argument("--sizes", type=int, nargs="+", default=[15_000, 150_000])
    given = parser.parse_args()
    _parsers()
    print(f"torchscrub --help: {min(timed('--help').seconds for _ in range(3)):.2f} s")
    updates = read_issues(given.issues, load_config(), print) if given.issues else ()
    issues = [issue for update in updates if (issue := updated(None, update))]
    for size in given.sizes if issues else ():
        with tempfile.TemporaryDirectory() as folder:
            _write(issues, size, file := Path(folder, "issues.jsonl"))
            timing = timed("sweep", "--no-run", "--from", file, "--store", folder, memory=True)
            megabytes = f"{timing.driver_mb} MB in the driver, {timing.total_mb} MB in all"
            print(f"{size:,} issues ({file.stat().st_size >> 20} MB): {timing.seconds:.0f} s, {megabytes}", flush=True)


if __name__ == "__main__":
    main()
