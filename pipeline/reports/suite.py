"""Writes the proven scripts as a pytest suite that needs only pytest and torch."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from pipeline.bundled import bundled
from pipeline.errors import UserError
from pipeline.history.proven import Proven
from pipeline.reports.escaping import one_line
from pipeline.scripts.imports import needed_modules
from store.findings import Outcome
from store.issues import IssueKey
from store.runs import Limit
from store.store import Store

_FILE = "test_issues.py"
_SCRIPTS = "issue_scripts"
_MARK = "# Written by `torchscrub export --tests`"


@dataclass(frozen=True)
class _Test:
    name: str
    about: str  # the title and the link
    is_open: bool
    is_flaky: bool
    script: str
    arguments: dict[str, object]  # for the suite's `run`


def write_suite(store: Store, scripts: Sequence[Proven], folder: Path, seconds: float) -> tuple[int, int]:
    """Replaces an earlier suite there. Returns how many scripts it has, and how many cannot fail by themselves."""
    usable = [proven for proven in scripts if fails_by_itself(proven, store)]
    headings = store.findings.headings([proven.finding.key for proven in usable]) if usable else {}
    numbers = Counter(proven.finding.number for proven in usable)
    tests = [_test(proven, *headings[proven.finding.key], numbers[proven.finding.number] > 1) for proven in usable]
    template = jinja2.Template(bundled("configs/suite.py.j2").read_text("utf-8"), trim_blocks=True)
    text = template.render(mark=_MARK, tests=tests, seconds=seconds, folder=_SCRIPTS, literal=ascii)
    try:
        if (folder / _FILE).exists() and not (folder / _FILE).read_bytes().startswith(_MARK.encode()):
            raise UserError(f"{folder / _FILE} is in the way, and torchscrub did not write it.")
        (folder / _SCRIPTS).mkdir(parents=True, exist_ok=True)
        for earlier in (folder / _SCRIPTS).glob("issue_*.py"):
            earlier.unlink()
        for test in tests:
            (folder / _SCRIPTS / f"{test.name}.py").write_text(test.script, "utf-8")
        (folder / _FILE).write_text(text, "utf-8")
    except OSError as error:
        raise UserError(f"Cannot write the tests to {folder}: {error.strerror}.") from error
    return len(tests), len(scripts) - len(tests)


def fails_by_itself(proven: Proven, store: Store) -> bool:
    """A test has only the exit code and a time limit to go by. A memory hog would take the machine with it."""
    showing = [run for run in store.runs.of_script(proven.script) if proven.outcome(run) == Outcome.BUG]
    return not proven.observing and all(not run.succeeded and run.limit in (None, Limit.TIME) for run in showing)


def name_of(key: IssueKey, shares_number: bool) -> str:
    return f"issue_{key.number}" + f"_{re.sub('[^A-Za-z0-9]', '_', key.repo)}" * shares_number


def _test(proven: Proven, title: str, url: str, shares_number: bool) -> _Test:
    finding, correct = proven.finding, proven.symptom.correct_error
    name = name_of(finding.key, shares_number)
    arguments = {
        "packages": sorted(needed_modules(proven.script)),
        "cuda": finding.measured.gpus > 0,
        "raises": correct and [correct.type, correct.message.strip().partition("\n")[0][:40]],
    }
    about = one_line(f"{title} {url or finding.key}")
    given = {key: value for key, value in arguments.items() if value}
    return _Test(name, about, finding.verdict.still_broken, proven.is_flaky, proven.script, given)
