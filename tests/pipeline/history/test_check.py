"""`torchscrub check`, on real releases."""

import json
from pathlib import Path

import pytest

from store.store import Store

# The function came with 2.6, so 2.4.1 cannot run the script.
NEW_API = "import torch\ntorch.compiler.set_stance\ntorch.ones(6).view(4)"
OLD_API = "import torch\ntorch.ones(6).view(4)"
ERROR = "RuntimeError: shape '[4]' is invalid for input of size 6"


@pytest.mark.slow
def test_a_lost_script_fails_the_check_and_a_label_does_not_hide_that(torchscrub, tmp_path, ladder):
    issues = [
        {
            "number": number,
            "title": f"view raises {number}",
            "body": f"```python\n{script}\n```\n{ERROR}",
            "labels": labels,
        }
        for number, script, labels in ((1, NEW_API, ["new"]), (2, OLD_API, ["old"]))
    ]
    (tmp_path / "issues.json").write_text(json.dumps(issues))
    swept = torchscrub("sweep", "--from", "issues.json", "--releases", "2.13.0", "--no-minimize", "--store", "store")
    assert swept.returncode == 0, swept.stderr
    whole = torchscrub("check", "--release", "2.4.1", "--format", "json", "--store", "store")
    assert [(issue["number"], issue["lost"]) for issue in json.loads(whole.stdout)["unjudged"]] == [(1, True)]
    assert whole.returncode == 3
    assert torchscrub("check", "--release", "2.4.1", "--label", "old", "--store", "store").returncode == 0
    nothing = torchscrub("check", "--release", "2.4.1", "--label", "new", "--store", "store")
    assert (nothing.returncode, "No proven script could be judged" in nothing.stdout) == (3, True)
    stored, _ = Store(tmp_path / "store").checks.get("", "2.4.1")
    assert ([issue.number for issue in stored.lost], stored.judged) == ([1], 1)


@pytest.mark.slow
def test_no_output_names_a_folder_of_this_machine(torchscrub, tmp_path, ladder):
    script = "import torch\nprint(torch.__file__)\ntorch.ones(1).to(torch.__file__)"
    error = "RuntimeError: Invalid device string: '/opt/lib/python3.11/site-packages/torch/__init__.py'"
    issue = {"number": 1, "title": "It raises", "body": f"```python\n{script}\n```\n{error}"}
    (tmp_path / "issues.json").write_text(json.dumps([issue]))
    sweep = ("sweep", "--from", "issues.json", "--releases", "2.4.1", "--no-minimize")
    assert torchscrub(*sweep).returncode == 0
    commands = [
        ("report", "--format", "jsonl"),
        ("dossier", 1),
        ("proposals", 1),
        *(("check", "--python", ladder[1].python, "--format", name) for name in ("markdown", "junit")),
    ]
    shown = {command: torchscrub(*command).stdout for command in commands}
    markdown = shown[commands[3]]  # it lists only what differs
    assert "2.6.0 in the environment 2.6.0 fixes 0" in markdown
    assert all("/site-packages/torch/" in text for text in shown.values() if text != markdown), shown
    for folder in (Path.home(), *ladder[0].folders, *ladder[1].folders):
        assert not [text for text in shown.values() if f"{folder}/" in text]
