"""Takes findings below the release, the most urgent first, and remembers each culprit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pipeline.config import Config
from pipeline.errors import SandboxError, StoppedError, UserError
from pipeline.execution.executor import Executor
from pipeline.history.builds import Builds
from pipeline.history.commit_search import CommitSearch
from pipeline.history.commits import Commits
from pipeline.history.nightlies import Nightlies
from pipeline.history.proven import proven_among
from pipeline.history.quests import Quest, quests_of, urgency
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
    quests = [quest for proven in proven_among(findings, config.verdict) for quest in quests_of(proven)]
    quests.sort(key=urgency)
    culprits = {quest: known.get((quest.proven.finding.key, quest.id)) for quest in quests}
    if depth != Depth.RELEASE:
        commits = Commits(config.github.clone) if config.github.clone else None
        settings = config.history.model_dump(include={"index", "cuda_index", "skips", "build_command"})
        means = digest(depth, settings, commits and commits.contents())
        releases = {environment.release for environment in executor.ladder}
        waiting = [
            quest
            for quest in quests
            if not _is_settled(culprits[quest], depth, means)
            and {quest.culprit.before, quest.culprit.after} <= releases
        ]
        left = list(waiting)
        with suppress(StoppedError):
            for quest in _pursue(waiting, Builds(executor, deadline), commits, depth):
                culprit = replace(quest.culprit, means="" if quest.is_cut_short else means)
                culprits[quest] = culprit = _better(culprit, culprits[quest])
                store.culprits.save(quest.proven.finding.key, quest.id, culprit)
                left.remove(quest)
        if left:
            executor.say(
                f"The time for bisecting below releases ran out. The next sweep goes on with the other {len(left):,}."
            )
    by_issue: dict[IssueKey, list[Culprit]] = {}
    for quest in sorted(quests, key=lambda quest: not quest.culprit.began):
        if found := culprits[quest]:
            by_issue.setdefault(quest.proven.finding.key, []).append(found)
    return [replace(finding, culprits=tuple(by_issue.get(finding.key, ()))) for finding in findings]


def _is_settled(culprit: Culprit | None, depth: Depth, means: str) -> bool:
    if not culprit:
        return False
    return bool(culprit.commit or (depth == Depth.NIGHTLY and culprit.nightlies) or culprit.means == means)


def _better(new: Culprit, old: Culprit | None) -> Culprit:
    """Nightlies expire, and what they once showed still holds."""
    is_worse = old and old.nightlies and not new.nightlies and not new.commit
    return replace(old, means=new.means) if old and is_worse else new


def _pursue(quests: Sequence[Quest], builds: Builds, commits: Commits | None, depth: Depth) -> Iterator[Quest]:
    nightlies, settings = Nightlies(builds, commits), builds.config.history
    if settings.index or settings.cuda_index:
        nightlies.prepare([quest for quest in quests if not quest.proven.is_flaky])
    for quest in quests:
        if quest.proven.is_flaky:
            quest.note(Code.TOO_FLAKY())
            yield quest
            continue
        try:
            wheels = nightlies.bisect(quest)
            if commits and depth == Depth.COMMIT:
                CommitSearch(quest, builds, commits).carry_out(wheels)
        except (UserError, SandboxError) as error:  # one bad issue never stops a sweep
            quest.note(Code.BISECTING_FAILED(cause=" ".join(str(error).split())[:300]))
            quest.is_cut_short = True
        yield quest
