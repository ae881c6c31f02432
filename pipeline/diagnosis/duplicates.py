"""Which issues have the same bug, going by their runs. Pure.

Two issues have it if their scripts minimize to the same one. They also have it if they fail at one place, in one layer
and on the same releases, and call the same operators. A message alone is never enough: torch raises many from anywhere.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from pipeline.scripts import source
from pipeline.symptoms import failures, matching
from pipeline.symptoms.matching import Likeness
from store.diagnoses import Diagnosis
from store.findings import Finding, Outcome
from store.observations import Raised
from store.symptoms import SymptomKind

# What scripts call to make inputs, to compile and to look at results, whatever their bug.
_SCAFFOLDING = frozenset({
    "tensor", "as_tensor", "randn", "rand", "randint", "zeros", "ones", "full", "empty", "arange", "linspace",
    "randn_like", "rand_like", "zeros_like", "ones_like", "manual_seed", "compile", "reset", "init", "no_grad", "eval",
    "to", "cpu", "cuda", "float", "double", "clone", "detach", "requires_grad", "backward", "sum", "abs", "max", "all",
    "any", "item", "tolist", "numpy", "numel", "size", "dim", "device", "is_available", "is_tensor", "equal",
    "allclose", "isclose", "assert_close", "isnan", "isfinite", "sequential", "parameter", "parameters",
})  # fmt: skip
_OF_PYTHON = frozenset(name for kind in (str, list, dict) for name in dir(kind)) - {"split", "sort", "index", "copy"}
_SYMBOLS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.FloorDiv: "floor_divide", ast.Pow: "pow",
    ast.Mod: "remainder", ast.MatMult: "matmul",
}  # fmt: skip

_ARITHMETIC = frozenset({*_SYMBOLS.values(), "mean"})


@dataclass(frozen=True)
class Diagnosed:
    finding: Finding
    diagnosis: Diagnosis

    @cached_property
    def error(self) -> Raised | None:
        seen = self.finding.symptom.seen if self.finding.symptom else ()
        return matching.unwrapped(seen) if seen else None

    @cached_property
    def operators(self) -> frozenset[str]:
        """Those of the minimized script, if there is one. ``x.add_(y)``, ``torch.add`` and ``+`` are all `add`."""
        script = self.finding.reduced.minimized or (self.finding.repro.original if self.finding.repro else "")
        called = (source.qualified(script, call.func) for _, call in source.calls(script))
        names = {name.rpartition(".")[2].strip("_").lower() for name in called if "." in name}
        symbols = {_SYMBOLS.get(type(node.op), "") for node in source.nodes(script) if isinstance(node, ast.BinOp)}
        return frozenset((names | symbols) - _SCAFFOLDING - _OF_PYTHON - {""})

    @cached_property
    def minimized(self) -> str:
        """The minimized script without the names that its author chose. Empty if there is none."""
        script = self.finding.reduced.minimized or ""
        tree, numbers = ast.parse(script), dict[str, str]()
        for node in ast.walk(tree):
            for field in ("id", "arg", "name") if isinstance(node, ast.Name | ast.arg | source.Definition) else ():
                if (name := getattr(node, field, None)) and name != "torch" and source.binds(script, name):
                    setattr(node, field, numbers.setdefault(name, f"_{len(numbers)}"))
        return ast.unparse(tree)

    @property
    def is_internal(self) -> bool:
        """Whether it fails as torch never does on purpose, so that the place says much by itself."""
        return bool(self.error and failures.is_internal(self.error))


def same_bugs(issues: Sequence[Diagnosed]) -> Iterator[tuple[Diagnosed, Diagnosed, str]]:
    """Each pair that has the same bug, with what the two share."""
    alike: dict[object, list[Diagnosed]] = defaultdict(list)
    for issue in issues:
        symptom = issue.finding.symptom
        error_class = issue.error and issue.error.type
        alike[issue.finding.repo, issue.diagnosis.layer, symptom and symptom.kind, error_class].append(issue)
    for group in alike.values():
        for one, other in combinations(group, 2):
            if shared := _shared(one, other):
                yield one, other, shared


def _shared(one: Diagnosed, other: Diagnosed) -> str:
    if not _have_one_history(one.finding, other.finding):
        return ""
    if one.minimized and one.minimized == other.minimized:
        return "both scripts minimize to the same one"
    common = one.operators & other.operators
    is_telling = common in (one.operators, other.operators) or (one.is_internal and common - _ARITHMETIC)
    if not common or not is_telling or not (place := _common_place(one, other)):
        return ""
    return f"both call {', '.join(f'`{name}`' for name in sorted(common)[:5])}, and {place}"


def _have_one_history(one: Finding, other: Finding) -> bool:
    """No release shows the bug of one and passes the script of the other."""
    others = dict(other.measured.releases)
    return all(
        {outcome, others.get(release)} != {Outcome.BUG, Outcome.PASS} for release, outcome in one.measured.releases
    )


def _common_place(one: Diagnosed, other: Diagnosed) -> str:
    ours, theirs = one.diagnosis, other.diagnosis
    if ours.operator and theirs.operator and ours.operator != theirs.operator:
        return ""
    if one.error and other.error:
        pairs = ((one.error, other.error), (other.error, one.error))
        if ours.frame != theirs.frame or any(matching.likeness(a, [b], 0.75) < Likeness.QUOTED for a, b in pairs):
            return ""
        return f"fail alike in `{ours.frame}`" if ours.frame else "get the same error"
    if ours.subsystem and ours.operator and (ours.subsystem, ours.operator) == (theirs.subsystem, theirs.operator):
        return f"torch's bisector blames `{ours.operator}` in `{ours.subsystem}` for both"
    if not one.finding.symptom or one.operators != other.operators:
        return ""
    if one.finding.symptom.kind == SymptomKind.CRASH:
        return "crash"
    # One operator can be wrong in many ways, and two that are wrong only together seldom are.
    is_wrong = one.finding.symptom.kind == SymptomKind.WRONG_RESULT and len(one.operators - _ARITHMETIC) > 1
    return "get a wrong result with no other operator" if is_wrong else ""
