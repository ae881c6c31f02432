"""Checks that the observer can see each symptom on an environment, by running scripts with known answers."""

from collections.abc import Sequence
from dataclasses import asdict

from pipeline.sandbox.fault_texts import WORDS
from pipeline.sandbox.gpus import Gpu
from pipeline.sandbox.inside import canaries
from pipeline.sandbox.inside.canaries import Canary
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox
from store.runs import Capability, Environment, Mode

_COMPARING = (canaries.GRADIENT, canaries.WRONG_VALUE)
_OF_DYNAMO = {Capability.GRAPH_BREAKS: canaries.GRAPH_BREAK, Capability.RECOMPILES: canaries.RECOMPILE}
CAPABILITIES = (Capability.WARM, Capability.COMPARISON, Capability.GPU_COMPARISON, *_OF_DYNAMO)


def problems_on_cpu(environment: Environment, sandbox: Sandbox) -> dict[Capability, str]:
    """The problem with each capability, or "". A canary that fails only in a fork counts against warm runs."""
    problems = {Capability.WARM: "", Capability.COMPARISON: ""}
    checks = [(Capability.COMPARISON, canary) for canary in _COMPARING]
    if Capability.DYNAMO in environment.capabilities:
        checks += _OF_DYNAMO.items()
    else:
        problems |= dict.fromkeys(_OF_DYNAMO, "torch.compile does not work")
    for capability, canary in checks:
        warm = _problem(canary, environment, sandbox, Mode.WARM)
        cold = warm and _problem(canary, environment, sandbox, Mode.COLD)
        problems[capability] = problems.get(capability) or cold
        if not cold:
            problems[Capability.WARM] = problems[Capability.WARM] or warm
    return problems


def problem_on_gpu(environment: Environment, sandbox: Sandbox, gpus: Sequence[Gpu]) -> str:
    if Capability.CUDA not in environment.capabilities:
        return "CUDA does not work"
    return next(filter(None, (_problem(canary, environment, sandbox, Mode.COLD, gpus) for canary in _COMPARING)), "")


def _problem(canary: Canary, environment: Environment, sandbox: Sandbox, mode: Mode, gpus: Sequence[Gpu] = ()) -> str:
    job = Job(canary.script("cuda" if gpus else "cpu"), environment, mode, gpus=len(gpus), observing=True)
    run = sandbox.run(job, gpus)
    if run.key.mode != mode:
        return f"{canary.finds} fails in a fork"
    if not run.succeeded or not run.observed:
        ending = run.errors[0].message[:300] if run.errors else WORDS[run.fault] if run.fault else run.stderr[-300:]
        return f"a script with {canary.finds} fails: {' '.join(ending.split())}"
    return "" if canary.is_seen(asdict(run.observed)) else f"{canary.finds} is not seen"
