"""Proves that the sandbox works on this machine before anything is trusted to it."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pipeline.config import Config
from pipeline.errors import SandboxError, UserError
from pipeline.sandbox import procfs
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import Sandbox, open_sandbox
from store.runs import Environment, Mode

REMEDY = (
    "It needs unprivileged user namespaces. On Ubuntu 24.04 and later: "
    "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0. In a container: see docs/sandbox.md. "
    "To run collaborators' and allowed scripts with no isolation, set sandbox.enabled = false."
)


def plain_python() -> Environment:
    """The Python that runs torchscrub, as an environment in which only cold runs without torch make sense."""
    python = Path(sys.executable).resolve()
    return Environment("plain", "this Python", "", "", str(python), "", "", (str(python.parent.parent),))


@contextmanager
def working_sandbox(config: Config, hidden: Sequence[Path] = (), *, lingers: bool = False) -> Iterator[Sandbox]:
    """`open_sandbox`, with a `UserError` that says what to do if it cannot run anything."""
    if sys.platform != "linux":
        raise UserError("Running scripts needs Linux. Use a virtual machine or WSL 2, or sweep with --no-run.")
    with open_sandbox(config, hidden, lingers=lingers) as sandbox:
        try:
            run = sandbox.run(Job("", plain_python(), Mode.COLD, seconds=60))
            problem = "" if run.succeeded else f"an empty script failed: {run.stderr.strip() or run.limit}"
        except SandboxError as error:
            problem = str(error)
        if problem:
            remedy = procfs.REMEDY if "proc" in problem and procfs.is_proc_covered() else REMEDY
            raise UserError(f"The sandbox does not work here, so nothing was run: {problem}\n{remedy}")
        yield sandbox
