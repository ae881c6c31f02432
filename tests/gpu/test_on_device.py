"""The observer, the canaries, the texts of faults and the sandbox's devices, on a real build of torch."""

import os
import subprocess
import sys

import pytest

# Each function is compiled by a backend that does something else, which stands for a compiler's bug.
PLANTED = """
import torch
def planted(f, instead):
    return torch.compile(f, backend=lambda graph, inputs: lambda *given: [instead(*given)])
x = torch.arange(4.0, device=DEVICE)
planted(lambda t: t * 2, lambda t: t + t)(x)
planted(lambda t: t * 3, lambda t: t * 4)(x)
planted(lambda t: t + 1, lambda t: (t + 1).double())(x)
planted(lambda t: t + 2, lambda t: t.add_(2).clone())(x.clone())
planted(lambda t: (t + 2**23 + 0.4) - 2**23 - 0.4, lambda t: t + 0)(x)
planted(lambda t: t.view(3) if t.shape[0] > 9 else t + 5, lambda t: t.view(3) if t[0] else t + 5)(x)
noisy = planted(lambda t: t + torch.rand_like(t), lambda t: t + torch.rand(9, device=t.device)[5:])(x)
planted(lambda t: t - 1, lambda t: t - 2)(noisy + torch.rand_like(x))
leaf = x.clone().requires_grad_()
planted(lambda t: t * 5, lambda t: t.detach() * 4 + t)(leaf).sum().backward()
import os
planted(lambda t: t * 6, lambda t: t * 7)(x + os.getpid())
"""
needs_our_python = pytest.mark.skipif(sys.version_info < (3, 11), reason="it imports code for Python 3.11")
DIFFERENCES = [
    "none",
    "values",
    "dtype",
    "inputs",
    "rounding",
    "none",
    "random_numbers",
    "values",
    "gradients",
    "unknown",
]


def test_a_second_run_sees_each_kind_of_difference(observe, device):
    twins = observe(PLANTED.replace("DEVICE", repr(device)))["twins"]
    assert [twin["difference"] for twin in twins] == DIFFERENCES


@pytest.mark.parametrize("name", ["GRADIENT", "WRONG_VALUE", "GRAPH_BREAK", "RECOMPILE"])
def test_a_canary_is_seen(product, run, observe, device, name):
    canary = getattr(product("pipeline.sandbox.inside.canaries"), name)
    script = canary.script(device)
    assert canary.is_seen(observe(script) if name in ("GRADIENT", "WRONG_VALUE") else run(script, "record")["observed"])


def test_recording_changes_neither_results_nor_random_numbers(run, device):
    script = f"""
import torch
layer = torch.jit.script(torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Dropout()).to({device!r}))
layer(torch.randn(4, 2, device={device!r})).sum().backward()
print(next(layer.parameters()).grad, torch.rand(2, device={device!r}), torch.rand(2))
"""
    assert run(script, "record")["stdout"] == run(script)["stdout"] != ""


@needs_our_python
@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("torch.ones(1, device=f'{device}:99')", "too_few"),
        ("torch.empty(2**40, device=device)", "out_of_memory"),
        ("torch.empty(2**60, device=device)", None),
        ("torch.ones(1, device=device)[torch.tensor([5], device=device)].item()", None),
    ],
)
def test_a_real_error_is_the_machines_fault_only_if_it_is(product, run, device, code, fault):
    report = run(f"import torch\ndevice = {device!r}\n{code}")
    said = "\n".join(error["message"] for error in report["errors"])
    assert product("pipeline.sandbox.fault_texts").fault_in(said) == (fault if device == "cuda" else None), said


@needs_our_python
def test_the_device_works_in_namespaces_with_only_the_files_that_we_name(product, python, bubblewrap, device):
    gpus = product("pipeline.sandbox.gpus")
    cards = [name for name in os.listdir("/dev") if device == "cuda" and name.removeprefix("nvidia").isdigit()]
    files = gpus.device_files([gpus.Gpu("", 0, int(name.removeprefix("nvidia"))) for name in cards])
    binds = [word for path in files if os.path.exists(path) for word in ("--dev-bind", path, path)]
    isolation = ["--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", *binds]
    code = f"import torch; print(torch.ones(3, device={device!r}).sum().item())"
    done = subprocess.run([bubblewrap, *isolation, python, "-c", code], capture_output=True, text=True)
    assert done.stdout == "3.0\n", done.stderr
