"""The outcome of a run: the bug, a pass, another failure, or no evidence at all."""

import re
from dataclasses import dataclass
from enum import StrEnum

from pipeline.scripts import checks, comparisons
from pipeline.scripts.imports import is_third_party
from pipeline.text.tracebacks import quoted_errors
from pipeline.verdict import matching
from store.findings import Outcome, Symptom, SymptomKind
from store.runs import Frame, Limit, Raised, Run

TEXT_MATCH = 0.75  # for callers without settings; a sweep passes verdict.text_match
CRASH_SIGNALS = frozenset({"SIGSEGV", "SIGABRT", "SIGFPE", "SIGBUS", "SIGILL", "SIGTRAP"})
_CHECKS = {
    checks.WRONG_OUTPUT: SymptomKind.WRONG_RESULT,
    comparisons.WRONG_RESULT: SymptomKind.WRONG_RESULT,
    checks.GRAPH_BREAK: SymptomKind.GRAPH_BREAK,
    checks.RECOMPILE: SymptomKind.RECOMPILE,
    checks.WARNING: SymptomKind.WARNING,
    checks.MISSING_ERROR: SymptomKind.MISSING_ERROR,
}


class Lack(StrEnum):
    """Why a run says nothing about torch."""

    PACKAGE = "package"
    HARDWARE = "hardware"
    FILE = "file"
    LAUNCHER = "launcher"
    TOOL = "tool"
    LIMIT = "limit"
    NAME = "name"  # the script uses something that it never defines
    API = "api"  # this release does not have it


@dataclass(frozen=True)
class Obstacle:
    lack: Lack
    what: str = ""


# These are about our machine, so they are never the bug, even when the reporter met the same.
_ENVIRONMENT = {
    Lack.PACKAGE: (
        r"No module named '(?!torch\b|functorch\b)([\w]+)|Module (onnx) is not installed|[Pp]lease install (\w+)"
    ),
    Lack.HARDWARE: (
        r"not compiled with (CUDA|XPU)|Found no (NVIDIA) driver|No (CUDA) GPUs|not linked with support for (\w+)"
        r"|doesn't have (NCCL)|without ATen_(cuda) library|libcuda\.so|type torch\.(cuda)\.\w+ not available"
        r"|module 'torch\._C' has no attribute '_(cuda)_|from the '(CUDA|MPS|XPU)' backend|dummy base class"
    ),
    Lack.LAUNCHER: r"environment variable (\w+) expected|KeyError: '(RANK|LOCAL_RANK|WORLD_SIZE|MASTER_\w+)'",
    Lack.FILE: (
        r"No such file or directory: '([^']*)'|The provided filename (\S+) does not exist"
        r"|Parent directory (\S+) does not"
    ),
    Lack.TOOL: (
        r"(No working C\+\+ compiler)|(Ninja is required)|(not yet supported for torch\.compile)"
        r"|(Dynamo is not supported on)|(Numpy is not available)|(Read-only file system)"
        r"|(Temporary failure in name resolution|Network is unreachable)"
    ),
}
_MISSING_API = re.compile(
    r"ModuleNotFoundError|ImportError|AttributeError: (partially initialized )?module '|AttributeError: '_OpNamespace"
    r"|AttributeError: torch\.[\w.]+ does not exist|InvalidBackend"
    r"|(NotImplemented|Runtime)Error: .*(was deprecated since|is now removed)"
)
_MISSING_IN_CALL = re.compile(
    r"AttributeError: .*has no attribute|TypeError: .*(unexpected keyword|invalid combination)"
)
_RELAYS = ("ChildFailedError", "ProcessRaisedException", "CalledProcessError")
_TESTING = re.compile(r"torch/testing/|unittest/|numpy/testing/|_pytest/")
_GUARD = re.compile(
    r"\b(CUDA|MPS|XPU|ROCm|GPU)s?\b.{0,40}\b(not available|unavailable|required|needed|not found)"
    r"|\b(?:requires?|needs?|no)\b.{0,20}\b(CUDA|MPS|XPU|ROCm|GPU)s?\b",
    re.IGNORECASE,
)
_IN_BACKGROUND = re.compile(r"^(Exception in thread|Process \w*Process-\d+:$)", re.MULTILINE)
_PRECONDITION = re.compile(r"is_available|device_count|__version__|version_info")


def failure(run: Run) -> tuple[Raised, ...]:
    """The chain of errors. For a thread, a child process or a test runner it is read from what was printed."""
    unheard = run.succeeded and _IN_BACKGROUND.search(run.stderr)  # a thread's error does not change the exit code
    if not (run.exit_code or unheard) or (run.errors and run.errors[0].type not in _RELAYS):
        return run.errors
    printed = quoted_errors(run.stderr + "\n" + run.stdout)
    own = [each for each in printed if each.frames and "Warning" not in each.type and each.type not in _RELAYS]
    return (*(Raised(each.type, each.message, tuple(map(_local, each.frames))) for each in own), *run.errors)


def _local(frame: Frame) -> Frame:
    is_script = frame.file.endswith("/" + matching.SCRIPT)
    return Frame(matching.SCRIPT, frame.line, frame.function, frame.code) if is_script else frame


def crash_signal(run: Run) -> str | None:
    """The signal that killed the script or one of its workers."""
    relayed = re.search(r"(?:signal|Signal \d+ \()\W*(SIG\w+)", run.errors[0].message) if run.errors else None
    signal = run.signal or (relayed[1] if relayed else None)
    return signal if signal in CRASH_SIGNALS and not run.limit else None


def crash_line(run: Run) -> int | None:
    found = re.search(rf'{matching.SCRIPT}", line (\d+) in', run.stderr)
    return int(found[1]) if found else None


def _in_script(error: Raised) -> bool:
    return not error.frames or error.frames[-1].file == matching.SCRIPT


def obstacle(run: Run) -> Obstacle | None:
    """What kept the script from showing anything about torch, if something did."""
    if run.limit:
        return Obstacle(Lack.LIMIT, run.limit.value)
    if run.signal == "SIGKILL":
        return Obstacle(Lack.LIMIT, Limit.MEMORY.value)  # the kernel's doing, when the whole machine ran out
    if run.succeeded:
        skipped = re.search(r"^(Ran 0 tests|OK \(skipped=|NO TESTS RAN)", run.stderr, re.MULTILINE)
        return Obstacle(Lack.TOOL, "its tests were skipped") if skipped else None
    chain = failure(run)
    if not chain:
        return None
    said = [f"{each.type}: {each.message[:2000]}" for each in chain]
    for lack, pattern in _ENVIRONMENT.items():
        # Of a chain's older errors, a missing module may well have been handled.
        if found := re.search(pattern, said[0] if lack != Lack.HARDWARE else "\n".join(said)):
            what = next(filter(None, found.groups()), "CUDA")
            what = what.upper() if lack == Lack.HARDWARE else what
            if lack != Lack.PACKAGE or is_third_party(what):
                return Obstacle(lack, what)
    first = chain[0]
    if is_own_assertion(chain) and (guard := _GUARD.search(first.message[:300])):
        return Obstacle(Lack.HARDWARE, (guard[1] or guard[3]).upper().replace("GPU", "CUDA"))
    if first.type == "SkipTest" or (_in_script(first) and first.frames and _PRECONDITION.search(first.frames[-1].code)):
        return (
            Obstacle(Lack.HARDWARE, "CUDA")
            if "cuda" in said[0].lower() + matching.script_line(chain)
            else Obstacle(Lack.API)
        )
    if first.type in ("NameError", "SyntaxError", "IndentationError") and _in_script(first):
        return Obstacle(Lack.NAME, first.message)
    if _MISSING_API.match(said[0]) or (_in_script(first) and _MISSING_IN_CALL.match(said[0])):
        return Obstacle(Lack.API, matching.headline(chain))
    return None


def is_own_assertion(chain: tuple[Raised, ...]) -> bool:
    """Whether the script's own check failed, as opposed to an assertion inside torch."""
    if not chain or not chain[0].frames:
        return False
    last = chain[0].frames[-1]
    if last.file == matching.SCRIPT:
        return chain[0].type == "AssertionError" or last.code.startswith("raise ")
    return chain[0].type in ("AssertionError", "Failed") and bool(_TESTING.search(last.file))


def check_failed(run: Run, mark: str) -> bool:
    """Whether the assertion that we added, whose message starts with ``mark``, ended the run."""
    chain = failure(run)
    return is_own_assertion(chain) and chain[0].message.startswith(mark)


def printed_otherwise(run: Run) -> bool:
    """Whether a script with `checks.assert_output` got to its end."""
    return run.succeeded or check_failed(run, checks.OTHER_OUTPUT)


def is_inside_torch(chain: tuple[Raised, ...]) -> bool:
    """Whether torch raised it. Its C++ code leaves no frame, and raises these classes."""
    from_native_code = chain[0].type in ("RuntimeError", "NotImplementedError")
    return from_native_code or any(frame.file.startswith("torch/") for error in chain for frame in error.frames)


def is_internal(error: Raised) -> bool:
    """Whether it is an error that torch never raises on purpose."""
    return error.type in ("AssertionError", "InternalTorchDynamoError") or "INTERNAL ASSERT" in error.message


def _shows(run: Run, symptom: Symptom, threshold: float) -> bool:
    if symptom.kind in (SymptomKind.HANG, SymptomKind.MEMORY):
        return run.limit == (Limit.TIME if symptom.kind == SymptomKind.HANG else Limit.MEMORY)
    if symptom.kind == SymptomKind.CRASH:
        return crash_signal(run) is not None
    chain = failure(run)
    if symptom.check:
        if not check_failed(run, symptom.check):
            return False
        if symptom.seen or not symptom.errors:
            return True
        # The message lists graph breaks or warnings, of which one must be the reported one.
        listed = [Raised("Unsupported", line) for line in [chain[0].message, *chain[0].message.split("\n")[1:40]]]
        wanted = [Raised("Unsupported", each.message) for each in symptom.errors]
        return any(matching.matches(each, [line], threshold) for each in wanted for line in listed)
    if symptom.own_assertion:
        return is_own_assertion(chain)
    if symptom.kind == SymptomKind.GRAPH_BREAK and not (symptom.errors or symptom.seen):
        return bool(chain) and chain[0].type in matching.GRAPH_BREAKS
    quoted = any(matching.matches(each, chain, threshold, symptom.exact) for each in symptom.errors)
    return quoted or matching.same_failure(symptom.seen, chain)


def outcome(run: Run, symptom: Symptom, threshold: float = TEXT_MATCH) -> Outcome:
    stopped = obstacle(run)
    by_limit = symptom.kind in (SymptomKind.HANG, SymptomKind.MEMORY)
    may_be_bug = not stopped or stopped.lack == Lack.API or (by_limit and stopped.lack == Lack.LIMIT)
    if may_be_bug and _shows(run, symptom, threshold):
        return Outcome.BUG
    if stopped:
        return Outcome.CANNOT_RUN
    correct, chain = symptom.correct_error, failure(run)
    if (run.succeeded and not chain) or (correct and chain and matching.same_error(correct, chain[0])):
        return Outcome.PASS
    return Outcome.OTHER_FAILURE


def describe(run: Run) -> str:
    """How a run ended, in a line."""
    if run.limit:
        return f"stopped at the {run.limit} limit"
    if signal := crash_signal(run) or run.signal:
        return f"killed by {signal}"
    chain = failure(run)
    return matching.headline(chain) if chain else f"exit code {run.exit_code}"


def learn_symptom(run: Run) -> Symptom | None:
    """The symptom that is this run's own failure. None if it passed, or says nothing about torch."""
    if signal := crash_signal(run):
        return Symptom(SymptomKind.CRASH, describe(run), reported=False, signal=signal)
    chain = failure(run)
    if obstacle(run) or not chain:
        return None
    if is_own_assertion(chain):
        mark = next((each for each in _CHECKS if chain[0].message.startswith(each)), "")
        kind = _CHECKS.get(mark, SymptomKind.WRONG_RESULT)
        return Symptom(kind, describe(run), reported=False, check=mark, own_assertion=not mark)
    kind = SymptomKind.GRAPH_BREAK if chain[0].type == "Unsupported" else SymptomKind.EXCEPTION
    return Symptom(kind, describe(run), reported=False, seen=chain)
