"""Gets a script to run here, with one repair at a time, each in answer to a failure that was seen."""

import posixpath
import re
from dataclasses import dataclass, replace

from pipeline.scripts import demands, entry, imports, renames, repairs
from pipeline.scripts.safety import review
from pipeline.triage.claims import Claim, Claims
from pipeline.verdict.lab import Lab
from pipeline.verdict.matching import SCRIPT, matches
from pipeline.verdict.outcomes import TEXT_MATCH, Lack, Obstacle, failure, obstacle
from store.findings import Repro
from store.runs import Limit, Run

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


def adapt(repro: Repro, claims: Claims, lab: Lab) -> Adapted:
    adapted = Adapted(repro)
    if (device := demands.accelerator(repro.script)) and not lab.gpus_for(repro.script):
        adapted = adapted.without(Obstacle(Lack.HARDWARE, device), repro)  # it may fall back to the CPU by itself
    for _ in range(_MOST_REPAIRS):
        better = _answer(adapted, lab.now(adapted.repro.script), claims)
        if better.repro.script == adapted.repro.script or adds_flags(better.repro.script, repro.script):
            break
        adapted = better
    return adapted


def _answer(adapted: Adapted, run: Run, claims: Claims) -> Adapted:
    repro, stopped = adapted.repro, obstacle(run)
    said = "\n".join(f"{error.type}: {error.message[:2000]}" for error in failure(run))
    if any(matches(each, failure(run), TEXT_MATCH) for each in claims.errors) and not (
        stopped and stopped.lack != Lack.API
    ):
        return adapted  # it is the reported failure, which a repair would erase
    if (renamed := renames.update_apis(repro, said)).script != repro.script:
        return replace(adapted, repro=renamed)
    match stopped:
        case Obstacle(Lack.PACKAGE, module):
            line = next((each.line for each in failure(run)[0].frames if each.file == SCRIPT), 0)
            rest, was_used = imports.without_package(repro, module) or (imports.without_line(repro, line, module), True)
            if entry.does_something(rest.script) and not imports.unknown_names(rest.script):
                return adapted.without(stopped, rest) if was_used else replace(adapted, repro=rest)
        case Obstacle(Lack.HARDWARE) if adapted.lacking:
            return replace(adapted, repro=repairs.move_to_cpu(repro))
        case Obstacle(Lack.LAUNCHER):
            return replace(adapted, repro=repairs.launch_distributed(repro, claims.processes))
        case Obstacle(Lack.LIMIT, Limit.MEMORY) if Claim.MEMORY not in claims.in_title:
            return adapted.without(Obstacle(Lack.HARDWARE, "more memory"), repairs.shrink_tensors(repro))
        case Obstacle(Lack.FILE, path) if re.search(r"save|dump|export|write", repro.script):
            folder = path if "Parent directory" in said else posixpath.dirname(path)
            return replace(adapted, repro=repairs.make_folder(repro, folder)) if folder else adapted
        case Obstacle(Lack.API) if found := re.search(r"module '(torch[\w.]*)' has no attribute '(\w+)'", said):
            return replace(adapted, repro=repairs.import_submodule(repro, f"{found[1]}.{found[2]}"))
    return adapted
