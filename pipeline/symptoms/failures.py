"""The errors of a run: which there were, where in the script, and whose they are."""

import re

from pipeline.sandbox.fault_texts import WORDS
from pipeline.symptoms import matching
from pipeline.symptoms.matching import SCRIPT
from pipeline.text.tracebacks import quoted_errors
from store.observations import Chain, Frame, Raised, Statement, Twin
from store.runs import Run

_CRASH_SIGNALS = frozenset({"SIGSEGV", "SIGABRT", "SIGFPE", "SIGBUS", "SIGILL", "SIGTRAP"})
_FATAL = {"Segmentation fault": "SIGSEGV", "Aborted": "SIGABRT", "Floating": "SIGFPE", "Bus error": "SIGBUS"}
_RELAYS = ("ChildFailedError", "ProcessRaisedException", "CalledProcessError")
_TESTING = ("torch/testing/", "unittest/", "numpy/testing/", "_pytest/")
_TEST_SUBJECTS = re.compile(r"torch/testing/_internal/(?!common_)")
_IN_BACKGROUND = ("Exception in thread", "Process-")
_RELAYED_SIGNAL = re.compile(r"(?:signal|Signal \d+ \()\W*(SIG\w+)")
_SCRIPT_FRAME = re.compile(rf'{SCRIPT}", line (\d+) in')


def failure(run: Run) -> Chain:
    """The error that ended the script. For a thread, a child process or a test runner it is read from the output."""
    # The error of a thread or a child process does not change the exit code.
    unheard = run.succeeded and "Traceback" in run.stderr and any(words in run.stderr for words in _IN_BACKGROUND)
    if not (run.exit_code or unheard) or (run.errors and run.errors[0].type not in _RELAYS):
        return run.errors
    relayed = [
        Raised(error.type, error.message, tuple(map(_local, error.frames)))
        for error in quoted_errors(run.stderr + "\n" + run.stdout)
        if error.frames and "Warning" not in error.type and error.type not in _RELAYS
    ]
    return (*relayed, *run.errors)


def _local(frame: Frame) -> Frame:
    return Frame(SCRIPT, frame.line, frame.function, frame.code) if frame.file.endswith("/" + SCRIPT) else frame


def caught(run: Run) -> tuple[Chain, ...]:
    return run.observed.caught if run.observed else ()


def all_errors(run: Run) -> list[Chain]:
    """The one that ended the script, then those that it caught."""
    return [chain for chain in (failure(run), *caught(run)) if chain]


def twins(run: Run) -> tuple[Twin, ...]:
    return run.observed.twins if run.observed else ()


def statements(run: Run) -> tuple[Statement, ...]:
    return run.observed.statements if run.observed else ()


def failed_guards(run: Run) -> list[str]:
    """In lower case, and without the number of the frame before them and the comment after."""
    reasons = run.observed.recompiles if run.observed else ()
    guards = (re.sub(r"^\d+/\d+: ", "", reason).partition("#")[0].strip().lower() for reason in reasons)
    return list(filter(None, guards))


def eager_errors(run: Run) -> list[Raised]:
    """What the eager twins of the script's compiled calls raised."""
    return [twin.eager_error for twin in twins(run) if twin.eager_error]


def script_lines(chain: Chain) -> tuple[int, ...]:
    """The lines of the script that led to the error."""
    return tuple(dict.fromkeys(frame.line for error in chain for frame in error.frames if frame.file == SCRIPT))


def first_statement(run: Run, chain: Chain) -> int | None:
    """The line of the outermost statement that the error came out of."""
    found = (run.observed.statement_at(line) for line in script_lines(chain) if run.observed)
    return next((statement.line for statement in found if statement), None)


def touches(run: Run, chain: Chain, lines: tuple[int, ...]) -> bool:
    """Whether the error came out of a statement that holds one of ``lines``."""
    own = script_lines(chain)
    if not run.observed:
        return bool(set(own) & set(lines))
    return bool({run.observed.statement_at(line) for line in own} & {run.observed.statement_at(line) for line in lines})


def crash_signal(run: Run) -> str | None:
    """The signal that killed the script or one of its workers."""
    relayed = _RELAYED_SIGNAL.search(run.errors[0].message) if run.errors else None
    # A forked worker dies without the script, and leaves only what Python's fault handler says.
    handled = next((name for words, name in _FATAL.items() if f"Fatal Python error: {words}" in run.stderr), None)
    signal = run.signal or (relayed[1] if relayed else handled)
    return signal if signal in _CRASH_SIGNALS and not run.limit else None


def crash_lines(run: Run) -> tuple[int, ...]:
    """From the stack that Python's fault handler prints, innermost first."""
    return tuple(dict.fromkeys(map(int, _SCRIPT_FRAME.findall(run.stderr))))


def is_own_assertion(chain: Chain) -> bool:
    """Whether the script's own check failed, as opposed to an assertion inside torch."""
    if not chain or not chain[0].frames:
        return False
    last = chain[0].frames[-1]
    if last.file == SCRIPT:
        return chain[0].type == "AssertionError" or last.code.startswith("raise ")
    # torch's internal test package also has subclasses and models, whose assertions are no check of the script's.
    is_a_check = any(folder in last.file for folder in _TESTING) and not _TEST_SUBJECTS.search(last.file)
    return chain[0].type in ("AssertionError", "Failed") and is_a_check


def is_from_interpreter(chain: Chain) -> bool:
    """TorchScript's interpreter raises all of eager mode's errors as RuntimeError."""
    return "TorchScript interpreter" in chain[0].message[:200]


def is_inside_torch(chain: Chain) -> bool:
    """Whether torch raised it. Its C++ code leaves no frame, and raises these classes."""
    from_native_code = chain[0].type in ("RuntimeError", "NotImplementedError", "_LinAlgError")
    return from_native_code or any(frame.file.startswith("torch/") for error in chain for frame in error.frames)


def is_internal_assert(error: Raised) -> bool:
    return any(words in error.message.lower() for words in ("internal assert", "please report a bug"))


def is_internal(error: Raised) -> bool:
    """Whether it is an error that torch never raises on purpose."""
    by_class = error.type in ("AssertionError", "InternalTorchDynamoError", "InductorError", "BackendCompilerFailed")
    return by_class or is_internal_assert(error)


def is_clear(chain: Chain) -> bool:
    """Whether torch raised it on purpose."""
    return not is_own_assertion(chain) and not is_internal(chain[0])


def describe(run: Run) -> str:
    """How a run ended, in a line."""
    if run.fault and not run.errors:
        return WORDS[run.fault]
    if run.limit:
        return f"stopped at the {run.limit} limit"
    if signal := crash_signal(run) or run.signal:
        return f"killed by {signal}"
    chain = failure(run)
    return matching.headline(chain) if chain else f"exit code {run.exit_code}"
