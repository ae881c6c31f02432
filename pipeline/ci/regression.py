"""Rewrites a fixed bug's repro as a device-generic test in the style of PyTorch's suite. It runs nothing."""

import ast
import re
import textwrap

from pipeline.ci.checkouts import called, parse
from store.findings import Finding, Verdict

_FACTORIES = frozenset({
    "arange", "as_tensor", "empty", "empty_strided", "eye", "full", "linspace", "logspace", "ones", "rand", "randint",
    "randn", "randperm", "scalar_tensor", "sparse_coo_tensor", "sparse_csr_tensor", "tensor", "zeros",
})  # fmt: skip
_DEVICE = re.compile(r"(cpu|cuda|mps|xpu)(:\d)?")
_MOVES = ("cuda", "xpu")
_FILE = """\
{preamble}
from torch.testing._internal.common_device_type import instantiate_device_type_tests
from torch.testing._internal.common_utils import run_tests, TestCase


class TestIssue{number}(TestCase):
    # {source}, fixed in torch {fixed_in}
    def test_issue_{number}(self, device):
{body}


instantiate_device_type_tests(TestIssue{number}, globals())

if __name__ == "__main__":
    run_tests()
"""


def _names_device(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and bool(_DEVICE.fullmatch(node.value))


class _OnDevice(ast.NodeTransformer):
    """A script for an accelerator has its tensors where it wants them, so only that device's name is replaced."""

    def __init__(self, tree: ast.Module) -> None:
        nodes = list(ast.walk(tree))
        taken = {node.id for node in nodes if isinstance(node, ast.Name)} | {
            node.arg for node in nodes if isinstance(node, ast.arg)
        }
        self.variable = "test_device" if "device" in taken else "device"
        named = [ast.literal_eval(node) for node in nodes if isinstance(node, ast.Constant) and _names_device(node)]
        self._on_cpu = set(named) <= {"cpu"} and not any(self._is_move(node) for node in nodes)
        classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
        self._modules = {definition.name for definition in classes if "Module" in map(called, definition.bases)}

    @staticmethod
    def _is_move(node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _MOVES

    def _moved(self, value: ast.expr) -> ast.Call:
        return ast.Call(ast.Attribute(value, "to"), [ast.Name(self.variable)], [])

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Name(self.variable) if _names_device(node) and (self._on_cpu or node.value != "cpu") else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        return node if any(map(_names_device, (node.left, *node.comparators))) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if self._is_move(node) and isinstance(node.func, ast.Attribute):
            return self._moved(node.func.value)
        owner, _, name = ast.unparse(node.func).rpartition(".")
        is_layer = owner in ("nn", "torch.nn") and name[0].isupper() and name not in ("Parameter", "Buffer")
        if self._on_cpu and (is_layer or (not owner and name in self._modules)):
            return self._moved(node)
        placed = any(keyword.arg in ("device", None) for keyword in node.keywords)
        if self._on_cpu and owner == "torch" and name in _FACTORIES and not placed:
            node.keywords.append(ast.keyword("device", ast.Name(self.variable)))
        return node

    def visit_Global(self, node: ast.Global) -> ast.stmt:
        return ast.Nonlocal(node.names)  # the script's globals become the test's locals


def _unguarded(statements: list[ast.stmt]) -> list[ast.stmt]:
    def opened(compound: ast.stmt) -> list[ast.stmt]:
        is_guard = isinstance(compound, ast.If) and ast.unparse(compound.test) == "__name__ == '__main__'"
        return compound.body if isinstance(compound, ast.If) and is_guard else [compound]

    return [inner for statement in statements for inner in opened(statement)]


def _is_preamble(statement: ast.stmt) -> bool:
    """Imports, and the variables that torch reads when it is imported."""
    return isinstance(statement, ast.Import | ast.ImportFrom) or ast.unparse(statement).startswith("os.environ")


def regression_test(finding: Finding) -> str | None:
    """The text of a test file. None unless the issue is fixed and has a script that can live inside a method."""
    script = finding.reduced.minimized or (finding.repro.script if finding.repro else "")
    # Spawned processes import their function by name, which a local one does not have.
    is_a_program = any(word in script for word in ("spawn", "multiprocessing", "unittest.main", "run_tests("))
    if finding.verdict != Verdict.FIXED or is_a_program:
        return None
    tree = parse(script)
    statements = _unguarded(tree.body)
    preamble = [statement for statement in statements if _is_preamble(statement)]
    body = [statement for statement in statements if statement not in preamble]
    if not body:
        return None
    rewriter = _OnDevice(tree)
    text = "\n".join(ast.unparse(rewriter.visit(statement)) for statement in body)
    error = finding.symptom.correct_error if finding.symptom else None
    if error:
        known = error.type in ("RuntimeError", "ValueError", "TypeError", "IndexError", "NotImplementedError")
        text = f"with self.assertRaises({error.type if known else 'Exception'}):\n{textwrap.indent(text, '    ')}"
    if rewriter.variable != "device":
        text = f"{rewriter.variable} = device\n{text}"
    where = f"https://github.com/{finding.repo}/issues/" if finding.repo else "Issue "
    return _FILE.format(
        preamble="\n".join(map(ast.unparse, preamble)),
        number=finding.number,
        source=f"{where}{finding.number}",
        fixed_in=finding.span.fixed_in,
        body=textwrap.indent(text, " " * 8),
    )
