"""Finds the expected-failure and skip markers in a checkout that point to an issue."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from pipeline.ci import checkouts
from pipeline.ci.checkouts import MACHINERY, Checkout, called
from pipeline.ci.ci_jobs import DYNAMO, INDUCTOR, SLOW
from pipeline.ci.operators import Operator
from pipeline.ci.parameters import DTYPE
from pipeline.ci.running import Selection
from store.ci import CiTest
from store.issues import IssueKey

_REFERENCE = re.compile(r"(?:github\.com/([\w.-]+/[\w.-]+)/issues/|#|\bgh-|\b[Ii]ssue:? )(\d{1,9})\b")
_EXPECTS_FAILURE = re.compile(r"expectedFailure\w*|xfail\w*")
_SKIPS = ("skip", "skipIfTorchDynamo", "skipIfTorchInductor")
_LISTS = re.compile(r"test/(dynamo|inductor)_(expected_failures|skips)/(\w+\.\S+)")
_MODES = {"dynamo": DYNAMO, "inductor": INDUCTOR}
_SUFFIXES = rf"_[a-z]+(?:_{DTYPE})*"


@dataclass(frozen=True)
class Marker:
    name: str
    file: str
    line: int | None  # None where the file itself is the marker
    selection: Selection | None  # the tests that it may apply to; None if they cannot be told
    node: ast.expr | None = None
    parent: ast.AST | None = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


def mentions(text: str, issue: IssueKey) -> bool:
    repos = ("", issue.repo or "pytorch/pytorch")
    return any(repo in repos and int(number) == issue.number for repo, number in _REFERENCE.findall(text))


@lru_cache(maxsize=8)
def _referring_files(checkout: Checkout) -> dict[int, set[str]]:
    index: dict[int, set[str]] = {}
    for file in checkout.files():
        for _, number in _REFERENCE.findall(checkout.read(file)) if not file.startswith("test/expect/") else ():
            index.setdefault(int(number), set()).add(file)
    return index


def comments_above(lines: list[str], start: int) -> int:
    """Where the comments directly above the line at index ``start`` begin."""
    while start and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return start


def _variables(name: str) -> tuple[tuple[str, str], ...]:
    """A marker for one mode of the suite has an effect only in that mode."""
    modes = [variable for word, variable in _MODES.items() if word in name.lower()]
    return tuple((variable, "1") for variable in (*modes, SLOW))


def _text(call: ast.Call, position: int, keyword: str) -> str | None:
    given = [
        *call.args[position : position + 1],
        *(argument.value for argument in call.keywords if argument.arg == keyword),
    ]
    return next((node.value for node in given if isinstance(node, ast.Constant) and isinstance(node.value, str)), None)


def _walk(node: ast.AST, above: tuple[ast.AST, ...] = ()) -> Iterator[tuple[ast.expr, tuple[ast.AST, ...]]]:
    """Each expression, with what it stands in, nearest first."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            yield child, (node, *above)
        yield from _walk(child, (node, *above))


def _decorator(node: ast.expr, above: tuple[ast.AST, ...], file: str) -> Selection | None:
    method, owner = above[0], next((inner for inner in above if isinstance(inner, ast.ClassDef)), None)
    if not owner or not file.startswith("test/"):
        return None
    if not isinstance(method, ast.FunctionDef):
        return Selection(file, (".*",), owner.name, _variables(called(node)))
    if not method.name.startswith("test"):
        return None
    # Inductor's templates are copied into classes that do not inherit them.
    base = None if owner.name.endswith("Template") else owner.name
    return Selection(file, (rf"\w+\.{method.name}(?:_.*)?",), base, _variables(called(node)))


def _entry(node: ast.expr, above: tuple[ast.AST, ...], file: str, checkout: Checkout) -> Selection | None:
    """For a DecorateInfo in an OpInfo, or an xfail("op") or skip("op") in a test file's own list."""
    assert isinstance(node, ast.Call)
    if called(node) == "DecorateInfo":
        info = next((inner for inner in above if isinstance(inner, ast.Call) and called(inner).endswith("Info")), None)
        name, variant = (_text(info, 0, "name"), _text(info, 99, "variant_test_name")) if info else (None, None)
        owner, method = _text(node, 1, "cls_name"), _text(node, 2, "test_name")
        located = owner and method and checkouts.locate(checkout, CiTest(method, owner), {})
        runs_in = located.file if located else None
    else:
        name, variant, runs_in = _text(node, 0, "op_name"), _text(node, 1, "variant_name"), file
        owner = next((inner.name for inner in above if isinstance(inner, ast.ClassDef)), None)
        method = next((inner.name for inner in above if isinstance(inner, ast.FunctionDef)), None)
    if not name or not runs_in or runs_in.startswith(MACHINERY):
        return None
    template = re.escape(method) if method else r"test\w+"
    pattern = rf"\w+\.{template}_{re.escape(Operator(name, variant).spelling)}(?:_.+)??{_SUFFIXES}"
    return Selection(runs_in, (pattern,), owner, _variables(""))


def _in_source(checkout: Checkout, file: str, issue: IssueKey, test: CiTest | None) -> Iterator[Marker]:
    source = checkout.read(file)
    lines = source.split("\n")
    for node, above in _walk(checkouts.parse(source)):
        parent, name = above[0], called(node)
        is_marker = bool(_EXPECTS_FAILURE.fullmatch(name) or name in _SKIPS)
        decorates = is_marker and node in getattr(parent, "decorator_list", ())
        listed = isinstance(parent, ast.Tuple | ast.List | ast.Set) and isinstance(node, ast.Call)
        if listed and isinstance(node, ast.Call) and name == "DecorateInfo":
            name = called(node.args[0]) if node.args else ""
            is_marker = bool(_EXPECTS_FAILURE.fullmatch(name) or name in _SKIPS)
        if not (decorates or (listed and is_marker)):
            continue
        around = "\n".join(lines[comments_above(lines, node.lineno - 1) : node.end_lineno])
        # A test that is expected to fail hides its result, whether or not anyone wrote down why.
        on_the_test = test and test.template_at == (file, getattr(parent, "lineno", 0)) and decorates
        if mentions(around, issue) or (on_the_test and _EXPECTS_FAILURE.fullmatch(name)):
            selection = _decorator(node, above, file) if decorates else _entry(node, above, file, checkout)
            yield Marker(name, file, node.lineno, selection, node, parent)


def _listed(checkout: Checkout, file: str) -> Iterator[Marker]:
    """Tests that fail under Dynamo or Inductor are marked by a file with their name."""
    if (found := _LISTS.fullmatch(file)) and checkout.has(file):
        owner, _, name = found[3].partition(".")
        located = checkouts.locate(checkout, CiTest(name, owner), {})
        runs_in = located.file if located else None
        selection = Selection(runs_in, (re.escape(found[3]),), None, _variables(found[1])) if runs_in else None
        yield Marker(f"{found[1]}_{found[2]}", file, None, selection)


def find_markers(checkout: Checkout, issue: IssueKey, test: CiTest | None) -> list[Marker]:
    """Those that refer to the issue, and expected failures on the very test that it names."""
    files = set(_referring_files(checkout).get(issue.number, ()))
    files = {file for file in files if mentions(checkout.read(file), issue)}
    if test:
        files |= {test.template_at[0]} if test.template_at else set()
        modes = [word for word, variable in _MODES.items() if variable in dict(test.variables)]
        files |= {f"test/{mode}_expected_failures/{test.id}" for mode in modes}
    sources = [
        marker for file in sorted(files) if file.endswith(".py") for marker in _in_source(checkout, file, issue, test)
    ]
    return sources + [marker for file in sorted(files) for marker in _listed(checkout, file)]
