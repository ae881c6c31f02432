"""Whatever happens to a sweep, the store ends up as after an undisturbed one, and nothing stays behind."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.namespaces import in_namespaces
from tests.pipeline.sweep.sweeper import BROKEN, FIXED, record, wait_for

pytestmark = pytest.mark.slow


def assert_as_if_undisturbed(sweeper, undisturbed):
    assert sweeper.findings() == undisturbed.findings()
    assert sweeper.runs() == undisturbed.runs()
    assert not sweeper.redone()
    sweeper.assert_nothing_is_left()


def assert_the_next_sweep_goes_on(sweeper, undisturbed, recorded):
    sweeper.assert_nothing_is_left()
    kept = sweeper.runs()
    assert set(recorded) <= set(kept) < set(undisturbed.runs())
    sweeper.sweep()
    assert f"made {len(undisturbed.runs()) - len(kept)} runs" in sweeper.log
    assert_as_if_undisturbed(sweeper, undisturbed)


@pytest.mark.parametrize(
    ("send", "number", "code"), [(os.kill, signal.SIGKILL, -9), (os.killpg, signal.SIGINT, 130)], ids=["kill", "ctrl-c"]
)
def test_the_driver_is_ended(sweeper, undisturbed, send, number, code):
    sweeper.start()
    recorded = sweeper.wait_for_runs()
    assert len(sweeper.processes()) > 5
    send(sweeper.process.pid, number)
    sweeper.finish(code)
    assert_the_next_sweep_goes_on(sweeper, undisturbed, recorded)


@pytest.mark.parametrize("word", ["ray::_run", "ray::Worker", "inside.server"], ids=["task", "worker", "fork server"])
def test_a_process_is_killed_under_a_run(sweeper, undisturbed, word):
    sweeper.start()
    sweeper.wait_for_runs()
    wait_for(lambda: sweeper.kill(word))
    sweeper.finish()
    assert_as_if_undisturbed(sweeper, undisturbed)


@in_namespaces
def test_the_disk_fills_up(sweeper, undisturbed):
    sweeper.store_folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", sweeper.store_folder], check=True)
    sweeper.start()
    recorded, filler = sweeper.wait_for_runs(), sweeper.store_folder / "filler"
    assert len(sweeper.processes()) > 5

    def fill():
        with suppress(OSError), filler.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        return sweeper.process.poll() is not None

    wait_for(fill)
    sweeper.finish(2)
    assert "No space left" in sweeper.log
    filler.unlink()
    assert_the_next_sweep_goes_on(sweeper, undisturbed, recorded)


def test_scripts_that_hang_crash_or_take_all_memory_cost_only_their_own_verdict(sweeper):
    hoarder = "hoard = [torch.ones(2**25) for _ in range(99)]"
    troubles = ("time.sleep(999)", "import os; os.abort()", hoarder)
    issues = [record(1, BROKEN), *(record(number, FIXED, each) for number, each in enumerate(troubles, 2))]
    sweeper.sweep(issues=issues, settings="sandbox.seconds = 8\nsandbox.memory_mb = 512")
    verdicts = [each[0] for each in sweeper.findings().values()]
    assert verdicts == ["reproduces", "inconclusive", "different_error", "inconclusive"]
    sweeper.assert_nothing_is_left()
