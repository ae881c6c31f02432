"""What a script asks of the machine and of the way it is run."""

import ast
import re

from pipeline.scripts import source

_DEVICES = {"cuda": "CUDA", "mps": "MPS", "xpu": "XPU", "hpu": "HPU", "npu": "NPU", "xla": "XLA", "mtia": "MTIA"}
DEVICE_STRING = re.compile(rf"({'|'.join(_DEVICES)})(:\d*)?$")
_SMALL, _TINY = 1024, 16

# A fork has already read its variables, shares one hash seed, runs one thread, and skips the interpreter's shutdown.
_COLD = re.compile(
    r"\benviron\b(?!\[.(MASTER_|RANK|WORLD_SIZE|LOCAL_RANK)|\.get\()|putenv|set_num_(interop_)?threads|get_num_threads"
    r"|sys\.modules|\bhash\((?!id\()|importlib\.reload|__del__|\bgc\.get_"
)

_UNSTEADY = re.compile(
    r"empty|Tensor\(|resize|dropout|bernoulli|multinomial|normal|uniform|poisson|exponential|geometric|cauchy|gumbel"
    r"|rrelu|sample|distribut|multiprocessing|DataLoader|fork|futures|thread|data_ptr|\b(id|set|hash)\(|__import__"
)

_LOGGING = ("LOG", "VERBOSE", "DEBUG", "TRACE", "PRINT")
_COMPILER_WORDS = ("compile", "dynamo", "inductor", "make_fx", "FakeTensor", "flex_attention", ".cond(", "export")


def compiles(script: str) -> bool:
    """Whether the script is likely to load torch's compiler stack. A wrong guess costs only time."""
    return any(word in script for word in _COMPILER_WORDS)


def uses_inductor(script: str) -> bool:
    """Whether it is likely to: a call of `compile` names no other backend, or the script speaks of Inductor."""
    if any(word in script for word in ("inductor", "aoti", "aot_compile")):
        return True
    named = [
        keyword.value
        for name, call in source.calls(script)
        if name.endswith("compile")
        for keyword in call.keywords
        if keyword.arg == "backend"
    ]
    named += [call.args[0] for name, call in source.calls(script) if name.endswith("optimize") and call.args]
    uses = [node for node in source.nodes(script) if getattr(node, "attr", None) in ("compile", "optimize")]
    return len(uses) > len(named) or "import compile" in script


def reads_version(script: str) -> bool:
    """Whether it does more with torch's version than print it."""
    printed = {node for name, call in source.calls(script) if name == "print" for node in ast.walk(call)}
    versions = (node for node in source.nodes(script) if isinstance(node, ast.Attribute) and node.attr == "__version__")
    return any(node not in printed for node in versions)


def is_about_logs(variable: str) -> bool:
    return any(part in variable for part in _LOGGING)


def needs_cold(script: str) -> bool:
    """Whether a fork of a warm process could hide what the script does."""
    lines = (line for line in script.split("\n") if not line.lstrip().startswith("#"))
    # The cold runs that confirm a verdict, and the last try of a search, still show a bug in the logging itself.
    code = "\n".join(line for line in lines if "environ" not in line or not is_about_logs(line.partition("=")[0]))
    only_imports = all(isinstance(statement, source.Import) for statement in source.tree(script).body)
    return bool(_COLD.search(code)) or only_imports


def starts_interpreters(script: str) -> bool:
    """Whether each run of it imports torch anew, in its own process or in workers, and so takes seconds."""
    return needs_cold(script) or any(
        word in script for word in ("spawn(", 'spawn"', "spawn'", "torchrun", "forkserver")
    )


def draws(script: str) -> bool:
    """Whether it makes random values."""
    return bool(re.search(r"rand|make_tensor|\bnn\.(?!Module|functional)", script))


def is_random(script: str) -> bool:
    """Whether another seed could give it other values."""
    return draws(script) and "manual_seed" not in script


def is_steady(script: str) -> bool:
    """Whether nothing in it could differ between two forks: no chance, thread, clock or uninitialised memory."""
    only_torch = {module.partition(".")[0] for module in source.imported_modules(script)} <= {"torch", "numpy", "math"}
    return only_torch and not draws(script) and not _UNSTEADY.search(script)


def accelerator(script: str) -> str | None:
    """The kind of device that the script uses, or would use if there were one."""
    if not any(word in script for word in (*_DEVICES, "nccl", "device", ".to(", "accelerator")):
        return None
    for node in source.nodes(script):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if found := DEVICE_STRING.match(node.value):
                return _DEVICES[found[1]]
            if node.value in ("nccl", "cpu:gloo,cuda:nccl", "cuda:nccl,cpu:gloo"):
                return "CUDA"
        elif isinstance(node, ast.Call):
            name = source.dotted(node.func)
            harmless = name.endswith(("is_available", "manual_seed", "manual_seed_all", "empty_cache"))
            if name.endswith(".cuda") or (name.startswith(("torch.cuda.", "torch.accelerator.")) and not harmless):
                return "CUDA"
    numbered = (device for _, call in source.calls(script) for device in devices_given(call))
    return (
        "CUDA" if any(isinstance(device, ast.Constant) and type(device.value) is int for device in numbered) else None
    )


def devices_given(call: ast.Call) -> list[ast.expr]:
    """The arguments that stand where torch takes a device. A number there means that GPU."""
    name = source.dotted(call.func)
    takes_one_first = name.endswith(".to") or name in ("torch.device", "torch.set_default_device")
    named = [keyword.value for keyword in call.keywords if keyword.arg in ("device", "map_location")]
    return [*call.args[:takes_one_first], *named]


def is_small(script: str) -> bool:
    """Whether it can share a GPU: it names no large size, and does not look at the device's memory."""
    return _largest_number(script) <= _SMALL and not re.search(r"memory|\*\* *\d\d|<< *\d\d|\de\+?\d", script)


def is_tiny(script: str) -> bool:
    """Whether its tensors are likely too small for torch to share their work among threads."""
    return _largest_number(script) <= _TINY and is_small(script)


def _largest_number(script: str) -> int:
    constants = (node.value for node in source.nodes(script) if isinstance(node, ast.Constant))
    return max((value for value in constants if type(value) is int), default=0)
