"""Without a working sandbox nothing runs, unless the user says so."""

import uuid

import pytest

from pipeline.config import load_config
from pipeline.errors import UserError
from pipeline.sandbox.check import working_sandbox
from store.runs import Limit


@pytest.fixture
def unisolated(temporary, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up-secret")
    with working_sandbox(load_config(sandbox={"enabled": False, "bubblewrap": "/no/such/program"})) as opened:
        yield opened


def test_a_bubblewrap_that_fails_stops_everything_with_its_message(temporary):
    program = temporary / "bin/bwrap"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho 'no user namespaces here' >&2; exit 1\n")
    program.chmod(0o755)
    config = load_config(sandbox={"bubblewrap": str(program)})
    with pytest.raises(UserError, match=r"(?s)nothing was run.*no user namespaces here.*sandbox.enabled = false"):
        working_sandbox(config).__enter__()
    assert list(temporary.iterdir()) == [program.parent]


def test_a_bubblewrap_that_is_not_there_is_named():
    with pytest.raises(UserError, match="/no/such/program, which is not a program"):
        working_sandbox(load_config(sandbox={"bubblewrap": "/no/such/program"})).__enter__()


def test_opting_out_shows_the_hosts_files_but_no_token(unisolated, plain, tmp_path):
    (tmp_path / "file").write_text("in the open")
    result = unisolated.run(plain(f"import os; print(open('{tmp_path}/file').read(), os.getenv('GITHUB_TOKEN'))"))
    assert result.stdout == "in the open None\n"


def test_opting_out_keeps_the_limits_on_time_memory_and_output(unisolated, plain):
    jobs = [
        plain("while True: pass", seconds=0.3),
        plain("bytearray(64 << 30)"),
        plain("while True: print('x' * 9999)"),
    ]
    assert [each.limit for each in unisolated(jobs)] == [Limit.TIME, Limit.MEMORY, Limit.OUTPUT]


def test_opting_out_leaves_no_process_or_working_folder(unisolated, plain, temporary, processes_with):
    marker = str(uuid.uuid4())
    result = unisolated.run(
        plain(f"""
        import os, subprocess
        subprocess.Popen(["sh", "-c", "sleep 20; : {marker}"], start_new_session=True)
        print(os.getcwd())
    """)
    )
    assert f"/{temporary.name}/" in result.stdout
    assert list(temporary.rglob("repro.py")) == []
    assert processes_with(marker) == []
