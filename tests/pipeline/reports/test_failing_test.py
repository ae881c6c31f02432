"""The exported tests hold an issue's code, so they run in the sandbox."""

from dataclasses import replace

import pytest

from pipeline.errors import UserError
from pipeline.history.proven import Proven
from pipeline.reports import fixer_files
from pipeline.reports.failing_test import failing_test
from pipeline.sandbox.jobs import Job
from store.diagnoses import TorchLayer
from store.observations import Raised
from store.repros import Repro
from store.symptoms import Symptom, SymptomKind
from tests.pipeline.actions.specimens import finding

LOSS = '''\
"""It has a docstring."""
import torch

def loss():
    return torch.nn.functional.mse_loss(x, x)

if __name__ == "__main__":
    import torch.nn
    x = torch.ones(2, dtype=torch.bfloat16)
    text = """a
b"""
    assert text == "a\\nb"
    loss()
'''
OVERLAP = "import torch\nx = torch.ones(3)\ntorch.linalg.cross(x, x.clone(), out=x)\n"
CRASH = "import torch\ntorch.native_channel_shuffle(torch.ones(1, 2, 2, 2), 0)\n"


def written(config, script, kind=SymptomKind.EXCEPTION, raises=None):
    symptom = Symptom(kind, "", correct_error=raises and Raised("RuntimeError", raises))
    proven = Proven.of(finding("fixed", 7, symptom=symptom, repro=Repro.of(script, "")), config.verdict)
    return failing_test(proven, TorchLayer.EAGER, 'A title\n"""with quotes', 60)


@pytest.mark.parametrize(
    ("script", "symptom", "is_in_process"),
    [
        (LOSS, {}, True),
        (OVERLAP, {"kind": SymptomKind.MISSING_ERROR, "raises": "unsupported operation"}, True),
        (CRASH, {"kind": SymptomKind.CRASH, "raises": "Number of groups"}, False),
    ],
    ids=["an error", "a missing error", "a crash"],
)
def test_it_fails_with_the_bug_and_passes_without(config, ladder, sandbox, script, symptom, is_in_process):
    text = written(config, script, **symptom)
    assert "# It belongs in test/test_torch.py." in text
    assert ("subprocess" not in text) == is_in_process
    bad, good = sandbox([Job(text, release) for release in (ladder[0], ladder[-1])])
    assert (bad.exit_code, "Ran 1 test" in bad.stderr) == (1, True), bad.stderr
    assert (good.exit_code, "Ran 1 test" in good.stderr) == (0, True), good.stderr


def test_the_minimized_script_is_the_one_in_the_test(config):
    found = finding("fixed", minimized="import torch\ntorch.ones(5).max()\n")
    proven = replace(Proven.of(found, config.verdict), finding=found)
    assert "        torch.ones(5).max()\n" in failing_test(proven, None, "", 60)


def test_a_test_that_somebody_has_changed_is_not_replaced(tmp_path):
    fixer_files.write({"test_issue_1.py": "a"}, tmp_path)
    fixer_files.write({"test_issue_1.py": "a"}, tmp_path)
    with pytest.raises(UserError, match="is in the way"):
        fixer_files.write({"other.py": "c", "test_issue_1.py": "b"}, tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("test_issue_1.py", "a")]


def test_a_function_of_the_script_is_not_left_where_pytest_would_collect_it(config):
    text = written(config, "import torch\ndef test_case(x):\n    return x.max()\ntest_case(torch.ones(0))\n")
    assert "\n        def test_case(x):" in text
