"""Tries what an environment can do, printing a line of JSON for each part, and exports its Inductor cache."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any, Iterator

import torch

from . import clock
from .cell import inductor_cache
from .script import EXPORT
from .warmup import compile_something


def eager() -> None:
    x = torch.ones(8, 8, requires_grad=True)
    (x @ x).sum().backward()
    assert x.grad.sum().item() == 1024


def numpy() -> None:
    assert torch.from_numpy(torch.ones(2).numpy()).sum().item() == 2


def gloo() -> None:
    torch.distributed.init_process_group("gloo", init_method="tcp://127.0.0.1:29500", rank=0, world_size=1)
    # The group is not destroyed: on a busy machine 2.1 can deadlock there, with a worker that wants the GIL.
    torch.distributed.all_reduce(torch.ones(1))


def cuda() -> None:
    assert torch.version.cuda, "this is a CPU build"
    assert os.environ.get("CUDA_VISIBLE_DEVICES") != "", "no GPU was found"
    torch.cuda.init()  # unlike `is_available`, it says what is wrong
    assert torch.ones(2, device="cuda").sum().item() == 2


def triton() -> None:
    """Inductor's code for a GPU goes through Triton, which needs a C compiler, libcuda and a new enough GPU."""
    cuda()
    assert hasattr(torch, "compile"), "this release has no torch.compile"
    doubled = torch.compile(lambda x: x.abs() * 2)(torch.ones(8, device="cuda"))
    assert doubled.sum().item() == 16


def dynamo() -> None:
    assert hasattr(torch, "compile"), "this release has no torch.compile"
    compile_something("aot_eager")


def _precompile_header(commands: list[Any]) -> None:
    """Before 2.8, most of a kernel's compile time goes into the header with which every kernel begins.

    g++ takes a precompiled one that lies beside it, and ignores it if it was made with other options.
    """
    for command in reversed(commands):
        source = next((word for word in command if str(word).endswith(".cpp") and os.path.exists(word)), None)
        found = source and re.match(rf'\s*#include "({re.escape(inductor_cache())}/.*)"', Path(source).read_text())
        if found:
            words = [word for word in command if word != source and not word.startswith(("-shared", "-l", "-L", "-Wl"))]
            output = next(index for index, word in enumerate(words) if word.startswith("-o"))
            end = output + (2 if words[output] == "-o" else 1)  # 2.0 writes the option and its file as one word
            words[output:end] = ["-o", found[1] + ".gch"]
            subprocess.run([*words, "-x", "c++-header", found[1]], capture_output=True, check=False)
            return


def inductor() -> None:
    assert hasattr(torch, "compile"), "this release has no torch.compile"
    commands: list[Any] = []
    sys.addaudithook(lambda event, given: commands.append(given[1]) if event == "subprocess.Popen" else None)
    compile_something("inductor")
    _precompile_header(commands)
    with open(EXPORT, "wb") as export, tarfile.open(fileobj=export, mode="w|") as archive:
        for name in set(os.listdir(inductor_cache())) - {"fxgraph", "aotautograd"}:
            # Without the graph caches a server's warm-up goes through code generation, and so loads all of it.
            archive.add(os.path.join(inductor_cache(), name), name)


def vectors() -> None:
    """Reads the kernels that `inductor` has just left."""
    kernels = [path.read_text() for path in Path(inductor_cache()).rglob("*.py")]
    assert any("at::vec::" in kernel for kernel in kernels), "Inductor writes scalar code only"


# Each part, and the seconds after which it counts as hung.
_PARTS = {eager: 120, numpy: 60, dynamo: 240, inductor: 480, vectors: 60, cuda: 240, triton: 480, gloo: 60}


@contextlib.contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """Like `signal.alarm`, but a busy machine does not make a part look hung."""
    process, (done, running) = os.getpid(), os.pipe()
    timer = os.fork()
    if timer == 0:
        clock.signal_after(seconds, process, signal.SIGALRM, done)
        os._exit(0)
    try:
        yield
    finally:
        os.write(running, b".")
        os.waitpid(timer, 0)


def main(wanted: list[str]) -> None:
    commit = getattr(torch.version, "git_version", "")
    print(json.dumps({"version": torch.__version__, "commit": commit, "cuda_version": torch.version.cuda or ""}))
    for part in (part for part in _PARTS if part.__name__ in wanted):
        print(json.dumps({"trying": part.__name__}))
        try:
            with _alarm(_PARTS[part]):
                part()
            problem = ""
        except Exception as error:  # noqa: BLE001 (any failure is the answer)
            problem = " ".join((str(error) or type(error).__name__).split())[:300]
        print(json.dumps({part.__name__: problem}))
    os._exit(0)
