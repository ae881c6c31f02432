"""Sweeps fixed issues twice: on the releases before each one's fix, and on all.

Each sweep has a temporary store, so the user's gets no issue, finding or proposal. Only the runs are read from and
saved to the user's store, which is how a backtest that was stopped goes on.
"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.backtest.cases import FixedIssue
from pipeline.backtest.results import BacktestedIssue
from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.execution.executor import open_executor
from pipeline.sweep.builds import releases_and_builds
from pipeline.sweep.options import SweepOptions
from pipeline.sweep.progress import Reporter
from pipeline.sweep.sweep import sweep
from store.culprits import Depth
from store.findings import Finding
from store.issues import Issue, IssueKey
from store.run_tables import RunTables
from store.runs import Run
from store.store import Store


class _SharedRuns(RunTables):
    def save(self, runs: Sequence[tuple[str, Run]], sweep: int | None = None) -> None:
        super().save(runs)  # in the user's store, that number names another sweep


def exact_releases(config: Config, requested: Sequence[str], address: str | None, reporter: Reporter) -> list[str]:
    """The releases that a sweep would use, oldest first."""
    with open_executor(config, say=reporter.say, address=address or config.sweep.address) as executor:
        executor.choose(requested, early=True)
        releases = [environment.release for environment in releases_and_builds(executor.ladder)[0]]
    if len(releases) < 2:
        raise UserError(
            f"A backtest needs a release before the fixes and one after, and has {', '.join(releases) or 'none'}. "
            "Name more with --releases."
        )
    return releases


def sweep_twice(
    store: Store,
    config: Config,
    cases: Sequence[FixedIssue],
    releases: Sequence[str],
    address: str | None,
    reporter: Reporter,
) -> tuple[BacktestedIssue, ...]:
    # A clone serves only to name the pull request in a comment, which takes time, and no comment is kept.
    github = config.github.model_copy(update={"clone": ""})
    config = config.model_copy(
        update={"github": github, "diagnosis": config.diagnosis.model_copy(update={"enabled": False})}
    )

    def findings_on(ladder: Sequence[str], issues: Sequence[Issue]) -> dict[IssueKey, Finding]:
        keys = [issue.key for issue in issues]
        options = SweepOptions(
            ladder, minimize=False, reverify=True, address=address, depth=Depth.RELEASE, hidden=(store.folder,)
        )
        with TemporaryDirectory(prefix="torchscrub-backtest-") as folder:
            temporary = Store(Path(folder))
            temporary.runs = _SharedRuns(store.database)
            temporary.issues.save(issues)
            result = sweep(temporary, config, keys, options, reporter=reporter)
            reporter.say(f"That made {result.runs:,} runs.")
            return {finding.key: finding for finding in temporary.findings.get(keys)}

    before: dict[IssueKey, Finding] = {}
    for ladder in sorted({case.releases_before for case in cases}, key=len):
        reporter.say(f"Before the fix, on torch {', '.join(ladder)}:")
        before |= findings_on(ladder, [case.issue for case in cases if case.releases_before == ladder])
    reporter.say(f"After the fix, on torch {', '.join(releases)}:")
    after = findings_on(releases, [case.issue for case in cases])
    return tuple(BacktestedIssue(case, before[case.issue.key], after[case.issue.key]) for case in cases)
