"""Runs sweeps and checks apart from the server, so that they outlive a closed tab and the dashboard itself."""

import fcntl
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dashboard.visit import Site
from pipeline.detached import start_detached
from pipeline.textfiles import printable
from store.issues import IssueKey
from store.locks import is_held

_KEPT_LOGS = 20
_TAIL_BYTES = 4000


@dataclass(frozen=True)
class BackgroundJob:
    log: Path

    @property
    def running(self) -> bool:
        """The job's output holds a lock on the log. So it ends with the job, however that ends."""
        return is_held(self.log) and not self._status()

    @property
    def failed(self) -> bool:
        return not self.running and self._status() != "0"

    @property
    def keys(self) -> list[IssueKey]:
        """The issues that it sweeps."""
        listed = self.log.with_suffix(".issues")
        return [IssueKey(*key) for key in json.loads(listed.read_text())] if listed.exists() else []

    @property
    def started_at(self) -> datetime:
        return datetime.fromtimestamp(int(self.log.stem.rpartition("-")[2]) / 1e9, UTC)

    def output(self) -> str:
        """The end of what it printed."""
        with self.log.open("rb") as file:
            file.seek(max(0, self.log.stat().st_size - _TAIL_BYTES))
            return printable(file.read().decode(errors="replace")).strip()

    def _status(self) -> str:
        status = self.log.with_suffix(".status")
        return status.read_text().strip() if status.exists() else ""


def start_sweep(site: Site, keys: Sequence[IssueKey], options: Sequence[str]) -> BackgroundJob:
    log = _new_log(site, "sweep")
    # For the seconds that pass before the sweep itself can say which issues it has.
    log.with_suffix(".issues").write_text(json.dumps(list(keys)))
    return _start(site, "sweep", log, [*(f"--issue={key if key.repo else key.number}" for key in keys), *options])


def start_check(site: Site, base: str, build: str) -> None:
    if not any(job.running for job in jobs(site, "check")):
        _start(site, "check", _new_log(site, "check"), [f"--base={base}", f"--release={build}", "--format=json"])


def _new_log(site: Site, command: str) -> Path:
    _folder(site).mkdir(exist_ok=True)
    return _folder(site) / f"{command}-{time.time_ns()}.log"


def _start(site: Site, command: str, log: Path, arguments: Sequence[str]) -> BackgroundJob:
    settings = ["--config", str(site.config_file)] if site.config_file else []
    line = [command, "--store", str(site.store.folder), *settings, *arguments]
    # Under another name until it is locked, or a page could take it for the log of a job that was killed.
    with log.with_suffix(".new").open("wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        saving_status = ["/bin/sh", "-c", '"$@"; echo $? > "$0"', str(log.with_suffix(".status"))]
        start_detached("pipeline.cli", line, file, wrapper=saving_status)
        log.with_suffix(".new").rename(log)
    for old in jobs(site, command)[_KEPT_LOGS:]:
        if not old.running:
            for suffix in (".log", ".status", ".issues"):
                old.log.with_suffix(suffix).unlink(missing_ok=True)
    return BackgroundJob(log)


def jobs(site: Site, command: str = "sweep") -> list[BackgroundJob]:
    """Those that were started from the dashboard, the latest first."""
    return [BackgroundJob(log) for log in sorted(_folder(site).glob(f"{command}-*.log"), reverse=True)]


def _folder(site: Site) -> Path:
    return site.store.folder / "logs"
