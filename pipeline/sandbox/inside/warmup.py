"""What a server does once so that its forks need not. It must start no thread, and never touch CUDA."""

from __future__ import annotations

import contextlib
import gc
import importlib
import warnings
import weakref
from typing import Any

from . import linux

VECTOR_CHECKERS = ("torch._inductor.cpu_vec_isa", "torch._inductor.codecache")  # the class moved in 2.5
_KNOWN = 'import os\nif os.path.exists("__lib_path__.loads"): os._exit(0)\n'


def remember_vector_checks(module: Any) -> None:
    """Inductor tries each instruction set by loading a library in a new interpreter that imports torch, for up to
    ten seconds in all. With this, a library that has loaded once, in the probe, is not loaded again."""
    with contextlib.suppress(AttributeError):
        checker = module.VecISA
        if not checker._avx_py_load.startswith(_KNOWN):
            checker._avx_py_load = _KNOWN + checker._avx_py_load + '\nopen("__lib_path__.loads", "w").close()\n'


def start_autograd() -> None:
    """Autograd counts the devices at its first backward pass, and starts a thread for each.

    On a CUDA build with no GPU, the compiler makes up eight. No fork of a process that has such threads can take a
    gradient, so the count must be taken before anything is compiled.
    """
    import torch

    torch.ones(1, requires_grad=True).sum().backward()


def compile_something(backend: str) -> None:
    """Also run by the probe, which leaves the C++ results of exactly this in the warm cache."""
    import torch

    def sample(x, y):  # type: ignore[no-untyped-def]
        return (x.sin() + y).sum()

    torch.compile(sample, backend=backend)(torch.ones(64, requires_grad=True), torch.ones(64)).backward()
    with torch.no_grad():
        torch.compile(sample, backend=backend)(torch.ones(64), torch.ones(64))
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    getattr(torch._dynamo.convert_frame, "FRAME_COMPILE_COUNTER", {}).clear()  # early releases keep it past a reset


def warm_up(backends: list[str]) -> None:
    gc.disable()  # nearly all that is made here stays, so collecting it meanwhile is a second lost
    import torch

    torch.set_num_threads(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Later releases load it for `assert_close`, `backward` and TorchScript. Torch's own modules stay as lazy as
        # they are, since a bug can be that one is missing.
        with contextlib.suppress(ImportError):
            importlib.import_module("sympy")
        if backends and torch.__version__.startswith("2.0."):
            # It ignores TORCHINDUCTOR_COMPILE_THREADS, and forks would wait for ever on a pool that only we have.
            importlib.import_module("torch._inductor.config").__dict__["compile_threads"] = 1
        for name in VECTOR_CHECKERS if "inductor" in backends else ():
            with contextlib.suppress(ImportError):
                remember_vector_checks(importlib.import_module(name))
        if backends:
            start_autograd()
        for backend in backends:
            compile_something(backend)
        if backends:  # its first call loads a third of a second's worth of modules, and most kernels need one
            sympy = importlib.import_module("sympy")
            sympy.simplify(sympy.Symbol("x") + 1)
    # Taking torch's own operators out of its dispatcher at exit would cost a fork more than a small script does.
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False
    gc.collect()
    gc.freeze()  # or each fork's first collection would copy most of the heap
    gc.enable()
    linux.gather_into_huge_pages()
