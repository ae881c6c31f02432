"""A small backlog of real bugs, and the real command sweeping it in the background."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from store.store import Store

FIXED = ("x = torch.ones({}, dtype=torch.bfloat16)\ntorch.nn.functional.mse_loss(x, x)", "mse_cpu", "BFloat16")
BROKEN = ("torch.ones({}, dtype=torch.uint16) + 1", "add_stub", "UInt16")


def record(number, bug, before="time.sleep(0.2)", **fields):
    """The pause keeps a sweep going long enough to be disturbed."""
    code, kernel, dtype = bug
    script = f"import time\nimport torch\n{before}\n{code.format(number)}"
    body = f"```\n{script}\n```\n`RuntimeError: \"{kernel}\" not implemented for '{dtype}'`\ntorch 2.4.1"
    return {"number": number, "title": f"Case {number} fails", "body": body, **fields}


BACKLOG = [record(number, FIXED if number % 2 else BROKEN) for number in range(1, 7)]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


class Sweeper:
    def __init__(self, folder):
        self.folder, self.store_folder = folder, folder / "store"
        self.scratch = Path(tempfile.mkdtemp(prefix="t", dir="/tmp"))  # short, or Ray would not use it
        self.scratch.chmod(0o755)
        self.process, self._seen = None, set()

    @property
    def store(self):
        return Store(self.store_folder)

    def start(self, *options, issues=BACKLOG, settings="", releases="2.4.1,2.13.0", minimize=False):
        (self.folder / "issues.json").write_text(json.dumps(issues))
        (self.folder / "own.toml").write_text(f"environments.discover = false\nsweep.flush_seconds = 0.3\n{settings}")
        line = ["sweep", "--from", "issues.json", "--config", "own.toml", "--store", self.store_folder, *options]
        line += ["--releases", releases] + ["--no-minimize"] * (not minimize)
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "pipeline.cli", *map(str, line)],
                cwd=self.folder,
                env={**os.environ, "TMPDIR": str(self.scratch)},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def redone(self):
        """The issues with more than one finding. A form that only adds the names of duplicates does not count."""
        findings = self.store.findings
        made = [
            finding.number
            for key in findings.keys()  # noqa: SIM118
            for finding in findings.history(key)
            if not (finding.diagnosis and finding.diagnosis.duplicates)
        ]
        return sorted(number for number in set(made) if made.count(number) > 1)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def finish(self, code=0):
        assert self.process.wait(600) == code, self.log
        assert "Traceback" not in self.log, self.log

    def sweep(self, *options, **keywords):
        self.start(*options, **keywords)
        self.finish()

    def runs(self):
        query = "SELECT script, environment, mode, seed, attempt FROM runs ORDER BY ALL"
        with self.store.database.connect() as connection:
            return connection.execute(query).fetchall()

    def wait_for_runs(self, count=4):
        return wait_for(lambda: len(found := self.runs()) >= count and found)

    def findings(self):
        found = self.store.findings.get(self.store.findings.keys())
        return {
            each.number: (each.verdict, each.span.fixed_in, each.measured.releases, each.reason.text) for each in found
        }

    def processes(self):
        """Those that name our temporary folder, with all that they and the driver have started, now or before."""
        roots = [each for each in psutil.process_iter(["cmdline"]) if f"{self.scratch}/" in str(each.info["cmdline"])]
        with suppress(psutil.Error):
            roots += [psutil.Process(self.process.pid)] if self.process.poll() is None else []
        for root in roots:
            with suppress(psutil.Error):
                self._seen |= {root, *root.children(recursive=True)}
        return [each for each in self._seen if _is_alive(each)]

    def kill(self, word):
        """Kills those of this sweep's processes whose command starts with, or has as an argument, ``word``."""
        killed = 0
        for each in self.processes():
            with suppress(psutil.Error):
                if any(part.startswith(word) for part in each.cmdline()[:4]):
                    each.kill()
                    killed += 1
        return killed

    def assert_nothing_is_left(self):
        wait_for(lambda: not self.processes() and not any(self.scratch.iterdir()), 60)

    def close(self):
        if self.process:
            self.kill("")
            self.process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)


def _is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
