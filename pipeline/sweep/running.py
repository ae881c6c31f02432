"""The investigation of one issue, as work for a desk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.ci.stage import investigate_test, offer_trivial_fix, with_standalone_script
from pipeline.errors import StoppedError
from pipeline.execution.desks import Seat
from pipeline.execution.issue_runs import IssueRuns
from pipeline.execution.machine import Machine
from pipeline.execution.runs import IssueRunner, RunBuffer
from pipeline.proposers.brief import read_brief
from pipeline.proposers.proving import prove
from pipeline.proposers.settling import settle
from pipeline.scripts.demands import compiles
from pipeline.sweep.faults import our_fault
from pipeline.sweep.inputs import provisional
from pipeline.triage.triage import Case
from pipeline.verdict.scripted import investigate_scripts
from store.database import StoreError
from store.findings import Finding
from store.issues import IssueKey
from store.runs import Environment


@dataclass(frozen=True)
class Investigation:
    case: Case
    ladder: Sequence[Environment]
    layered: Sequence[Environment]  # the ladder with the allowed packages that its scripts import
    gpus: int  # the most that one script can have
    holds_gpus = False  # its runs do

    @staticmethod
    def of(case: Case, machine: Machine) -> "Investigation":
        if _is_plain(case, machine):
            return Investigation(case, machine.ladder, machine.ladder, machine.gpus)
        return Investigation(case, machine.ladder_with(()), machine.ladder_with(case.modules), machine.gpus)

    @staticmethod
    def must_wait(case: Case, machine: Machine) -> bool:
        """Whether `of` may have to wait for a probe, or for layers."""
        return machine.adds_packages(case.modules) or (machine.is_probing and not _is_plain(case, machine))

    @property
    def key(self) -> IssueKey:
        return self.case.finding.key

    def __call__(self, runs: RunBuffer, seat: Seat) -> Finding:
        return self.carry_out(IssueRunner(runs))

    def given_up(self, error: Exception) -> Finding:
        return our_fault(self.case.finding, error)

    def carry_out(self, runner: IssueRunner) -> Finding:
        try:
            finding = replace(self._finding(runner), inputs=self.case.finding.inputs)
        except (StoppedError, StoreError):
            raise
        except Exception as error:  # noqa: BLE001 (one bad issue never stops a sweep, and the finding names the cause)
            finding = self.given_up(error)
        if any(run.fault and run.fault.may_pass for run in runner.used.values()):
            finding = provisional(finding)
        return replace(finding, measured=replace(finding.measured, runs=tuple(runner.used)))

    def _finding(self, runner: IssueRunner) -> Finding:
        case, ladder, config = self.case, self.ladder, runner.log.config
        finding = investigate_test(case, ladder, runner, config) if case.finding.ci.test else None
        if not finding:
            case = with_standalone_script(case, ladder, runner, config) if case.finding.ci.test else case
            runs = IssueRuns(self.layered, runner, case.setting.around, self.gpus, config.verdict.issue_seconds)
            finding = investigate_scripts(case, runs, config.verdict)
        if case.submitted:
            brief = read_brief(*case.submitted, config)
            runs = IssueRuns(self.layered, runner, brief.around, self.gpus)
            finding = settle(finding, [prove(brief, submission, runs, config) for submission in brief.submissions])
        return offer_trivial_fix(finding, ladder, runner, config)


def _is_plain(case: Case, machine: Machine) -> bool:
    """Whether it needs no added package, and nothing that the probe of the compiler finds out."""
    may_compile = case.finding.ci.test or case.submitted or any(map(compiles, case.scripts))
    return not may_compile and not machine.adds_packages(case.modules)
