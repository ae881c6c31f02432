import ast

import pytest

from pipeline.diagnosis import bisector
from pipeline.diagnosis.variations import varied
from store.diagnoses import Variation
from store.runs import Mode, Run, RunKey


@pytest.mark.parametrize(
    "script",
    [
        "import torch\nx = 1\n",
        "from __future__ import annotations\nimport os; os.environ['É'] = 'é'; import torch\nx = 1\n",
        "try:\n    from torch import (\n        nn,\n    )\nfinally:\n    x = 1\n",
    ],
)
@pytest.mark.parametrize("variation", Variation)
def test_a_variation_moves_no_line(script, variation):
    changed = varied(script, variation)
    assert ast.parse(changed).body[-1].end_lineno == ast.parse(script).body[-1].end_lineno
    assert changed.startswith(script.partition("import torch")[0].partition("from torch")[0] + "exec(")


@pytest.mark.parametrize(
    ("printed", "blame"),
    [
        ('["lowerings", "cos: %cos = call_function[target=torch.ops.aten.cos.default]"]', ("lowerings", "cos")),
        ('["lowerings", "add_2"]', ("lowerings", "add")),
        ('["post_grad_passes", "reinplace_ops"]', ("post_grad_passes", "reinplace_ops")),
        ('["inductor_layout_optimization", null]', ("inductor_layout_optimization", "")),
        ("[null, null]", None),
        ('["@everyone `x`", "\\x"]', None),
    ],
)
def test_only_names_are_taken_from_the_bisectors_run(printed, blame):
    run = Run(RunKey("", "", Mode.WARM, 0, 0), "2.13.0", "", stdout=f"bisected: {printed}\n")
    assert bisector.blame_in(run) == blame
