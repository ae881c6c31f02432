"""Passes that delete statements."""

import ast
import re
from collections.abc import Iterator

import libcst as cst

from minimize import liveness, tidy
from minimize.calls import ENTRIES, body_of
from minimize.edits import Change, Edit
from minimize.names import is_literal, names_of
from minimize.script import ParsedScript, callee, dotted, simple, sole_target

_OUTPUT = re.compile(
    r"p?print|(\w+\.)*(log|logger|logging|_logging|warnings|pprint)\.\w+|sys\.std\w+\.\w+|.*set_printoptions"
)
_SET_UP = re.compile(
    r".*\.(manual_seed(_all)?|seed|synchronize|empty_cache|set_float32_matmul_precision|zero_grad|sleep|collect)"
    r"|(.*\.)?(init_process_group|destroy_process_group|barrier|set_device)|.*\binit\.\w+|torch\._dynamo\.reset"
)
_DISTRIBUTED_VARIABLE = re.compile(r"os\.environ\[.(MASTER_|RANK|LOCAL_RANK|WORLD_SIZE)")


def _called(statement: cst.CSTNode) -> str:
    inner = simple(statement)
    return dotted(inner.value.func) if isinstance(inner, cst.Expr) and isinstance(inner.value, cst.Call) else ""


def _is_assertion(statement: cst.CSTNode) -> bool:
    return isinstance(simple(statement), cst.Assert) or _called(statement).rpartition(".")[2].startswith("assert")


def drop_unexecuted(script: ParsedScript) -> Iterator[Edit]:
    executed = set(script.trace.executed)
    if not executed:
        return
    for statement in script.statements:
        if isinstance(statement, cst.FunctionDef) and (body := body_of(statement)):
            # Unless it is mentioned, a function that was never entered goes as a whole.
            entered = any(script.number(node) in executed for node in body)
            if not entered and script.number(statement) in executed and not _is_mentioned(script, statement, executed):
                yield (script.delete(statement),)
                continue
        outer = script.statement_of(script.parent(statement))
        began = outer is script.module or script.number(outer) in executed
        if began and script.number(statement) not in executed and "__future__" not in script.code(statement):
            yield (script.delete(statement),)


def _is_mentioned(script: ParsedScript, function: cst.FunctionDef, executed: set[int]) -> bool:
    """A backend or a hook is only handed over. It may be entered only when the script is compiled."""
    name = function.name
    mentions = (node for node in script.find(cst.Name) if node.value == name.value and node is not name)
    return (
        any(script.number(script.statement_of(mention)) in executed for mention in mentions)
        and name.value not in ENTRIES
    )


def drop_output(script: ParsedScript) -> Iterator[Edit]:
    for statement in script.statements:
        inner = simple(statement)
        is_docstring = isinstance(inner, cst.Expr) and isinstance(inner.value, cst.SimpleString)
        if is_docstring or _OUTPUT.fullmatch(_called(statement)):
            yield (script.delete(statement),)


def drop_noise(script: ParsedScript) -> Iterator[Edit]:
    """Output, seeds and other set-up, and distributed initialisation."""
    yield from drop_output(script)
    for statement in script.statements:
        if _SET_UP.fullmatch(_called(statement)) or _DISTRIBUTED_VARIABLE.match(script.code(statement)):
            yield (script.delete(statement),)


def drop_unused(script: ParsedScript) -> Iterator[Edit]:
    """Imports, definitions and variables that nothing reads."""
    tree = tidy.parse(script.text)
    by_line = {script.line(statement): statement for statement in reversed(script.statements)}
    unused = [node for node, _ in liveness.unused(tree)] if tree else []
    for line in dict.fromkeys(statement.lineno for statement in unused if statement.lineno in by_line):
        idle = {ast.unparse(node) for node in unused if node.lineno == line and isinstance(node, ast.alias)}
        aliases = script.find(cst.ImportAlias, by_line[line]) if idle else []
        if kept := [script.code(alias) for alias in aliases if script.code(alias) not in idle]:
            yield (Change(script.span(aliases[0])[0], script.span(aliases[-1])[1], ", ".join(kept)),)
        else:
            yield (script.delete(by_line[line]),)


def drop_annotations(script: ParsedScript) -> Iterator[Edit]:
    for function in script.find(cst.FunctionDef):
        annotated = [parameter for parameter in script.find(cst.Param, function.params) if parameter.annotation]
        changes = [
            Change(script.span(parameter.name)[1], script.span(parameter.annotation or parameter)[1], "")
            for parameter in annotated
        ]
        if function.returns:
            start, end = script.span(function.returns.annotation)
            changes.append(Change(script.text.rindex("->", 0, start), end, ""))
        if changes:
            yield tuple(changes)


def drop_statements(script: ParsedScript) -> Iterator[Edit]:
    """The last first, since it is what keeps the others alive."""
    for statement in sorted(script.statements, key=lambda line: (-script.span(line)[1], script.number(line))):
        inner = simple(statement)
        needed_by_class = isinstance(statement, cst.FunctionDef) and statement.name.value in ENTRIES
        if isinstance(inner, cst.Return) and inner.value:
            yield (
                (script.replace(statement, script.code(inner.value)),)
                if _has_effect(script, inner)
                else (script.delete(statement),)
            )
        elif not needed_by_class and not script.code(statement).startswith("super("):
            yield (script.delete(statement),)
        target = names_of(script).of(sole_target(inner))
        if isinstance(inner, cst.Assign) and target and not target.reads and not is_literal(script, inner.value):
            yield (script.replace(statement, script.code(inner.value)),)


def _has_effect(script: ParsedScript, node: cst.CSTNode) -> bool:
    return any(callee(call) for call in script.find(cst.Call, node))


def drop_unrelated(script: ParsedScript) -> Iterator[Edit]:
    """Statements that share no variable with an assertion, however indirectly, and assertions beside another."""
    names = names_of(script)
    checking = [
        statement
        for statement in script.statements
        if _is_assertion(statement) or isinstance(simple(statement), cst.Raise)
    ]
    body: list[cst.CSTNode] = list(script.module.body)
    mentioned = {node: {names.of(name) for name in script.find(cst.Name, node)} - {None} for node in body}
    related = {script.top_level(line) for line in checking}
    while more := {node for node in body if any(mentioned[node] & mentioned[one] for one in related)} - related:
        related |= more
    yield from ((script.delete(node),) for node in body if checking and mentioned[node] and node not in related)
    yield from ((script.delete(line),) for line in checking if len(checking) > 1 and _is_assertion(line))
