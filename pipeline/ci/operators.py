"""The operators, modules and optimizers that tests are expanded over, by the spelling they have in a test's name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.ci import programs
from pipeline.sandbox.jobs import Job, Runner
from store.ci import SampleDatabase
from store.runs import Environment


@dataclass(frozen=True)
class Operator:
    name: str
    variant: str | None = None
    database: SampleDatabase = SampleDatabase.OPERATORS

    @property
    def spelling(self) -> str:
        return "_".join(filter(None, (self.name, self.variant))).replace(".", "_")


Catalog = Mapping[str, Operator]

_NAMESPACES = (
    "_refs.", "_conversions.", "nn.functional.", "linalg.", "fft.", "special.", "signal.windows.", "_masked.",
    "masked.", "torch.ops.aten.", "ops.aten.",
)  # fmt: skip
_LOOK_ALIKES = ("masked_fill", "masked_scatter", "masked_select")
# A spelling that starts like this is an operator's, whatever release it is from.
NAMESPACED = re.compile(
    r"(_refs|_foreach|_masked|nn_functional|signal_windows|ops_aten)_[a-z_]|(linalg|fft|special)_[a-z]|nn_[A-Z]"
)
_VARIANT = re.compile(
    r"(.+?)_(no_rounding_mode|trunc_rounding|floor_rounding|with_dtype|unbiased|decomposed|singular|hermitian"
    r"|reduction_(?:with|no)_dim|grad_oriented|subgradients_at_zero|tensor_overload|decimals_(?:neg_)?\d"
    r"|(?:special_)?polygamma_n_\d|mvlgamma_p_\d)"
)
_TAKES_A_VARIANT = re.compile(r"(.*(?:functional_pad|interpolate|scatter_reduce|index_reduce|_segment_reduce))_(.+)")


def read_catalog(environment: Environment, runner: Runner) -> Catalog:
    """Those of one release. Empty if its test machinery cannot be imported."""
    (run,) = runner([Job(programs.script("catalog", {}), environment)])
    listed: dict[str, list[list[str]]] = programs.answer(run) or {}
    operators = [
        Operator(name, variant or None, SampleDatabase(database))
        for database, entries in listed.items()
        for name, variant in entries
    ]
    return {operator.spelling: operator for operator in reversed(operators)}


def guess_operator(spelling: str) -> Operator:
    """The likely reading of a spelling that no catalog has."""
    if re.match(r"nn_[A-Z]", spelling):
        return Operator(spelling.replace("_", ".", 1), None, SampleDatabase.MODULES)
    parts = _TAKES_A_VARIANT.fullmatch(spelling) or _VARIANT.fullmatch(spelling)
    rest, variant = parts.groups() if parts else (spelling, None)
    path = ""
    for namespace in _NAMESPACES:
        if rest.startswith(namespace.replace(".", "_")) and rest not in _LOOK_ALIKES:
            path, rest = path + namespace, rest[len(namespace) :]
    return Operator(path + rest, variant)
