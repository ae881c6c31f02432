"""What `run`, `bisect` and `minimize` do with a script that comes with no issue, also for the MCP server."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pipeline.diagnosis import bisector
from pipeline.environments.versions import check_request, matches
from pipeline.errors import UserError
from pipeline.execution import specs
from pipeline.execution.executor import Executor
from pipeline.execution.issue_runs import IssueRuns
from pipeline.execution.probe import is_probed
from pipeline.execution.run_options import RunOptions
from pipeline.history.stage import with_culprits
from pipeline.notes import Code
from pipeline.scripts import demands, entry, imports, source
from pipeline.scripts.safety import review
from pipeline.scripts.snippets import read_block
from pipeline.text.markdown import Block
from pipeline.verdict.lone import bisect_script
from store.culprits import Depth
from store.findings import Finding
from store.repros import Origin, Repro, Source
from store.runs import Environment, Run

if TYPE_CHECKING:
    from pipeline.reduction.minimizer import Minimized


def read_script(text: str, name: str, *, allowed: bool) -> Repro:
    """The file's script, repaired. Unless it is ``allowed``, one that the safety review flags is refused."""
    snippet = read_block(Block(text.rstrip("\n")), name)
    repro = replace(snippet.repro if snippet else Repro.of(text), origin=Origin(name, Source.FILE))
    if error := source.syntax_error(repro.script):
        raise UserError(f"{name}, line {error.lineno}: this is not Python: {error.msg}.")
    if not source.tree(repro.script).body:
        raise UserError(f"{name} has no code.")
    repro = imports.add_missing(entry.with_entry_points(repro)[0])
    if not allowed:
        refuse_flagged(repro.script, name)
    return repro


def refuse_flagged(script: str, name: str) -> None:
    if flags := review(script):
        lines = "".join(f"\n  line {flag.line}: {flag.reason}" for flag in flags)
        raise UserError(f"The safety review holds {name}:{lines}\nRead those lines, then add --allow to run it.")


def _environments(executor: Executor, script: str, releases: Sequence[str]) -> list[Environment]:
    """Those of ``releases``, or all, oldest first and with the allowed packages that the script imports."""
    names = [environment.release for environment in executor.ladder]
    chosen = set()
    for request in map(check_request, releases):
        if not (matching := [name for name in names if matches(name, request)]):
            raise UserError(f"torch {request} is not among the releases in use: {', '.join(names)}.")
        chosen.add(matching[-1])
    ladder = executor.ladder_with(imports.needed_modules(script))
    return [environment for environment in ladder if environment.release in chosen or not releases]


def run(executor: Executor, script: str, options: RunOptions, releases: Sequence[str] = ()) -> list[Run]:
    """Exactly this text, once on each release. Nothing is looked up or stored."""
    jobs = [options.job(script, environment) for environment in _environments(executor, script, releases)]
    return [new.run for new in executor.run_here(jobs)]


def bisect(
    executor: Executor, repro: Repro, error: str | None, reported: str | None = None, depth: Depth = Depth.RELEASE
) -> Finding:
    """The runs go into the store, and the finding does not."""
    executor.store.runs.save_environments(filter(is_probed, executor.ladder))
    runner = executor.runner()
    try:
        runs = IssueRuns(_environments(executor, repro.script, ()), runner, reported, executor.gpus)
        finding = bisect_script(repro, error, runs, executor.config.verdict)
    finally:
        executor.save_runs()
    [finding] = with_culprits([finding], executor, depth, math.inf)
    return replace(finding, measured=replace(finding.measured, runs=tuple(runner.used)))


def minimize(executor: Executor, script: str, release: str, good: str | None, *, thorough: bool = False) -> "Minimized":
    """The symptom is however ``script`` fails on ``release``."""
    from pipeline.reduction import calibration, minimizer  # libcst is slow to import

    [bad] = _environments(executor, script, [release])
    passing = _environments(executor, script, [good])[0] if good else None
    if passing == bad:
        raise UserError(f"torch {bad.release} cannot be both the failing release and the good one.")
    sandbox, _ = executor.sandbox, executor.backend  # the minimizer's actors need Ray
    original = calibration.Original(script, bad, passing)
    result = minimizer.minimize(original, sandbox, executor.config, thorough, executor.say)
    is_steady, seconds = not Code.KEPT_RATE.is_in(result.notes), executor.config.diagnosis.bisector_seconds
    if not (is_steady and seconds and demands.uses_inductor(result.script) and bisector.has_bisector(bad.release)):
        return result
    job = specs.job_for(script, bad, specs.gpus_here(bad))
    [run] = sandbox([replace(job, script=bisector.program(script, "inductor"), seconds=seconds)])
    if not (blame := bisector.blame_in(run)):
        return result
    at = f", at {blame.operator}" if blame.operator else ""
    blamed = f"{blame.subsystem} in inductor{at} (says torch's compiler bisector)"
    return replace(result, conditions=(*result.conditions, blamed), runs=result.runs + 1)
