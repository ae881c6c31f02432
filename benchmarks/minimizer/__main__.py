"""Minimizes each case with --thorough, and gives Shrink Ray the same script, oracle and cores."""

import argparse
import os
import re
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.minimizer import peer
from benchmarks.minimizer.cases import CASES, Case
from pipeline.config import load_config
from pipeline.execution.cluster import ray_session
from pipeline.reduction.calibration import calibrate
from pipeline.reduction.minimizer import minimize
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.sandbox import Sandbox
from pipeline.scripts.source import size

_CORES = len(os.sched_getaffinity(0))


@dataclass
class Measured:
    lines: int
    bytes: int
    runs: int
    seconds: float
    same_bug: bool
    one_run: float  # the seconds of a warm run of the original
    peer_runs: int | None = None  # until it was as small as ours, or else until it was stopped
    peer_bytes: int | None = None
    fewer_runs: float | None = None


def _measure(case: Case, sandbox: Sandbox, given: argparse.Namespace) -> Measured:
    config = load_config(minimize={"actors": _CORES})
    subject = case.subject(config)
    with ThreadPoolExecutor(_CORES) as threads:  # this also starts the servers, for both sides alike
        calibration = calibrate(subject, sandbox, config, threads)
    result = minimize(subject, sandbox, config, thorough=True)
    if given.show:
        print(result.script, *result.conditions, *(note.text for note in result.notes), result.runs_by_stage, sep="\n")
    kept = bool(re.search(case.core, result.script, re.DOTALL))
    one_run = min(calibration.oracle.bug.setting.run(subject.script).seconds for _ in range(2))
    found = Measured(size(result.script), len(result.script.encode()), result.runs, result.seconds, kept, one_run)
    if given.peer:
        caps = given.peer_lead * found.runs, given.peer_seconds
        progress = peer.shrink(given.peer, subject.script, calibration.oracle, _CORES, found.bytes, *caps)
        reached = next((each for each in progress.bests if each[1] <= found.bytes), None)
        found.peer_runs, found.peer_bytes = reached or (progress.runs, len(progress.script.encode()))
        found.fewer_runs = found.peer_runs / found.runs
    return found


def _row(name: str, values: list[object]) -> str:
    cells = (f"{each:.2f}" if isinstance(each, float) else "" if each is None else str(each) for each in values)
    return f"| {name} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of cases; the default is all")
    parser.add_argument("--peer", type=Path, help="the shrinkray program")
    parser.add_argument("--peer-seconds", type=float, default=120, help="after which the peer is stopped")
    parser.add_argument("--peer-lead", type=int, default=15, help="or once it has made this many times our runs")
    parser.add_argument("--show", action="store_true", help="print each result")
    given, rows = parser.parse_args(), []
    print(_row("case", list(Measured.__annotations__)), _row("---", ["---"] * len(Measured.__annotations__)), sep="\n")
    with working_sandbox(load_config()) as sandbox, ray_session():
        for case in (each for each in CASES if each.name in given.names or not given.names):
            rows.append(list(vars(_measure(case, sandbox, given)).values()))
            print(_row(f"{case.name} ({case.kind})", rows[-1]), flush=True)
    columns = ([each for each in column if each is not None] for column in zip(*rows, strict=True))
    print(_row("median", [statistics.median(each) if each else None for each in columns]))


if __name__ == "__main__":
    main()
