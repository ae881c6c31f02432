"""The commits of a clone that a bisection walks over."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pipeline.environments.source_trees import PACKAGES, is_source
from pipeline.errors import UserError
from pipeline.history.clone import Clone, GitError, read_message
from store.culprits import Commit

_SECONDS = 300  # for one command. A release's log with its files takes a few
_NIGHTLY_TITLE = re.compile(r"nightly release \(([0-9a-f]{7,40})\)")
_REVERTS_COMMIT = re.compile(r"This reverts commit ([0-9a-f]{40})")
_MAINS = ("main", "upstream/main", "origin/main")
# What is compiled into a build, or steers that.
_NATIVE = (*PACKAGES, "aten", "c10", "caffe2", "cmake", "third_party", "tools", "CMakeLists.txt", "setup.py")


@dataclass(frozen=True)
class Step:
    commit: Commit
    undoes: str  # the commit that it reverts, or ""
    files: tuple[str, ...]

    @property
    def changes_python(self) -> bool:
        return any(map(is_source, self.files))

    @property
    def changes_native(self) -> bool:
        """torchgen is Python that writes C++."""
        shipped = [file for file in self.files if file.split("/")[0] in _NATIVE and not file.endswith((".md", ".pyi"))]
        return any(not is_source(file) or file.startswith("torchgen/") for file in shipped)

    def takes_back(self, other: "Step") -> bool:
        is_opposite = self._shares_pull(other) and self.commit.reverts != other.commit.reverts
        return is_opposite or self.undoes == other.commit.id

    def repeats(self, other: "Step") -> bool:
        return self._shares_pull(other) and self.commit.reverts == other.commit.reverts

    def _shares_pull(self, other: "Step") -> bool:
        return self.commit.pull is not None and self.commit.pull == other.commit.pull


class Commits:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).expanduser()
        self._clone = Clone(folder, _SECONDS)
        self.tags = self._clone.tags

    def _git(self, *arguments: str, fine: tuple[int, ...] = (0,)) -> str:
        self._clone.start_clock()
        try:
            return self._clone.git(*arguments, fine=fine).strip()
        except GitError as error:
            raise UserError(f"github.clone: git cannot read {self.folder}. {error}") from error

    def refuse_shallow(self) -> None:
        if self._git("rev-parse", "--is-shallow-repository") == "true":
            raise UserError(
                f"github.clone: {self.folder} is a shallow clone, and lacks the commits between releases. "
                "Run this in it: git fetch --unshallow --tags"
            )

    def contents(self) -> str:
        """Changes when a fetch has brought what a search can lack: a tag, or the branch of the nightlies."""
        nightly = self._git("for-each-ref", "--format=%(refname)", "refs/heads/nightly", "refs/remotes/*/nightly")
        return self._git("for-each-ref", "refs/tags/v*") + nightly

    def find(self, name: str) -> str | None:
        return self._git("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", fine=(0, 1)) or None

    def branch_point(self, one: str, other: str) -> str | None:
        """The last commit that both have."""
        return self._git("merge-base", one, other, fine=(0, 1)) or None

    def branch_days(self, before: str, after: str) -> tuple[date, date] | None:
        """When the two releases left main."""
        if not self.tags.issuperset((f"v{before}", f"v{after}")):
            return None
        first = self.branch_point(f"v{before}", f"v{after}")
        # A main that is behind, as a local one or a fork's often is, meets the release too early.
        meetings = [self.branch_point(main, f"v{after}") for main in _MAINS if self.find(main)]
        last = max(map(self._day, filter(None, meetings)), default=None)
        return (self._day(first), last) if first and last else None

    def _day(self, commit: str) -> date:
        return date.fromisoformat(self._git("log", "-1", "--format=%cs", commit, "--"))

    def on_main(self, nightly_commit: str) -> str | None:
        """A nightly is built from a commit on a branch of its own, whose title names the one on main."""
        if not self.find(nightly_commit):
            return None
        named = _NIGHTLY_TITLE.search(self._git("log", "-1", "--format=%s", nightly_commit, "--"))
        return self.find(named[1]) if named else None

    def steps(self, start: str, end: str) -> list[Step]:
        """The commits after ``start`` up to ``end``, oldest first. A merge counts as one."""
        options = ["--first-parent", "--reverse", "--name-only", "--no-renames", "--format=%x00%H %B%x00"]
        parts = self._git("log", *options, f"{start}..{end}", "--").split("\0")[1:]
        steps = []
        for record, files in zip(parts[::2], parts[1::2], strict=True):
            commit, _, message = record.partition(" ")
            changes, undone = read_message(commit, message, {}), _REVERTS_COMMIT.search(message)
            pull, lands = (changes[0].pull, changes[0].lands) if changes else (None, True)
            described = Commit(commit, message.partition("\n")[0][:300], pull, not lands)
            steps.append(Step(described, undone[1] if undone else "", tuple(filter(None, files.splitlines()))))
        return steps
