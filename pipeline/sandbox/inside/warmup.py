"""What a server does once so that its forks need not. It must start no thread, and never touch CUDA."""

from __future__ import annotations

import contextlib
import gc
import importlib
import warnings
import weakref

from . import linux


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


def warm_up(backends: list[str]) -> None:
    import torch

    torch.set_num_threads(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Later releases load it for `assert_close`, `backward` and TorchScript. Torch's own modules stay as lazy as
        # they are, since a bug can be that one is missing.
        with contextlib.suppress(ImportError):
            importlib.import_module("sympy")
        for backend in backends:
            compile_something(backend)
    # Taking torch's own operators out of its dispatcher at exit would cost a fork more than a small script does.
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False
    gc.collect()
    gc.freeze()  # or each fork's first collection would copy most of the heap
    linux.gather_into_huge_pages()
