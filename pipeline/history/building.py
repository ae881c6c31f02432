"""Builds a commit with the user's own command, which runs outside the sandbox."""

import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pipeline.config.history import HistoryConfig
from pipeline.environments.wheels import Wheel, read_wheel
from pipeline.errors import UserError


def build_wheel(commit: str, clone: Path, python: str, folder: Path, settings: HistoryConfig) -> Wheel:
    """Into ``folder``, unless that is there from an earlier call."""
    if not folder.exists():
        folder.mkdir()
        given = {"COMMIT": commit, "CLONE": clone.absolute(), "PYTHON": python, "WHEELS": folder}
        variables = os.environ | {f"TORCHSCRUB_{name}": str(value) for name, value in given.items()}
        if problem := _run_command(settings.build_command, folder, variables, settings.build_seconds):
            raise UserError(problem)
    wheels = list(folder.glob("torch-*.whl"))
    if len(wheels) != 1:
        raise UserError(f"it left {len(wheels)} wheels of torch in $TORCHSCRUB_WHEELS")
    return replace(read_wheel(wheels[0]), stamp=commit)


def _run_command(command: str, folder: Path, variables: dict[str, str], seconds: float) -> str:
    """What went wrong, or "". None of its compilers outlives it."""
    with subprocess.Popen(
        command,
        shell=True,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            printed = process.communicate(timeout=seconds)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            return "it took longer than history.build_seconds"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return f"exit code {process.returncode}: {' '.join(printed.split())[-200:]}" if process.returncode else ""
