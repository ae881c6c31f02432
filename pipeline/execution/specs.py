"""Turns a script and an environment into a job: warm or cold, and with how many GPUs."""

from dataclasses import replace

from pipeline.sandbox.gpus import local_gpus
from pipeline.sandbox.jobs import Job
from pipeline.scripts import demands
from pipeline.scripts.gpu_count import gpus_wanted
from store.runs import Capability, Environment, Mode

GPU_MARK = "+gpu"  # ends the id of an environment whose runs have one


def gpus_for(script: str, gpus_available: int) -> int:
    """How many GPUs its runs get: all that it asks for, or none."""
    if not gpus_available or demands.accelerator(script) != "CUDA":
        return 0
    wanted = gpus_wanted(script)
    return wanted if wanted <= gpus_available else 0


def gpus_here(environment: Environment) -> int:
    """How many GPUs a run in ``environment`` could have on this machine."""
    return len(local_gpus()) if Capability.CUDA in environment.capabilities else 0


def job_for(
    script: str, environment: Environment, gpus_available: int, *, cold: bool = False, seed: int = 0, attempt: int = 0
) -> Job:
    """The job that the script's own text calls for. It is cold also where a fork could hide what the script does."""
    job = exact_job(script, environment, gpus_for(script, gpus_available), cold=cold or demands.needs_cold(script))
    return replace(job, seed=seed, attempt=attempt, reuses_kernels=True)


def exact_job(script: str, environment: Environment, gpus: int, *, cold: bool = False) -> Job:
    """For a caller that knows better than the text what a run needs. CUDA does not survive a fork, so it runs cold."""
    if gpus:  # so that no run without a GPU is taken for this one
        environment = replace(environment, id=environment.id + GPU_MARK)
    return Job(script, environment, Mode.COLD if cold or gpus else Mode.WARM, gpus=gpus)
