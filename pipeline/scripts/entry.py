"""Makes a script do something, when it only defines the function or test that shows the bug."""

import ast

from pipeline.scripts import source
from store.findings import Repro

_ARGUMENTS = {"device": '"cpu"', "dtype": "torch.float32"}  # what torch's own test machinery would pass
_COMPILES_AT_ONCE = ("torch.jit.script", "torch.jit.interface")
_MOST_TESTS = 4
_LONG_SCRIPT = 30_000  # characters; each entry point makes a script that must be parsed and reviewed anew


def does_something(script: str) -> bool:
    """Whether running it goes beyond imports, definitions and settings."""
    for statement in source.tree(script).body:
        if isinstance(statement, source.Definition):
            if any(source.qualified(script, each) in _COMPILES_AT_ONCE for each in statement.decorator_list):
                return True
        elif any(isinstance(node, ast.Call | ast.Subscript) for node in ast.walk(statement)):
            return True
    return False


def _arguments(function: ast.FunctionDef) -> list[str] | None:
    """What to call it with, or None if it needs something that we would have to invent."""
    names = [each.arg for each in function.args.args[: len(function.args.args) - len(function.args.defaults)]]
    names = names[1:] if names[:1] == ["self"] else names
    return [_ARGUMENTS[name] for name in names] if all(name in _ARGUMENTS for name in names) else None


def _call(function: ast.FunctionDef, owner: ast.ClassDef | None) -> str | None:
    arguments = _arguments(function)
    is_method = [each.arg for each in function.args.args[:1]] == ["self"]
    is_test = function.name.startswith("test")
    if arguments is None or ((is_method or owner) and not is_test):
        return None
    if owner:
        if any("TestCase" in source.dotted(base) for base in owner.bases):
            return f'case = {owner.name}("{function.name}")\ncase.setUp()\ncase.{function.name}({", ".join(arguments)})'
        return f"{owner.name}().{function.name}({', '.join(arguments)})"
    if is_method:  # torch's TestCase compares tensors, which unittest's cannot
        arguments = ["TestCase()" if "self" in source.names_read(function) else "None", *arguments]
    return f"{function.name}({', '.join(arguments)})"


def _is_body_of_test(script: str) -> bool:
    """Whether its only use of an undefined ``self`` is to assert."""
    uses = [
        node.attr
        for node in source.nodes(script)
        if isinstance(node, ast.Attribute) and source.dotted(node.value) == "self"
    ]
    return "self" in source.undefined_names(script) and bool(uses) and all(each.startswith("assert") for each in uses)


def with_entry_points(repro: Repro) -> list[Repro]:
    """The script as it is if it needs no call, else one script for each test or uncalled function."""
    script = repro.script
    body = source.tree(script).body
    if any(name.endswith(("unittest.main", "run_tests", "pytest.main")) for name, _ in source.calls(script)):
        return [repro]
    if _is_body_of_test(script):
        return [
            repro.repaired(
                source.after_imports(script, "self = TestCase()"), "call_entry_point", "Gave it a test case."
            )
        ]
    mentioned = {node.id for node in source.nodes(script) if isinstance(node, ast.Name)}
    unused = [each for each in body if isinstance(each, source.Definition) and each.name not in mentioned]
    functions: list[tuple[ast.FunctionDef, ast.ClassDef | None]] = []
    for each in unused:
        if isinstance(each, ast.FunctionDef):
            functions.append((each, None))
        elif isinstance(each, ast.ClassDef):
            functions += [(method, each) for method in each.body if isinstance(method, ast.FunctionDef)]
    if does_something(script):
        # Then only a name can tell an entry point from a leftover.
        functions = [each for each in functions if each[0].name.startswith(("test", "main", "repro"))]
    calls = [(function.name, call) for function, owner in functions if (call := _call(function, owner))]
    calls = calls[: _MOST_TESTS if len(script) < _LONG_SCRIPT else 1]
    found = [repro.repaired(source.append(script, call), "call_entry_point", f"Called {name}.") for name, call in calls]
    return found or [repro]
