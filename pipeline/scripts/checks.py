"""Adds the assertion that makes a script fail by itself while the bug is there.

The message of each starts with one of the marks below, by which a run's failure is recognised.
"""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence

from pipeline.scripts import source
from store.observations import Raised
from store.repros import Repro

WRONG_OUTPUT = "wrong output"
OTHER_OUTPUT = "the output is neither the reported nor the right one"
GRAPH_BREAK = "graph break"
RECOMPILE = "recompiled"
WARNING = "warned"
MISSING_ERROR = "no error was raised"

BRANCH = "Data-dependent branching"  # how the observer begins the reason for such a graph break

_NOISE = r"\s|0x[0-9a-f]+|, *grad_fn=<\w+>|, *device='\w+:\d'"
_CAPTURE = "import io\nimport sys\n\nsys.stdout = captured_output = io.StringIO()\n"
_RELEASE = 'sys.stdout = sys.__stdout__\nprint(captured_output.getvalue(), end="")'


def output_lines(text: str) -> list[str]:
    """The lines of some output, without what differs between machines and runs."""
    return [line for printed_line in text.splitlines() if (line := re.sub(_NOISE, "", printed_line))]


def was_printed(text: str, stdout: str) -> bool:
    printed = iter(output_lines(stdout))
    return all(line in printed for line in output_lines(text))


def _all_printed(texts: Sequence[str]) -> str:
    return f"all(text in captured_output.getvalue() for text in [{', '.join(map(source.literal, texts))}])"


def _output_assertions(wrong: Sequence[str], right: Sequence[str]) -> Iterator[str]:
    is_gone = (
        f"not {_all_printed(wrong)}" if wrong[1:] else f"{source.literal(wrong[0])} not in captured_output.getvalue()"
    )
    yield f'assert {is_gone}, "{WRONG_OUTPUT}, as reported"'
    if right:
        is_there = _all_printed(right) if right[1:] else f"{source.literal(right[0])} in captured_output.getvalue()"
        yield f'assert {is_there}, "{OTHER_OUTPUT}"'


def assert_output(repro: Repro, wrong: Sequence[str], right: Sequence[str]) -> Repro:
    """That not all of ``wrong`` is printed, and that all of ``right`` is."""
    footer = "\n".join([_RELEASE, *_output_assertions(wrong, right)])
    script = source.append(source.after_imports(repro.script, _CAPTURE), footer)
    return repro.repaired(script, "assert_output", "Added an assertion on what it prints.")


def with_one_line_checked(script: str) -> str:
    """A script of `assert_output`'s, with only the first of its wrong lines and the right line for that checked.

    It stays as it is unless each wrong line has a right one.
    """
    assertions = [node for node in source.tree(script).body[-2:] if isinstance(node, ast.Assert)]
    lists = [node for assertion in assertions for node in ast.walk(assertion) if isinstance(node, ast.List)]
    if OTHER_OUTPUT not in script or len(lists) != 2 or len(lists[0].elts) != len(lists[1].elts):
        return script
    wrong, right = ([ast.literal_eval(texts.elts[0])] for texts in lists)
    return source.replace_statements(script, zip(assertions, _output_assertions(wrong, right), strict=True))


def assert_no_graph_break(repro: Repro, ignored: Sequence[str], *, branches: bool) -> Repro:
    """Reads Dynamo's counters. ``fullgraph=True`` would change what Dynamo captures, and could fake a fix.

    With ``branches``, it also looks for those on a tensor's value, which Dynamo lists apart.
    """
    condition = "".join(f" if {word!r} not in reason" for word in ignored)
    footer = (
        f"from torch._dynamo.utils import counters{', graph_break_reasons' if branches else ''}\n\n"
        f'breaks = [reason for kind in ("graph_break", "unimplemented") for reason in counters[kind]{condition}]\n'
    )
    if branches:
        footer += f'breaks += ["{BRANCH}: " + each.reason for each in graph_break_reasons if "jump" in each.reason]\n'
    footer += f'assert not breaks, "{GRAPH_BREAK}:\\n" + "\\n".join(breaks)'
    return repro.repaired(
        source.append(repro.script, footer), "assert_no_graph_break", "Added a check for graph breaks."
    )


def assert_few_recompiles(repro: Repro, too_many: int) -> Repro:
    footer = (
        "from torch._dynamo.convert_frame import FRAME_COMPILE_COUNTER\n\n"
        "recompiles = max(FRAME_COMPILE_COUNTER.values(), default=1) - 1\n"
        f'assert recompiles < {too_many}, f"{RECOMPILE} after {{recompiles}} guard failures"'
    )
    return repro.repaired(source.append(repro.script, footer), "assert_few_recompiles", "Added a check for recompiles.")


def assert_no_warning(repro: Repro, warning: Raised) -> Repro:
    category = warning.type
    header = (
        "import warnings\n\nrecorder = warnings.catch_warnings(record=True)\n"
        'caught_warnings = recorder.__enter__()\nwarnings.simplefilter("always")\n'
    )
    footer = (
        f"messages = [str(each.message) for each in caught_warnings if each.category.__name__ == {category!r}]\n"
        f'assert not messages, "{WARNING}:\\n" + "\\n".join(messages)'
    )
    script = source.append(source.after_imports(repro.script, header), footer)
    return repro.repaired(script, "assert_no_warning", f"Made a {category} a failure.")


def assert_raises(repro: Repro, statement: ast.stmt, error: str | None) -> Repro:
    script = repro.script
    indent = source.indent_of(script, statement)
    # Not Exception: a NameError or a missing API would then pass for the error that was asked for.
    caught = error or "(RuntimeError, ValueError, IndexError, TypeError, AssertionError)"
    rest = f'except {caught} as error:\n    print("raised:", error)\nelse:\n    raise AssertionError("{MISSING_ERROR}")'
    wrapped = (
        f"{indent}try:\n{textwrap.indent(source.text_of(script, statement), '    ')}\n{textwrap.indent(rest, indent)}"
    )
    changed = source.replace_statements(script, [(statement, wrapped)])
    return repro.repaired(changed, "assert_raises", "Added an assertion that the call raises.")
