"""Turns what came out of the sandbox into a `Run`."""

import re
import signal
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from pipeline.errors import SandboxError
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.watch import Watched
from store.observations import Difference, Observations, Raised, Twin
from store.runs import Capability, Environment, Limit, Mode, Run

# How a script fails when it meets a limit that the kernel enforces.
_LIMIT_ERRORS = {
    Limit.MEMORY: r"^MemoryError|^_?ArrayMemoryError|can't allocate memory|Cannot allocate memory|std::bad_alloc",
    Limit.PROCESSES: r"^BlockingIOError.*Errno 11\b|can't start new thread|Thread creation failed|OMP: Error #34",
    Limit.DISK: r"No space left on device|File too large",
}
_FORK = re.compile(r"\bfork(ed|ing)?\b")
_SYSTEM_FOLDERS = {"/", "/usr", "/usr/local"}  # the same on every machine


@dataclass(frozen=True)
class _Report:
    errors: tuple[Raised, ...] = ()
    warnings: tuple[str, ...] = ()
    observed: Observations | None = None


_REPORT = TypeAdapter(_Report)


def record(job: Job, watched: Watched) -> Run:
    code = watched.answer.get("code")
    if "fault" in watched.answer or (code is None and not watched.limit):
        raise SandboxError(f"the sandbox could not be set up: {watched.answer.get('fault', 'its init process died')}")
    environment = job.environment
    try:
        report = _REPORT.validate_json(without_paths(watched.report, environment))
    except ValidationError:
        report = _Report()  # it crashed or was stopped before it could write one
    limit = watched.limit
    if code and not limit:
        said = "\n".join(f"{error.type}: {error.message}" for error in report.errors) or watched.stderr[-2000:]
        limit = next((name for name, error in _LIMIT_ERRORS.items() if re.search(error, said, re.MULTILINE)), None)
        limit = Limit.DISK if watched.answer["disk_full"] else limit
    return Run(
        job.key,
        environment.release,
        environment.build,
        exit_code=code if code is not None and code >= 0 else None,
        signal=_signal_name(-code) if code is not None and code < 0 else None,
        limit=limit,
        errors=report.errors,
        warnings=report.warnings,
        observed=report.observed and _trusted(report.observed, job),
        stdout=without_paths(watched.stdout, environment),
        stderr=without_paths(watched.stderr, environment),
        seconds=watched.seconds,
        blind=tuple(filter(environment.fails, (Capability.GRAPH_BREAKS, Capability.RECOMPILES))),
    )


def without_paths(text: str, environment: Environment) -> str:
    """What a run says ends up in comments and reports, which must not give this machine's folders away."""
    names = dict.fromkeys(environment.folders, "/env") | {str(Path.home()): "~"}
    private = sorted(names.keys() - _SYSTEM_FOLDERS, key=len, reverse=True)
    # Any other path is matched whole, so that a part of it is not taken for one of those folders.
    paths = [rf"{re.escape(folder)}(?![\w.-])" for folder in private] + [r"(?:/[\w.-]+)+"]
    return re.sub("|".join(paths), lambda path: names[path[0]] if path[0] in private else path[0], text)


def _trusted(observed: Observations, job: Job) -> Observations:
    if not job.environment.fails(Capability.GPU_COMPARISON if job.gpus else Capability.COMPARISON):
        return observed
    why = f"comparing with eager mode failed its check on torch {job.environment.release}"
    return replace(observed, twins=tuple(Twin(twin.line, Difference.UNKNOWN, why=why) for twin in observed.twins))


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def blames_our_fork(run: Run) -> bool:
    """Whether a warm run met an error that speaks of forking. Only a new process can tell whose fork that is."""
    caught = [error for chain in run.observed.caught for error in chain] if run.observed else []
    said = [error.message[:1000] for error in (*run.errors, *caught)]
    return run.key.mode == Mode.WARM and any(map(_FORK.search, said))


def with_comparisons_of(eager: Run, run: Run) -> Run:
    """``run`` with the comparisons that its repeat in eager mode made. Calls that this did not reach stay unknown."""
    if not run.observed or not eager.observed:
        return run
    twins = []
    for line in dict.fromkeys(twin.line for twin in run.observed.twins):
        made, compared = ([twin for twin in one.twins if twin.line == line] for one in (run.observed, eager.observed))
        twins += compared[: len(made)] + made[len(compared) :]
    return replace(run, observed=replace(run.observed, twins=tuple(twins)))
