"""`torchscrub bisect`: one file through the same repairs, review, sandbox and search as an issue."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pipeline.config import Config
from pipeline.errors import UserError
from pipeline.execution.issue_runs import IssueRuns
from pipeline.execution.local_runs import LocalRunner
from pipeline.execution.machine import open_machine
from pipeline.execution.probe import is_probed
from pipeline.execution.runs import RunLog
from pipeline.history.stage import check_means, with_culprits
from pipeline.scripts import entry, imports, source
from pipeline.scripts.demands import compiles
from pipeline.scripts.safety import review
from pipeline.scripts.snippets import read_block
from pipeline.sweep.progress import Reporter
from pipeline.text.markdown import Block
from pipeline.verdict.lone import bisect_script
from store.culprits import Depth
from store.findings import Finding
from store.repros import Origin, Repro, Source
from store.store import Store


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


def bisect(
    store: Store,
    config: Config,
    repro: Repro,
    releases: Sequence[str] = (),
    error: str | None = None,
    reported: str | None = None,
    reporter: Reporter | None = None,
    depth: Depth | None = None,
) -> Finding:
    """The runs go into the store, and the finding does not."""
    say, depth = (reporter or Reporter()).say, depth or config.history.to
    check_means(config, depth)
    with open_machine(config, [store.folder], lingers=True) as workers:
        workers.choose(releases, say, early=not compiles(repro.script))
        store.runs.save_environments(filter(is_probed, workers.ladder))
        runner = LocalRunner(log := RunLog(store, workers, config))
        try:
            ladder = workers.ladder_with(imports.needed_modules(repro.script))
            finding = bisect_script(repro, error, IssueRuns(ladder, runner, reported, workers.gpus), config.verdict)
        finally:
            log.save()
        [finding] = with_culprits([finding], log, depth, math.inf, say)
    return replace(finding, measured=replace(finding.measured, runs=tuple(runner.used)))
