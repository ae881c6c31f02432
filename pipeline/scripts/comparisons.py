"""Adds an assertion that two results agree: actual and expected, or compiled and eager."""

import ast
import re
from collections.abc import Iterator
from itertools import takewhile

from pipeline.scripts import source
from store.repros import Repro

WRONG_RESULT = "wrong result"

# What can stand in for our helpers. Unlike them, assert_close minds dtypes and NaN, and a number beside a tensor.
CLOSE = (
    "torch.testing.assert_close({}, {})",
    "torch.testing.assert_close({}, {}, check_dtype=False, equal_nan=True)",
    "torch.testing.assert_close(torch.as_tensor({}), torch.as_tensor({}))",
)
# For results that are no numbers. It is stricter than our helper, so it is fair only if something passes it.
EQUAL = f"assert ({{}}) == ({{}}), {WRONG_RESULT!r}"

_HELPERS = ("assert_same", "assert_matches_eager")
_COMPILERS = ("torch.compile", "torch.jit.script", "torch.jit.trace", "torch._dynamo.optimize")
_WRAPPERS = ("torch.jit.freeze", "torch.jit.optimize_for_inference")
_ACTUAL = re.compile(r"(actual|got|res|result|out|output)(_\w+)?|\w+_actual")
_EXPECTED = re.compile(r"(expected|expect|want|ref|reference|desired|golden)(_\w+)?|\w+_(expected|ref)")
_SAME = f'''\
def assert_same(actual, expected, exact=None):
    """With ``exact``, the result in float64, an error like that of ``expected`` itself is only noise."""
    problem = f"{WRONG_RESULT}: {{actual!r}}, but expected {{expected!r}}"
    if any(torch.is_tensor(each) or hasattr(each, "__array__") for each in (actual, expected)):
        actual, expected = (torch.as_tensor(each).detach().cpu() for each in (actual, expected))
        assert actual.shape == expected.shape, problem
        tolerance = 0.0
        if expected.is_floating_point() or expected.is_complex():
            size = expected.abs().double().nan_to_num(0, 0, 0).max().item() if expected.numel() else 0.0
            tolerance = size * max(1e-3, 8 * torch.finfo(expected.dtype).eps)
            if torch.is_tensor(exact) and exact.shape == expected.shape and exact.numel():
                noise = (expected - exact.detach().cpu()).abs().nan_to_num(0, 0, 0).max().item()
                tolerance = 10 * noise + size * max(1e-5, 2 * torch.finfo(expected.dtype).eps)
        wide = torch.promote_types(actual.dtype, expected.dtype)
        assert torch.isclose(actual.to(wide), expected.to(wide), 0, tolerance, equal_nan=True).all(), problem
    elif isinstance(expected, dict):
        assert isinstance(actual, dict) and list(actual) == list(expected), problem
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(expected, (list, tuple)):
        assert isinstance(actual, (list, tuple)) and len(actual) == len(expected), problem
        for index, pair in enumerate(zip(actual, expected)):
            assert_same(*pair, exact[index] if isinstance(exact, (list, tuple)) else None)
    elif isinstance(expected, float):
        assert_same(torch.tensor(actual), torch.tensor(expected))
    else:
        assert type(actual) is type(expected), problem
        assert not isinstance(expected, (int, str)) or actual == expected, problem

'''
_MATCHES_EAGER = """
def assert_matches_eager(compiled, eager, *args, **kwargs):
    import copy

    def widen(value):
        return value.double() if torch.is_tensor(value) and value.is_floating_point() else value

    expected = copy.copy(eager(*args, **kwargs))
    expected = expected.clone() if torch.is_tensor(expected) else expected
    try:
        assert_same(eager(*args, **kwargs), expected)
    except AssertionError:
        raise RuntimeError("eager differs from call to call, so there is nothing to compare with") from None
    try:
        precise = copy.deepcopy(eager).double() if isinstance(eager, torch.nn.Module) else eager
        exact = precise(*map(widen, args), **{name: widen(value) for name, value in kwargs.items()})
    except Exception:
        exact = None
    assert_same(compiled(*args, **kwargs), expected, exact)

"""


def _with_helpers(script: str, helpers: str) -> str:
    opening = takewhile(lambda statement: isinstance(statement, source.Import), source.tree(script).body)
    lacking = "" if "import torch" in map(ast.unparse, opening) else "import torch\n"
    return source.after_imports(script, f"{lacking}\n\n{helpers}")


def assert_actual_is_expected(repro: Repro) -> Repro:
    """For a script that computes both under such names, and then only prints them."""
    script = repro.script
    for scope in source.nodes(script):
        body = getattr(scope, "body", None)
        assigned = {
            assignment.targets[0].id: assignment
            for assignment in (body if isinstance(body, list) else [])
            if isinstance(assignment, ast.Assign) and isinstance(assignment.targets[0], ast.Name)
        }
        expected = [name for name in assigned if _EXPECTED.fullmatch(name)]
        actual = [name for name in assigned if _ACTUAL.fullmatch(name) and name not in expected]
        actual = [name for name in actual if "actual" in name] or actual
        if len(actual) == len(expected) == 1:
            last = max(assigned[actual[0]], assigned[expected[0]], key=lambda assignment: assignment.lineno)
            edit = source.after(script, last, f"assert_same({actual[0]}, {expected[0]})")
            changed = _with_helpers(source.replace_statements(script, [edit]), _SAME)
            return repro.repaired(changed, "assert_same", f"Compared {actual[0]} with {expected[0]}.")
    return repro


def _eager_of(script: str, node: ast.AST, known: dict[str, str]) -> str | None:
    """The code for the eager form of an expression that is a compiled function."""
    if isinstance(node, ast.Name):
        return known.get(node.id)
    if not isinstance(node, ast.Call) or not node.args:
        return None
    name = source.qualified(script, node.func.func if isinstance(node.func, ast.Call) else node.func)
    if name in _WRAPPERS:
        return _eager_of(script, node.args[0], known)
    compiles = name in _COMPILERS and (name != "torch._dynamo.optimize" or isinstance(node.func, ast.Call))
    return node.args[0].id if compiles and isinstance(node.args[0], ast.Name) else None


def _compiled_calls(script: str) -> Iterator[tuple[ast.stmt, ast.Call, str]]:
    known, inside = {}, set()
    for node in source.nodes(script):
        if isinstance(node, ast.FunctionDef) and len(node.decorator_list) == 1:
            decorator = node.decorator_list[0]
            if source.qualified(script, getattr(decorator, "func", decorator)) == "torch.compile":
                known[node.name] = f"{node.name}.__wrapped__"
                inside |= set(ast.walk(node))
    for statement in sorted(source.simple_statements(script), key=lambda statement: statement.lineno):
        for node in ast.walk(statement) if statement not in inside else ():
            if isinstance(node, ast.Call) and (eager := _eager_of(script, node.func, known)):
                yield statement, node, eager
                break
        if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
            eager = _eager_of(script, statement.value, known)
            known.pop(target.id, None)
            if eager and eager != target.id:
                known[target.id] = eager


def assert_compiled_matches_eager(repro: Repro) -> Repro:
    """Follows each call of a compiled, scripted or traced function with a comparison on the same arguments."""
    script, edits = repro.script, []
    for statement, call, eager in _compiled_calls(script):
        rebound = source.names_bound(statement) & source.names_read(call)
        if not rebound:
            arguments = [source.code_of(script, call.func), eager, *map(ast.unparse, (*call.args, *call.keywords))]
            edits.append(source.after(script, statement, f"assert_matches_eager({', '.join(arguments)})"))
    if not edits:
        return repro
    changed = _with_helpers(source.replace_statements(script, edits), _SAME + _MATCHES_EAGER)
    return repro.repaired(changed, "assert_matches_eager", "Compared the compiled result with the eager one.")


def without_helpers(script: str, form: str) -> str:
    """With ``form``, filled in with the actual and the expected result, in place of each call of our helpers."""
    defined = [node for node in source.tree(script).body if isinstance(node, ast.FunctionDef)]
    if not any(node.name in _HELPERS and WRONG_RESULT in ast.unparse(node) for node in defined):
        return script
    script = source.remove_statements(script, [node for node in defined if node.name in _HELPERS])
    edits = []
    for statement in source.simple_statements(script):
        call = statement.value if isinstance(statement, ast.Expr) else None
        if isinstance(call, ast.Call) and (name := source.dotted(call.func)) in _HELPERS:
            actual, expected, *arguments = map(ast.unparse, (*call.args, *call.keywords))
            if name == "assert_matches_eager":
                actual, expected = (f"{function}({', '.join(arguments)})" for function in (actual, expected))
            edits.append((statement, source.indent_of(script, statement) + form.format(actual, expected)))
    return source.replace_statements(script, edits)
