"""Writes a proven script as a test in PyTorch's style, which fails while the bug is there."""

import ast
import re
from itertools import takewhile

import jinja2
import libcst as cst

from pipeline.bundled import bundled
from pipeline.history.proven import Proven
from pipeline.notes import Code
from pipeline.reports.escaping import one_line
from pipeline.scripts import demands, source
from store.diagnoses import TorchLayer
from store.symptoms import SymptomKind

_HOMES = {
    TorchLayer.DYNAMO: "test/dynamo/test_repros.py",
    TorchLayer.AOT_AUTOGRAD: "test/dynamo/test_aot_autograd.py",
    TorchLayer.DECOMPOSITION: "test/test_decomp.py",
    TorchLayer.INDUCTOR: "test/inductor/test_torchinductor.py",
    TorchLayer.EXPORT: "test/export/test_export.py",
    TorchLayer.TORCHSCRIPT: "test/test_jit.py",
    TorchLayer.FX: "test/test_fx.py",
    TorchLayer.EAGER: "test/test_torch.py",
}
_ENDS_THE_PROCESS = (SymptomKind.CRASH, SymptomKind.HANG)
_NEEDS_A_PROGRAM = re.compile(r"\bexit\(|SystemExit|\b(unittest|pytest)\b|run_tests|__file__|sys\.argv|import \*")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def failing_test(proven: Proven, layer: TorchLayer | None, about: str, seconds: float) -> str:
    """``about`` is the issue's title and link."""
    finding, correct = proven.finding, proven.symptom.correct_error
    script = finding.reduced.minimized or finding.contrast.script or proven.script
    head, body = _split(script) if _fits_one_process(proven, script) else ("", "")
    template = jinja2.Template(bundled("configs/failing_test.py.j2").read_text("utf-8"), trim_blocks=True)
    text = template.render(
        number=finding.number,
        about=one_line(about),
        home=layer and _HOMES[layer],
        head=head.strip(),
        script="" if body else script,
        seconds=seconds,
        cuda=finding.measured.gpus > 0,
        resets=demands.compiles(script),
        raises=correct and [correct.type, correct.message.strip().partition("\n")[0][:40]],
        literal=ascii,
        block=source.literal,
    )
    return cst.parse_module(text).visit(_BodyInserter(body)).code


def _fits_one_process(proven: Proven, script: str) -> bool:
    needs_own = demands.starts_interpreters(script) or Code.FORKS_DIFFER.is_in(proven.finding.notes)
    return proven.symptom.kind not in _ENDS_THE_PROCESS and not needs_own and not _NEEDS_A_PROGRAM.search(script)


def _split(script: str) -> tuple[str, str]:
    """The imports and definitions with which it opens, and the rest as the body of a function.

    Whatever a function of the script reads stays global, since Dynamo treats a closure differently.
    """
    statements = source.tree(script).body
    rest = statements[len(list(takewhile(_is_opening, statements))) :]
    if not rest:
        return "", ""
    lines, first = script.split("\n"), source.first_line(rest[0]) - 1
    if source.shares_line(script, rest[0]):
        first, rest = 0, statements
    read = {name for node in source.nodes(script) if isinstance(node, _SCOPES) for name in source.names_read(node)}
    shared = sorted(read & {name for statement in rest for name in source.names_bound(statement)})
    declaration = [f"global {', '.join(shared)}"] if shared else []
    return "\n".join(lines[:first]), "\n".join([*declaration, *lines[first:]])


def _is_opening(statement: ast.stmt) -> bool:
    return isinstance(statement, source.Import | source.Definition) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    )


class _BodyInserter(cst.CSTTransformer):
    """Puts the body in place of the statement `SCRIPT`. libcst indents it, and leaves its long strings alone."""

    def __init__(self, body: str) -> None:
        self._statements: list[cst.BaseStatement] = []
        for statement in cst.parse_module(body.strip() + "\n").body:
            is_main = isinstance(statement, cst.If) and "__main__" in cst.Module([]).code_for_node(statement.test)
            if isinstance(statement, cst.If) and is_main:
                block = statement.body
                self._statements += block.body if isinstance(block, cst.IndentedBlock) else [_as_line(block)]
            else:
                self._statements.append(statement)

    def leave_SimpleStatementLine(
        self, original_node: cst.SimpleStatementLine, updated_node: cst.SimpleStatementLine
    ) -> cst.SimpleStatementLine | cst.FlattenSentinel[cst.BaseStatement]:
        is_place = original_node.body[0].deep_equals(cst.Expr(cst.Name("SCRIPT")))
        return cst.FlattenSentinel(self._statements) if is_place else updated_node


def _as_line(suite: cst.BaseSuite) -> cst.SimpleStatementLine:
    return cst.SimpleStatementLine(cst.ensure_type(suite, cst.SimpleStatementSuite).body)
