"""What a bug needs in order to show. Without a condition, the minimized script and the original both passed."""

import json
import re
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from itertools import product

from packaging.version import Version

from minimize import factors
from pipeline.reduction.oracle import OracleCheck, SameBug
from pipeline.scripts import checks
from pipeline.symptoms import obstacles
from store.symptoms import Symptom, SymptomKind

_FIRST_BISECTOR = Version("2.6")
_DEATHS = (SymptomKind.CRASH, SymptomKind.HANG, SymptomKind.MEMORY)
_BISECT = """\
import json
import pathlib
import runpy

import torch
from torch._inductor.compiler_bisector import CompilerBisector

pathlib.Path("subject.py").write_text({script!r}, "utf-8")


def passes():
    torch._dynamo.reset()
    torch.manual_seed(0)
    try:
        runpy.run_path("subject.py", run_name="__main__")
    except SystemExit as stop:
        return not stop.code
    except Exception:
        return False
    return True


found = CompilerBisector.do_bisect(passes)
if found:
    print("\\nbisected:", json.dumps([found.backend, found.subsystem, found.debug_info]))
"""


def _all_pass(bug: OracleCheck, scripts: Sequence[str]) -> tuple[bool, int]:
    """Whether they pass with every seed that the bug is measured with, and how many runs that took to learn."""
    for made, (script, seed) in enumerate(product(scripts, range(bug.seeds)), 1):
        run = bug.setting.run(script, seed)
        if not run.succeeded or obstacles.obstacle(run):
            return False, made
    return True, len(scripts) * bug.seeds


def _bisect(bug: OracleCheck, script: str) -> str | None:
    run = replace(bug.setting, seconds=None).run(_BISECT.format(script=script))
    found = re.search(r"^bisected: (\[.*\])$", run.stdout, re.MULTILINE)
    try:
        backend, subsystem, detail = json.loads(found[1]) if found else (None, None, None)
    except ValueError:
        return None
    if not subsystem:
        return None
    operation = re.search(r"\b(?:aten|prims)\.\w+", str(detail)) or re.match(r"\w{1,60}", str(detail or ""))
    at = f", at {operation[0]}" if operation and operation[0] != subsystem else ""
    return f"{subsystem} in {backend}{at} (says torch's compiler bisector)"[:200]


class Conditions:
    """The runs start at once, so that they share the workers with the script's confirmation."""

    def __init__(self, script: str, original: str, oracle: SameBug, symptom: Symptom, workers: Executor) -> None:
        bug = oracle.bug
        # A variant of these would pass by raising any error at all, or by printing anything else.
        open_ended = symptom.check == checks.WRONG_OUTPUT and checks.OTHER_OUTPUT not in script
        flippable = symptom.kind != SymptomKind.MISSING_ERROR and not open_ended
        # The bisector stays in one process, and takes one pass for a fix.
        bisectable = flippable and symptom.kind not in _DEATHS and bug.seeds == 1 and factors.uses_inductor(script)
        available = Version(bug.setting.environment.release).release >= _FIRST_BISECTOR.release
        self._compiler = factors.compiler_of(script) if flippable and oracle.eager else None
        self._bisected = workers.submit(_bisect, bug, original) if bisectable and available else None
        of_original = {flip.needs: flip.script for flip in factors.flips(original) if oracle.admits(flip.script)}
        flips = [flip for flip in factors.flips(script) if flip.needs in of_original and oracle.admits(flip.script)]
        variants = {flip: list(dict.fromkeys((flip.script, of_original[flip.needs]))) for flip in flips if flippable}
        self._trials = [(flip, workers.submit(_all_pass, bug, scripts)) for flip, scripts in variants.items()]

    def found(self) -> tuple[str, ...]:
        """A phrase for each."""
        phrases = [f"{flip.needs} (passes {flip.how})" for flip, trial in self._trials if trial.result()[0]]
        if self._compiler:
            phrases.insert(0, f"{self._compiler} (passes in eager mode)")  # the oracle has made that run
        if self._bisected and (subsystem := self._bisected.result()):
            phrases.append(subsystem)
        return tuple(phrases)

    @property
    def runs(self) -> int:
        return sum(trial.result()[1] for _, trial in self._trials) + bool(self._bisected)
