import pytest

from pipeline.scripts.safety import review

FLAGGED = {
    "import socket": "network",
    "from urllib.request import urlopen": "network",
    "init('tcp://10.0.0.1:23456')": "network",
    "open('/etc/hosts')": "files",
    "open('/tmp/../etc/hosts')": "files",
    "open('../notes.txt')": "files",
    "import os; os.path.expanduser(name)": "files",
    "import os; os.system('ls')": "execution",
    "from subprocess import run as go; go(['ls'])": "execution",
    "import os; alias = os; alias.popen('ls')": "execution",
    "import os; os.system('torchrun a.py; ls')": "execution",
    "eval('1')": "execution",
    "def run(compile=compile): compile('1')": "execution",
    "exec(text)": "execution",
    "import ctypes": "execution",
    "torch.hub.load('a', 'b')": "download",
    "Model.from_pretrained('a')": "download",
    "resnet18(pretrained=True)": "download",
    "torch.load('weights.pt')": "load",
    "import pickle; pickle.loads(data)": "load",
    "import base64; base64.b64decode(text)": "obfuscation",
    "import os; getattr(os, 'sys' + 'tem')": "obfuscation",
    "name = 'metsys'[::-1]": "obfuscation",
    "command = 'pip install timm'": "install",
    "import os; os.environ['LD_PRELOAD'] = 'a.so'": "variables",
    "import os; os.environ[name] = '1'": "variables",
    "def broken(:": "syntax",
}
HARMLESS = (
    "model.eval()",
    "def run(compile): return torch.compile(f) if compile else f",
    "torch.compile(model)",
    "import torch.multiprocessing as mp; mp.spawn(work, nprocs=2)",
    "import subprocess; subprocess.run(['torchrun', '--nproc_per_node=2', __file__])",
    "import os; os.environ['MASTER_ADDR'] = 'localhost'; os.environ['CUDA_VISIBLE_DEVICES'] = '0'",
    "import os; os.environ['TORCH_LOGS'] = 'graph_breaks'",
    "init('tcp://127.0.0.1:23456')",
    "torch.save(x, '/tmp/x.pt'); torch.load('/tmp/x.pt')",
    "print('see https://example.org and /etc/hosts')",
    "# os.system('ls')",
)


@pytest.mark.parametrize(("line", "rule"), FLAGGED.items())
def test_a_reach_for_the_outside_is_flagged_with_its_line(line, rule):
    assert (2, rule) in {(flag.line, flag.rule) for flag in review(f"import torch\n{line}\n")}


@pytest.mark.parametrize("line", HARMLESS)
def test_what_repros_usually_do_is_not_flagged(line):
    assert review(f"import torch\n{line}\n") == ()


@pytest.mark.parametrize(
    "inside", ["class Inner:\n        compile = compile", "def inner():\n        global compile; compile('1')"]
)
def test_a_parameter_does_not_hide_the_builtin_from_what_can_reach_past_it(inside):
    assert [(flag.line, flag.rule) for flag in review(f"def run(compile):\n    {inside}")] == [(3, "execution")]
