"""One parsed version of the script, with helpers to find its nodes and to describe edits."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from minimize.edits import Change, apply
from minimize.values import Trace, Value

_Node = TypeVar("_Node", bound=cst.CSTNode)
Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement
_NOT_CODE = (cst.BaseParenthesizableWhitespace, cst.TrailingWhitespace, cst.EmptyLine, cst.Comma)


class ParsedScript:
    """``text`` is in the normal form of `minimize.tidy`: a statement to a line, and no comments."""

    def __init__(self, text: str, record: Callable[["ParsedScript"], Trace] = lambda _: Trace()) -> None:
        self.text, self._record = text, record
        wrapper = MetadataWrapper(cst.parse_module(text), unsafe_skip_copy=True)
        self.module = wrapper.module
        self._positions = wrapper.resolve(PositionProvider)
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.nodes: list[cst.CSTNode] = []  # parents before their children
        self._parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self._extents: dict[cst.CSTNode, tuple[int, int]] = {}
        self._index(self.module)

    def _index(self, node: cst.CSTNode) -> None:
        first = len(self.nodes)
        self.nodes.append(node)
        for child in node.children:
            if not isinstance(child, _NOT_CODE):
                self._parents[child] = node
                self._index(child)
        self._extents[node] = (first, len(self.nodes))

    @cached_property
    def trace(self) -> Trace:
        """What happened when it ran. The first use costs a run."""
        return self._record(self)

    def number(self, node: cst.CSTNode) -> int:
        return self._extents[node][0]

    def value(self, node: cst.CSTNode) -> Value | None:
        """The last value that an expression had."""
        values = self.trace.values.get(self.number(node))
        return values[-1] if values else None

    def find(self, kind: type[_Node], within: cst.CSTNode | None = None) -> list[_Node]:
        return [node for node in self.nodes[slice(*self._extents[within or self.module])] if isinstance(node, kind)]

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._parents.get(node, self.module)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def enclosing(self, kind: type[_Node], node: cst.CSTNode) -> _Node | None:
        return next((ancestor for ancestor in self.ancestors(node) if isinstance(ancestor, kind)), None)

    def contains(self, outer: cst.CSTNode, node: cst.CSTNode) -> bool:
        first, last = self._extents[outer]
        return first <= self.number(node) < last

    @cached_property
    def statements(self) -> list[Statement]:
        return [node for node in self.nodes if self._is_statement(node) and isinstance(node, Statement)]

    def _is_statement(self, node: cst.CSTNode) -> bool:
        """An ``elif`` is not one, although it is an `If`."""
        return isinstance(node, Statement) and isinstance(self.parent(node), cst.Module | cst.IndentedBlock)

    def statement_of(self, node: cst.CSTNode) -> cst.CSTNode:
        return next((outer for outer in (node, *self.ancestors(node)) if self._is_statement(outer)), self.module)

    def top_level(self, node: cst.CSTNode) -> cst.CSTNode:
        return next(outer for outer in (node, *self.ancestors(node)) if self.parent(outer) is self.module)

    def line(self, node: cst.CSTNode) -> int:
        return self._positions[node].start.line

    def span(self, node: cst.CSTNode) -> tuple[int, int]:
        """With a definition's decorators, and without an expression's own parentheses."""
        decorators = getattr(node, "decorators", ())
        start, end = self._positions[decorators[0] if decorators else node].start, self._positions[node].end
        return self._line_starts[start.line - 1] + start.column, self._line_starts[end.line - 1] + end.column

    def _indent(self, node: cst.CSTNode) -> str:
        return " " * self._positions[node].start.column

    def code(self, node: cst.CSTNode, changes: Iterable[Change] = ()) -> str:
        """The node's text with those of ``changes`` that fall inside it. A statement loses its indentation."""
        start, end = self.span(node)
        text = apply(
            self.text, [change for change in changes if start <= change.start and change.end <= end], start, end
        )
        return text.replace("\n" + self._indent(node), "\n") if isinstance(node, Statement) else text

    def block(self, statements: Sequence[cst.CSTNode], changes: Sequence[Change] = ()) -> str:
        return "\n".join(self.code(statement, changes) for statement in statements)

    def replace(self, node: cst.CSTNode, text: str) -> Change:
        """Parentheses and indentation are taken care of, and so is a block that would be left empty."""
        if isinstance(node, Statement):
            text = textwrap.indent(text.strip() or "pass", self._indent(node)).lstrip()
        elif isinstance(node, cst.BaseExpression) and not all(part.isidentifier() for part in text.split(".")):
            text = f"({text})"
        return Change(*self.span(node), text)

    def hoist(self, node: cst.CSTNode, part: cst.CSTNode) -> Change:
        return self.replace(node, self.code(part))

    def delete(self, statement: cst.CSTNode) -> Change:
        return self.replace(statement, "")

    def insert_before(self, statement: cst.CSTNode, text: str) -> Change:
        start, indent = self.span(statement)[0], self._indent(statement)
        return Change(start, start, f"{textwrap.indent(text, indent).lstrip()}\n{indent}")

    def drop_item(self, items: Sequence[cst.CSTNode], item: cst.CSTNode) -> Change:
        """Removes one of some arguments, parameters or elements, with its comma."""
        start, end = self.span(item)
        following = items[items.index(item) + 1 :]
        return Change(start, self.span(following[0])[0] if following else end, "")


def simple(statement: cst.CSTNode) -> cst.BaseSmallStatement | None:
    """What a one-line statement holds."""
    return statement.body[0] if isinstance(statement, cst.SimpleStatementLine) else None


def dotted(node: cst.CSTNode) -> str:
    """``a.b.c`` for that expression. A part that is not a name is left empty: ``.c``."""
    if isinstance(node, cst.Attribute):
        return f"{dotted(node.value)}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


def callee(node: cst.CSTNode) -> str:
    """The last name of what a call calls. Empty for anything else."""
    return dotted(node.func).rpartition(".")[2] if isinstance(node, cst.Call) else ""


def keyword(call: cst.Call, name: str) -> cst.Arg | None:
    return next((argument for argument in call.args if argument.keyword and argument.keyword.value == name), None)


def positional(call: cst.Call) -> list[cst.Arg]:
    return [argument for argument in call.args if not argument.keyword and not argument.star]


def sole_target(node: cst.CSTNode | None) -> cst.BaseExpression | None:
    """The one thing that an assignment assigns to."""
    return node.targets[0].target if isinstance(node, cst.Assign) and len(node.targets) == 1 else None
