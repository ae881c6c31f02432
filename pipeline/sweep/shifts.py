"""The driver's loop while desks work: it feeds them, and every few seconds hands over what is to be written."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from pipeline.errors import SandboxError, UserError
from pipeline.execution import seats
from pipeline.execution.crews import Crew, Done
from pipeline.execution.desks import Seat
from pipeline.execution.runs import RunLog
from pipeline.execution.workers import Workers
from pipeline.reports.repro_files import save_repro
from pipeline.sweep.estimate import Estimate, Guess
from pipeline.sweep.faults import our_fault
from pipeline.sweep.minimizing import Minimizing
from pipeline.sweep.progress import Reporter
from pipeline.sweep.running import Investigation
from pipeline.triage.triage import Case
from store.findings import Finding
from store.issues import IssueKey

_TICK_SECONDS = 0.05
_PREPARED_AT_ONCE = 4
# Of the searches that there is room for, while issues still wait for their verdicts.
_SHARE_BESIDE_RUNS = 0.25


class Shifts:
    """``save`` writes minimized findings, which can come at any time."""

    def __init__(
        self, log: RunLog, workers: Workers, reporter: Reporter, save: Callable[[Sequence[Finding]], None]
    ) -> None:
        self._log, self._workers, self._reporter, self._save = log, workers, reporter, save
        self._investigators = Crew(log, workers, self._investigating_seats)
        self._minimizers = Crew(log, workers, self._minimizing_seats)
        self._preparing = ThreadPoolExecutor(_PREPARED_AT_ONCE)
        self._awaiting: dict[Future[Investigation], Case] = {}
        self.to_minimize: dict[IssueKey, Guess] = {}  # those that are queued or under way, all taken to be alike

    def _investigating_seats(self) -> Sequence[Seat]:
        workers = self._workers
        return seats.for_investigating(workers.offer, workers.cpus, is_cluster=workers.is_cluster)

    def _minimizing_seats(self) -> Sequence[Seat]:
        settings = self._log.config.minimize
        cpus = settings.actors or settings.useful_actors
        return seats.for_minimizing(self._workers.offer, cpus, is_cluster=self._workers.is_cluster)

    def investigate(
        self, name: str, cases: Sequence[Case], guesses: Mapping[IssueKey, Guess], deadline: float
    ) -> Iterator[list[Finding]]:
        """The new findings, a batch at a time. What is unfinished at ``deadline`` is dropped."""
        for case in cases:
            if not Investigation.must_wait(case, self._workers):
                self._investigators.add(Investigation.of(case, self._workers))
            else:
                self._awaiting[self._preparing.submit(Investigation.of, case, self._workers)] = case
        return self._shift(name, self._investigators, guesses, deadline)

    def start_minimizing(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            if finding.repro and finding.key not in self.to_minimize:
                with suppress(SandboxError, UserError):  # its layers cannot be had now, and the next sweep tries again
                    self._minimizers.add(Minimizing.of(finding, self._workers))
                    self.to_minimize[finding.key] = Guess(1)

    def finish_minimizing(self, deadline: float) -> None:
        if self.to_minimize:
            for findings in self._shift("Minimizing", self._minimizers, dict(self.to_minimize), deadline):
                self._keep_minimized(findings)

    def _keep_minimized(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            save_repro(finding, self._log.store.folder / "repros")
            del self.to_minimize[finding.key]
        self._save(findings)

    def _shift(
        self, name: str, crew: Crew, guesses: Mapping[IssueKey, Guess], deadline: float
    ) -> Iterator[list[Finding]]:
        self._workers.dispatcher()  # now, so that a missing sandbox is the user's to mend and no issue's error
        estimate, finished = Estimate(guesses), 0
        with self._reporter.stage(name, len(guesses)) as update:
            while (crew.is_busy or self._awaiting) and time.monotonic() < deadline:
                done = self._work_until(min(deadline, time.monotonic() + self._log.config.sweep.flush_seconds), crew)
                yield [each.finding for each in done]
                for each in done:  # while layers are being built, runs get little of the cores
                    estimate.finish(each.finding.key, None if self._awaiting else each.seconds)
                update(finished := finished + len(done), estimate.seconds_left(crew.under_way))
        self._awaiting.clear()
        yield [each.finding for each in crew.close()]

    def _work_until(self, moment: float, crew: Crew) -> list[Done]:
        done: list[Done] = []
        while True:
            self._workers.tend()
            done += self._admit_prepared() + crew.step()
            if crew is not self._minimizers and (minimized := self._minimizers.step(_SHARE_BESIDE_RUNS)):
                self._keep_minimized([each.finding for each in minimized])
            if time.monotonic() >= moment or not (crew.is_busy or self._awaiting):
                return done
            time.sleep(_TICK_SECONDS)

    def _admit_prepared(self) -> list[Done]:
        """Queues the cases whose layers and probes are there, and returns those for which that failed."""
        failed = []
        for future in [future for future in self._awaiting if future.done()]:
            case = self._awaiting.pop(future)
            if isinstance(error := future.exception(), Exception):
                failed.append(Done(our_fault(case.finding, error), 0))
            else:
                self._investigators.add(future.result(), first=True)  # they are among the longest
        return failed

    def close(self) -> None:
        self._preparing.shutdown(cancel_futures=True)
        self._investigators.close()
        self._keep_minimized([each.finding for each in self._minimizers.close()])
