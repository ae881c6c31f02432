"""Bisects the nightlies between two releases, for many bisections at once.

Whenever a nightly is installed, every bisection that it could narrow is run on it. So each nightly is downloaded
once, however little disk there is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from pipeline.environments import history
from pipeline.environments.versions import series
from pipeline.environments.wheels import Wheel
from pipeline.errors import UserError
from pipeline.history.bisections import Bisection
from pipeline.history.builds import Builds, own_commit
from pipeline.history.commits import Commits
from pipeline.history.index import Days, NightlyIndex, UnusableIndexError, day_of, without_password
from pipeline.notes import Code
from pipeline.verdict.binary_search import BinarySearch, Side
from store.culprits import Nightly

# A nightly lags main by days, and without a clone the day of a branch cut is known only roughly.
_MARGIN = timedelta(days=14)
_USUAL_CYCLE = timedelta(days=120)  # at most, for a release that is newer than our calendar


@dataclass(eq=False)
class _Search:
    bisection: Bisection
    wheels: list[Wheel]
    binary_search: BinarySearch
    commits: dict[int, str] = field(default_factory=dict)  # what each nightly that was run says of itself

    def wants(self, wheel: Wheel) -> bool:
        return wheel in self.wheels and self.binary_search.wants(self.wheels.index(wheel))


class Nightlies:
    def __init__(self, builds: Builds, commits: Commits | None) -> None:
        self._builds, self._commits = builds, commits
        self._indexes: dict[str, NightlyIndex] = {}
        self._searches: dict[Bisection, _Search] = {}

    def prepare(self, bisections: Sequence[Bisection]) -> None:
        """Looks up the nightlies of each bisection. One that has none gets a note that says why."""
        for bisection in bisections:
            self._builds.check_time()
            try:
                wheels = self._wheels(bisection)
            except UnusableIndexError as error:
                bisection.note(Code.INDEX_UNUSABLE(why=error))
                bisection.is_cut_short = True
                continue
            if wheels:
                self._searches[bisection] = _Search(
                    bisection, wheels, BinarySearch(len(wheels), self._builds.config.history.skips)
                )

    def _wheels(self, bisection: Bisection) -> list[Wheel]:
        settings, before, after = self._builds.config.history, bisection.culprit.before, bisection.culprit.after
        uses_gpu = bisection.proven.finding.measured.gpus
        address = settings.cuda_index if uses_gpu else settings.index
        if not address:
            bisection.note(Code.NO_INDEX(setting="history.cuda_index" if uses_gpu else "history.index"))
            return []
        if series(before) == series(after):
            bisection.note(Code.ONE_BRANCH(before=before, after=after))
            return []
        index, days = self._indexes.setdefault(address, NightlyIndex(address)), self._days(before, after)
        wheels = index.between(before, after, days, self._builds.host(bisection).python_version)
        if not wheels:
            bisection.note(Code.NIGHTLIES_EXPIRED(first=days.first, last=days.last))
        return wheels

    def _days(self, before: str, after: str) -> Days:
        today = datetime.now(UTC).date()
        cuts = self._commits.branch_days(before, after) if self._commits else None
        last = cuts[1] if cuts else history.branch_cut_on(after) or today
        first = cuts[0] if cuts else history.branch_cut_on(before) or last - 2 * _USUAL_CYCLE
        return Days(first - _MARGIN, min(last + _MARGIN, today))

    def bisect(self, bisection: Bisection) -> tuple[Wheel, Wheel] | None:
        """Puts the two nightlies into the bisection's culprit, if it finds them, and returns their wheels."""
        search = self._searches.get(bisection)
        if not search:
            return None
        while positions := search.binary_search.next():
            self._try(search.wheels[positions[0]])
        return self._conclude(self._searches.pop(bisection))

    def _try(self, wheel: Wheel) -> None:
        searches = [search for search in self._searches.values() if search.wants(wheel)]
        self._builds.say(f"Trying the nightly {wheel.version}")
        try:
            runs = self._builds.run_on_wheel([search.bisection for search in searches], wheel)
        except UserError as error:
            for search in searches:
                search.binary_search.report(search.wheels.index(wheel), Side.NEITHER)
                why = without_password(str(error))[:300]
                search.bisection.note(Code.NIGHTLY_NOT_INSTALLED(day=day_of(wheel), why=why))
            return
        for search, run in zip(searches, runs, strict=True):
            position, side = search.wheels.index(wheel), search.bisection.side_of(run)
            search.binary_search.report(position, side)
            search.commits[position] = own_commit(run)
            search.bisection.count_build()
            if side == Side.NEITHER:
                search.bisection.note(Code.NIGHTLY_BROKEN(day=day_of(wheel)))

    def _conclude(self, search: _Search) -> tuple[Wheel, Wheel] | None:
        bisection, wheels, low, high = (
            search.bisection,
            search.wheels,
            search.binary_search.low,
            search.binary_search.high,
        )
        if low < 0 or high == len(wheels):
            if high < len(wheels):
                bisection.note(Code.BEFORE_NIGHTLIES(day=day_of(wheels[high])))
            elif low >= 0:
                bisection.note(Code.AFTER_NIGHTLIES(day=day_of(wheels[low])))
            # A download that failed may work another time.
            bisection.is_cut_short = Code.NIGHTLY_NOT_INSTALLED.is_in(bisection.culprit.notes)
            return None
        present = {day_of(wheel) for wheel in wheels}
        if missing := [day for day in Days(day_of(wheels[low]), day_of(wheels[high])) if day not in present]:
            bisection.note(Code.NIGHTLY_MISSING(days=", ".join(map(str, missing))))
        bisection.culprit = replace(
            bisection.culprit, nightlies=(self._nightly(search, low), self._nightly(search, high))
        )
        return wheels[low], wheels[high]

    def _nightly(self, search: _Search, position: int) -> Nightly:
        wheel, own = search.wheels[position], search.commits[position]
        on_main = self._commits.on_main(own) if self._commits and own else None
        return Nightly(str(wheel.version), day_of(wheel), on_main or own)
