"""Reads a local clone of PyTorch: which pull requests came between two releases, and what they changed."""

import ast
import re
import subprocess
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from minimize import parsing
from pipeline.errors import UserError

# A cherry-pick adds its own number after the original's.
_NUMBERS = re.compile(r"\(#(\d{1,12})\)(?: \(#\d+\))*\s*$")
_TRAILER = re.compile(r"^Pull Request resolved: \S+/pull/(\d{1,12})", re.MULTILINE)
_WRAPPED = re.compile(r'^(?:\[[^\]]*\]:? *)*(Revert|Back out|Reapply|Reland):? "(.*)"[^"]*$')
_REVERTED = re.compile(r"^Reverted \S+/pull/(\d{1,12})", re.MULTILINE)
_REVERTS_COMMIT = re.compile(r"This reverts commit ([0-9a-f]{40})")
_SOURCES = ("torch", "aten", "c10", "functorch")


class GitError(Exception):
    """git failed, or ran out of time."""


@dataclass(frozen=True)
class CommitRange:
    """The changes that one release has and an older one lacks."""

    bad: str  # the tags
    good: str
    messages: dict[int, str]  # by pull request: only those that are in the newer release to stay
    commits: dict[str, int]  # the pull request of each of their commits


@dataclass(frozen=True)
class _Change:
    commit: str
    pull: int
    lands: bool  # False for a revert
    message: str


class Clone:
    def __init__(self, folder: str, seconds: float) -> None:
        self._folder, self._seconds = Path(folder).expanduser(), seconds
        self._spans: dict[tuple[str, str], CommitRange | None] = {}
        self.start_clock()
        try:
            self.tags = frozenset(self.git("tag", "--list", "v*").split())
        except GitError as error:
            raise UserError(f"github.clone: cannot read {self._folder} with git. {error}") from error

    def start_clock(self) -> None:
        """From now, git has the time for one issue."""
        self._deadline = time.monotonic() + self._seconds

    def span(self, bad: str, good: str) -> CommitRange | None:
        """None if the clone lacks a tag of these releases, or is too slow."""
        tags = (f"v{bad}", f"v{good}")
        if tags not in self._spans:
            try:
                self._spans[tags] = self._span(*tags) if self.tags.issuperset(tags) else None
            except GitError:
                self._spans[tags] = None
        return self._spans[tags]

    def touching(self, span: CommitRange, files: Collection[str]) -> set[int | None]:
        """The pull requests that changed ``files``. None stands for any other commit."""
        commits = self.git("log", "--no-merges", "--format=%H", f"{span.bad}..{span.good}", "--", *files).split()
        return {span.commits.get(commit) for commit in commits}

    def removing(self, span: CommitRange, text: str) -> set[int] | None:
        """The pull request that took ``text`` out of torch's source for good. None if it never was in there."""
        files = self._files_with(text, span.bad, _SOURCES)
        if not files:
            return None
        if self._files_with(text, span.good, files):
            return set()
        last = self.git("log", "-1", "--format=%H", f"-S{text}", f"{span.bad}..{span.good}", "--", *files).strip()
        return {span.commits[last]} if last in span.commits else set()

    def rewriting(self, span: CommitRange, file: str, function: str) -> set[int]:
        """The pull requests that blame names for lines of a function, as it is in the newer release."""
        if not self.git("ls-tree", span.good, "--", file):
            return set()
        try:
            tree = parsing.parse(self.git("show", f"{span.good}:{file}"))
        except SyntaxError:
            return set()
        found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == function]
        if len(found) != 1:  # with many a `forward` in the file, the traceback does not say which
            return set()
        lines = f"-L{found[0].lineno},{found[0].end_lineno}"
        blame = self.git("blame", "--porcelain", "-w", lines, f"{span.bad}..{span.good}", "--", file)
        return {
            span.commits[commit_id]
            for commit_id in re.findall(r"(?m)^[0-9a-f]{40}", blame)
            if commit_id in span.commits
        }

    def _files_with(self, text: str, tag: str, paths: Collection[str]) -> list[str]:
        found = self.git("grep", "-lIF", "-e", text, tag, "--", *paths, fine=(0, 1))
        return [line.removeprefix(f"{tag}:") for line in found.splitlines()]

    def _span(self, bad: str, good: str) -> CommitRange:
        newer = self._changes(f"{bad}..{good}")
        # One that the range first reverts was there before. The older release's own branch has the last word.
        in_bad = {change.pull: not change.lands for change in reversed(newer)}
        in_bad |= {change.pull: change.lands for change in self._changes(f"{good}..{bad}")}
        in_good = {change.pull: change.lands for change in newer}
        landed = [change for change in newer if change.lands and in_good[change.pull] and not in_bad[change.pull]]
        messages: dict[int, str] = {}
        for change in landed:
            messages[change.pull] = f"{messages.get(change.pull, '')}\n{change.message}"
        return CommitRange(bad, good, messages, {change.commit: change.pull for change in landed})

    def _changes(self, commits: str) -> list[_Change]:
        """Oldest first."""
        changes: list[_Change] = []
        by_commit: dict[str, _Change] = {}
        for record in self.git("log", "-z", "--topo-order", "--reverse", "--format=%H %B", commits, "--").split("\0"):
            commit, _, message = record.partition(" ")
            found = read_message(commit, message, by_commit)
            changes += found
            by_commit |= {commit: found[0]} if found else {}
        return changes

    def git(self, *arguments: str, fine: tuple[int, ...] = (0,)) -> str:
        # A partial clone would fetch what it lacks, and drafting makes no network call.
        command = ["git", "-C", str(self._folder), "--literal-pathspecs", "-c", "protocol.allow=never", *arguments]
        try:
            done = subprocess.run(command, capture_output=True, timeout=max(0.0, self._deadline - time.monotonic()))
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(getattr(error, "strerror", "It took too long.")) from error
        if done.returncode not in fine:
            raise GitError(done.stderr.decode(errors="replace").strip())
        return done.stdout.decode(errors="replace")


def read_message(commit: str, message: str, earlier: dict[str, _Change]) -> list[_Change]:
    """What a commit does to which pull requests. A revert may be a pull request of its own."""
    title = message.partition("\n")[0]
    inner, lands = title, True
    while wrapped := _WRAPPED.match(inner):
        inner, lands = wrapped[2], lands != (wrapped[1] in ("Revert", "Back out"))
    changes = []
    if inner != title and (named := _NUMBERS.search(inner) or _REVERTED.search(message)):
        changes.append(_Change(commit, int(named[1]), lands, ""))
    elif (named := _REVERTS_COMMIT.search(message)) and (undone := earlier.get(named[1])):
        changes.append(_Change(commit, undone.pull, not undone.lands, ""))
    own = _TRAILER.search(message) or _NUMBERS.search(title)
    if own and all(int(own[1]) != change.pull for change in changes):
        # The title of a revert quotes another's, which may say what that one fixed.
        changes.append(_Change(commit, int(own[1]), True, message if lands else message.removeprefix(title)))
    return changes
