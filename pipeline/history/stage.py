"""Takes findings below the release, the most urgent first, and remembers each culprit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pipeline.config import Config
from pipeline.errors import SandboxError, StoppedError, UserError
from pipeline.execution.executor import Executor
from pipeline.history.bisections import Bisection, bisections_of, urgency
from pipeline.history.builds import Builds
from pipeline.history.commit_search import CommitSearch
from pipeline.history.commits import Commits
from pipeline.history.nightlies import Nightlies
from pipeline.history.proven import proven_among
from pipeline.notes import Code
from store.culprits import Culprit, Depth
from store.findings import Finding
from store.issues import IssueKey, digest


def check_means(config: Config, depth: Depth) -> None:
    """Refuses, before anything runs, a depth that the settings cannot reach."""
    settings = config.history
    for name, address in (("index", settings.index), ("cuda_index", settings.cuda_index)):
        if address and depth != Depth.RELEASE and not address.startswith(("http://", "https://")):
            raise UserError(f"history.{name} must be an address that begins with https:// or http://.")
    if depth == Depth.NIGHTLY and not (settings.index or settings.cuda_index):
        raise UserError(
            "Bisecting nightlies needs the setting history.index: "
            "the wheel index that PyTorch's install page gives for them."
        )
    if depth == Depth.COMMIT:
        if not config.github.clone:
            raise UserError("Bisecting commits needs the setting github.clone: a clone of PyTorch, with its tags.")
        if not config.sandbox.enabled:
            raise UserError("Commits are bisected only in the sandbox, and sandbox.enabled is false.")
        Commits(config.github.clone).refuse_shallow()


def with_culprits(findings: Sequence[Finding], executor: Executor, depth: Depth, deadline: float) -> list[Finding]:
    """Each finding with all that is known by ``deadline``. At `Depth.RELEASE` that is what the store has."""
    store, config = executor.store, executor.config
    known = store.culprits.all()
    bisections = [bisection for proven in proven_among(findings, config.verdict) for bisection in bisections_of(proven)]
    bisections.sort(key=urgency)
    culprits = {bisection: known.get((bisection.proven.finding.key, bisection.id)) for bisection in bisections}
    if depth != Depth.RELEASE:
        commits = Commits(config.github.clone) if config.github.clone else None
        settings = config.history.model_dump(include={"index", "cuda_index", "skips", "build_command"})
        means = digest(depth, settings, commits and commits.contents())
        releases = {environment.release for environment in executor.ladder}
        waiting = [
            bisection
            for bisection in bisections
            if not _is_settled(culprits[bisection], depth, means)
            and {bisection.culprit.before, bisection.culprit.after} <= releases
        ]
        left = list(waiting)
        with suppress(StoppedError):
            for bisection in _pursue(waiting, Builds(executor, deadline), commits, depth):
                culprit = replace(bisection.culprit, means="" if bisection.is_cut_short else means)
                culprits[bisection] = culprit = _better(culprit, culprits[bisection])
                store.culprits.save(bisection.proven.finding.key, bisection.id, culprit)
                left.remove(bisection)
        if left:
            executor.say(
                f"The time for bisecting below releases ran out. The next sweep goes on with the other {len(left):,}."
            )
    by_issue: dict[IssueKey, list[Culprit]] = {}
    for bisection in sorted(bisections, key=lambda bisection: not bisection.culprit.began):
        if found := culprits[bisection]:
            by_issue.setdefault(bisection.proven.finding.key, []).append(found)
    return [replace(finding, culprits=tuple(by_issue.get(finding.key, ()))) for finding in findings]


def _is_settled(culprit: Culprit | None, depth: Depth, means: str) -> bool:
    if not culprit:
        return False
    return bool(culprit.commit or (depth == Depth.NIGHTLY and culprit.nightlies) or culprit.means == means)


def _better(new: Culprit, old: Culprit | None) -> Culprit:
    """Nightlies expire, and what they once showed still holds."""
    is_worse = old and old.nightlies and not new.nightlies and not new.commit
    return replace(old, means=new.means) if old and is_worse else new


def _pursue(
    bisections: Sequence[Bisection], builds: Builds, commits: Commits | None, depth: Depth
) -> Iterator[Bisection]:
    nightlies, settings = Nightlies(builds, commits), builds.config.history
    if settings.index or settings.cuda_index:
        nightlies.prepare([bisection for bisection in bisections if not bisection.proven.is_flaky])
    for bisection in bisections:
        if bisection.proven.is_flaky:
            bisection.note(Code.TOO_FLAKY())
            yield bisection
            continue
        try:
            wheels = nightlies.bisect(bisection)
            if commits and depth == Depth.COMMIT:
                CommitSearch(bisection, builds, commits).carry_out(wheels)
        except (UserError, SandboxError) as error:  # one bad issue never stops a sweep
            bisection.note(Code.BISECTING_FAILED(cause=" ".join(str(error).split())[:300]))
            bisection.is_cut_short = True
        yield bisection
