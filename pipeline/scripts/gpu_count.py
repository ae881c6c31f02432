"""How many GPUs a CUDA script takes for granted. A failed run corrects a count that is too low."""

import ast
import re

from pipeline.scripts import source
from pipeline.scripts.demands import devices_given

_MOST = 16  # a larger number is no count of devices
_NUMBERED = re.compile(r"cuda:(\d+)$")
_PROCESS_COUNTS = ("nprocs", "world_size", "nproc_per_node")
_LAUNCHED = re.compile(r"--nproc[_-]per[_-]node[= ](\d+)|WORLD_SIZE.\] *= *.(\d+)")
_CHOSEN = re.compile(r"CUDA_VISIBLE_DEVICES.\] *= *.([\d, ]+)")
_TAKE_A_DEVICE = (".cuda", "set_device", "set_device_index", "torch.cuda.device")


def gpus_wanted(script: str) -> int:
    devices = [device for _, call in source.calls(script) for device in _devices(call)]
    numbers = [number for device in devices if (number := _value(device, script)) is not None]
    texts = (node.value for node in source.nodes(script) if isinstance(node, ast.Constant))
    numbers += [int(found[1]) for text in texts if isinstance(text, str) and (found := _NUMBERED.match(text))]
    numbers += [int(number) for chosen in _CHOSEN.findall(script) for number in re.findall(r"\d+", chosen)]
    counts = [1, *(number + 1 for number in numbers)]
    if "nccl" in script or any(map(_goes_by_rank, devices)):
        counts.append(_processes(script))
    elif any(name.rpartition(".")[2] in ("DataParallel", "data_parallel") for name, _ in source.calls(script)):
        counts.append(2)  # with one it only calls the module
    return max(count for count in counts if count <= _MOST)


def _devices(call: ast.Call) -> list[ast.expr]:
    name = source.dotted(call.func)
    devices = [*devices_given(call), *call.args[: name.endswith(_TAKE_A_DEVICE)]]
    devices += call.args[1:2] if name == "torch.device" else []
    for keyword in call.keywords:
        if keyword.arg == "device_ids" and isinstance(keyword.value, ast.List | ast.Tuple):
            devices += keyword.value.elts
    return devices


def _goes_by_rank(device: ast.expr) -> bool:
    return "rank" in ast.unparse(device).lower()


def _value(node: ast.expr, script: str) -> int | None:
    """A number, or a name that is set to one."""
    if isinstance(node, ast.Name):
        assignments = (inner for inner in source.nodes(script) if isinstance(inner, ast.Assign))
        values = [assignment.value for assignment in assignments if node.id in source.names_bound(assignment)]
        node = values[-1] if values else node
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _processes(script: str) -> int:
    """Two, unless the script says. One that counts the devices needs at least that to be about several."""
    given = [word.value for _, call in source.calls(script) for word in call.keywords if word.arg in _PROCESS_COUNTS]
    given += [ast.Name(name) for name in ("world_size", "WORLD_SIZE")]
    counts = [count for node in given if (count := _value(node, script))]
    counts += [int("".join(groups)) for groups in _LAUNCHED.findall(script)]
    return max(counts, default=2)
