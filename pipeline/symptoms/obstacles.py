"""Why a run may say nothing about torch."""

from dataclasses import dataclass
from enum import StrEnum

from pipeline.sandbox.fault_texts import WORDS
from pipeline.scripts.imports import is_third_party
from pipeline.symptoms import failures, matching
from pipeline.text.cues import Cue
from store.observations import Chain
from store.runs import Limit, Run


class Lack(StrEnum):
    PACKAGE = "package"
    HARDWARE = "hardware"
    MEMORY = "memory"  # more than a run may have
    FILE = "file"
    LAUNCHER = "launcher"
    TOOL = "tool"
    LIMIT = "limit"
    MACHINE = "machine"  # a fault of the GPU, its driver or the build
    NAME = "name"  # the script uses something that it never defines
    API = "api"  # this release does not have it


@dataclass(frozen=True)
class Obstacle:
    lack: Lack
    what: str = ""


# These are about our machine, so they are never the bug, even when the reporter met the same.
_OF_THE_MACHINE = {
    Lack.PACKAGE: Cue(
        "a package is missing",
        r"No module named '(?!torch\b|functorch\b)(\w+)|Module (onnx) is not installed|[Pp]lease install (\w+)",
        ("No module named 'timm'", "Please install scipy first"),
        ("No module named 'torch._six'",),
        verbatim=True,
    ),
    Lack.HARDWARE: Cue(
        "a device is missing",
        r"not compiled with (CUDA|XPU)|Found no (NVIDIA) driver|No (CUDA) GPUs|not linked with support for (\w+)"
        r"|doesn't have (NCCL)|without ATen_(cuda) library|libcuda\.so|type torch\.(cuda)\.\w+ not available"
        r"|module 'torch\._C' has no attribute '_(cuda)_|from the '(CUDA|MPS|XPU)' backend|dummy base class",
        ("Torch not compiled with CUDA enabled", "PyTorch is not linked with support for mps devices"),
        ("CUDA error: an illegal memory access was encountered",),
        verbatim=True,
    ),
    Lack.LAUNCHER: Cue(
        "it wants torchrun",
        r"environment variable (\w+) expected|KeyError: '(RANK|LOCAL_RANK|WORLD_SIZE|MASTER_\w+)'",
        ("KeyError: 'LOCAL_RANK'",),
        ("KeyError: 'weight'",),
        verbatim=True,
    ),
    Lack.FILE: Cue(
        "a file is missing",
        r"No such file or directory: '([^']*)'|(?:The provided filename|Parent directory) (\S+) does not exist",
        ("[Errno 2] No such file or directory: 'a.pt'", "Parent directory runs does not exist."),
        ("the key does not exist",),
        verbatim=True,
    ),
    Lack.TOOL: Cue(
        "the environment lacks a tool",
        r"(No working C\+\+ compiler|Ninja is required|not yet supported for torch\.compile|Dynamo is not supported on"
        r"|Numpy is not available|Read-only file system|Temporary failure in name resolution|Network is unreachable)",
        ("Ninja is required to load C++ extensions", "[Errno 101] Network is unreachable"),
        ("C++ compile error",),
        verbatim=True,
    ),
}
_MISSING_API = Cue(
    "the release lacks an API",
    r"\A(ModuleNotFoundError|ImportError|AttributeError: (partially initialized )?module '"
    r"|AttributeError: '_OpNamespace|AttributeError: torch\.[\w.]+ does not exist|InvalidBackend"
    r"|(NotImplemented|Runtime)Error: .*(was deprecated since|is now removed))",
    ("AttributeError: module 'torch' has no attribute 'compile'",),
    ("AttributeError: 'NoneType' object has no attribute 'shape'",),
    verbatim=True,
)
_MISSING_IN_CALL = Cue(
    "the release lacks a method or an argument",
    r"\A(AttributeError: .*has no attribute|TypeError: .*(unexpected keyword|invalid combination))",
    ("TypeError: sum() got an unexpected keyword argument 'axes'",),
    ("TypeError: 'int' object is not callable",),
    verbatim=True,
)
_GUARD = Cue(
    "the script itself asks for a device",
    r"(?i)\b(CUDA|MPS|XPU|ROCm|GPU)s?\b.{0,40}\b(not available|unavailable|required|needed|not found)"
    r"|\b(?:requires?|needs?|no)\b.{0,20}\b(CUDA|MPS|XPU|ROCm|GPU)s?\b",
    ("CUDA is not available", "This needs an MPS device"),
    ("cuda and cpu differ",),
    verbatim=True,
)
_NO_TEST_RAN = ("\nRan 0 tests", "\nOK (skipped=", "\nNO TESTS RAN")
_PRECONDITIONS = ("is_available", "device_count", "__version__", "version_info")


def obstacle(run: Run) -> Obstacle | None:
    """What kept the script from getting to its end, if that was not torch."""
    if run.fault:
        return Obstacle(Lack.MACHINE, WORDS[run.fault])
    if run.limit:
        return Obstacle(Lack.LIMIT, run.limit.value)
    if run.signal == "SIGKILL":
        return Obstacle(Lack.LIMIT, Limit.MEMORY.value)  # the kernel's doing, when the whole machine ran out
    if run.succeeded:
        return (
            Obstacle(Lack.TOOL, "its tests were skipped")
            if any(words in run.stderr for words in _NO_TEST_RAN)
            else None
        )
    chain = failures.failure(run)
    return obstacle_in(chain) if chain else None


def may_be_bug(chain: Chain) -> bool:
    """A missing API can be what a report is about. Nothing else that we lack can."""
    found = obstacle_in(chain)
    return not found or found.lack == Lack.API


def obstacle_in(chain: Chain) -> Obstacle | None:
    said = [f"{error.type}: {error.message[:2000]}" for error in chain]
    for lack, cue in _OF_THE_MACHINE.items():
        # Of a chain's older errors, a missing module may well have been handled.
        if found := cue.search(said[0] if lack != Lack.HARDWARE else "\n".join(said)):
            what = next(filter(None, found.groups()), "CUDA")
            if lack != Lack.PACKAGE or is_third_party(what):
                return Obstacle(lack, what.upper() if lack == Lack.HARDWARE else what)
    if package := _broken_package(chain):
        return Obstacle(Lack.PACKAGE, package)
    first = chain[0]
    if failures.is_own_assertion(chain) and (guard := _GUARD.search(first.message[:300])):
        return Obstacle(Lack.HARDWARE, (guard[1] or guard[3]).upper().replace("GPU", "CUDA"))
    in_script = not first.frames or first.frames[-1].file == matching.SCRIPT
    code = first.frames[-1].code if in_script and first.frames else ""
    if first.type == "SkipTest" or any(word in code for word in _PRECONDITIONS):
        about_cuda = "cuda" in said[0].lower() + matching.script_line(chain)
        return Obstacle(Lack.HARDWARE, "CUDA") if about_cuda else Obstacle(Lack.API)
    if first.type in ("NameError", "SyntaxError", "IndentationError") and in_script:
        return Obstacle(Lack.NAME, first.message)
    if _MISSING_API.search(said[0]) or (in_script and _MISSING_IN_CALL.search(said[0])):
        return Obstacle(Lack.API, matching.headline(chain))
    return None


def _broken_package(chain: Chain) -> str | None:
    """The package whose import failed. It does not suit this torch, or no longer has what the script imports."""
    code = next((frame.code for frame in reversed(chain[0].frames) if frame.file == matching.SCRIPT), "")
    keyword, module, *_ = (*code.replace(",", " ").split(), "", "")
    package = module.split(".")[0]
    return (
        package
        if keyword in ("import", "from") and "," not in code.split(" import ")[0] and is_third_party(package)
        else None
    )
