"""Which nightlies an index has between two releases. It lists only the latest, and keeps older ones for a time."""

import platform
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from urllib.parse import quote, urljoin, urlsplit

import requests
from packaging.utils import InvalidWheelFilename
from pypi_simple import NoSuchProjectError, PyPISimple, UnsupportedContentTypeError

from pipeline.environments import history
from pipeline.environments.versions import series
from pipeline.environments.wheels import Wheel
from pipeline.errors import UserError

_SECONDS = 30
_ASKED_AT_ONCE = 8
_ABSENT = (403, 404, 410)  # S3 answers 403 for a file that it does not have
_PASSWORD = re.compile(r"(?<=://)[^/@\s]*@")


class UnusableIndexError(UserError):
    """It may be usable again later."""


@dataclass(frozen=True)
class Days:
    """Both ends count."""

    first: date
    last: date

    def __iter__(self) -> Iterator[date]:
        return (self.first + timedelta(days) for days in range((self.last - self.first).days + 1))


def day_of(wheel: Wheel) -> date:
    day = history.built_on(str(wheel.version))
    assert day
    return day


def without_password(text: str) -> str:
    return _PASSWORD.sub("", text)


class NightlyIndex:
    def __init__(self, address: str) -> None:
        self._address = address
        self._name = f"The nightly index {without_password(address)}"
        self._present: dict[str, bool] = {}  # by address

    @cached_property
    def _listed(self) -> list[Wheel]:
        try:
            with PyPISimple(self._address) as index:
                files = index.get_project_page("torch", timeout=_SECONDS).packages
        except (NoSuchProjectError, UnsupportedContentTypeError):
            raise UnusableIndexError(f"{self._name} has no page for torch. Is the address right?") from None
        except requests.RequestException as error:
            raise self._unreachable(error) from error
        wheels = [Wheel(file.filename, file.url, self._address) for file in files]
        if nightlies := [wheel for wheel in wheels if _is_nightly(wheel)]:
            return nightlies
        raise UnusableIndexError(f"{self._name} lists no nightly of torch. Is it the index of releases?")

    def _unreachable(self, error: requests.RequestException) -> UnusableIndexError:
        return UnusableIndexError(f"{self._name} cannot be read: {without_password(str(error))}")

    def between(self, before: str, after: str, days: Days, python_version: str) -> list[Wheel]:
        """One for each of ``days`` that has any, oldest first."""
        suiting = [wheel for wheel in self._listed if wheel.suits(python_version)]
        if not suiting:
            made_for = ", ".join(sorted({wheel.made_for for wheel in self._listed}))
            python = python_version.rpartition(".")[0]
            raise UnusableIndexError(f"{self._name} has wheels for {made_for}, and torch {after} runs on {python}.")
        # A nightly has the number of the next release, until some days after that has branched.
        names = [before, *history.series_between(before, after), after]
        numbers = sorted({series(name) for name in names})
        wheels = {
            day_of(wheel): wheel
            for wheel in suiting
            if days.first <= day_of(wheel) <= days.last and numbers[0] <= wheel.version.release[:2] <= numbers[-1]
        }
        oldest = min(suiting, key=day_of)
        unlisted = [day for day in days if day < day_of(oldest)]
        with ThreadPoolExecutor(_ASKED_AT_ONCE) as pool:
            for wheel in pool.map(lambda day: self._unlisted(day, numbers, oldest), unlisted):
                wheels |= {day_of(wheel): wheel} if wheel else {}
        return [wheels[day] for day in sorted(wheels)]

    def _unlisted(self, day: date, numbers: list[tuple[int, int]], like: Wheel) -> Wheel | None:
        """Guesses its address from that of a listed one."""
        likeliest = series(history.main_on(day))
        near = sorted(numbers, key=lambda number: (number[0] != likeliest[0], abs(number[1] - likeliest[1])))[:3]
        python, abi, system = like.name.removesuffix(".whl").split("-")[-3:]
        local = f"+{like.version.local}" if like.version.local else ""
        for tag in dict.fromkeys((system, f"linux_{platform.machine()}")):  # the tag was plainer until late 2024
            for major, minor in near:
                name = f"torch-{major}.{minor}.0.dev{day:%Y%m%d}{local}-{python}-{abi}-{tag}.whl"
                for address in self._on_both_hosts(urljoin(like.place, quote(name))):
                    if self._has(address):
                        return Wheel(name, address, self._address)
        return None

    def _on_both_hosts(self, address: str) -> list[str]:
        """The index links to another host than its own, and an older wheel may be on either."""
        return list(dict.fromkeys([address, urljoin(self._address, urlsplit(address).path)]))

    def _has(self, address: str) -> bool:
        if address not in self._present:
            try:
                answer = requests.head(address, timeout=_SECONDS, allow_redirects=True)
                if answer.status_code not in _ABSENT:
                    answer.raise_for_status()
            except requests.RequestException as error:
                raise self._unreachable(error) from error
            self._present[address] = answer.ok
        return self._present[address]


def _is_nightly(wheel: Wheel) -> bool:
    try:
        return history.built_on(str(wheel.version)) is not None
    except InvalidWheelFilename:
        return False
