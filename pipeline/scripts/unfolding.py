"""Gives statements that share a line, as in ``a; b`` and ``if x: y``, a line each.

libcst takes longer to import than a hundred issues take to read, so import this module only for an edit that needs it.
"""

from collections.abc import Container, Sequence

import libcst as cst


class _Unfolder(cst.CSTTransformer):
    def __init__(self, wanted: Container[int]) -> None:
        self._wanted = wanted
        self._seen = 0

    def _is_wanted(self, statements: Sequence[cst.BaseSmallStatement]) -> bool:
        first = self._seen
        self._seen += len(statements)
        return any(position in self._wanted for position in range(first, self._seen))

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, cst.BaseSmallStatement | cst.BaseExpression)  # these hold no lines

    def leave_SimpleStatementLine(
        self, original_node: cst.SimpleStatementLine, updated_node: cst.SimpleStatementLine
    ) -> cst.BaseStatement | cst.FlattenSentinel[cst.BaseStatement]:
        if not self._is_wanted(updated_node.body):
            return updated_node
        first, *rest = _lines(updated_node)
        return cst.FlattenSentinel([first.with_changes(leading_lines=updated_node.leading_lines), *rest])

    def leave_SimpleStatementSuite(
        self, original_node: cst.SimpleStatementSuite, updated_node: cst.SimpleStatementSuite
    ) -> cst.BaseSuite:
        return cst.IndentedBlock(_lines(updated_node)) if self._is_wanted(updated_node.body) else updated_node


def _lines(shared: cst.SimpleStatementLine | cst.SimpleStatementSuite) -> list[cst.SimpleStatementLine]:
    """A comment at the end stays with the last statement."""
    statements = [statement.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for statement in shared.body]
    *lines, last = [cst.SimpleStatementLine([statement]) for statement in statements]
    return [*lines, last.with_changes(trailing_whitespace=shared.trailing_whitespace)]


def unfold(script: str, wanted: Container[int]) -> str | None:
    """Unfolds the lines of the ``wanted`` statements, which are counted from 0 among those that hold no others.

    None if libcst cannot read the script, as happens with expressions that are hundreds of levels deep.
    """
    try:
        return cst.parse_module(script).visit(_Unfolder(wanted)).code
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
        return None
