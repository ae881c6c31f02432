import pytest

from pipeline.execution.specs import gpus_for
from pipeline.scripts.demands import is_steady, uses_inductor

NCCL = "dist.init_process_group('nccl', rank=rank, world_size={})\n"


@pytest.mark.parametrize(
    ("script", "count"),
    [
        ("torch.ones(1)", 0),
        ("torch.ones(1).cuda()", 1),
        ("torch.ones(1, device=0)", 1),
        ("torch.ones(1).to(1)", 2),
        ("second = 1\ntorch.ones(1).cuda(second)", 2),
        ("torch.ones(1, device='cuda:11')", 12),
        ("torch.ones(1, device=torch.device('cuda', 2))", 3),
        ("torch.ones(1, device=torch.accelerator.current_accelerator())", 1),
        ("torch.accelerator.is_available()", 0),
        (NCCL.format(1), 1),
        (NCCL.format("size") + "mp.spawn(f, nprocs=4)", 4),
        ("world_size = 3\n" + NCCL.format("world_size"), 3),
        (NCCL.format("torch.cuda.device_count()"), 2),
        ("def f(rank): torch.ones(1).to(f'cuda:{rank}')\nmp.spawn(f, nprocs=4)", 4),
        ("def f(rank): torch.ones(1).cuda()\nmp.spawn(f, nprocs=4)", 1),
        ("torchrun(['--nproc_per_node=8'])\ndist.init_process_group('nccl')", 8),
        ("nn.DataParallel(model.cuda())", 2),
        ("nn.DataParallel(model.cuda(), device_ids=[0, 1, 2])", 3),
    ],
)
def test_gpus_are_counted_from_what_a_script_does(script, count):
    assert gpus_for(script, 16) == count


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("torch.compile(f)", True),
        ("@torch.compile\ndef f(): pass", True),
        ("model.compile()", True),
        ("for backend in ('eager', 'inductor'): torch.compile(f, backend=backend)", True),
        ("torch.compile(f, backend='eager'); torch.compile(g)", True),
        ("@torch.compile(backend='aot_eager')\ndef f(): pass", False),
        ("torch._dynamo.optimize('eager')(f)", False),
        ("torch.export.export(model, ())", False),
    ],
)
def test_whether_a_script_uses_inductor(script, expected):
    assert uses_inductor(script) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("import torch\ntorch.ones(2).cumsum(0)", True),
        ("import torch\ntorch.randn(2)", False),
        ("import torch\ntorch.empty(2)", False),
        ("import torch\ntorch.ones(2).normal_()", False),
        ("import threading, torch", False),
        ("import time\nassert time.time() % 2 > 1", False),
    ],
)
def test_whether_repeats_of_a_script_can_differ(script, expected):
    assert is_steady(script) == expected
