"""Writes a proven script as a test in PyTorch's style, which fails while the bug is there."""

import ast
import re
from itertools import dropwhile

import jinja2
import libcst as cst

from minimize import tidy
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
    imports, definitions, body = _split(script) if _fits_one_process(proven, script) else ("", "", "")
    has_gpu, resets = finding.measured.gpus > 0, bool(body) and demands.compiles(script)
    needed = {"subprocess, sys, tempfile": not body, "unittest, torch": has_gpu, "torch._dynamo": resets}
    template = jinja2.Template(bundled("configs/failing_test.py.j2").read_text("utf-8"), trim_blocks=True)
    text = template.render(
        number=finding.number,
        about=one_line(about),
        home=layer and _HOMES[layer],
        imports=imports,
        modules=[name for names, is_needed in needed.items() if is_needed for name in names.split(", ")],
        definitions=definitions,
        script="" if body else script,
        seconds=seconds,
        cuda=has_gpu,
        resets=resets,
        raises=correct and [correct.type, correct.message.strip().partition("\n")[0][:40]],
        literal=ascii,
        block=source.literal,
    )
    return tidy.formatted(cst.parse_module(text).visit(_BodyInserter(body)).code, sort_imports=False)


def _fits_one_process(proven: Proven, script: str) -> bool:
    needs_own = demands.starts_interpreters(script) or Code.FORKS_DIFFER.is_in(proven.finding.notes)
    return proven.symptom.kind not in _ENDS_THE_PROCESS and not needs_own and not _NEEDS_A_PROGRAM.search(script)


def _split(script: str) -> tuple[str, str, str]:
    """The imports with which it opens, the definitions that follow, and the rest as the body of a function.

    Whatever a function of the script reads stays global, since Dynamo treats a closure differently.
    """
    statements = source.tree(script).body
    after_imports = list(dropwhile(lambda statement: _is_import_or_text(script, statement), statements))
    rest = list(dropwhile(_can_stay_outside, after_imports))
    if not rest:
        return "", "", ""
    lines, (middle, last) = script.split("\n"), (source.first_line(part[0]) - 1 for part in (after_imports, rest))
    read = {name for node in source.nodes(script) if isinstance(node, _SCOPES) for name in source.names_read(node)}
    shared = sorted(read & {name for statement in rest for name in source.names_bound(statement)})
    declaration = [f"global {', '.join(shared)}"] if shared else []
    return "\n".join(lines[:middle]).strip(), "\n".join(lines[middle:last]), "\n".join([*declaration, *lines[last:]])


def _is_import_or_text(script: str, statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return (is_text or isinstance(statement, source.Import)) and not source.shares_line(script, statement)


def _can_stay_outside(statement: ast.stmt) -> bool:
    """Not what pytest would take for a test."""
    return isinstance(statement, source.Definition) and not statement.name.lower().startswith("test")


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
