"""A made-up store the size of PyTorch's backlog, written through the same calls that a sweep uses."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice

from pipeline.actions.drafting import draft
from pipeline.config import Config
from pipeline.rules import FINDING_RULES
from store.diagnoses import Diagnosis, Duplicate, TorchLayer
from store.findings import Blocked, Finding, Flag, Inputs, Kind, Measured, Outcome, Reported, Span, Trust, Verdict
from store.issues import Author, Comment, Issue
from store.notes import Note
from store.observations import Raised
from store.repros import Repro
from store.runs import Environment, Mode, Run, RunKey
from store.store import Store
from store.symptoms import Symptom, SymptomKind

ISSUES, RUNS = 15_000, 200_000
REPO = "example/torch"
LADDER = ("1.13.1", "2.0.1", "2.1.2", "2.3.1", "2.4.1", "2.5.1", "2.6.0", "2.7.1", "2.8.0", "2.9.1", "2.10.0", "2.13.0")
_NOW = datetime(2026, 8, 1, tzinfo=UTC)
# Every third issue is decided, and the others go through these in turn.
_UNDECIDED = (
    *[Verdict.NOT_ACTIONABLE] * 4,
    *[Verdict.NEEDS_REPRODUCTION] * 2,
    *(Verdict.NEEDS_HARDWARE, Verdict.NEEDS_PACKAGES, Verdict.NEEDS_REVIEW),
    *(Verdict.RECENTLY_CONFIRMED, Verdict.INCONCLUSIVE),
)
_RUNS_EACH = RUNS // (ISSUES // 3)
_BATCH = 500
_NO_CODE = "made_up"


class _Inventor:
    def __init__(self) -> None:
        self.random = random.Random(0)
        words = ["".join(self.random.choices("etaoinshrdlucm", k=self.random.randint(2, 9))) for _ in range(5000)]
        self._text = " ".join(self.random.choices(words, k=400_000))

    def text(self, length: int) -> str:
        start = self.random.randrange(len(self._text) - length)
        return self._text[start : start + length].strip()

    def issue(self, number: int) -> Issue:
        opened = _NOW - timedelta(days=(ISSUES - number) / 6)
        module = f"module: area {int(self.random.paretovariate(0.5)) % 200}"
        labels = ("triaged", module, f"module: area {number % 200}", f"oncall: team {number % 12}")
        comments = tuple(Comment(self.text(500), Author("commenter"), opened) for _ in range(number % 7))
        made = Issue(REPO, number, self.text(70), self.text(4000), Author("reporter"), labels=labels)
        return replace(made, created_at=opened, updated_at=opened, comments=comments, comment_count=len(comments))

    def finding(self, number: int) -> tuple[Finding, list[Run]]:
        script = "import torch\n" + "".join(
            f"x{line} = torch.ones({number})  # {self.text(20)}\n" for line in range(20)
        )
        verdict, repro = _UNDECIDED[number % len(_UNDECIDED)], Repro.of(script, "the report")
        made = Finding(REPO, number, Kind.BUG, verdict, Note(_NO_CODE, text=self.text(100)), repro=repro)
        made = replace(made, measured=Measured(LADDER[-1]), inputs=Inputs(rules=FINDING_RULES))
        if number % 3 == 0:
            return self._decided(made, repro)
        needs = (f"package{number % 90}",) if verdict == Verdict.NEEDS_PACKAGES else ()
        flags = (Flag(3, "network", "it reaches the network"),) if verdict == Verdict.NEEDS_REVIEW else ()
        return replace(made, blocked=Blocked(flags, needs)), []

    def _decided(self, made: Finding, repro: Repro) -> tuple[Finding, list[Run]]:
        start = self.random.randrange(len(LADDER) - 2)
        end = self.random.randrange(start + 1, len(LADDER) + 8)
        tried = sorted({max(start - 1, 0), start, *(at for at in (end - 1, end) if at < len(LADDER)), len(LADDER) - 1})
        outcomes = tuple((LADDER[at], Outcome.BUG if start <= at < end else Outcome.PASS) for at in tried)
        error, runs = Raised("RuntimeError", self.text(90)), []
        for seed in range(_RUNS_EACH):
            release, outcome = outcomes[seed % len(outcomes)]
            run = Run(RunKey(repro.digest, release, Mode.WARM, seed, 0), release, release, 0, stdout=self.text(200))
            failed = replace(run, exit_code=1, errors=(error,), stderr=self.text(1500))
            runs.append(failed if outcome == Outcome.BUG else run)
        fixed = end < len(LADDER)
        finding = replace(
            made,
            verdict=Verdict.FIXED if fixed else Verdict.REPRODUCES,
            trust=Trust(strong=fixed and self.random.random() < 0.85),
            symptom=Symptom(self.random.choice(list(SymptomKind)), error.message, quoted=True, errors=(error,)),
            span=Span(LADDER[end] if fixed else None, LADDER[start] if start else None),
            reported=Reported(error=f"RuntimeError: {error.message}"),
            measured=Measured(
                LADDER[-1],
                outcomes,
                f"RuntimeError: {error.message}",
                signature=str(made.number % 2000),
                runs=tuple(run.id for run in runs),
            ),
        )
        return finding if fixed else replace(finding, diagnosis=self._diagnosis(made.number)), runs

    def _diagnosis(self, number: int) -> Diagnosis:
        """Every tenth names an earlier issue as having the same bug."""
        original = Duplicate(number % 900 + 3, self.text(70), True, True, self.text(60), self.text(90))
        is_duplicate = number % 10 == 0 and number > original.number
        return Diagnosis(self.random.choice(list(TorchLayer)), duplicates=(original,) * is_duplicate)


def fill(store: Store, config: Config) -> None:
    """Two sweeps: one that runs nothing, and one that decides."""
    inventor, numbers = _Inventor(), iter(range(1, ISSUES + 1))
    store.runs.save_environments(Environment(each, each, each, each, "", "3.11.9", "conda", ()) for each in LADDER)
    first, second = (store.sweeps.start(REPO, releases, _NOW) for releases in ((), LADDER))
    keys = []
    while batch := list(islice(numbers, _BATCH)):
        store.issues.save([inventor.issue(number) for number in batch])
        made = [inventor.finding(number) for number in batch]
        store.findings.save([Finding(*each.key, Kind.BUG, Verdict.NOT_RUN, Note(_NO_CODE)) for each, _ in made], first)
        store.runs.save([(each.repro.script, run) for each, runs in made if each.repro for run in runs], second)
        store.findings.save([each for each, _ in made], second)
        keys += [each.key for each, _ in made]
    for sweep in (first, second):
        store.sweeps.update(sweep, ISSUES, ISSUES, _NOW + timedelta(hours=sweep))
    draft(store, config, keys, _NOW)
