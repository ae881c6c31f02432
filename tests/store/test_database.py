"""The file itself: its format, and its use by several processes, of which any may die."""

import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from store.database import FORMAT_VERSION, Database, StoreError, apply_migrations, scalar, staged
from store.findings import Kind, Verdict
from store.issues import Issue, IssueKey
from store.store import Store
from tests.findings import flat_finding

WRITER = """
import sys
from store.findings import Kind, Outcome, Verdict
from store.repros import Repro
from store.store import Store
from tests.findings import flat_finding
store, repo = Store(sys.argv[1]), sys.argv[2]
for batch in range(int(sys.argv[3])):
    evidence = {"repro": Repro.of("pass", "body"), "releases": (("2.6.0", Outcome.BUG),)}
    numbers = range(batch * 20, batch * 20 + 20)
    store.findings.save([flat_finding(repo, n, Kind.BUG, Verdict.REPRODUCES, "", **evidence) for n in numbers])
    print(batch + 1, flush=True)
"""


def writer(folder, repo, batches):
    command = [sys.executable, "-c", WRITER, folder, repo, str(batches)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2])


def counts(store):
    with store.database.connect() as connection:
        sources = ("findings", "repros", "outcomes", "(SELECT DISTINCT id FROM findings)")
        return {scalar(connection, f"SELECT count(*) FROM {source}") for source in sources}


def formats(store):
    with store.database.connect() as connection:
        return connection.execute("SELECT version, name[:4]::INTEGER FROM migrations ORDER BY 1").fetchall()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_any_earlier_format_is_migrated_once_and_keeps_its_rows(tmp_path, version):
    with Database(tmp_path).connect() as connection:
        apply_migrations(connection, version)
        connection.execute("INSERT INTO scripts VALUES ('digest', 'text')")
    Store(tmp_path)
    store = Store(tmp_path)
    assert formats(store) == [(number, number) for number in range(1, FORMAT_VERSION + 1)]
    assert store.runs.script("digest") == "text"


def test_a_newer_format_is_refused_and_left_as_it_is(store, torchscrub):
    with store.database.connect() as connection:
        connection.execute("INSERT INTO migrations VALUES (?, '9999_later')", [FORMAT_VERSION + 1])
    before = store.database.file.read_bytes()
    done = torchscrub("report", "--store", store.folder)
    assert done.returncode == 2
    assert f"has format {FORMAT_VERSION + 1}, and this torchscrub reads up to {FORMAT_VERSION}" in done.stderr
    assert store.database.file.read_bytes() == before


DAMAGE = {
    "empty": lambda data: b"",
    "other": lambda data: b"not a database",
    "sqlite": lambda data: b"SQLite format 3\0" + bytes(9000),
    "cut": lambda data: data[:13000],
    "halved": lambda data: data[: len(data) // 2],
    "header": lambda data: data[:4100] + b"?" * 50 + data[4150:],
    "blocks": lambda data: data[:20000] + b"?" * (len(data) - 20000),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_and_left_as_it_is(store, damage):
    store.issues.save([Issue("a/a", 1)])
    damaged = DAMAGE[damage](store.database.file.read_bytes())
    store.database.file.write_bytes(damaged)
    with pytest.raises(StoreError, match=f"database in {store.folder} is damaged.*torchscrub restore EXPORT"):
        Store(store.folder).issues.get([IssueKey("a/a", 1)])
    assert store.database.file.read_bytes() == damaged


def test_the_command_that_a_damaged_store_names_brings_its_findings_back(store, torchscrub):
    store.findings.save([flat_finding("a/a", 1, Kind.BUG, Verdict.FIXED, "kept")])
    store.export(store.folder / "parquet")
    store.database.file.write_bytes(b"not a database")
    done = torchscrub("report", "--store", store.folder)
    assert done.returncode == 2
    assert "Restored 1 findings" in torchscrub(*shlex.split(done.stderr.rpartition(": torchscrub ")[2])).stderr


def test_a_question_mark_in_the_path_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(StoreError, match="question mark"):
        Store(tmp_path / "why?" / "store")
    assert list(tmp_path.iterdir()) == []


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match=r"Cannot use .*file as a store"):
        Store(tmp_path / "file")


def test_what_a_killed_creation_left_is_no_obstacle(tmp_path):
    (tmp_path / "torchscrub.new").write_bytes(b"half a header")
    assert Store(tmp_path).findings.keys() == []
    assert not (tmp_path / "torchscrub.new").exists()


def test_a_transaction_that_fails_writes_nothing(store):
    with pytest.raises(ZeroDivisionError), store.database.connect() as connection:
        connection.execute("INSERT INTO scripts VALUES ('digest', 'text')")
        raise ZeroDivisionError
    assert store.runs.script_digests() == set()


def test_processes_create_write_and_read_one_store_at_once(tmp_path):
    writers = [writer(tmp_path, repo, 4) for repo in ("a/a", "b/b")]
    store, seen = Store(tmp_path), []
    while any(each.poll() is None for each in writers):
        seen.append(counts(store))
        time.sleep(0.1)
    assert [each.communicate()[0].split()[-1] for each in writers] == [b"4", b"4"]
    assert all(len(each) == 1 and min(each) % 20 == 0 for each in seen), "a reader saw half a batch"
    assert counts(store) == {160}


@pytest.mark.slow
def test_kill_9_loses_nothing_that_was_saved_and_leaves_no_half_batch(store):
    saved = 0
    for attempt in range(8):
        with writer(store.folder, f"try/{attempt}", 10_000) as process:
            first = process.stdout.readline()
            time.sleep(0.023 * attempt)
            process.send_signal(signal.SIGKILL)
            saved += 20 * int((first + process.stdout.read()).split()[-1])
        (found,) = counts(Store(store.folder))
        assert found in (saved, saved + 20)  # it may have died between saving and saying so
        saved = found


def test_a_write_that_finds_no_room_is_an_error_and_loses_nothing(store):
    store.findings.save([flat_finding("a/a", 1, Kind.BUG, Verdict.FIXED, "kept")])
    fill = f"""
import os, resource
from store.database import StoreError
from store.issues import Issue
from store.store import Store
store = Store({str(store.folder)!r})
resource.setrlimit(resource.RLIMIT_FSIZE, (store.database.file.stat().st_size,) * 2)
try:
    store.issues.save([Issue("a/a", n, body=os.urandom(1 << 18).hex()) for n in range(20)])
except StoreError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", fill], capture_output=True, text=True)
    assert "File too large" in done.stdout, done.stderr
    assert store.issues.numbered(1) == []
    store.issues.save([Issue("a/a", 1)])
    assert store.findings.get([IssueKey("a/a", 1)])[0].reason.text == "kept"


def test_a_transaction_leaves_nothing_to_the_next_one(store, tmp_path):
    def state():
        with store.database.connect() as connection:
            settings = connection.execute("SELECT current_setting('threads'), current_setting('memory_limit')")
            return settings.fetchall(), scalar(connection, "SELECT count(*) FROM duckdb_tables() WHERE temporary")

    before = state()
    store.export(tmp_path / "export")  # with one thread and little memory
    assert state() == before
    with pytest.raises(ZeroDivisionError), store.database.connect() as connection, staged(connection, [{"id": 1}]):
        connection.execute("INSERT INTO scripts VALUES ('digest', 'text')")
        raise ZeroDivisionError
    assert state() == before
    with store.database.connect() as connection:
        assert scalar(connection, "SELECT count(*) FROM scripts") == 0
