import tempfile
import textwrap
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from pipeline.sandbox.check import plain_python
from pipeline.sandbox.jobs import Job
from store.runs import Mode


@pytest.fixture(params=[Mode.WARM, Mode.COLD])
def mode(request):
    return request.param


@pytest.fixture
def run(sandbox, current, mode):
    """Runs a script on the current release, once warm and once cold. Keywords replace sandbox settings."""

    def run_script(script, seed=0, **settings):
        limited = replace(sandbox, config=sandbox.config.model_copy(update=settings))
        return limited.run(Job(textwrap.dedent(script), current, mode, seed))

    return run_script


@pytest.fixture
def plain():
    """Makes a job that needs no torch, so that its server starts at once."""
    return lambda script, **fields: Job(textwrap.dedent(script), plain_python(), Mode.COLD, **fields)


@pytest.fixture
def temporary(monkeypatch):
    """An empty temporary folder for the sandboxes that this test opens, in this process or another."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


@pytest.fixture
def eventually():
    """Waits for a condition to give something true, and returns that."""

    def wait(condition):
        deadline = time.monotonic() + 60
        while not (found := condition()):
            assert time.monotonic() < deadline, "it never came true"
            time.sleep(0.02)
        return found

    return wait


@pytest.fixture
def processes_with():
    """The live processes of this machine that have a word in their command line."""

    def find(word):
        return [each for each in psutil.process_iter(["cmdline"]) if str(word) in " ".join(each.info["cmdline"] or ())]

    return find
