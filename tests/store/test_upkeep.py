"""Export, restore and prune."""

import random
from datetime import UTC, datetime, timedelta

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.sweep.locking import sweeping
from store.database import FORMAT_VERSION, Database, StoreError, apply_migrations
from store.findings import Kind, Outcome, Verdict
from store.issues import Comment, Issue, digest
from store.repros import Repro
from store.runs import Mode, Run, RunKey
from store.store import Store
from store.upkeep import restore
from tests.findings import flat_finding

NOW = datetime.now(UTC)


def run(seed, stdout=""):
    return Run(RunKey(digest("f()"), "env", Mode.WARM, seed, 0), "2.6.0", "build", 0, stdout=stdout)


def finding(*runs):
    evidence = {"repro": Repro.of("f()", "body"), "releases": (("2.6.0", Outcome.BUG),)}
    return flat_finding("a/b", 1, Kind.BUG, Verdict.REPRODUCES, "why", runs=tuple(each.id for each in runs), **evidence)


def contents(store):
    """Every table's rows, and the names of the views and macros."""
    with store.database.connect() as connection:
        tables = connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()
        found = {name: connection.execute(f"FROM {name} ORDER BY ALL").fetchall() for (name,) in tables}
        names = "SELECT view_name FROM duckdb_views() WHERE NOT internal UNION "
        names += "SELECT function_name FROM duckdb_functions() WHERE NOT internal ORDER BY 1"
        return found | {"": connection.execute(names).fetchall()}


@pytest.fixture
def filled(store):
    sweep = store.sweeps.start("file", ["2.6.0"], NOW)
    store.issues.save([Issue("a/b", 1, "漢", labels=("x",), created_at=NOW, comments=(Comment("hi"),))])
    store.runs.save([("f()", run(0))], sweep)
    store.findings.save([finding(), finding(run(0))], sweep)
    return store


def test_an_export_has_every_table_and_restores_to_the_same_store(filled, torchscrub, tmp_path):
    folder = tmp_path / "it's [an] export*" / "sweep=7"
    assert torchscrub("export", folder, "--store", filled.folder).returncode == 0
    before = contents(filled)
    assert {name: pq.read_metadata(folder / f"{name}.parquet").num_rows for name in before if name} == {
        name: len(rows) for name, rows in before.items() if name
    }
    assert "Restored 1 findings" in torchscrub("restore", folder, "--store", "copy").stderr
    assert contents(Store(tmp_path / "copy")) == before


def test_an_export_holds_thousands_of_long_logs(store, tmp_path):
    with store.database.connect() as connection:
        connection.execute(
            "INSERT INTO run_logs SELECT n, n, to_json(repeat(md5(n::TEXT), 1500)) FROM range(4096) t(n)"
        )
    store.export(tmp_path / "export")
    assert pq.read_metadata(tmp_path / "export/run_logs.parquet").num_rows == 4096
    assert not list(tmp_path.glob("export/.*"))


def test_a_file_with_duckdbs_own_large_row_groups_takes_more_rows_and_loses_none(tmp_path):
    with duckdb.connect(Database(tmp_path).file) as connection:
        apply_migrations(connection, FORMAT_VERSION)
        connection.execute("INSERT INTO outcomes SELECT n, '2.6.0', 'bug' FROM range(150000) t(n)")
    for change in (
        "INSERT INTO outcomes SELECT n, '2.6.0', 'bug' FROM range(150000, 170000) t(n)",
        "DELETE FROM outcomes WHERE finding < 100000",
        "SELECT 1",
    ):
        with Store(tmp_path).database.connect() as connection:
            connection.execute(change)
            found = connection.execute("SELECT finding FROM outcomes ORDER BY 1").fetchall()
    assert found == [(each,) for each in range(100_000, 170_000)]


def test_an_export_of_the_first_format_restores_to_the_newest(tmp_path):
    with Database(tmp_path / "old").connect() as connection:
        apply_migrations(connection, 1)
        connection.execute("INSERT INTO scripts VALUES ('digest', 'text')")
        connection.execute(f"EXPORT DATABASE '{tmp_path}/export' (FORMAT parquet)")
    restore(tmp_path / "export", tmp_path / "new")
    with duckdb.connect(Database(tmp_path / "new").file) as connection:
        found = connection.execute("SELECT text, (SELECT max(version) FROM migrations) FROM scripts").fetchall()
    assert found == [("text", FORMAT_VERSION)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "migrations.parquet").unlink(), "is not an export"),
        (lambda folder: (folder / "runs.parquet").unlink(), "lacks runs.parquet"),
        (lambda folder: (folder / "runs.parquet").write_bytes(b"PAR1 and no more"), "is damaged.*runs.parquet"),
        (lambda folder: pq.write_table(pa.table({"version": range(99)}), folder / "migrations.parquet"), "format 99"),
    ],
    ids=["no export", "missing", "damaged", "newer"],
)
def test_a_bad_export_makes_no_store(store, tmp_path, spoil, message):
    store.export(tmp_path / "export")
    spoil(tmp_path / "export")
    with pytest.raises(StoreError, match=message):
        restore(tmp_path / "export", tmp_path / "new")
    assert list(tmp_path.glob("new/torchscrub*")) == []


def test_restoring_never_replaces_a_store(filled, tmp_path):
    Store(tmp_path / "empty").export(tmp_path / "export")
    with pytest.raises(StoreError, match="already a store"):
        restore(tmp_path / "export", filled.folder)
    assert len(filled.findings.keys()) == 1


def test_pruning_deletes_old_output_that_no_current_finding_rests_on_and_frees_its_room(store, torchscrub):
    old, recent = (store.sweeps.start("file", [], NOW - timedelta(days)) for days in (100, 10))
    superseded, evidence, new = run(1, random.Random(0).randbytes(2 << 20).hex()), run(2), run(3)
    store.runs.save([("f()", superseded), ("f()", evidence)], old)
    store.runs.save([("f()", new)], recent)
    store.findings.save([finding(superseded), finding(evidence)])
    before, size = contents(store), store.database.file.stat().st_size
    assert "Deleted the output of 1 runs" in torchscrub("prune", "--store", store.folder).stderr
    assert store.runs.get([superseded.id, evidence.id, new.id]) == [evidence, new]
    assert contents(store) | {"run_logs": None} == before | {"run_logs": None}
    assert store.database.file.stat().st_size < size - (2 << 20)


def test_pruning_is_refused_during_a_sweep(store, torchscrub):
    with sweeping(store, alone=True):
        done = torchscrub("prune", "--store", store.folder)
    assert done.returncode == 2
    assert "sweep is running" in done.stderr
