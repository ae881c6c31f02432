"""Tells the user which releases would turn a "between" into an "in"."""

from collections.abc import Iterator, Sequence

from pipeline.actions.spans import narrowing
from pipeline.config import Config
from pipeline.environments.installer import Installer, release_of
from pipeline.quantities import counted
from store.findings import Verdict
from store.issues import IssueKey
from store.store import Store

_MOST = 4
_NARROW = "would narrow where a bug began or ended"


def advice(store: Store, keys: Sequence[IssueKey], config: Config) -> Iterator[str]:
    installed = [release_of(built.name) for built in Installer(config, lambda _: None).installed()]
    decided = set(store.findings.keys([verdict for verdict in Verdict if verdict.decided])).intersection(keys)
    findings = store.findings.get(sorted(decided))
    counts = narrowing(findings, installed).most_common()

    def listed(wanted: list[tuple[str, int]]) -> str:
        return ", ".join(f"{release} ({counted(issues, 'issue')})" for release, issues in wanted[:_MOST])

    if at_hand := [(release, issues) for release, issues in counts if release in installed]:
        yield f"Installed releases that {_NARROW}: {listed(at_hand)}. Add them to --releases."
    if missing := [(release, issues) for release, issues in counts if release not in installed]:
        command = " ".join(["torchscrub envs add", *(release for release, _ in missing[:_MOST])])
        yield f"Releases that {_NARROW}: {listed(missing)}. Run: {command}"
