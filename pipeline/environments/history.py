"""Which torch releases exist and when they came out, known without asking any server."""

import tomllib
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from itertools import pairwise
from pathlib import Path

from pipeline.bundled import bundled
from pipeline.environments.versions import newest, series

# A release's branch is cut about this long before it comes out. From then on, main is the next release.
_BRANCH_CUT = timedelta(days=42)


@dataclass(frozen=True)
class _Series:
    name: str
    date: date
    issue: int | None = None


@cache
def _calendar() -> list[_Series]:
    table = tomllib.loads(bundled("configs/releases.toml").read_text(encoding="utf-8"))
    return [_Series(name, **facts) for name, facts in table.items()]


def released_on(release: str) -> date | None:
    return next((each.date for each in _calendar() if series(each.name) == series(release)), None)


def stable_on(day: date) -> str:
    """The newest release on that day."""
    return next((each for each in reversed(_calendar()) if each.date <= day), _calendar()[0]).name + ".0"


def main_on(day: date) -> str:
    """The version of a nightly of that day."""
    coming = next((each.name for each in _calendar() if each.date - _BRANCH_CUT > day), None)
    major, minor = series(_calendar()[-1].name)
    return f"{coming or f'{major}.{minor + 1}'}.0.dev{day:%Y%m%d}"


def filed_on(number: int) -> date | None:
    """About when pytorch/pytorch's issue of this number was filed."""
    marks = [(each.issue, each.date) for each in _calendar() if each.issue]
    for (low, start), (high, end) in pairwise(marks):
        if low <= number < high:
            return start + (end - start) * (number - low) / (high - low)
    return None


def remember_latest(home: Path, release: str) -> None:
    """Notes what an index gave for ``latest``, which may be newer than our calendar."""
    home.mkdir(parents=True, exist_ok=True)
    (home / "latest").write_text(release)


def newer_than(current: str, home: Path, today: date) -> str | None:
    """The newest release series that is known to exist, if ``current`` is older."""
    noted = [(home / "latest").read_text()] if (home / "latest").exists() else []
    latest = series(newest([stable_on(today), *filter(None, noted)]) or current)
    return "{}.{}".format(*latest) if latest > series(current) else None
