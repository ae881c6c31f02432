"""`torchscrub check`, on real releases."""

import json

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
        for number, script, labels in ((1, NEW_API, []), (2, OLD_API, ["old"]))
    ]
    (tmp_path / "issues.json").write_text(json.dumps(issues))
    swept = torchscrub("sweep", "--from", "issues.json", "--releases", "2.13.0", "--no-minimize", "--store", "store")
    assert swept.returncode == 0, swept.stderr
    whole = torchscrub("check", "--release", "2.4.1", "--format", "json", "--store", "store")
    assert [(issue["number"], issue["lost"]) for issue in json.loads(whole.stdout)["unjudged"]] == [(1, True)]
    assert whole.returncode == 3
    assert torchscrub("check", "--release", "2.4.1", "--label", "old", "--store", "store").returncode == 0
    stored, _ = Store(tmp_path / "store").checks.get("", "2.4.1")
    assert [issue.number for issue in stored.lost] == [1]
