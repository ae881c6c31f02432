"""Swaps the careful helpers with which torchscrub compared results for the assertion that a person would write."""

import ast
from dataclasses import replace

from minimize import parsing, tidy
from pipeline.reduction.oracle import SameBug, Setting
from pipeline.scripts import checks, comparisons, source
from pipeline.symptoms import failures
from store.runs import Mode, Run
from store.symptoms import Symptom

# For results that are no numbers. It is stricter than our helper, so it is fair only if something passes it.
_EQUAL = f"assert ({{}}) == ({{}}), {comparisons.WRONG_RESULT!r}"


class _PlainOutputCheck(ast.NodeTransformer):
    def __init__(self, stdout: str) -> None:
        self._printed = {bare: line for line in stdout.splitlines() for bare in checks.output_lines(line)}

    def _as_printed(self, text: ast.expr) -> str:
        """A report's paste often differs from the real output in its spaces, or names a device."""
        pasted = str(text.value) if isinstance(text, ast.Constant) else ""
        lines = [self._printed.get(each) for each in checks.output_lines(pasted)]
        return repr("\n".join(filter(None, lines))) if lines and all(lines) else ast.unparse(text)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST | None:
        return None if node.name == "was_printed" else self.generic_visit(node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.operand, ast.Call) and source.dotted(node.operand.func) == "was_printed":
            wrong = self._as_printed(node.operand.args[0])
            return parsing.parse_expression(f"{wrong} not in captured_output.getvalue()")
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if source.dotted(node.func) != "was_printed":
            return self.generic_visit(node)
        return parsing.parse_expression(f"{ast.unparse(node.args[0])} in captured_output.getvalue()")


def _fails_by_value(run: Run, mark: str) -> bool:
    chain = failures.failure(run)
    return failures.is_own_assertion(chain) and (
        chain[0].message.startswith(mark) or " are not " in chain[0].message[:40]
    )


def plain_form(script: str, symptom: Symptom, oracle: SameBug) -> tuple[str | None, int]:
    """The script without our helpers, if it still fails cold and passes where it did, and the runs that this took."""
    made: list[Run] = []
    if symptom.check not in (checks.WRONG_OUTPUT, comparisons.WRONG_RESULT) or oracle.bug.seeds > 1:
        return None, 0

    def run(setting: Setting, text: str) -> Run:
        made.append(setting.run(text))
        return made[-1]

    bug, controls = oracle.bug.setting, [each.setting for each in (oracle.eager, oracle.good) if each]
    if symptom.check == checks.WRONG_OUTPUT:
        rewritten = [ast.unparse(_PlainOutputCheck(run(bug, script).stdout).visit(parsing.parse(script)))]
    else:
        forms = (*comparisons.CLOSE, _EQUAL) if controls else comparisons.CLOSE
        rewritten = [comparisons.without_helpers(script, form) for form in forms]
    for each in dict.fromkeys(rewritten):
        text = tidy.formatted(tidy.normalize(each, tidy.unused_keys(script)) or each)
        fails = oracle.admits(text) and _fails_by_value(
            run(replace(bug, mode=Mode.COLD, seconds=None), text), symptom.check
        )
        if fails and all(run(control, text).succeeded for control in controls):
            return text, len(made)
    return None, len(made)
