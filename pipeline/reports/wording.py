"""What the terminal and the Markdown report both say, before either lays it out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from pipeline.quantities import counted
from store.build_findings import Comparison
from store.finding_tables import Tally, Unlock
from store.findings import Finding, Verdict

# What a maintainer can act on comes first.
ORDER = (Verdict.FIXED, *(verdict for verdict in Verdict if verdict != Verdict.FIXED))

MEANINGS = {
    Verdict.FIXED: "the bug shows on an older release, and not on the current one",
    Verdict.REPRODUCES: "the bug shows on the current release",
    Verdict.FLAKY: "the bug shows in some runs",
    Verdict.NO_BASELINE: "passes now, but no release showed the bug",
    Verdict.DIFFERENT_ERROR: "fails, but not as reported",
    Verdict.INCONCLUSIVE: "runs, but nothing tells the bug from correct behaviour",
    Verdict.NEEDS_REVIEW: "the script waits for a maintainer to allow it",
    Verdict.NEEDS_HARDWARE: "needs hardware or a system that is not available here",
    Verdict.NEEDS_PACKAGES: "imports packages that are not installed",
    Verdict.NEEDS_FILES: "reads files that the issue does not include",
    Verdict.NEEDS_REPRODUCTION: "has no script, or does not say what goes wrong",
    Verdict.SCREENSHOT_ONLY: "the code is only in an image",
    Verdict.RECENTLY_CONFIRMED: "a recent comment confirms the bug",
    Verdict.NOT_ACTIONABLE: "closed, resolved, a duplicate or not a bug",
    Verdict.NOT_RUN: "has a script that was not run",
    Verdict.ERROR: "torchscrub itself failed",
}

_NEEDS = {Verdict.NEEDS_PACKAGES: "package", Verdict.NEEDS_HARDWARE: "hardware", Verdict.NO_BASELINE: "release"}
_MOST_NUMBERS = 8


@dataclass(frozen=True)
class Overview:
    """A small table. Cells are plain text, and may come from an issue."""

    title: str
    columns: tuple[str, ...]
    rows: list[tuple[str | int, ...]]


def overviews(tallies: Sequence[Tally], unlocks: Sequence[Unlock], most: int) -> list[Overview]:
    """Verdicts, fixes by release, and the ``most`` wanted packages, hardware and releases. None is empty."""
    return [overview for overview in (_verdicts(tallies), _fixes(tallies), _unlocks(unlocks, most)) if overview.rows]


def _verdicts(tallies: Sequence[Tally]) -> Overview:
    counts = Counter[Verdict]()
    for tally in tallies:
        counts[tally.verdict] += tally.issues
    title = f"{counted(counts.total(), 'issue')}"
    return Overview(title, ("Verdict", "Issues", "Meaning"), [(v, counts[v], MEANINGS[v]) for v in ORDER if counts[v]])


def _fixes(tallies: Sequence[Tally]) -> Overview:
    counts = Counter(
        {(tally.fixed_in, tally.strong): tally.issues for tally in tallies if tally.verdict == Verdict.FIXED}
    )
    releases = sorted({release for release, _ in counts}, key=lambda release: Version(release or "0"), reverse=True)
    rows: list[tuple[str | int, ...]] = [
        (release or "unknown", counts[release, True], counts[release, False]) for release in releases
    ]
    return Overview("Fixed, by release", ("Fixed in", "Strong", "Weak"), rows)


def _unlocks(unlocks: Sequence[Unlock], most: int) -> Overview:
    rows: list[tuple[str | int, ...]] = [
        (sort, unlock.need, unlock.issues)
        for verdict, sort in _NEEDS.items()
        for unlock in [unlock for unlock in unlocks if unlock.verdict == verdict][:most]
    ]
    return Overview("What would unlock the most issues", ("Missing", "Name", "Issues"), rows)


def build_overviews(comparisons: Sequence[Comparison]) -> list[Overview]:
    """For each nightly or own build, its verdicts beside those on releases."""
    rows: dict[str, list[tuple[str | int, ...]]] = {}
    for compared in comparisons:
        named = " ".join(f"#{number}" for number in compared.numbers[:_MOST_NUMBERS])
        named += " …" * (len(compared.numbers) > _MOST_NUMBERS)
        row = (compared.on_releases, compared.on_build, len(compared.numbers), named)
        rows.setdefault(compared.release, []).append(row)
    columns = ("On releases", "On this build", "Issues", "Which")
    return [Overview(build_title(release), columns, lines) for release, lines in rows.items()]


def build_title(build: str) -> str:
    return f"On torch {build}, which is not a release and proposes nothing"


def evidence(finding: Finding) -> str:
    """The gist of a finding beyond its verdict, in a few words."""
    if finding.verdict == Verdict.FIXED:
        return " ".join(
            filter(
                None,
                (finding.span.fixed_in and f"in {finding.span.fixed_in}", "" if finding.trust.strong else "(weak)"),
            )
        )
    if finding.verdict == Verdict.FLAKY and finding.measured.ratio:
        return "{} of {} runs".format(*finding.measured.ratio)
    if finding.verdict.still_broken:
        return f"since {finding.span.introduced_in}" if finding.span.introduced_in else ""
    return ", ".join(finding.blocked.needs) or ("stale" if finding.blocked.stale else "")
