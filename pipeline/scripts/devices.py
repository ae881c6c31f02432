"""Moves a script from an accelerator to the CPU. It then counts where it shows the bug, but its passing does not."""

import ast
import re
from collections.abc import Iterator

from pipeline.scripts import demands, imports, source
from store.repros import Repro

_Edits = Iterator[tuple[ast.expr, str]]

_CPU = '"cpu"'
_ACCELERATORS = ("torch.cuda.", "torch.mps.", "torch.xpu.", "torch.backends.mps.", "torch.accelerator.")
_HOUSEKEEPING = ("synchronize", "empty_cache", "set_device", "manual_seed", "reset_")
_LEAVING = ("exit", "quit", "_exit", "skip", "skipTest")
_SKIPPING = ("skipIf", "skipUnless", "skipif")
_GPU_NUMBERS = ("rank", "local_rank", "gpu", "gpu_id", "device_id")
_SPELLINGS = (
    (r"\.cuda\((?:[^()\n]|\([^()\n]*\)){0,80}\)", ".cpu()"),
    (r"torch\.cuda\.(\w+Tensor)\b", r"torch.\1"),
)


def _accelerator_call(script: str, node: ast.AST) -> str:
    """``f`` for ``torch.cuda.f()`` and its like, and empty for any other node."""
    name = source.qualified(script, node.func) if isinstance(node, ast.Call) else ""
    return next((name.removeprefix(prefix) for prefix in _ACCELERATORS if name.startswith(prefix)), "")


def _device_named(node: ast.AST) -> str | None:
    """The kind of device that a string or a ``torch.device`` names."""
    if isinstance(node, ast.Call) and source.dotted(node.func) == "torch.device" and node.args:
        node = node.args[0]
    if isinstance(node, ast.JoinedStr) and node.values:
        node = node.values[0]
    text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
    return text.partition(":")[0] if text == "cpu" or demands.DEVICE_STRING.match(text) else None


def _looped_over(script: str) -> Iterator[ast.expr]:
    """What loops go through, also by way of a name. Only there can an item go without shifting the others."""
    sequences: list[ast.expr] = []
    indexed = set()
    for node in source.nodes(script):
        if isinstance(node, ast.For | ast.comprehension):
            sequences.append(node.iter)
        elif isinstance(node, ast.Call) and source.dotted(node.func).endswith(("product", "parametrize", "enumerate")):
            sequences += node.args
        elif isinstance(node, ast.Subscript):
            indexed.add(source.dotted(node.value))
    yield from sequences
    names = {sequence.id for sequence in sequences if isinstance(sequence, ast.Name)} - indexed
    for node in source.nodes(script):
        if isinstance(node, ast.Assign) and source.dotted(node.targets[0]) in names:
            yield node.value


def _lists_of_devices(script: str) -> _Edits:
    """Leaves the CPU in them once: twice would print everything twice, and compare the CPU with itself."""
    for sequence in _looped_over(script):
        if isinstance(sequence, ast.List | ast.Tuple | ast.Set):
            on_cpu = [item for item in sequence.elts if _device_named(item) == "cpu"]
            missing = [item for item in sequence.elts if _device_named(item) not in ("cpu", None)]
            if dropped := missing if on_cpu else missing[1:]:
                kept = [source.code_of(script, item) for item in sequence.elts if item not in dropped]
                yield sequence, f"[{', '.join(kept)}]"


def _gives_up(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call):
        return source.dotted(last.value.func).rpartition(".")[2] in _LEAVING
    return isinstance(last, ast.Raise | ast.Return)


def _is_work(script: str, block: list[ast.stmt]) -> bool:
    """Whether it does something that the CPU can do too, beyond printing and choosing a device."""
    calls = [node for statement in block for node in ast.walk(statement) if isinstance(node, ast.Call)]
    special = filter(None, (_accelerator_call(script, call) for call in calls))
    if not all(name.startswith((*_HOUSEKEEPING, "amp.")) or name.endswith("Tensor") for name in special):
        return False
    names = [source.dotted(call.func) for call in calls if not _accelerator_call(script, call)]
    return any(name.rpartition(".")[2] not in ("print", "append", "extend", "device", "cuda", "to") for name in names)


def _guards(script: str) -> _Edits:
    """Opens the checks for a device that would end or skip the script. One that falls back to the CPU stays."""
    for node in source.nodes(script):
        if isinstance(node, ast.If):
            is_negated = isinstance(node.test, ast.UnaryOp) and isinstance(node.test.op, ast.Not)
            present, absent = (node.orelse, node.body) if is_negated else (node.body, node.orelse)
            only_prints = all(ast.unparse(statement).startswith(("print(", "pass")) for statement in absent[:3])
            tests = [node.test] if _gives_up(absent) or (only_prints and _is_work(script, present)) else []
        elif isinstance(node, ast.Assert):
            tests = [node.test]
        elif isinstance(node, ast.Call) and source.dotted(node.func).endswith(_SKIPPING):
            tests = node.args[:1]
        else:
            continue
        for part in (part for test in tests for part in ast.walk(test)):
            if isinstance(part, ast.Call) and _accelerator_call(script, part) == "is_available":
                yield part, "True"


def _autocasts(script: str) -> _Edits:
    """The CPU's default is bfloat16, so CUDA's float16 must be spelled out."""
    for name, call in source.calls(script):
        options = {keyword.arg: keyword.value for keyword in call.keywords}
        if name == "torch.cuda.amp.autocast":
            options |= dict(zip(("enabled", "dtype"), call.args, strict=False))
        elif name in ("torch.autocast", "torch.amp.autocast"):
            options |= dict(zip(("device_type", "dtype", "enabled"), call.args, strict=False))
            if "device_type" not in options or _device_named(options.pop("device_type")) in ("cpu", None):
                continue
        else:
            continue
        given = {"dtype": "torch.float16"} | {key: source.code_of(script, value) for key, value in options.items()}
        arguments = [f"{key}={code}" if key else f"**{code}" for key, code in given.items()]
        yield call, f"torch.autocast({_CPU}, {', '.join(arguments)})"


def _arguments(script: str) -> _Edits:
    """The ways to name a GPU without a string."""
    for _, call in source.calls(script):
        for device in demands.devices_given(call):
            is_number = isinstance(device, ast.Constant) and type(device.value) is int
            if is_number or source.dotted(device).rpartition(".")[2] in _GPU_NUMBERS:
                yield device, _CPU
        for keyword in call.keywords:
            if keyword.arg in ("device_ids", "output_device"):
                yield keyword.value, "None"
            elif keyword.arg == "pin_memory":
                yield keyword.value, "False"
        if _accelerator_call(script, call) == "current_device":
            yield call, _CPU
        elif _accelerator_call(script, call) == "device":
            yield call, "contextlib.nullcontext()"


def _strings(script: str) -> _Edits:
    in_f_strings = {part for node in source.nodes(script) if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in source.nodes(script):
        if isinstance(node, ast.Constant | ast.JoinedStr) and node not in in_f_strings:
            if _device_named(node) not in ("cpu", None):
                yield node, _CPU
            elif isinstance(node, ast.Constant) and node.value == "nccl":
                yield node, '"gloo"'


def _edited(script: str, edits: _Edits) -> str:
    """Before Python 3.12, an f-string cannot hold the quotes that it stands in."""
    fields = [node for node in source.nodes(script) if isinstance(node, ast.FormattedValue)]
    in_fields = {part for field in fields for part in ast.walk(field.value)}
    plain = list(edits)
    requoted = [(node, text.replace('"', "'") if node in in_fields else text) for node, text in plain]
    outside = [(node, text) for node, text in plain if node not in in_fields]
    versions = (source.replace_expressions(script, version) for version in (plain, requoted, outside))
    return next((version for version in versions if not source.syntax_error(version)), script)


def _without_housekeeping(script: str) -> str:
    idle = [
        (statement, f"{source.indent_of(script, statement)}pass")
        for statement in source.simple_statements(script)
        if isinstance(statement, ast.Expr) and _accelerator_call(script, statement.value).startswith(_HOUSEKEEPING)
    ]
    return source.replace_statements(script, idle)


def move_to_cpu(repro: Repro) -> Repro:
    script = repro.script
    for find_edits in (_lists_of_devices, _guards, _autocasts, _arguments, _strings):
        script = _edited(script, find_edits(script))
    script = _without_housekeeping(script)
    for old, new in _SPELLINGS:
        script = re.sub(old, new, script)
    moved = repro.repaired(script, "move_to_cpu", "Moved it to the CPU.")
    return repro if moved is repro else imports.add_missing(moved)
