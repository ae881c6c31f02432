"""Writes a script that checks what an OpInfo test checks, for when there is no checkout to run the test from."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import TypeAdapter

from pipeline.ci import programs
from pipeline.ci.families import Family
from pipeline.ci.operators import Operator
from pipeline.sandbox.jobs import Job, Runner
from pipeline.symptoms.failures import describe
from store.ci import CiTest
from store.repros import Repro, Source
from store.runs import Environment


@dataclass(frozen=True)
class Samples:
    """The answer of inside/samples.py."""

    obstacle: str = ""
    op: str = ""
    calls: tuple[str, ...] = ()  # the arguments of each, as source
    left_out: int = 0
    tolerance: tuple[float, float] | None = None  # absolute and relative
    marked: bool = False  # the entry skips this test, or expects it to fail
    aliases: tuple[str, ...] = ()
    method: str | None = None
    in_place: str | None = None


_SAMPLES = TypeAdapter(Samples)


def read_samples(test: CiTest, family: Family, environment: Environment, runner: Runner, most: int) -> Samples:
    request = {
        "op": Operator(test.op or "", test.variant).spelling,
        "class": test.template_class,
        "method": test.template_method,
        "device": test.device or "cpu",
        "dtype": test.dtypes[0] if test.dtypes else "float64" if family.differentiates else None,
        "sample": test.sample,
        "needs": family.needs,
        "differentiates": family.differentiates,
        "most": most,
    }
    (run,) = runner([Job(programs.script("samples", request), environment)])
    answer = programs.answer(run)
    return _SAMPLES.validate_python(answer) if answer else Samples(f"making its samples failed ({describe(run)})")


def _variants(samples: Samples, tolerance: str) -> Iterator[str]:
    """A comparison with each other way to call the operator."""
    close = f"expected, equal_nan=True{tolerance})"
    for alias in samples.aliases:
        yield f"assert_close({alias}(*args, **kwargs), {close}"
    if samples.method and not samples.op.startswith("torch.Tensor."):
        yield f"assert_close(args[0].{samples.method}(*args[1:], **kwargs), {close}"
    if samples.in_place:
        yield (
            "if (expected.shape, expected.dtype) == (args[0].shape, args[0].dtype):\n"
            f"    assert_close(args[0].clone().{samples.in_place}(*args[1:], **kwargs), {close}"
        )


def write_script(test: CiTest, family: Family, samples: Samples, release: str) -> Repro | None:
    """None for an operator that can be called in only one way, when the family compares several."""
    tolerance = ", atol={}, rtol={}".format(*samples.tolerance) if samples.tolerance else ""
    variants = "\ntorch.manual_seed(0)\n".join(_variants(samples, tolerance))
    if "{variants}" in family.body and not variants:
        return None
    body = family.body.format(op=samples.op, tolerance=tolerance, variants=variants)
    calls = "\n".join(f"check({call})" for call in samples.calls)
    imports = sorted([*family.imports, *(["from torch.testing import make_tensor"] if "make_tensor" in calls else [])])
    heading = "\n".join(["import torch", *imports])
    check = "def check(*args, **kwargs):\n" + textwrap.indent(body, "    ")
    script = f"{heading}\n\n\n{check}\n\n\ntorch.manual_seed(0)\n{calls}\n"
    label = f"a script derived from {test.id} ({family.name}, with the sample inputs of torch {release})"
    return Repro.of(script, label, Source.TEST_NAME)
