"""Which torch releases exist and when they came out, known without asking any server."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from itertools import pairwise
from pathlib import Path

from packaging.version import Version

from pipeline.bundled import bundled
from pipeline.environments.versions import newest, plain, series

REPOSITORY = "pytorch/pytorch"  # also taken to be that of an issue from a file that gave no URL
_BRANCH_CUT = timedelta(days=42)  # before a release for which the calendar has no such day
# How far the true cut may be from a scheduled day (it is made from viable/strict, which lags), and from an estimate.
_SCHEDULE_DOUBT, _ESTIMATE_DOUBT = timedelta(days=7), timedelta(days=14)
_PATCH_GAP = timedelta(days=42)  # the usual one, for a patch release that the calendar lacks
_CATCHING_UP = timedelta(days=7)  # packages that follow torch closely come out in the days after it


@dataclass(frozen=True)
class _Series:
    name: str
    patches: Sequence[date]
    released: date
    issue: int | None = None
    branch: date | None = None

    @property
    def cut(self) -> date:
        """From then on, main is the next release."""
        return self.branch or self.released - _BRANCH_CUT


@cache
def _calendar() -> list[_Series]:
    table = tomllib.loads(bundled("configs/releases.toml").read_text(encoding="utf-8"))
    return [_Series(name, facts.pop("patches", ()), facts.pop("date"), **facts) for name, facts in table.items()]


@cache
def _release_days() -> dict[str, date]:
    """By exact release, oldest first."""
    return {
        f"{entry.name}.{patch}": day
        for entry in _calendar()
        for patch, day in enumerate([entry.released, *entry.patches])
    }


def came_out_on(release: str) -> date | None:
    """The day of this very release: 2.9.1 has its own. None for a nightly, and for one that the calendar lacks."""
    return _release_days().get(plain(release))


def newest_release_on(day: date) -> str | None:
    """Such as 2.9.1. None before the calendar begins."""
    return newest(release for release, came_out in _release_days().items() if came_out <= day)


def released_on(release: str) -> date | None:
    """When the first release of its series came out."""
    return next((entry.released for entry in _calendar() if series(entry.name) == series(release)), None)


def branch_cut_on(release: str) -> date | None:
    """About when its series left main."""
    return next((entry.cut for entry in _calendar() if series(entry.name) == series(release)), None)


@dataclass(frozen=True)
class BranchWindow:
    """What landed on main before ``earliest`` is in the release. From ``latest`` on, only a cherry-pick is."""

    earliest: date
    latest: date


def branch_window(release: str) -> BranchWindow:
    entry = next((entry for entry in _calendar() if series(entry.name) == series(release)), None)
    if not entry:  # it is newer than the calendar
        return BranchWindow(_calendar()[-1].cut, date.max)
    doubt = _SCHEDULE_DOUBT if entry.branch else _ESTIMATE_DOUBT
    return BranchWindow(entry.cut - doubt, entry.cut + doubt)


def superseded_on(release: str) -> date | None:
    """When the next series came out."""
    return next((entry.released for entry in _calendar() if series(entry.name) > series(release)), None)


def series_before(release: str) -> tuple[int, int] | None:
    return max((series(entry.name) for entry in _calendar() if series(entry.name) < series(release)), default=None)


def series_between(older: str, newer: str) -> list[str]:
    """Such as 2.10 and 2.11, for 2.9.1 and 2.12.0."""
    return [entry.name for entry in _calendar() if series(older) < series(entry.name) < series(newer)]


def follows(older: str, newer: str) -> bool:
    """Whether it is known that no release came out between the two."""
    return (older, newer) in pairwise(_release_days())


def built_on(build: str) -> date | None:
    """The day in a nightly's version, such as 2.6.0.dev20241101."""
    try:
        return date.fromisoformat(str(Version(build).dev))
    except ValueError:
        return None


def day_of(release: str) -> date | None:
    """The day whose versions of other packages go with this build. None for one that is newer than the calendar."""
    version = Version(release)
    with suppress(ValueError):
        return date.fromisoformat(str(version.dev))  # a nightly
    known = next((entry for entry in _calendar() if series(entry.name) == series(release)), None)
    if not known:
        return None
    days = [known.released, *known.patches][: version.micro + 1]
    return days[-1] + (version.micro + 1 - len(days)) * _PATCH_GAP + _CATCHING_UP


def stable_on(day: date) -> str:
    """The first release of the newest series on that day."""
    released = [entry for entry in _calendar() if entry.released <= day]
    latest = released[-1] if released else _calendar()[0]
    return f"{latest.name}.0"


def main_on(day: date) -> str:
    """The version of a nightly of that day."""
    major, minor = series(_calendar()[-1].name)
    beyond_the_calendar = f"{major}.{minor + 1}"
    coming = next((entry.name for entry in _calendar() if entry.cut > day), beyond_the_calendar)
    return f"{coming}.0.dev{day:%Y%m%d}"


def filed_on(number: int) -> date | None:
    """About when pytorch/pytorch's issue of this number was filed."""
    marks = [(entry.issue, entry.released) for entry in _calendar() if entry.issue]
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
