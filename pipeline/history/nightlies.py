"""Bisects the nightlies between two releases, for many quests at once.

Whenever a nightly is there, every quest that it could narrow is run on it. So no quest asks for it later, and each is
downloaded once, however little disk there is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from pipeline.environments import history
from pipeline.environments.versions import series
from pipeline.environments.wheels import Wheel
from pipeline.errors import UserError
from pipeline.history.builds import Builds, own_commit
from pipeline.history.commits import Commits
from pipeline.history.index import Days, NightlyIndex, UnusableIndexError, day_of, without_password
from pipeline.history.quests import Quest
from pipeline.notes import Code
from pipeline.verdict.binary_search import BinarySearch, Side
from store.culprits import Nightly

# A nightly lags main by days, and without a clone the day of a branch cut is known only roughly.
_MARGIN = timedelta(days=14)
_USUAL_CYCLE = timedelta(days=120)  # at most, for a release that is newer than our calendar


@dataclass(eq=False)
class _Search:
    quest: Quest
    wheels: list[Wheel]
    bisection: BinarySearch
    commits: dict[int, str] = field(default_factory=dict)  # what each nightly that was run says of itself

    def wants(self, wheel: Wheel) -> bool:
        return wheel in self.wheels and self.bisection.wants(self.wheels.index(wheel))


class Nightlies:
    def __init__(self, builds: Builds, commits: Commits | None) -> None:
        self._builds, self._commits = builds, commits
        self._indexes: dict[str, NightlyIndex] = {}
        self._searches: dict[Quest, _Search] = {}

    def prepare(self, quests: Sequence[Quest]) -> None:
        """Looks up the nightlies of each quest. One that has none gets a note that says why."""
        for quest in quests:
            self._builds.check_time()
            try:
                wheels = self._wheels(quest)
            except UnusableIndexError as error:
                quest.note(Code.INDEX_UNUSABLE(why=error))
                quest.is_cut_short = True
                continue
            if wheels:
                self._searches[quest] = _Search(
                    quest, wheels, BinarySearch(len(wheels), self._builds.config.history.skips)
                )

    def _wheels(self, quest: Quest) -> list[Wheel]:
        settings, before, after = self._builds.config.history, quest.culprit.before, quest.culprit.after
        uses_gpu = quest.proven.finding.measured.gpus
        address = settings.cuda_index if uses_gpu else settings.index
        if not address:
            quest.note(Code.NO_INDEX(setting="history.cuda_index" if uses_gpu else "history.index"))
            return []
        if series(before) == series(after):
            quest.note(Code.ONE_BRANCH(before=before, after=after))
            return []
        index, days = self._indexes.setdefault(address, NightlyIndex(address)), self._days(before, after)
        wheels = index.between(before, after, days, self._builds.host(quest).python_version)
        if not wheels:
            quest.note(Code.NIGHTLIES_EXPIRED(first=days.first, last=days.last))
        return wheels

    def _days(self, before: str, after: str) -> Days:
        today = datetime.now(UTC).date()
        cuts = self._commits.branch_days(before, after) if self._commits else None
        last = cuts[1] if cuts else history.branch_cut_on(after) or today
        first = cuts[0] if cuts else history.branch_cut_on(before) or last - 2 * _USUAL_CYCLE
        return Days(first - _MARGIN, min(last + _MARGIN, today))

    def bisect(self, quest: Quest) -> tuple[Wheel, Wheel] | None:
        """Puts the two nightlies into the quest's culprit, if it finds them, and returns their wheels."""
        search = self._searches.get(quest)
        if not search:
            return None
        while positions := search.bisection.next():
            self._try(search.wheels[positions[0]])
        return self._conclude(self._searches.pop(quest))

    def _try(self, wheel: Wheel) -> None:
        searches = [search for search in self._searches.values() if search.wants(wheel)]
        self._builds.say(f"Trying the nightly {wheel.version}")
        try:
            runs = self._builds.run_on_wheel([search.quest for search in searches], wheel)
        except UserError as error:
            for search in searches:
                search.bisection.report(search.wheels.index(wheel), Side.NEITHER)
                why = without_password(str(error))[:300]
                search.quest.note(Code.NIGHTLY_NOT_INSTALLED(day=day_of(wheel), why=why))
            return
        for search, run in zip(searches, runs, strict=True):
            position, side = search.wheels.index(wheel), search.quest.side_of(run)
            search.bisection.report(position, side)
            search.commits[position] = own_commit(run)
            search.quest.count_build()
            if side == Side.NEITHER:
                search.quest.note(Code.NIGHTLY_BROKEN(day=day_of(wheel)))

    def _conclude(self, search: _Search) -> tuple[Wheel, Wheel] | None:
        quest, wheels, low, high = search.quest, search.wheels, search.bisection.low, search.bisection.high
        if low < 0 or high == len(wheels):
            if high < len(wheels):
                quest.note(Code.BEFORE_NIGHTLIES(day=day_of(wheels[high])))
            elif low >= 0:
                quest.note(Code.AFTER_NIGHTLIES(day=day_of(wheels[low])))
            # A download that failed may work another time.
            quest.is_cut_short = Code.NIGHTLY_NOT_INSTALLED.is_in(quest.culprit.notes)
            return None
        present = {day_of(wheel) for wheel in wheels}
        if missing := [day for day in Days(day_of(wheels[low]), day_of(wheels[high])) if day not in present]:
            quest.note(Code.NIGHTLY_MISSING(days=", ".join(map(str, missing))))
        quest.culprit = replace(quest.culprit, nightlies=(self._nightly(search, low), self._nightly(search, high)))
        return wheels[low], wheels[high]

    def _nightly(self, search: _Search, position: int) -> Nightly:
        wheel, own = search.wheels[position], search.commits[position]
        on_main = self._commits.on_main(own) if self._commits and own else None
        return Nightly(str(wheel.version), day_of(wheel), on_main or own)
