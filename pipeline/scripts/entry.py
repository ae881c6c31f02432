"""Makes a script do something, when it only defines the function or test that shows the bug."""

import ast
from collections.abc import Iterator
from itertools import islice

from pipeline.scripts import source, testcases
from store.repros import Repro

_ARGUMENTS = {"device": '"cpu"', "dtype": "torch.float32"}  # what torch's own test machinery would pass
_COMPILES_AT_ONCE = ("torch.jit.script", "torch.jit.interface")
MOST_TESTS = 4
_LONG_SCRIPT = 15_000  # characters; each entry point makes a script that must be parsed and reviewed anew


def does_something(script: str) -> bool:
    """Whether running it goes beyond imports, definitions and settings."""
    for statement in source.tree(script).body:
        if isinstance(statement, source.Definition):
            if any(source.qualified(script, wrapper) in _COMPILES_AT_ONCE for wrapper in statement.decorator_list):
                return True
        elif any(isinstance(node, ast.Call | ast.Subscript) for node in ast.walk(statement)):
            return True
    return False


def is_method(function: ast.FunctionDef) -> bool:
    return bool(function.args.args) and function.args.args[0].arg == "self"


def _arguments(script: str, function: ast.FunctionDef) -> list[str] | None:
    """What to call it with, or None if it needs something that we would have to invent."""
    values = dict(_ARGUMENTS)
    decorators = testcases.suite_decorators(script, function)
    if any(name.startswith(("only", "requires")) and name.lower().endswith("cuda") for name in decorators):
        values["device"] = '"cuda"'
    if isinstance(dtypes := decorators.get("dtypes"), ast.Call) and dtypes.args and source.dotted(dtypes.args[0]):
        values["dtype"] = source.dotted(dtypes.args[0])
    parameters = function.args.args
    required = parameters[is_method(function) : len(parameters) - len(function.args.defaults)]
    names = [parameter.arg for parameter in required]
    return [values[name] for name in names] if all(name in values for name in names) else None


def _with_call(repro: Repro, function: ast.FunctionDef, owner: ast.ClassDef | None) -> Repro | None:
    script, name = repro.script, function.name
    if (is_method(function) or owner) and not name.startswith("test"):
        return None
    if (arguments := _arguments(script, function)) is None:
        return None
    if name.startswith("test"):
        tests = [node for node in (owner.body if owner else [function]) if isinstance(node, ast.FunctionDef)]
        script = testcases.without_suite_decorators(script, tests)
    if owner and any("TestCase" in source.dotted(base) for base in owner.bases):
        callee = f'case = {owner.name}("{name}")\ncase.setUp()\ncase.{name}'
    elif owner:
        callee = f"{owner.name}().{name}"
    else:
        callee = name
        if is_method(function):
            script, case = _with_self(script, function)
            arguments = [case, *arguments]
    called = source.append(script, f"{callee}({', '.join(arguments)})")
    return repro.repaired(called, "call_entry_point", f"Called {name}.")


def _with_self(script: str, test: ast.FunctionDef) -> tuple[str, str]:
    if "self" not in source.names_read(test):
        return script, "None"
    attributes = testcases.attributes_of_self(ast.walk(test))
    # What else it asks of its class may come only after the bug.
    return testcases.with_test_case(script, attributes) or (script, "TestCase()")


def _as_body_of_test(repro: Repro) -> Repro:
    """Defines ``self``, if the script asks of it only what a test case has."""
    script = repro.script
    if "self" not in script or "self" not in source.undefined_names(script):
        return repro
    attributes = testcases.attributes_of_self(_outside_methods(script))
    if not attributes - {"device"} or not (found := testcases.with_test_case("", attributes)):
        return repro
    definition, case = found
    changed = source.add_to_opening(script, f"{definition}self = {case}")
    return repro.repaired(changed, "supply_test_case", "Gave it the test case that it calls self.")


def _outside_methods(script: str) -> set[ast.AST]:
    methods = [node for node in source.nodes(script) if isinstance(node, ast.FunctionDef) and is_method(node)]
    return set(source.nodes(script)).difference(*map(ast.walk, methods))


def _uncalled(script: str) -> Iterator[tuple[ast.FunctionDef, ast.ClassDef | None]]:
    """The functions that nothing mentions, and the methods of such classes."""
    mentioned = {node.id for node in source.nodes(script) if isinstance(node, ast.Name)}
    for statement in source.tree(script).body:
        if isinstance(statement, ast.FunctionDef) and statement.name not in mentioned:
            yield statement, None
        elif isinstance(statement, ast.ClassDef) and statement.name not in mentioned:
            yield from ((method, statement) for method in statement.body if isinstance(method, ast.FunctionDef))


def with_entry_points(repro: Repro, most: int = MOST_TESTS) -> list[Repro]:
    """The script as it is if it needs no call, else one script for each test or uncalled function."""
    script = repro.script
    if any(name.endswith(("unittest.main", "run_tests", "pytest.main")) for name, _ in source.calls(script)):
        return [repro]
    if (with_case := _as_body_of_test(repro)) is not repro:
        return [with_case]
    functions = list(_uncalled(script))
    if does_something(script):
        # Then only a name can tell an entry point from a leftover.
        functions = [pair for pair in functions if pair[0].name.startswith(("test", "main", "repro"))]
    called = filter(None, (_with_call(repro, function, owner) for function, owner in functions))
    return list(islice(called, most if len(script) < _LONG_SCRIPT else 1)) or [repro]
