"""Asks torch's compiler bisector for the pass, the decomposition or the lowering that brings a bug in."""

import json
import re
from typing import NamedTuple

from packaging.version import Version

from store.runs import Run

_FIRST_RELEASE = Version("2.6")
# Each trial has a fork of its own, so that it may crash, or register an operator again. The two settings are left out
# because they remove differences that are expected, and so blame nothing.
_PROGRAM = """\
import json
import os
import pathlib
import pickle
import runpy

import torch
from torch._inductor import compiler_bisector as bisector

pathlib.Path("subject.py").write_text({script!r}, "utf-8")
SETTINGS = ("inductor_fallback_random", "inductor_emulate_precision_casts")
subsystems = [part for part in bisector.BACKENDS[{backend!r}] if part.name not in SETTINGS]
bisector.BACKENDS.clear()
bisector.BACKENDS[{backend!r}] = subsystems
details = getattr(bisector, "call_counter_debug_info", {{}})  # newer releases keep them in a file


def trial():
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    try:
        runpy.run_path("subject.py", run_name="__main__")
    except SystemExit as stop:
        return not stop.code
    except BaseException:
        return False
    finally:
        pathlib.Path("details").write_bytes(pickle.dumps(details))
    return True


def passes():
    pathlib.Path("details").write_bytes(pickle.dumps(details))
    if not (child := os.fork()):
        os._exit(not trial())
    status = os.waitpid(child, 0)[1]
    details.update(pickle.loads(pathlib.Path("details").read_bytes()))
    return status == 0


if found := bisector.CompilerBisector.do_bisect(passes):
    print("\\nbisected:", json.dumps([found.subsystem, found.debug_info]))
"""


class Blame(NamedTuple):
    subsystem: str
    operator: str  # or the pass. Empty if the bisector names neither


def has_bisector(release: str) -> bool:
    return Version(release).release >= _FIRST_RELEASE.release


def program(script: str, backend: str) -> str:
    """``script`` must exit with an error while the bug is there, which it first is with ``backend``."""
    return _PROGRAM.format(script=script, backend=backend)


def blame_in(run: Run) -> Blame | None:
    """The run is of a stranger's code, so only a name is taken from it."""
    found = re.search(r'^bisected: \["(\w{1,60})", (null|"(?:[^"\\]|\\["\\nt]|\\u[0-9a-f]{4})*")\]$', run.stdout, re.M)
    if not found:
        return None
    detail = json.loads(found[2], strict=False) or ""
    named = re.search(r"\b(?:aten|prims)\.(\w{1,60})", detail) or re.match(r"(\w{1,60})", detail)
    operator = re.sub(r"_\d+$", "", named[1]) if named else ""  # the nodes of a graph are numbered, as in add_2
    return Blame(found[1], "" if operator == found[1] else operator)
