"""Carries the kernels that g++ built in one warm run of a script over to its repeats.

Inductor names a kernel by its source and the compiler's options. So a repeat still traces, lowers and generates code,
and skips g++ only where that would get the very same input.
"""

from __future__ import annotations

import base64
import contextlib
import glob
import os
import stat
import zlib

from .cell import WARM_CACHE, inductor_cache

_MOST_BYTES = 2 << 20  # some 30 kernels
_MOST_PACKED = 512 << 10


def pack() -> dict[str, str]:
    """The new kernels by path, as many as fit. No process of the script may be left, or one could be half written."""
    packed: dict[str, str] = {}
    read = kept = 0
    for path in sorted(glob.glob(inductor_cache() + "/??/*.so")):
        name = os.path.relpath(path, inductor_cache())
        with contextlib.suppress(OSError):
            facts = os.lstat(path)
            if not stat.S_ISREG(facts.st_mode) or os.path.exists(os.path.join(WARM_CACHE, name)):
                continue
            read += facts.st_size
            if read > _MOST_BYTES:
                break
            with open(path, "rb") as file:
                text = base64.b64encode(zlib.compress(file.read(), 1)).decode()
            kept += len(ascii(name)) + len(text)
            if kept > _MOST_PACKED:
                break
            packed[name] = text
    return packed


def unpack(packed: dict[str, str]) -> None:
    for name, text in packed.items():
        path = os.path.join(inductor_cache(), name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(zlib.decompress(base64.b64decode(text)))
