"""The environment variables that a script sees."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pipeline.sandbox import bubblewrap
from pipeline.sandbox.gpus import Gpu, driver_folders

_FIXED = {
    "HOME": "/tmp",
    "USER": bubblewrap.USER,
    "LANG": "C.UTF-8",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",  # so that a crash loses no output
    # A server that has ever run a multi-threaded operation hangs its forks.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    # conda's sympy would load gmpy2, whose signal handler turns a SIGFPE in torch into a SIGABRT.
    "SYMPY_GROUND_TYPES": "python",
    "MPMATH_NOGMPY": "1",
}


def for_sleef(python: Path) -> dict[str, str]:
    """What lets Inductor vectorize on conda-forge's torch, which keeps the Sleef library apart.

    The system's g++ neither finds its header nor links kernels to it. Inductor then writes scalar code without a word,
    and no bug of its vectorizer can show.
    """
    prefix = python.parent.parent
    library = prefix / "lib/libsleef.so"
    from_conda = any(prefix.glob("conda-meta/pytorch-[0-9]*.json"))
    if not from_conda or not library.exists() or re.search(r"[\s:]", str(prefix)):  # those would split the path
        return {}
    return {"CPLUS_INCLUDE_PATH": str(prefix / "include"), "LD_PRELOAD": str(library)}


def for_gpus(gpus: Sequence[Gpu], *, isolated: bool) -> dict[str, str]:
    # The sandbox hides other cards by itself, and torch 1.13 takes a UUID here for no GPU at all.
    are_whole_cards = gpus and all(gpu.id.startswith("GPU-") for gpu in gpus)
    variables = {} if isolated and are_whole_cards else {"CUDA_VISIBLE_DEVICES": ",".join(gpu.id for gpu in gpus)}
    if gpus and (folders := driver_folders()):
        variables |= {"LD_LIBRARY_PATH": os.pathsep.join(folders), "TRITON_LIBCUDA_PATH": folders[0]}
    return variables


def of_server(python: Path, temporary: str) -> dict[str, str]:
    prefix = python.parent.parent
    variables = _FIXED | for_sleef(python)
    variables |= {"PATH": f"{python.parent}:/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/bin", "TMPDIR": temporary}
    if (prefix / "conda-meta").is_dir():
        variables["CONDA_PREFIX"] = str(prefix)  # Inductor on conda's 2.5 to 2.7 finds its headers by this
    # Set where OpenBLAS misjudges the processor and would compute wrong results.
    return variables | {name: os.environ[name] for name in ("OPENBLAS_CORETYPE",) if name in os.environ}
