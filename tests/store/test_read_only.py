"""A store on a read-only mount, which stops root too."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from store.database import Database, apply_migrations

COMMAND = ("-m", "pipeline.cli")
MOUNT = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'


@pytest.fixture
def read_only(tmp_path):
    """Runs Python where the store's folder is read-only, and checks that it leaves no copy behind."""

    def run(*arguments):
        (scratch := tmp_path / "scratch").mkdir(exist_ok=True)
        rights = ["--map-root-user"] if os.geteuid() else []
        line = ["unshare", *rights, "--mount", "sh", "-c", MOUNT, tmp_path / "store", sys.executable, *arguments]
        variables = os.environ | {"TMPDIR": str(scratch)}
        done = subprocess.run(line, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert not list(scratch.glob("torchscrub-store-*"))
        return done

    return run


@pytest.fixture
def swept(tmp_path, torchscrub, store):
    (tmp_path / "issues.json").write_text(json.dumps([{"number": 7, "title": "It fails"}]))
    assert torchscrub("sweep", "--no-run", "--from", "issues.json", "--store", "store").returncode == 0
    store.sweeps.start("file", ["2.6.0"], datetime.now(UTC))  # a release that stats has yet to date
    return store


def test_a_read_only_store_is_reported_on_and_not_written(swept, read_only):
    report = read_only(*COMMAND, "report", "--format", "jsonl", "--store", "store")
    assert json.loads(report.stdout)["number"] == 7, report.stderr
    assert json.loads(read_only(*COMMAND, "stats", "--json", "--store", "store").stdout)["last_sweep"]
    assert read_only("-c", "from pipeline import api; print(api.findings('store')[0]['number'])").stdout == "7\n"
    assert read_only(*COMMAND, "export", "elsewhere", "--store", "store").returncode == 0
    in_place = "from store.store import Store; print(Store('store', untouched=True).findings.latest())"
    assert read_only("-c", in_place).stdout == "1\n"
    for writing in (["sweep", "--no-run"], ["prune"]):
        done = read_only(*COMMAND, *writing, "--store", "store")
        assert (done.returncode, "is read-only" in done.stderr) == (2, True), done.stderr


def test_one_of_an_earlier_format_and_with_no_lock_file_is_read_too(tmp_path, read_only):
    with Database(tmp_path / "store").connect() as connection:
        apply_migrations(connection, 1)
    (tmp_path / "store/lock").unlink()
    done = read_only(*COMMAND, "stats", "--store", "store")
    assert done.returncode == 0, done.stderr
