"""The commands for a program, with scripts that come through a pipe."""

import json

import pytest

from pipeline import demo


@pytest.fixture
def swept(store, torchscrub):
    store.issues.save([issue for issue in demo.backlog() if issue.number in (18, 19, 23, 25)])
    assert torchscrub("sweep", "--no-run", "--as-of", "2026-06-01", "--store", store.folder).returncode == 0
    return lambda *arguments, **options: torchscrub(*arguments, "--store", store.folder, **options)


def test_run_gives_each_releases_output_and_makes_no_store(torchscrub, tmp_path, ladder):
    script = "import torch\nprint('before')\ntorch.ones(2).view(3)\n"
    [run] = json.loads(torchscrub("run", "-", "--releases", "2.4", "--json", input=script).stdout)["runs"]
    assert (run["release"], run["exit_code"], run["stdout"]) == ("2.4.1", 1, "before\n")
    assert run["error"].startswith("RuntimeError: shape '[3]' is invalid") and "Traceback" in run["stderr"]
    assert not list(tmp_path.iterdir())


def test_an_agent_lists_reads_and_submits_by_json_alone(swept, ladder):
    listed = swept("report", "--needs-help", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["number"] for line in listed] == [25, 18, 19]
    script = "import torch\nprint(hasattr(torch, 'accelerator'))\n"
    row = json.loads(swept("submit", 25, "-", "--by", "ann", "--releases", "2.13", "--json", input=script).stdout)
    assert (row["verdict"], row["submission"]["reason_code"]) == ("needs_reproduction", "forbidden")
    [attempt] = json.loads(swept("dossier", 25).stdout)["attempts"]
    assert (attempt["author"], attempt["script"], attempt["reason"]) == ("ann", script, row["submission"]["reason"])


def test_edit_reads_a_pipe(swept, store):
    assert swept("edit", 25, "-", input="import torch\ntorch.ones(2)\n").returncode == 0
    assert ["torch.ones(2)" in guidance.script for guidance in store.issues.guidance().values()] == [True]


def test_doctor_gives_its_checks_as_json(torchscrub, tmp_path):
    done = torchscrub("doctor", "--json", env={"TORCHSCRUB_HOME": str(tmp_path / "empty")})
    answer = json.loads(done.stdout)
    assert answer["healthy"] == (done.returncode == 0)
    assert {"state", "subject", "found", "remedy"} == set(answer["checks"][0])
