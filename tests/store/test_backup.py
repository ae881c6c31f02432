"""Whatever happens to the database or to an export under way, every decision comes back."""

import os
import random
import shlex
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from pipeline.actions import deciding
from pipeline.actions.drafting import draft
from store.database import Database, StoreError
from store.issues import Issue, IssueKey
from store.proposals import State
from store.runs import Environment, Mode, Run, RunKey
from store.store import Store
from store.submissions import Submission
from store.upkeep import restore
from tests.fake_github.server import FakeGitHub
from tests.pipeline.actions.conftest import Workflow
from tests.pipeline.actions.specimens import NOW as SWEPT
from tests.pipeline.actions.specimens import REPO

NOW = datetime.now(UTC)
KEY = IssueKey(REPO, 1)
RUN = Run(RunKey("script", "cpu", Mode.COLD, 0, 0), "2.13.0", "2.13.0+cpu")


def decisions(store):
    """The rows of all that people decided and that was posted."""
    sources = ("audit_log", "guidance", "submissions", "proposals WHERE id IN (SELECT proposal FROM audit_log)")
    with store.database.connect() as connection:
        return [
            connection.execute(f"SELECT to_json(t)::TEXT FROM (FROM {source}) t ORDER BY 1").fetchall()
            for source in sources
        ]


@pytest.fixture(scope="module")
def tracker():
    with FakeGitHub() as github, pytest.MonkeyPatch.context() as patch:
        for name, value in github.variables.items():
            patch.setenv(name, value)
        yield github


@pytest.fixture(scope="module")
def worked_on(tmp_path_factory, tracker):
    """A store with one decision before its export, and every kind of decision after it.

    Issue 5 and its finding came after the export too, as in the middle of a sweep.
    """
    workflow = Workflow(store := Store(tmp_path_factory.mktemp("worked_on") / "store"))
    for number in range(1, 5):
        tracker.open(number, body='It breaks: "漢" \\ 🐛')
    workflow.sweep(dict.fromkeys(range(1, 5), "fixed"))
    workflow.approve(1)
    store.export()
    tracker.open(5, updated_at=tracker.now)
    store.runs.save_environments([Environment("cpu", "cpu", "2.13.0", "2.13.0+cpu", "", "3.11", "", ())])
    store.runs.save([("f()", RUN)])
    workflow.sweep({5: "fixed"}, runs=(RUN.id,))
    workflow.approve(2)
    workflow.post()
    workflow.decide(deciding.undo, 2)
    workflow.post()
    workflow.decide(deciding.reject, 3)
    deciding.edit(store, workflow.proposal(4).ticket, "ann", NOW, comment='My words: "漢" \\ 🐛')
    workflow.approve(5)
    store.issues.set_script(KEY, "print(1)", "ann", NOW)
    store.submissions.add(KEY, submission := Submission("print(2)", "eve"), NOW)
    store.submissions.withdraw(KEY, submission.id, "ann")
    assert workflow.states(1, 2, 3, 4, 5) == ["posted", "undone", "rejected", "proposed", "approved"]
    return store.folder, decisions(store)


@pytest.fixture
def copy(worked_on, tmp_path):
    return Database(shutil.copytree(worked_on[0], tmp_path / "store"))


def restored(database, folder):
    assert not restore(database.export, folder).damaged_entries
    return Store(folder)


def test_with_the_database_gone_no_sweep_starts_and_the_command_that_it_names_loses_nothing(
    worked_on, copy, torchscrub, tracker, tmp_path
):
    copy.file.rename(tmp_path / "aside")
    (tmp_path / "issues.json").write_text('[{"number": 9}]')
    refused = torchscrub("sweep", "--no-run", "--from", "issues.json", "--store", copy.folder)
    assert (refused.returncode, copy.file.exists()) == (2, False)
    assert "every decision" in torchscrub(*shlex.split(refused.stderr.rpartition(": torchscrub ")[2])).stderr
    workflow = Workflow(Store(copy.folder))
    assert decisions(workflow.store) == worked_on[1]
    draft(workflow.store, workflow.config, workflow.store.findings.keys(), SWEPT)
    assert workflow.states(1, 2, 3, 4, 5) == ["posted", "undone", "rejected", "proposed", "approved"]
    workflow.decide(deciding.undo, 1)
    assert [proposal.state for proposal in workflow.post().finished] == [State.UNDONE, State.POSTED]
    assert (tracker.issues[1].closed, tracker.issues[5].closed) == (False, True)


def test_the_journal_alone_has_every_decision(worked_on, copy, tmp_path):
    shutil.rmtree(copy.export)
    assert decisions(restored(copy, tmp_path / "new")) == worked_on[1]


def test_a_lost_journal_is_written_again(worked_on, copy, tmp_path):
    copy.journal.unlink()
    Store(copy.folder)
    assert decisions(restored(copy, tmp_path / "new")) == worked_on[1]


def test_an_older_copy_of_the_database_gets_what_it_lacks_and_half_a_line_is_dropped(copy, tmp_path):
    older = copy.file.read_bytes()
    Store(copy.folder).issues.set_script(KEY, "print(3)", "bob", NOW)
    copy.file.write_bytes(older)
    with copy.journal.open("a") as file:
        file.write('{"format": 9, "wh')
    store = Store(copy.folder)
    assert store.issues.guidance()[KEY].script == "print(3)"
    store.issues.set_script(KEY, "print(4)", "bob", NOW)
    assert decisions(restored(copy, tmp_path / "new")) == decisions(store)


def test_restore_says_what_it_could_not_bring_back(copy, torchscrub, tmp_path):
    shutil.copytree(copy.export, tmp_path / "elsewhere")
    assert "has no journal" in torchscrub("restore", "elsewhere", "--store", "one").stderr
    copy.journal.write_text(copy.journal.read_text().replace("print(1)", "print(7)"))
    done = torchscrub("restore", copy.export, "--store", "two")
    assert (done.returncode, "1 of its entries could not be read" in done.stderr) == (2, True)
    assert KEY not in Store(tmp_path / "two").issues.guidance()


def test_a_mixture_of_two_exports_is_refused(copy, tmp_path):
    Store(copy.folder).export(tmp_path / "later")
    shutil.copy(tmp_path / "later/proposals.parquet", copy.export)
    with pytest.raises(StoreError, match=r"proposals\.parquet is not the file that was exported"):
        restore(copy.export, tmp_path / "new")


@pytest.mark.slow
@pytest.mark.parametrize("place", range(20))
def test_every_decision_comes_back_wherever_the_database_is_damaged(worked_on, copy, tmp_path, place):
    # The first places are DuckDB's three headers. The others are spread over its blocks.
    size = copy.file.stat().st_size
    with copy.file.open("r+b") as file:
        file.seek(place * 4096 + 16 if place < 3 else size * (place - 2) // 18)
        file.write(random.Random(place).randbytes(64))
    with suppress(StoreError):  # as a sweep does, until it meets the damage
        store = Store(copy.folder)
        store.issues.save([Issue(REPO, 9)])
        store.export()
    assert decisions(restored(copy, tmp_path / "new")) == worked_on[1]


# Dies at one of the steps by which an export reaches the disk.
KILLED_EXPORT = """
import os, signal, sys
from store.store import Store
store, steps = Store(sys.argv[1]), iter(range(int(sys.argv[3]), -1, -1))
def watch(event, arguments):
    if event == sys.argv[2] and not next(steps):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
store.export()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("event", "step"),
    [("os.chmod", 0), ("os.chmod", 20), *(("os.rename", step) for step in (0, 1, 10, 25, 40)), ("os.rmdir", 0)],
)
def test_every_decision_comes_back_whenever_an_export_is_killed(worked_on, copy, tmp_path, event, step):
    killed = subprocess.run([sys.executable, "-c", KILLED_EXPORT, copy.folder, event, str(step)])
    assert killed.returncode == -signal.SIGKILL
    assert decisions(restored(copy, tmp_path / "new")) == worked_on[1]
    Store(copy.folder).export()
    assert not list(copy.export.glob(".*"))


def test_an_export_that_finds_no_room_leaves_the_last_one_as_it_was(copy):
    def files():
        return {file: file.read_bytes() for file in copy.export.rglob("*")}

    before = files()
    code = "import resource, sys; from store.store import Store; store = Store(sys.argv[1]); "
    code += "resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)); store.export()"
    done = subprocess.run([sys.executable, "-c", code, copy.folder], capture_output=True, text=True)
    assert "StoreError" in done.stderr and "File too large" in done.stderr
    assert files() == before


def test_pruning_and_sweeping_keep_each_files_mode_and_owner(store, torchscrub, tmp_path):
    def permissions(file):
        return stat.S_IMODE(file.stat().st_mode), file.stat().st_uid

    owner = os.getuid() or 4321  # only root can give a file away
    store.runs.save([("f()", RUN)], store.sweeps.start("file", [], NOW.replace(year=2020, day=1)))
    store.export()
    modes = {store.database.file: 0o600, store.database.export / "issues.parquet": 0o640}
    for file, mode in modes.items():
        file.chmod(mode)
        os.chown(file, owner, -1)
    assert "Deleted the output of 1 runs" in torchscrub("prune", "--store", store.folder).stderr
    (tmp_path / "issues.json").write_text('[{"number": 9}]')
    assert torchscrub("sweep", "--no-run", "--from", "issues.json", "--store", store.folder).returncode == 0
    assert pq.read_metadata(store.database.export / "issues.parquet").num_rows == 1
    store.issues.set_script(KEY, "print(1)", "ann", NOW)
    for file, mode in {**modes, store.database.journal: 0o600}.items():
        assert permissions(file) == (mode, owner)
