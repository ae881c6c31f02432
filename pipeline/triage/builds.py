"""Finds the builds of torch that a text names, and whether it says that the bug shows on each."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date

from packaging.version import Version

from pipeline.environments import history
from pipeline.environments.versions import plain, series
from pipeline.text.cues import Cue
from pipeline.text.sentences import clauses, sentences

_NUMBER = r"v?[0-2]\.\d{1,2}(?:\.\d{1,2})?(?:a0|rc\d{1,2}|\.dev\d{8})?(?!\.?\d)"
_NUMBERS = rf"{_NUMBER}(?:(?:\+\w{{1,20}})?(?:,? (?:and|or|to) |, |/){_NUMBER}){{0,8}}"
_ONE_NUMBER = re.compile(_NUMBER)

_VERSION_LINE = Cue(
    "torch's line in a dump of the environment",
    rf"torch version[^:\n]{{0,20}}:[ *`]{{0,9}}({_NUMBER})",
    matches=("PyTorch version: 2.6.0a0+git1234abc", "- PyTorch Version (e.g., 1.0): **1.7**"),
    misses=("PyTorch version: N/A", "Python version: 2.7"),
)
_TORCH_VERSION = Cue(
    "a version after torch's name",
    rf"(?<![\w/-])(?:(?:py|lib)?torch(?:\.__version__)?|pt)(?:[ :=`'\"*(-]|versions?|nightly|is){{0,12}}({_NUMBERS})",
    matches=("torch==2.4.1", "PyTorch nightly 2.6.0.dev20241101", "My torch version is 1.13"),
    misses=("torchvision 0.19", "rotary-torch 0.3.1", "torch 12.1"),
)
_BARE_VERSION = Cue(
    "a version with no name, which is torch's if nothing else is named",
    r"(?:^|\b(?:on|in|with|since|from|as of|(?:up|down)(?:grad|dat)\w{1,3} to) (?:version |release )?)"
    rf"({_NUMBERS})(?! ?(?:%|x\b|[gmk]i?b\b|m?s\b|e-|sec|min|hour|times))",
    matches=("It broke in 2.4", "after upgrading to v2.5.1", "2.3 is fine"),
    misses=("with numpy 2.1", "done in 1.5 seconds", "with 2.5 GB free", "set it to 2.0"),
)
_AND_LATER = Cue(
    "a version is only where it began",
    rf"\b(?:since|as of|(?:start|beg[aiu]n|introduc|regress)\w{{0,4}} (?:in|with|from)) (?:\w+ ){{0,2}}{_NUMBER}"
    rf"|{_NUMBER}(?:\+(?!\w)| onwards?| or (?:later|newer))",
    matches=("Broken since 2.4", "It started in PyTorch 2.4", "on 2.4+"),
    misses=("Broken on 2.4", "on 2.4.0+cpu"),
)
_MAIN = Cue(
    "a build of main",
    r"\b(?:on|in|with|from|using) (?:the )?(?:(?:latest|current|recent|today's|a) )?(?:(?:py)?torch )?"
    r"(?:main|master|nightl(?:y|ies)|trunk)"
    r"(?= ?(?:$|[^\w /-])| (?:branch|builds?|too|as|at|and|or|it|the|this|i|with|when|now|today|\w+s)\b(?<!process))",
    matches=("It fails on main.", "with the latest nightly build", "On master it hangs"),
    misses=("in the main process", "on the main thread", "in main_worker", "on the master node"),
)
_MAIN_AS_VERSION = Cue(
    "main or a commit, given as the version",
    r"\b(?:main|master|nightl(?:y|ies)|trunk|viable/strict|[0-9a-f]{9,40})\b",
    matches=("main", "Built at 0a1b2c3d4e"),
    misses=("the latest release", "see the domain"),
)
_OUTCOME = Cue(
    "a word for failing or for working, with its negation",
    r"\b(?P<negated>(?:not|no|never|without) (?:\w+ ){0,2}?)?"
    r"(?:(?P<fails>fail|br[eo]a?k|crash|regress|hangs?\b|seg\w{0,10}fault|\w{0,30}error|bug\b|wrong|incorrect|raise"
    r"|throw|repro|happen|occur|persist|show|appear|issue|problem)"
    r"|(?:work(?:s|ed|ing)?|(?<!ward )pass(?:es|ed)|fine|ok|okay|fixed|succeed(?:s|ed)?|correct(?:ly)?)\b)",
    matches=("It broke", "It doesn't work", "no error there"),
    misses=("I use two workers", "in both backward passes"),
)
_LONGEST_PROSE = 10_000  # what comes later is a pasted log
_START_OF_VERSIONS = 200  # an answer to "Versions" that is no dump of the environment is this short
_FIRST_NUMBER = re.compile(rf"(?<![\w.=-])({_NUMBER})")


@dataclass(frozen=True)
class ReportedBuild:
    number: str | None  # as it was written; None for main
    fails: bool | None = None  # None if the text says neither
    and_later: bool = False  # as in "since 2.4": the writer may have had any later release

    @property
    def is_series(self) -> bool:
        """Whether it was written like "2.4", which may be any 2.4.x."""
        return self.number is not None and self.number.count(".") == 1

    def release_on(self, day: date | None) -> str | None:
        """Its plain version, for a text written on that day."""
        if self.number:
            return plain(self.number)
        return history.main_on(day) if day else None


def newest_build(builds: Iterable[ReportedBuild], day: date | None) -> ReportedBuild | None:
    """Main counts as the newest if there is no day to place it by."""

    def order(build: ReportedBuild) -> tuple[bool, Version, bool]:
        release = build.release_on(day)
        return release is None, Version(release or "0"), build.and_later

    return max(builds, key=order, default=None)


def stated_build(text: str) -> ReportedBuild | None:
    """The first that a dump of the environment, or else any line, gives as torch's version."""
    lowered = text.lower()
    found = _VERSION_LINE.search(lowered) or _TORCH_VERSION.search(lowered)
    return ReportedBuild(_ONE_NUMBER.findall(found[1])[0]) if found else None


def build_under_versions(section: str) -> ReportedBuild | None:
    """What the template's section on versions gives. There a bare number or "main" can only mean torch's."""
    if stated := stated_build(section):
        return stated
    start = section[:_START_OF_VERSIONS].lower()
    for number in _FIRST_NUMBER.findall(start):
        if history.released_on(number):
            return ReportedBuild(number)
    return ReportedBuild(None) if _MAIN_AS_VERSION.search(start) else None


def builds_in(prose: str, day: date | None) -> list[ReportedBuild]:
    """In the order of the text, which was written on ``day``."""
    builds: list[ReportedBuild] = []
    previous: bool | None = None
    for sentence in sentences(prose[:_LONGEST_PROSE]):
        parts = clauses(sentence)
        for clause, fails in zip(parts, _outcomes(parts, previous), strict=True):
            builds += _builds_of(clause, fails, day)
            previous = fails
    return builds


def _says_it_fails(clause: str) -> bool | None:
    """By the last such word: "the error is fixed" is about working, and "the correct input fails" is not."""
    words = list(_OUTCOME.regex.finditer(clause))
    if not words:
        return None
    return bool(words[-1]["fails"]) != bool(words[-1]["negated"])


def _outcomes(parts: list[str], previous: bool | None) -> list[bool | None]:
    """For each clause. One that is silent goes with the next ("on 2.4, it fails"), or else with the one before."""
    own: list[bool | None] = []
    for clause in parts:
        fails = _says_it_fails(clause)
        if fails is None and previous is not None and clause.startswith("not "):  # "works on 2.3 but not on 2.4"
            fails = not previous
        own.append(fails)
        previous = fails
    outcomes: list[bool | None] = []
    for index, fails in enumerate(own):
        nearest = (fails, *own[index + 1 : index + 2], *outcomes[-1:])
        outcomes.append(next((said for said in nearest if said is not None), None))
    return outcomes


def _builds_of(clause: str, fails: bool | None, day: date | None) -> Iterator[ReportedBuild]:
    named = _ONE_NUMBER.findall(" ".join(_TORCH_VERSION.regex.findall(clause)))
    bare = _ONE_NUMBER.findall(" ".join(_BARE_VERSION.regex.findall(clause)))
    numbers = named + [number for number in bare if _existed(number, day)]
    and_later = bool(numbers and _AND_LATER.search(clause))
    for number in dict.fromkeys(numbers):
        yield ReportedBuild(number, fails, and_later)
    if _MAIN.search(clause):
        yield ReportedBuild(None, fails)


def _existed(number: str, day: date | None) -> bool:
    """Whether torch had such a series by then, if only as a nightly."""
    if day is None:
        return history.released_on(number) is not None
    newest = series(history.main_on(day))
    return series(number) == newest or (series(number) < newest and history.released_on(number) is not None)
