"""A test of PyTorch's own suite that an issue names, and what running it showed."""

from dataclasses import dataclass
from enum import StrEnum


class SampleDatabase(StrEnum):
    """The list in torch.testing._internal that a test was expanded over."""

    OPERATORS = "op_db"
    MODULES = "module_db"
    OPTIMIZERS = "optim_db"


@dataclass(frozen=True)
class CiJob:
    name: str  # pull / linux-jammy-py3.10-gcc11 / test (default, 1, 5, linux.2xlarge)
    config: str = ""  # default, slow, dynamo_wrapped
    shard: tuple[int, int] | None = None  # which, from 1, and of how many
    machine: str = ""


@dataclass(frozen=True)
class CiTest:
    """A test's name as CI prints it, the parts that made it, and how CI ran it."""

    name: str
    test_class: str | None = None
    template_class: str | None = None
    template_method: str = ""
    device: str | None = None
    dtypes: tuple[str, ...] = ()
    op: str | None = None  # an operator, a module or an optimizer
    variant: str | None = None
    database: SampleDatabase | None = None
    parameters: tuple[tuple[str, str], ...] = ()  # the name is empty where the test's name does not give it
    sample: int | None = None
    file: str | None = None  # the one to run, from the root of a checkout
    template_at: tuple[str, int] | None = None  # file and line, known only from a checkout
    variables: tuple[tuple[str, str], ...] = ()
    platforms: tuple[str, ...] = ()
    job: CiJob | None = None

    @property
    def id(self) -> str:
        return f"{self.test_class}.{self.name}" if self.test_class else self.name

    @property
    def template(self) -> str:
        return f"{self.template_class}.{self.template_method}" if self.template_class else self.template_method


class CiResult(StrEnum):
    """What a test did on the current release, run from a checkout."""

    FAILING = "failing"
    SNAPSHOT_MISMATCH = "snapshot_mismatch"
    FLAKY = "flaky"
    POLLUTED = "polluted"  # its result depends on the tests that run before it
    PASSING = "passing"
    SKIPPED = "skipped"
    NOT_COLLECTED = "not_collected"


@dataclass(frozen=True)
class Patch:
    """A change to a checkout that was seen to work, and that waits for a maintainer."""

    checkout: str
    diff: str
