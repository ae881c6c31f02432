import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.scripts import source
from pipeline.scripts.attempts import MOST_ATTEMPTS, attempts
from pipeline.scripts.devices import move_to_cpu
from pipeline.scripts.safety import review

FUNCTION = "def shift(v, by: int, scales: List[float]):\n    return torch.relu(v) * scales[0] + by"
MODULE = """
    class Net(nn.Module):
        def __init__(self, channels, width=6):
            super().__init__()
            self.conv = nn.Conv2d(width, channels, 3)

        def forward(self, image):
            return self.conv(image)
"""
CALLED = "import torch\ndef twice(v):\n    return v * 2\nprint(twice(torch.ones(7)))"


def names(guess, candidate):
    added = guess.repairs[len(candidate.repro.repairs) :]
    return "+".join(repair.name for repair in added if repair.name != "add_imports")


@pytest.mark.parametrize(
    ("posted", "words", "expected"),
    [
        (FUNCTION, "", "try_call try_script try_compile"),
        (FUNCTION, "[jit] fails, though not with torch.compile", "try_script try_call try_compile"),
        (MODULE, "[onnx] torch.onnx.export fails", "try_onnx try_call"),
        (MODULE, "torch.jit.trace is wrong", "try_trace try_call"),
        (MODULE, "dynamo breaks the gradient", "try_compile try_compile+add_backward try_call"),
        (CALLED, "it fails", ""),
        (CALLED, "it fails under torch.export", "try_export"),
        (CALLED, "backward fails", "add_backward"),
        (CALLED + ".backward()", "backward fails", ""),
        ("@torch.compile\ndef f(v):\n    return v", "torch.compile fails", "try_call"),
        ("import torch\nnet = torch.compile(torch.nn.Linear(3, 2))", "torch.compile fails", "try_call"),
        ("r = torch.relu(x.to(device))", "", "define_inputs"),
        ("import torch\nx = ...\ntorch.relu(x)", "", "define_inputs"),
        ("import torch\ntorch.relu(input)", "", "define_inputs"),
    ],
)
def test_the_words_of_the_report_choose_the_guesses_and_their_order(read, posted, words, expected):
    candidate = read(posted)[0]
    assert [names(guess, candidate) for guess in attempts(candidate, words)] == expected.split()


def test_a_pasted_traceback_names_the_compiler_too(read):
    candidate = read(FUNCTION, 'Traceback:\n  File "torch/fx/proxy.py", line 3\nTypeError: no')[0]
    assert names(next(attempts(candidate, "")), candidate) == "try_fx"


def test_a_function_that_reading_has_called_is_still_scripted(read):
    candidate = read("def make():\n    return torch.ones(1)")[0]
    assert next(attempts(candidate, "torchscript")).script.endswith("torch.jit.script(make)()\n")


def test_the_authors_own_arguments_are_used(read):
    guess = next(attempts(read(CALLED)[0], "inductor"))
    assert guess.script.endswith("torch.compile(twice)(torch.ones(7))\n")


@pytest.mark.parametrize(
    ("posted", "words"),
    [
        (FUNCTION, "jit, once saved"),
        (FUNCTION, "dynamo backward"),
        (FUNCTION, "torch.export"),
        (MODULE, "freezing a scripted module, or a traced one, or fx"),
        (MODULE + "    net = Net(2, width=5).eval()", "gradient of torch.export"),
        ("r = nn.Conv1d(3, 2, kernel_size)(x.to(device))", "backward"),
        (CALLED, "backward"),
    ],
)
def test_made_up_inputs_fit(read, run, posted, words):
    guesses = list(attempts(read(posted)[0], words))
    assert guesses and not any(review(guess.script) for guess in guesses)
    assert [result.stderr for result in map(run, guesses) if not result.succeeded] == []


@pytest.mark.parametrize(
    ("posted", "variant", "kept", "gone"),
    [
        (CALLED, "def twice(v):\n    return v + v", "v + v\nprint(twice(", "v * 2"),
        (MODULE + "    Net(2)(torch.ones(1))", "def forward(self, v):\n    return -v", "        return -v", "(image)"),
        ("import torch\nv = torch.ones(2)\ntorch.sort(v)", "v = torch.eye(2)", "eye(2)\ntorch.sort", "ones"),
    ],
)
def test_a_variant_replaces_the_definition(read, posted, variant, kept, gone):
    found = read("This works:", posted, "But if I change it to this, it fails:", variant)
    scripts = [guess.script for candidate in found for guess in attempts(candidate, "")]
    assert any(kept in script and gone not in script for script in scripts)


def test_somebody_elses_block_is_no_variant(read):
    candidate = read(CALLED, comments=["def twice(v):\n    return v + v"])[0]
    assert list(attempts(candidate, "")) == []


LINES = [
    "import torch",
    "from torch import nn; x = ...",
    "def f(x, n: Optional[int], *rest): return pt.ones(n)",
    "def forward(self): self.assertTrue(x)",
    "@onlyCUDA\ndef test_a(self, device):\n    self.assertEqual(1, input())",
    "class M(nn.Module):\n  def __init__(self, a): self.l = nn.Linear(a * 2)\n  def forward(self, x): return x",
    "m = M(a=3).cuda(); y = m(x, *z)",
    "if not torch.cuda.is_available(): exit()",
    "for d in 'cpu', 'cuda': print(f'{f(x.to(0))}', torch.rand(2))",
    "with torch.autocast('cuda', **k): y, z = torch.compile(f)(\n  x)",
    "if __name__ == '__main__': f(torch.ones(2), n=1)",
    ">>> f(x)\nTypeError: no",
    "%time f(x)",
]
BLOCKS = st.lists(st.sampled_from(LINES), min_size=1, max_size=5).map("\n".join)
WORDS = st.lists(st.sampled_from(["jit", "traced", "dynamo", "export", "onnx", "fx", "backward", "save"])).map(" ".join)


@given(st.lists(BLOCKS, min_size=1, max_size=3), WORDS)
def test_every_repair_leaves_python_and_the_guesses_are_few_and_new(read, blocks, words):
    for candidate in read(*blocks):
        repros = [candidate.repro, *attempts(candidate, words)]
        assert len({repro.script for repro in repros}) == len(repros) <= 1 + MOST_ATTEMPTS
        assert not any(source.syntax_error(repro.script) for repro in (*repros, move_to_cpu(candidate.repro)))


def test_a_module_that_is_made_anew_gets_the_inputs_that_its_author_gave_before(read):
    posted = "import torch\nnet = torch.nn.Linear(3, 2)\nnet(torch.ones(3))\nnet = torch.nn.Linear(3, 2)"
    [guess] = attempts(read(posted)[0], "it fails")
    assert guess.script.rstrip().endswith("net(torch.ones(3))")
