import pytest

from pipeline.scripts import demands
from pipeline.scripts.devices import move_to_cpu
from store.repros import Repro

HAS = "torch.cuda.is_available()"


def moved(code):
    script = f"import torch\n{code}\n"
    return move_to_cpu(Repro.of(script, "here")).script.removeprefix("import torch\n").rstrip()


@pytest.mark.parametrize(
    ("posted", "expected"),
    [
        ("for d in ('cuda', 'cpu'): f(d)", "for d in ['cpu']: f(d)"),
        ("ds = ['cpu', torch.device('mps')]\n[f(d) for d in ds]", "ds = ['cpu']\n[f(d) for d in ds]"),
        ("for d in 'cuda:0', 'cuda:1': f(d)", 'for d in ["cpu"]: f(d)'),
        ("a, b = 'cpu', 'cuda'", "a, b = 'cpu', \"cpu\""),
        ("for d, n in zip(['cpu', 'cuda'], ns): f(d)", "for d, n in zip(['cpu', \"cpu\"], ns): f(d)"),
        (f"if not {HAS}: exit(0)", "if not True: exit(0)"),
        (f"assert {HAS}", "assert True"),
        (f"if {HAS}: f()\nelse: print('no GPU')", "if True: f()\nelse: print('no GPU')"),
        (f"@u.skipUnless({HAS}, '')\ndef test(): ...", "@u.skipUnless(True, '')\ndef test(): ..."),
        (f"if {HAS}: ds.append('cuda')", f'if {HAS}: ds.append("cpu")'),
        (f"if {HAS}: f(torch.cuda.get_device_name())", f"if {HAS}: f(torch.cuda.get_device_name())"),
        ("torch.ones(0, device=0).to(1).cuda()", 'torch.ones(0, device="cpu").to("cpu").cpu()'),
        ("torch.set_default_device(0)", 'torch.set_default_device("cpu")'),
        ("f(m.to(rank), device_ids=[rank])", 'f(m.to("cpu"), device_ids=None)'),
        ("torch.autocast('cuda')", 'torch.autocast("cpu", dtype=torch.float16)'),
        ("torch.autocast(device_type='cuda', dtype=d)", 'torch.autocast("cpu", dtype=d)'),
        ("torch.cuda.amp.autocast(False)", 'torch.autocast("cpu", dtype=torch.float16, enabled=False)'),
        ("f(); torch.cuda.synchronize(); g()", "f()\npass\ng()"),
        ("with torch.cuda.device(1): f()", "import contextlib\nwith contextlib.nullcontext(): f()"),
        ("print(f\"{v.to('cuda')} cuda\")", "print(f\"{v.to('cpu')} cuda\")"),
        ("v.to(torch.half)", "v.to(torch.half)"),
    ],
)
def test_a_script_moves_to_the_cpu(posted, expected):
    assert moved(posted) == expected


@pytest.mark.parametrize(
    ("script", "device"), [("v.to(0)", "CUDA"), ("f(device=1)", "CUDA"), ("v.to(w)", None), ("f(device='cpu')", None)]
)
def test_a_number_in_the_place_of_a_device_asks_for_a_gpu(script, device):
    assert demands.accelerator(script) == device
