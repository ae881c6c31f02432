"""An action type that maintainers often reject stops being preselected.

The record is applied when proposals are read, and is never saved in them. So a rejection or a changed setting takes
effect at once, on all that is already drafted, and a type that earns its place back needs no sweep either.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from pipeline.config import Config
from store.outbox import Outbox
from store.proposals import Proposal
from store.store import Store


@dataclass(frozen=True)
class Distrust:
    reasons: dict[int, str]  # for each waiting proposal that would else be preselected, by id

    @property
    def sentences(self) -> list[str]:
        """One for each action type."""
        return sorted(set(self.reasons.values()))

    def applied_to(self, proposals: Iterable[Proposal]) -> list[Proposal]:
        """Copies to show and to choose from."""
        return [
            replace(proposal, preselected=False, why=self.reasons[proposal.id])
            if proposal.id in self.reasons
            else proposal
            for proposal in proposals
        ]


def distrust(store: Store, config: Config) -> Distrust:
    settings, outbox = config.actions.record, Outbox(store.database)
    sentences = {
        record.action: f"“{record.action.replace('_', ' ')}” is no longer preselected: maintainers rejected "
        f"{record.rejected:,} of the last {record.decided:,}, which is over {settings.rejected_share * 100:g}%."
        for record in outbox.rejections(max(settings.latest_decisions, settings.least_decisions))
        if record.decided >= settings.least_decisions and record.rejected / record.decided > settings.rejected_share
    }
    return Distrust({proposal: sentences[action] for proposal, action in outbox.preselected_among(sentences).items()})
