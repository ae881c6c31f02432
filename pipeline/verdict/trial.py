"""One script and one symptom, measured across the ladder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.config.sweeping import VerdictConfig
from pipeline.verdict import outcomes
from pipeline.verdict.lab import Lab
from store.findings import Outcome, Repro, Symptom, SymptomKind
from store.runs import Run

# When the runs on one release differ, the first of these that any of them has is the release's outcome.
_PRECEDENCE = (Outcome.BUG, Outcome.OTHER_FAILURE, Outcome.PASS, Outcome.CANNOT_RUN)


@dataclass(frozen=True)
class Hypothesis:
    """That this symptom, in this script, is the reported bug."""

    repro: Repro
    symptom: Symptom
    doubt: str = ""  # why a fix that rests on it would be weak
    open_ended: bool = False  # it knows the wrong output only, so that any other output proves nothing


class Trial:
    def __init__(self, hypothesis: Hypothesis, lab: Lab, config: VerdictConfig) -> None:
        self.hypothesis, self.lab, self.config = hypothesis, lab, config
        self.script, self.symptom = hypothesis.repro.script, hypothesis.symptom
        self.cold = False
        self.passes = 1  # how many runs must pass before a release does
        self._runs: dict[int, dict[str, Run]] = {}

    def judge(self, run: Run) -> Outcome:
        return outcomes.outcome(run, self.symptom, self.config.text_match)

    def sample(self, places: Sequence[int], attempts: range = range(1), *, cold: bool = False) -> list[Outcome]:
        """Makes these attempts on each of ``places``, each attempt with a seed of its own."""
        wanted = [(place, attempt) for place in places for attempt in attempts]
        runs = self.lab.make([self.lab.job(self.script, *each, cold=cold or self.cold) for each in wanted])
        for (place, _), run in zip(wanted, runs, strict=True):
            self._runs.setdefault(place, {})[run.id] = run
        return [self.judge(run) for run in runs]

    def probe(self, places: Sequence[int]) -> list[Outcome]:
        self.sample(places)
        for start in range(1, self.passes, self.config.repeats):
            unsure = [place for place in places if self.outcome(place) == Outcome.PASS]
            self.sample(unsure, range(start, min(start + self.config.repeats, self.passes)))
        return [self.outcome(place) for place in places]

    def outcome(self, place: int) -> Outcome:
        return self.judge(self.run(place))

    def run(self, place: int) -> Run:
        """The run that decides the release's outcome."""
        if place not in self._runs:
            self.sample([place])
        return min(self._runs[place].values(), key=lambda run: _PRECEDENCE.index(self.judge(run)))

    def outcomes(self, place: int) -> list[Outcome]:
        return [self.judge(run) for run in self._runs[place].values()]

    def ratio(self, place: int) -> tuple[int, int]:
        """Runs that showed the bug, and runs that could have."""
        seen = self.outcomes(place)
        return seen.count(Outcome.BUG), len(seen) - seen.count(Outcome.CANNOT_RUN)

    @property
    def measured(self) -> dict[int, Outcome]:
        return {place: self.outcome(place) for place in sorted(self._runs)}

    def go_cold(self) -> None:
        """Starts over with new processes only, because forks behave differently."""
        self.cold = True
        self._runs.clear()

    def learn_wording(self, place: int) -> None:
        """Notes how the bug looks on a release that shows it, to know it where it is worded otherwise."""
        by_text = self.symptom.kind in (SymptomKind.EXCEPTION, SymptomKind.GRAPH_BREAK) and not self.symptom.exact
        if by_text and not self.symptom.seen:
            self.symptom = replace(self.symptom, seen=outcomes.failure(self.run(place)))
