"""Runs of a checkout's tests: what to ask the sandbox for, and what a run says."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter, ValidationError

from pipeline.ci import programs
from pipeline.ci.checkouts import Checkout
from pipeline.ci.command import variables_of
from pipeline.ci.parameters import DTYPE
from pipeline.environments.versions import series
from pipeline.execution import specs
from pipeline.sandbox.jobs import Job
from store.ci import CiTest
from store.issues import digest
from store.runs import Capability, Environment, Run

# By file: lines to replace, as (start, stop, text) from 0 and in order, or None to delete the file.
Edits = Mapping[str, Sequence[tuple[int, int, str]] | None]
# By file, in the order to run them: (start, stop) of its tests, or None for all.
Company = Mapping[str, Sequence[tuple[int, int]] | None]

ONLY_FOR = "PYTORCH_TESTING_DEVICE_ONLY_FOR"
_WITHOUT_HARDWARE = (None, "cpu", "meta", "lazy")


@dataclass(frozen=True)
class Selection:
    """Tests of one file, and the variables to run them with."""

    file: str
    patterns: tuple[str, ...]  # for Class.name; the first that matches any test counts
    base: str | None = None  # a class that they must inherit from
    variables: tuple[tuple[str, str], ...] = ()
    may_use_gpu: bool = True


@dataclass(frozen=True)
class SuiteReport:
    """What the program in the sandbox answered. It is empty when the file could not be imported."""

    letters: str | None = None  # one for each selected test; see inside/suite.py
    reason: str = ""  # of the first skip
    running: bool = False  # a selected test began, and the process ended before it did
    counts: dict[str, int] = field(default_factory=dict)  # by file, the tests that could run before the selected ones
    before: tuple[str, ...] = ()  # the first few that did
    cuda: str | None = None
    gpu: str | None = None

    @property
    def failed(self) -> bool:
        return self.running or bool(set(self.letters or "") & set("fx"))

    @property
    def passed(self) -> bool:
        return not self.failed and bool(set(self.letters or "") & set("pu"))


_REPORT = TypeAdapter(SuiteReport)


def report_of(run: Run) -> SuiteReport:
    try:
        return _REPORT.validate_python(programs.answer(run) or {})
    except ValidationError:  # a test printed something that looks like an answer
        return SuiteReport()


def has_gpu(environment: Environment) -> bool:
    return Capability.CUDA in environment.capabilities


def device_for(test: CiTest, environment: Environment) -> str | None:
    """The test's own device if we have it, or else the CPU."""
    available = test.device in _WITHOUT_HARDWARE or (test.device == "cuda" and has_gpu(environment))
    return test.device if available else "cpu"


def selection_of(test: CiTest, device: str | None) -> Selection:
    """``test`` or its twin on ``device``. A name without a device or dtypes stands for all, as it does for CI."""
    assert test.file
    name, owner = test.name, re.escape(test.test_class) if test.test_class else r"\w+"
    if test.device and device and device != test.device:
        name = f"_{device}".join(name.rsplit(f"_{test.device}", 1))
        owner = re.sub(rf"(?i)({test.device}|GPU)(?=(Tests?)?$)", f"(?i:{device})", owner)
    exact = rf"{owner}\.{re.escape(name)}"
    loose = rf"{owner}(?:[A-Z]{{3,4}})?\.{re.escape(name)}(?:_(?:cpu|cuda))?(?:_{DTYPE})*"
    variables = variables_of(test) | ({ONLY_FOR: device} if device else {})
    return Selection(test.file, (exact, loose), None, tuple(variables.items()), device in (None, "cuda"))


def job_for(
    selection: Selection,
    checkout: Checkout,
    environment: Environment,
    seconds: float,
    *,
    edits: Edits | None = None,
    company: Company | None = None,
    shard: tuple[int, int] | None = None,
) -> Job:
    # Hidden folders stay out, since .git can hold credentials.
    folders = sorted(
        path.name for path in checkout.root.iterdir() if path.is_dir() and not path.is_symlink() and path.name[0] != "."
    )
    request = {
        "root": str(checkout.root),
        "state": checkout.digest,  # so that a changed checkout makes another script, and so another run
        "folders": folders,
        "machinery": series(environment.release) == checkout.series,
        "file": selection.file,
        "patterns": selection.patterns,
        "base": selection.base,
        "variables": dict(selection.variables),
        "edits": edits or {},
        "before": list((company or {}).items()),
        "shard": shard,
    }
    gpus = int(selection.may_use_gpu and has_gpu(environment))
    shown = tuple(str(checkout.root / name) for name in folders)
    wider = replace(environment, id=digest(environment.id, shown, gpus), folders=environment.folders + shown)
    return replace(specs.exact_job(programs.script("suite", request), wider, gpus), seconds=seconds)
