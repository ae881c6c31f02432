"""Repairs that could change what a script shows, and so are made only when the script as posted will not do."""

import ast
import re
from collections.abc import Iterator, Mapping

from pipeline.scripts import source
from store.repros import Repro

_MOST_HANDLERS = 3
_LARGE, _SHRINK_BY = 512, 16
_LAUNCHER = """\
import os
import sys

if "RANK" not in os.environ:
    from torch.distributed.run import main as torchrun

    torchrun(["--nproc_per_node={}", "--master_addr=127.0.0.1", __file__])
    sys.exit()
"""


def set_variables(repro: Repro, variables: Mapping[str, str]) -> Repro:
    lines = [f"os.environ[{name!r}] = {value!r}" for name, value in variables.items() if name not in repro.script]
    if not lines:
        return repro
    script = source.prepend(repro.script, "import os\n\n" + "\n".join(lines) + "\n")
    return repro.repaired(script, "set_variables", "Set the variables that the text names.")


def surface_errors(repro: Repro) -> Iterator[Repro]:
    """One script for each place that swallows errors, the last first: the others may be meant to."""
    script = repro.script
    handlers = [node for node in source.nodes(script) if isinstance(node, ast.ExceptHandler)]
    for handler in sorted(handlers, key=lambda handler: -handler.lineno)[:_MOST_HANDLERS]:
        last = handler.body[-1]
        if not any(isinstance(node, ast.Raise) for node in ast.walk(handler)):
            changed = source.replace_statements(script, [source.after(script, last, "raise")])
            yield repro.repaired(changed, "surface_error", "Re-raised the error that it catches.")


def unsuppress(repro: Repro) -> Repro:
    changed = re.sub(r"(?<=suppress_errors) *= *True", " = False", repro.script)
    return repro.repaired(changed, "surface_error", "Stopped Dynamo from suppressing errors.")


def tolerate_setting(repro: Repro, line: int) -> tuple[Repro, str]:
    """Lets the script go on where torch lacks the setting that ``line`` assigns, which is also returned by name."""
    script = repro.script
    for statement in source.simple_statements(script):
        if isinstance(statement, ast.Assign) and statement.lineno == line:
            setting, indent = source.dotted(statement.targets[0]), source.indent_of(script, statement)
            guarded = f"{indent}with contextlib.suppress(AttributeError):\n{indent}    {ast.unparse(statement)}"
            changed = source.after_imports(
                source.replace_statements(script, [(statement, guarded)]), "import contextlib"
            )
            return repro.repaired(changed, "tolerate_setting", f"Set {setting} only where it exists."), setting
    return repro, ""


def reset_dynamo(repro: Repro) -> Repro:
    """Keeps a compilation from being served by the cache of an earlier one of the same function."""
    script, seen, edits = repro.script, set(), []
    for statement in sorted(source.simple_statements(script), key=lambda statement: statement.lineno):
        for node in ast.walk(statement):
            if isinstance(node, ast.Call) and source.qualified(script, node.func) == "torch.compile" and node.args:
                if (target := ast.dump(node.args[0])) in seen:
                    reset = f"{source.indent_of(script, statement)}torch._dynamo.reset()"
                    edits.append((statement, f"{reset}\n{source.text_of(script, statement)}"))
                seen.add(target)
    if not edits:
        return repro
    changed = source.after_imports(source.replace_statements(script, edits), "import torch._dynamo")
    return repro.repaired(changed, "reset_dynamo", "Reset Dynamo between separate compilations.")


def launch_distributed(repro: Repro, processes: int) -> Repro:
    if "import main as torchrun" in repro.script:
        return repro
    script = source.prepend(repro.script, _LAUNCHER.format(processes))
    return repro.repaired(script, "launch_distributed", f"Launched it as {processes} processes on one machine.")


def shrink_tensors(repro: Repro) -> Repro:
    """Divides every large number alike, so that dimensions that must agree still do."""
    script = repro.script
    edits: list[tuple[ast.expr, str]] = [
        (node, str(node.value // _SHRINK_BY))
        for node in source.nodes(script)
        if isinstance(node, ast.Constant) and type(node.value) is int and node.value >= _LARGE
    ]
    return repro.repaired(source.replace_expressions(script, edits), "shrink_tensors", "Shrank sizes to fit in memory.")


def import_submodule(repro: Repro, module: str) -> Repro:
    """For a script that relied on some other import to load a part of torch."""
    if f"import {module}" in map(str.strip, repro.script.split("\n")):
        return repro
    return repro.repaired(source.after_imports(repro.script, f"import {module}"), "add_imports", f"Imported {module}.")


def make_folder(repro: Repro, folder: str) -> Repro:
    code = f"import os\n\nos.makedirs({folder!r}, exist_ok=True)\n"
    if code in repro.script:
        return repro
    return repro.repaired(source.prepend(repro.script, code), "make_folder", "Made the folder that it writes to.")
