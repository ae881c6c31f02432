"""Examines every node of a Ray cluster, on the node itself. It installs no release."""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

import pipeline
from pipeline.config import Config
from pipeline.errors import SandboxError, UserError
from pipeline.execution.cluster import ray_session
from pipeline.execution.environments import Environments
from pipeline.execution.nodes import on_each_node
from pipeline.execution.probe import PROBE, roomy
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import Gpu, describe, local_gpus
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox
from store.issues import digest
from store.runs import Capability, Environment, Mode

_ROOM_GB = 6  # one CUDA build
_SECONDS = 600
OK, NOT_TRIED = "ok", "-"


@dataclass(frozen=True)
class NodeHealth:
    """A column holds "ok", "-" for what was not tried, or what is wrong."""

    node: str = ""
    version: str = NOT_TRIED
    sandbox: str = NOT_TRIED
    free_gb: int | None = None
    driver: str = NOT_TRIED
    cuda: str = NOT_TRIED
    triton: str = NOT_TRIED
    gpus: int = 0
    problems: tuple[str, ...] = ()


def own_version() -> str:
    """With a digest of the code, since the number alone seldom changes."""
    files = sorted(Path(pipeline.__file__).parent.rglob("*.py"))
    return f"{metadata.version('torchscrub')} ({digest([file.read_text('utf-8') for file in files])[:7]})"


def examine_cluster(config: Config, address: str) -> list[NodeHealth]:
    found, version = [], own_version()
    with ray_session(address=address):
        for node, answer in on_each_node(_examine_node, config, config.sweep.node_seconds):
            failed = NodeHealth(problems=(f"It did not answer: {answer}",))
            health = answer if isinstance(answer, NodeHealth) else failed
            problems = health.problems + tuple(_problems(health, version, node.gpus) if health is answer else ())
            found.append(replace(health, node=f"{node.host} {node.id[:8]}", problems=problems))
    if not found:
        raise UserError(f"The Ray cluster at {address} has no node with a CPU.")
    return found


def _problems(health: NodeHealth, version: str, rays_gpus: int) -> Iterator[str]:
    if health.version != version:
        yield f"It has torchscrub {health.version}, and this machine {version}. Give all nodes one image."
    if health.free_gb is not None and health.free_gb < _ROOM_GB:
        yield f"A release takes up to {_ROOM_GB} GB, and it has {health.free_gb} free."
    if rays_gpus > health.gpus:
        yield f"Ray counts {rays_gpus} GPUs on it, and NVML finds {health.gpus}. Does nvidia-smi work there?"


def _examine_node(config: Config) -> NodeHealth:
    home, gpus = config.environments.folder, local_gpus()
    free = shutil.disk_usage(next(folder for folder in (home, *home.parents) if folder.exists())).free >> 30
    health = NodeHealth(version=own_version(), free_gb=free, driver=describe(gpus) or NOT_TRIED, gpus=len(gpus))
    try:
        with working_sandbox(config) as sandbox:
            health = replace(health, sandbox=OK)
            return _with_gpu_runs(health, gpus, Environments(config).all(), sandbox) if gpus else health
    except (UserError, SandboxError) as error:
        return replace(health, sandbox="fails" if health.sandbox != OK else OK, problems=(str(error),))


def _with_gpu_runs(health: NodeHealth, gpus: list[Gpu], installed: list[Environment], sandbox: Sandbox) -> NodeHealth:
    """New runs on each GPU, with the newest CUDA build. What was probed may be long ago."""
    builds = [environment for environment in installed if "CUDA" in environment.build]
    if not builds:
        return replace(health, problems=("It has no CUDA build to try. Run there: torchscrub envs add --cuda latest",))
    parts, problems, failed = [Capability.CUDA.value, Capability.TRITON.value], [], {}
    for gpu in gpus:
        run = roomy(sandbox).run(Job(PROBE.format(parts), builds[-1], Mode.COLD, seconds=_SECONDS), [gpu])
        facts: dict[str, str] = {}
        for line in re.findall(r'^\{".*\}$', run.stdout, re.MULTILINE):
            facts |= json.loads(line)
        for part in parts:
            if problem := facts.get(part, "it ends the process"):
                failed[part] = "fails"
                problems.append(f"{part} does not work on GPU {gpu.id} with torch {builds[-1].name}: {problem}")
    cuda, triton = (failed.get(part, OK) for part in parts)
    return replace(health, cuda=cuda, triton=triton, problems=tuple(problems))
