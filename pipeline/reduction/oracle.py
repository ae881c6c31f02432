"""The reducer's oracle: the same bug, and a pass wherever the original passed."""

import re
from dataclasses import dataclass, replace

from minimize.oracle import CheckResult
from pipeline.config.minimize import MinimizeConfig
from pipeline.execution import specs
from pipeline.reduction.endings import Ending, ending
from pipeline.sandbox.jobs import Runner
from pipeline.scripts import demands, safety
from pipeline.scripts.uncompiled import uncompiled
from pipeline.symptoms.outcomes import outcome
from store.findings import Outcome
from store.runs import Environment, Mode, Run
from store.symptoms import Symptom


@dataclass(frozen=True)
class RunSetting:
    """One way of running scripts."""

    sandbox: Runner
    environment: Environment
    mode: Mode = Mode.WARM
    eager: bool = False
    seconds: float | None = None
    seed_offset: int = 0  # added to the seed, and to any that the script sets
    gpus: int = 0  # for a script that asks for them. One that has lost its device runs warm, on the CPU

    def run(self, script: str, seed: int = 0) -> Run:
        gpus = self.gpus if specs.gpus_for(script, self.gpus) else 0
        text = uncompiled(script) if self.eager else script
        text = (
            re.sub(r"\bmanual_seed\((?=[\w(])(?!\w+=)", rf"\g<0>{self.seed_offset} + ", text)
            if self.seed_offset
            else text
        )
        job = specs.exact_job(text, self.environment, gpus, cold=self.mode == Mode.COLD)
        return self.sandbox([replace(job, seed=seed + self.seed_offset, seconds=self.seconds)])[0]


@dataclass(frozen=True)
class OracleCheck:
    """That a script ends as the original did, with at least ``needed`` of the first ``seeds`` seeds."""

    setting: RunSetting
    expected: Ending
    config: MinimizeConfig
    seeds: int = 1
    needed: int = 1
    listed: Symptom | None = None  # when the failure lists graph breaks or warnings: the one that must stay
    text_match: float = 1.0  # for `listed`

    def accepts(self, run: Run, script: str) -> bool:
        listing = self.listed is not None
        if run.fault and run.fault.may_pass:
            return False
        if self.listed and outcome(run, self.listed, self.text_match) != Outcome.BUG:
            return False
        return ending(run, script, listing).is_like(self.expected, self.config, listing)

    def __call__(self, script: str) -> CheckResult:
        hits = runs = 0
        while hits < self.needed <= hits + self.seeds - runs:
            run = self.setting.run(script, runs)
            runs += 1
            if self.accepts(run, script):
                hits += 1
            elif not run.succeeded and not hits and self.seeds > 1:
                break  # it is broken, not unlucky
        return CheckResult(hits >= self.needed, runs)


def concerns(script: str) -> frozenset[str]:
    """What the safety review holds against a script, without the line numbers that reducing changes."""
    return frozenset(f"{flag.rule}: {re.sub(r'line [0-9]+', '', flag.reason)}" for flag in safety.review(script))


@dataclass(frozen=True)
class SameBug:
    """A `minimize.oracle.Oracle`."""

    bug: OracleCheck
    eager: OracleCheck | None = None
    good: OracleCheck | None = None
    eager_first: bool = False  # it is so much cheaper that it should weed out broken candidates
    allowed: frozenset[str] = frozenset()  # the original's concerns, which a maintainer has accepted
    reseeded: OracleCheck | None = (
        None  # a control on other random values, since two unrelated results can agree by luck
    )

    @property
    def all_checks(self) -> list[OracleCheck]:
        order = (self.eager, self.bug, self.good) if self.eager_first else (self.bug, self.eager, self.good)
        return [check for check in (*order, self.reseeded) if check]

    @property
    def checks(self) -> int:
        return len(self.all_checks)

    def admits(self, script: str) -> bool:
        return concerns(script) <= self.allowed

    def check(self, script: str, index: int) -> CheckResult:
        check = self.all_checks[index]
        if check is self.reseeded and not demands.draws(script):
            return CheckResult(True, runs=0)
        if check.setting.eager and uncompiled(script) == script:
            return CheckResult(False, runs=0)  # with nothing compiled, it cannot both fail and pass
        return check(script)

    def observe(self, script: str) -> str:
        return replace(self.bug.setting, eager=True).run(script).stdout
