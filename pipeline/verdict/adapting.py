"""Gets a script to run here, with one repair at a time, each in answer to a failure that was seen."""

import posixpath
import re
from dataclasses import dataclass, replace

from pipeline.execution.issue_runs import IssueRuns
from pipeline.scripts import demands, devices, entry, imports, renames, repairs
from pipeline.scripts.safety import review
from pipeline.symptoms.claims import Claims
from pipeline.symptoms.failures import caught, failure, is_own_assertion
from pipeline.symptoms.matching import SCRIPT, Likeness, likeness
from pipeline.symptoms.obstacles import Lack, Obstacle, obstacle, obstacle_in
from store.repros import Repro
from store.runs import Limit, Run
from store.symptoms import SymptomKind

_MOST_REPAIRS = 6


@dataclass(frozen=True)
class Adapted:
    repro: Repro
    # What it does without. Such a script counts where it shows the bug, and its passing alone means nothing.
    lacking: tuple[Obstacle, ...] = ()

    def without(self, lack: Obstacle, repro: Repro) -> "Adapted":
        return Adapted(repro, tuple(dict.fromkeys((*self.lacking, lack))))


def adds_flags(repaired: str, reviewed: str) -> bool:
    """Whether a repair made a script do something that the review of the first text did not cover."""
    return not {flag.reason for flag in review(repaired)} <= {flag.reason for flag in review(reviewed)}


def adapt(repro: Repro, claims: Claims, runs: IssueRuns, text_match: float) -> Adapted:
    adapted = Adapted(repro)
    if (device := demands.accelerator(repro.script)) and not runs.gpus_for(repro.script):
        adapted = adapted.without(Obstacle(Lack.HARDWARE, device), repro)  # it may fall back to the CPU by itself
    for _ in range(_MOST_REPAIRS):
        better = _answer(adapted, runs.now(adapted.repro.script), claims, text_match)
        if better.repro.script == adapted.repro.script or adds_flags(better.repro.script, repro.script):
            break
        adapted = better
    return adapted


def _left_early(run: Run) -> bool:
    """Whether it stopped of its own accord without running much, as a script does that finds no GPU."""
    chain = failure(run)
    statements = run.observed.statements if run.observed and (not chain or is_own_assertion(chain)) else ()
    return 3 * sum(not statement.ended for statement in statements) > len(statements)


def _answer(adapted: Adapted, run: Run, claims: Claims, text_match: float) -> Adapted:
    repro, chain = adapted.repro, failure(run)
    # A script that catches every error still needs its device.
    swallowed = (lack for lack in map(obstacle_in, caught(run)) if lack and lack.lack == Lack.HARDWARE)
    stopped = obstacle(run) or next(swallowed, None)
    said = "\n".join(f"{error.type}: {error.message[:2000]}" for error in chain)
    is_reported = any(likeness(error, chain, text_match) >= Likeness.QUOTED for error in claims.errors)
    if is_reported and (not stopped or stopped.lack == Lack.API):
        return adapted  # a repair would erase it
    if (renamed := renames.update_apis(repro, said)).script != repro.script:
        return replace(adapted, repro=renamed)
    match stopped:
        case Obstacle(Lack.PACKAGE, module):
            line = next((frame.line for frame in chain[0].frames if frame.file == SCRIPT), 0)
            rest, was_used = imports.without_package(repro, module) or (imports.without_line(repro, line, module), True)
            if entry.does_something(rest.script) and not imports.unknown_names(rest.script):
                return adapted.without(stopped, rest) if was_used else replace(adapted, repro=rest)
        case Obstacle(Lack.HARDWARE) if adapted.lacking:
            return replace(adapted, repro=devices.move_to_cpu(repro))
        case None if any(lack.lack == Lack.HARDWARE for lack in adapted.lacking) and _left_early(run):
            return replace(adapted, repro=devices.move_to_cpu(repro))
        case Obstacle(Lack.LAUNCHER):
            return replace(adapted, repro=repairs.launch_distributed(repro, claims.processes))
        case Obstacle(Lack.LIMIT, Limit.MEMORY) if SymptomKind.MEMORY not in claims.in_title:
            return adapted.without(Obstacle(Lack.MEMORY, "more memory"), repairs.shrink_tensors(repro))
        case Obstacle(Lack.FILE, path) if any(word in repro.script for word in ("save", "dump", "export", "write")):
            folder = path if "Parent directory" in said else posixpath.dirname(path)
            return replace(adapted, repro=repairs.make_folder(repro, folder)) if folder else adapted
        case Obstacle(Lack.API) if re.match(r"AttributeError: torch\.[\w.]+ does not exist", said):
            line = next((frame.line for frame in reversed(chain[0].frames) if frame.file == SCRIPT), 0)
            tolerant, setting = repairs.tolerate_setting(repro, line)
            if demands.is_about_logs(setting.rpartition(".")[2].upper()):
                return replace(adapted, repro=tolerant)
            return adapted.without(Obstacle(Lack.API, setting), tolerant)  # the bug may have gone only with it
        case Obstacle(Lack.API) if found := re.search(r"module '(torch[\w.]*)' has no attribute '(\w+)'", said):
            return replace(adapted, repro=repairs.import_submodule(repro, f"{found[1]}.{found[2]}"))
    return adapted
