"""What makes a sweep redo a finding, tried on a changed copy of torchscrub's source."""

import re
import shutil
from pathlib import Path

import pytest

from pipeline import demo
from tests.conftest import command

ROOT = Path(__file__).parents[3]


def substitute(tree, pattern, replacement):
    changed = 0
    for file in tree.rglob("*.py"):
        text, count = re.subn(pattern, replacement, file.read_text("utf-8"))
        file.write_text(text, "utf-8")
        changed += count
    assert changed


@pytest.mark.slow
def test_moving_or_renaming_code_redoes_nothing_and_new_rules_redo_all(store, tmp_path):
    tree = tmp_path / "source"
    for name in ("store", "minimize", "pipeline", "configs"):
        shutil.copytree(ROOT / name, tree / name, ignore=shutil.ignore_patterns("__pycache__"))

    def sweep():
        variables = {"PYTHONDONTWRITEBYTECODE": "1"}
        done = command(tree, "sweep", "--no-run", "--as-of", "2026-06-01", "--store", store.folder, env=variables)
        assert done.returncode == 0, done.stderr
        return store.findings.latest(), store.proposals.current()

    store.issues.save(demo.backlog())
    findings, proposals = sweep()
    assert findings and any(proposal.actions for proposal in proposals)
    (tree / "pipeline/triage/kinds.py").rename(tree / "pipeline/triage/moved.py")
    substitute(tree, r"pipeline\.triage\.kinds\b", "pipeline.triage.moved")
    substitute(tree, r"\b(Blocked|Setting|Thread|Basis)\b(?<!threading\.Thread)", r"Renamed\1")
    assert sweep() == (findings, proposals)
    substitute(tree, r"FINDING_RULES = ", "FINDING_RULES = 1 + ")
    assert sweep()[0] == 2 * findings
