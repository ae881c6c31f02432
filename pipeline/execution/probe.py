"""Turns an interpreter into an `Environment` by trying, in the sandbox, what its torch can do.

A broken environment looks like a bug in torch, so nothing is assumed. The answer is kept until
the environment's contents, the compiler, the GPUs' models or their driver change.
"""

import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO

from filelock import FileLock
from pydantic import TypeAdapter

from pipeline.environments.interpreters import Interpreter
from pipeline.environments.versions import plain
from pipeline.errors import UserError
from pipeline.execution import canaries
from pipeline.sandbox import gpus, inside, variables
from pipeline.sandbox.fault_texts import fault_in
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox
from store.issues import digest
from store.runs import Capability, Environment, Fault, Mode

_ENVIRONMENT = TypeAdapter(Environment)
_INSIDE = Path(inside.__file__).parent
PROBE = "from inside.probe import main; main({})"
_PROBE_SECONDS = 1200
_PROBE_MB = 4096
_QUICK = (Capability.EAGER, Capability.NUMPY, Capability.CUDA, Capability.GLOO)  # the others take ten times as long
_ON_GPU = (Capability.CUDA, Capability.TRITON, Capability.GPU_COMPARISON)


class BrokenEnvironmentError(UserError):
    """This one interpreter cannot be used. Others may."""


def describe(interpreter: Interpreter) -> Environment:
    """What can be told without importing torch."""
    command = [str(interpreter.python), "-E", "-s", "-c", (_INSIDE / "describe.py").read_text()]
    try:
        done = subprocess.run(command, capture_output=True, text=True, input="", cwd="/", check=False)
    except OSError as error:
        raise BrokenEnvironmentError(f"Cannot run {interpreter.python}: {error.strerror}.") from error
    if done.returncode or not done.stdout.strip().endswith("}"):
        raise BrokenEnvironmentError(
            f"Cannot use {interpreter.python}: {done.stderr.strip()[-300:] or 'it is not a Python'}."
        )
    facts = json.loads(done.stdout.splitlines()[-1])
    paths = [Path(folder) for folder in facts["folders"]]
    if any(Path.home().resolve().is_relative_to(path.resolve()) for path in paths):
        raise BrokenEnvironmentError(
            f"Cannot use {interpreter.python}: its prefix is the home folder, which scripts must not see."
        )
    folders = tuple(str(path) for path in paths if not any(other in path.parents for other in paths))
    hardware = gpus.describe(gpus.machine_gpus()) if gpus.local_gpus() else False
    tools = [bool(shutil.which("g++")), hardware, *variables.for_sleef(interpreter.python)]
    identity = digest(facts["python"], facts["contents"], *tools)
    described = Environment(identity, interpreter.name, "", "", str(interpreter.python), facts["python"], "", folders)
    return replace(described, made_here=facts["made_here"])


def probe_folder(home: Path, python: Path) -> Path:
    """Another version of torchscrub may share the home, and probe for other things."""
    return home / "probes" / digest(str(python), [part.value for part in Capability])


def is_probed(environment: Environment) -> bool:
    return {*environment.capabilities, *dict(environment.problems)} == {*Capability}


def probe_quickly(interpreter: Interpreter, sandbox: Sandbox) -> Environment:
    """Enough for scripts that compile nothing. It is not remembered."""
    environment = replace(describe(interpreter), source=interpreter.source)
    return _with_facts(environment, _facts(environment, _QUICK, roomy(sandbox), None))


def remembered(interpreter: Interpreter, home: Path) -> Environment | None:
    """The earlier probe of ``interpreter``, if it still holds."""
    known = _recorded(interpreter, home)
    return None if not known or _met_a_passing_fault(known) else known


def _recorded(interpreter: Interpreter, home: Path) -> Environment | None:
    record = probe_folder(home, interpreter.python) / "environment.json"
    described = describe(interpreter)
    known = _ENVIRONMENT.validate_json(record.read_bytes()) if record.exists() else None
    if not known or known.id != described.id or not is_probed(known):
        return None
    return replace(known, name=interpreter.name, made_here=described.made_here)


def _met_a_passing_fault(environment: Environment) -> bool:
    """Such as a GPU that was busy during the probe."""
    faults = (fault_in(problem) for part, problem in environment.problems if part in _ON_GPU)
    return any(fault and (fault.may_pass or fault == Fault.OUT_OF_MEMORY) for fault in faults)


def forget(interpreter: Interpreter, home: Path) -> None:
    shutil.rmtree(probe_folder(home, interpreter.python), ignore_errors=True)


def probe(interpreter: Interpreter, home: Path, sandbox: Sandbox) -> Environment:
    folder = probe_folder(home, interpreter.python)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        known = _recorded(interpreter, home)
        if known and not _met_a_passing_fault(known):
            return known
        if known:
            environment = _try_gpu(known, roomy(sandbox))
        else:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            described = replace(describe(interpreter), source=interpreter.source)
            environment = _try_everything(described, folder, roomy(sandbox))
        draft = folder / "environment.part"
        draft.write_bytes(_ENVIRONMENT.dump_json(environment, indent=2))
        draft.replace(folder / "environment.json")
        return environment


def _facts(
    environment: Environment, wanted: Iterable[Capability], sandbox: Sandbox, export: IO[bytes] | None
) -> dict[str, str]:
    """The version, and for each capability its problem or "". One that ends the process twice costs only itself."""
    facts: dict[str, str] = {}
    deaths = Counter[str]()
    while parts := [part.value for part in wanted if part not in facts]:
        if export and Capability.INDUCTOR in parts:
            export.seek(0)
        job = Job(PROBE.format(parts), environment, Mode.COLD, seconds=_PROBE_SECONDS)
        run = sandbox.run(job, gpus.local_gpus()[:1], export)
        for line in re.findall(r'^\{".*\}$', run.stdout, re.MULTILINE):
            facts |= json.loads(line)
        last = facts.pop("trying", None)
        ending = "it hangs" if run.signal == "SIGALRM" else f"it ends the process ({run.signal or run.limit or 'exit'})"
        if last and last not in facts:
            deaths[last] += 1
            facts |= {last: ending} if deaths[last] > 1 else {}
        if not last or facts.get(Capability.EAGER):
            raised = f"{run.errors[0].type}: {run.errors[0].message}" if run.errors else run.stderr.strip()[-500:]
            reason = facts.get(Capability.EAGER) or raised or ending
            raise BrokenEnvironmentError(f"torch does not work in {environment.python}: {reason}")
    return facts


def roomy(sandbox: Sandbox) -> Sandbox:
    """The user's limits are for issues' scripts. Low ones must not make an environment look broken."""
    limits = {"memory_mb": _PROBE_MB, "disk_mb": _PROBE_MB, "processes": 256}
    return replace(sandbox, config=sandbox.config.model_copy(update=limits))


def _try_everything(environment: Environment, folder: Path, sandbox: Sandbox) -> Environment:
    cache = folder / "inductor"
    with tempfile.TemporaryFile(dir=folder) as export:
        facts = _facts(environment, [part for part in Capability if part not in canaries.CAPABILITIES], sandbox, export)
        if facts.get(Capability.INDUCTOR) == "" and sandbox.config.enabled:
            export.seek(0)
            _unpack(export, cache)
    environment = replace(_with_facts(environment, facts), cache=str(cache) if cache.exists() else "")
    on_gpu = canaries.problem_on_gpu(environment, sandbox, gpus.local_gpus()[:1])
    on_cpu = canaries.problems_on_cpu(environment, sandbox)
    return _with_problems(environment, on_cpu | {Capability.GPU_COMPARISON: on_gpu})


def _try_gpu(environment: Environment, sandbox: Sandbox) -> Environment:
    untried = replace(environment, problems=tuple(pair for pair in environment.problems if pair[0] not in _ON_GPU))
    environment = _with_facts(untried, _facts(untried, (Capability.CUDA, Capability.TRITON), sandbox, None))
    problem = canaries.problem_on_gpu(environment, sandbox, gpus.local_gpus()[:1])
    return _with_problems(environment, {Capability.GPU_COMPARISON: problem})


def _unpack(export: IO[bytes], folder: Path) -> None:
    """Takes only ordinary files, and only into ``folder``."""
    with tarfile.open(fileobj=export) as archive:
        for member in archive:
            target = (folder / member.name).resolve()
            if member.isfile() and target.is_relative_to(folder.resolve()) and (data := archive.extractfile(member)):
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(data, file)
    for path in (folder, *folder.rglob("*")):
        os.chmod(path, 0o755)  # the sandbox's user may not be the owner


def _with_facts(environment: Environment, facts: dict[str, str]) -> Environment:
    details = [
        facts["commit"][:10] * (len(facts["commit"]) > 9),
        facts["cuda_version"] and f"CUDA {facts['cuda_version']}",
    ]
    build = f"{facts['version']} ({', '.join(filter(None, details))})".removesuffix(" ()")
    named = replace(environment, release=plain(facts["version"]), build=build)
    return _with_problems(named, {part: facts[part] for part in Capability if part in facts})


def _with_problems(environment: Environment, tried: Mapping[Capability, str]) -> Environment:
    """``tried`` has "" for what works."""
    problems = dict.fromkeys(environment.capabilities, "") | dict(environment.problems) | dict(tried)
    return replace(
        environment,
        capabilities=tuple(part for part in Capability if problems.get(part) == ""),
        problems=tuple((part, problems[part]) for part in Capability if problems.get(part)),
    )
