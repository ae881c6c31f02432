"""Finds the commit behind a change: by laying Python files over a build, or else with the user's build command."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pipeline.environments.overlay import open_overlays
from pipeline.environments.source_trees import read_commit
from pipeline.environments.wheels import Wheel
from pipeline.errors import UserError
from pipeline.history.bisections import Bisection
from pipeline.history.building import build_wheel
from pipeline.history.builds import Builds
from pipeline.history.commits import Commits, Step
from pipeline.notes import Code
from pipeline.verdict.binary_search import BinarySearch, Side
from store.runs import Environment

_MOST_SUSPECTS = 20
Tell = Callable[[str, int], Side]  # how a commit behaves, in the attempt of this number


@dataclass(frozen=True)
class _Found:
    position: int  # of the first commit on the far side
    undone_at: int | None


class CommitSearch:
    """For one bisection. A commit is named only if it and its parent were each seen twice on their side."""

    def __init__(self, bisection: Bisection, builds: Builds, commits: Commits) -> None:
        self._bisection, self._builds, self._commits = bisection, builds, commits
        self._settings = builds.config.history
        self._steps: list[Step] = []
        self._ids: list[str] = []  # by position: the branch point, and then the commit of each step
        self._tried: set[str] = set()  # the builds that were run

    def carry_out(self, nightlies: tuple[Wheel, Wheel] | None) -> None:
        culprit, commits = self._bisection.culprit, self._commits
        tags = (f"v{culprit.before}", f"v{culprit.after}")
        if lacking := [tag for tag in tags if tag not in commits.tags]:
            self._bisection.note(Code.TAG_MISSING(tag=lacking[0]))
            return
        start = commits.branch_point(*tags)
        if not start:
            self._bisection.note(Code.NO_COMMON_HISTORY(before=culprit.before, after=culprit.after))
            return
        # Up to the tag, not to its branch point: a fix may have been cherry-picked.
        self._steps = commits.steps(start, tags[1])
        self._ids = [start, *(step.commit.id for step in self._steps)]
        low, high = 0, len(self._steps)
        if culprit.nightlies:
            ends = [nightly.commit for nightly in culprit.nightlies]
            if all(end in self._ids for end in ends):
                low, high = map(self._ids.index, ends)
            elif not all(end and commits.find(end) for end in ends):
                self._bisection.note(Code.NIGHTLY_BRANCH_MISSING())
        while found := self._search(low, high, nightlies):
            if found.undone_at is None:
                self._bisection.culprit = replace(
                    self._bisection.culprit, commit=self._steps[found.position - 1].commit
                )
                return
            low, high, nightlies = found.undone_at, len(self._steps), None

    def _search(self, low: int, high: int, nightlies: tuple[Wheel, Wheel] | None) -> _Found | None:
        """The commits at ``low`` and ``high`` should differ."""
        python_alike = False
        with self._bases(nightlies, runs=(high - low).bit_length() + 4) as bases:
            for base in bases:
                with open_overlays(self._builds.config, base) as overlays:

                    def overlaid(commit: str, attempt: int) -> Side:
                        return self._side(overlays.lay(read_commit(self._commits.folder, commit)).environment, attempt)

                    ends = [overlaid(self._ids[position], 0) for position in (low, high)]
                    if ends == [Side.BEFORE, Side.AFTER]:
                        return self._bisect(low, high, overlaid, lambda step: step.changes_python)
                    python_alike = python_alike or ends[0] == ends[1] != Side.NEITHER
        if python_alike and not any(step.changes_native for step in self._steps[low:high]):
            self._bisection.note(Code.NOT_IN_RANGE())
            return None
        self._bisection.note(Code.NATIVE_CHANGE() if python_alike else Code.OVERLAY_UNFIT())
        if self._settings.build_command:
            with tempfile.TemporaryDirectory(prefix="torchscrub-builds-") as folder:
                built = partial(self._built, Path(folder))
                return self._bisect(low, high, built, lambda step: step.changes_python or step.changes_native)
        self._suspect([step for step in self._steps[low:high] if step.changes_native or not python_alike])
        return None

    @contextmanager
    def _bases(self, nightlies: tuple[Wheel, Wheel] | None, runs: int) -> Iterator[Iterator[Environment]]:
        """The nearest builds first, and of two the newer: Python that is older than its native code mostly works."""
        bisection, builds = self._bisection, self._builds

        def each(stack: ExitStack) -> Iterator[Environment]:
            for wheel in reversed(nightlies or ()):
                with suppress(UserError):
                    yield stack.enter_context(builds.installed(wheel, builds.host(bisection), runs))
            yield from map(builds.release, (bisection.culprit.after, bisection.culprit.before))

        with ExitStack() as stack:
            yield each(stack)

    def _bisect(self, low: int, high: int, tell: Tell, matters: Callable[[Step], bool]) -> _Found | None:
        """A commit that does not matter behaves as its parent does, and is not tried."""
        positions = [position for position in range(low + 1, high + 1) if matters(self._steps[position - 1])]
        if not positions:
            return None
        binary_search = BinarySearch(len(positions) - 1, self._settings.skips)  # the last behaves as `high` does
        while indexes := binary_search.next():
            [index] = indexes
            binary_search.report(index, side := tell(self._ids[positions[index]], 0))
            if side == Side.NEITHER:
                self._bisection.note(Code.COMMIT_SKIPPED(commit=self._ids[positions[index]][:10]))
        if binary_search.undecided:
            self._suspect(
                [self._steps[position - 1] for position in positions[binary_search.low + 1 : binary_search.high + 1]]
            )
            return None
        found, parent = positions[binary_search.high], positions[binary_search.low] if binary_search.low >= 0 else low
        if not self._differ(parent, found, tell, attempt=1):
            self._bisection.note(Code.NOT_CONFIRMED(commit=self._ids[found][:10]))
            return None
        return self._lasting(found, tell)

    def _differ(self, parent: int, child: int, tell: Tell, attempt: int) -> bool:
        return tell(self._ids[parent], attempt) == Side.BEFORE and tell(self._ids[child], attempt) == Side.AFTER

    def _lasting(self, found: int, tell: Tell) -> _Found:
        """What was taken back before the release is not why the release differs."""
        step, later = self._steps[found - 1], list(enumerate(self._steps[found:], found + 1))
        undoings = [position for position, other in later if other.takes_back(step)]
        relands = [position for position, other in later if other.repeats(step) and position > max(undoings or [0])]
        if undoings and relands and all(self._differ(relands[0] - 1, relands[0], tell, attempt) for attempt in (0, 1)):
            self._taken_back(found, undoings[0])
            return _Found(relands[0], None)
        # A reverted pull request often lands again in a form that is harmless, and then the revert stands.
        undone_at = next((position for position in undoings if tell(self._ids[position], 0) != Side.AFTER), None)
        if undone_at:
            self._taken_back(found, undone_at)
        return _Found(found, undone_at)

    def _taken_back(self, position: int, by: int) -> None:
        self._bisection.note(Code.TAKEN_BACK(commit=self._ids[position][:10], by=self._ids[by][:10]))
        self._bisection.culprit = replace(
            self._bisection.culprit, nightlies=None
        )  # they may be those of the first landing

    def _suspect(self, steps: Sequence[Step]) -> None:
        self._bisection.note(Code.COMMITS_LEFT(count=len(steps)))
        if len(steps) <= _MOST_SUSPECTS:
            self._bisection.culprit = replace(self._bisection.culprit, suspects=tuple(step.commit for step in steps))

    def _side(self, build: Environment, attempt: int) -> Side:
        if build.id not in self._tried:
            self._tried.add(build.id)
            self._bisection.count_build()
            self._builds.say(f"Trying {build.name}")
        [run] = self._builds.run([self._bisection], build, attempt)
        return self._bisection.side_of(run)

    def _built(self, folder: Path, commit: str, attempt: int) -> Side:
        self._builds.check_time()
        try:
            host = self._builds.host(self._bisection)
            if not (folder / commit).exists():
                self._builds.say(f"Building commit {commit[:10]}")
            wheel = build_wheel(commit, self._commits.folder, host.python, folder / commit, self._settings)
            with self._builds.installed(wheel, host, runs=1) as build:
                return self._side(build, attempt)
        except UserError as error:
            self._bisection.note(Code.BUILD_FAILED(commit=commit[:10], why=str(error)[:300]))
            return Side.NEITHER
