import ast
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.scripts import source


def statement(script, code):
    return next(node for node in source.simple_statements(script) if ast.unparse(node) == code)


@pytest.mark.parametrize(
    ("script", "edited"),
    [
        ("a()\nb()  # why\n", "a()\nb()  # why\nc()\n"),
        ("a(); b(); d()  # why\n", "a()\nb()\nc()\nd()  # why\n"),
        ("if x: b()\nelse: a()\n", "if x:\n    b()\n    c()\nelse: a()\n"),
        ("def f():\n\tfor x in y: a(); b()\n", "def f():\n\tfor x in y:\n\t\ta()\n\t\tb()\n\t\tc()\n"),
        ("if (x and\n        y): b()\n", "if (x and\n        y):\n    b()\n    c()\n"),
        ("a('é;#'); b()\n", "a('é;#')\nb()\nc()\n"),
        ("a(); \\\n  b()\n", "a()\nb()\nc()\n"),
        ("p=1;q=2\nb();\n", "p=1;q=2\nb();\nc()\n"),
    ],
)
def test_code_goes_right_after_its_statement_and_other_lines_stay(script, edited):
    assert source.replace_statements(script, [source.after(script, statement(script, "b()"), "c()")]) == edited


@pytest.mark.parametrize(
    ("script", "edited"),
    [("a(); b()\n", "a()\n"), ("if x: b()\n", "if x:\n    pass\n"), ("if x:\n  a()\n  b()\n", "if x:\n  a()\n")],
)
def test_a_statement_is_removed_alone_and_leaves_no_empty_block(script, edited):
    assert source.replace_statements(script, [(statement(script, "b()"), "")]) == edited


def test_code_goes_between_an_import_and_the_rest_of_its_line():
    assert source.after_imports("import a; b()\n", "c()") == "import a\nc()\nb()\n"


def test_a_line_too_deep_to_split_is_left_whole():
    script = f"a({'1+' * 700}1); b()\n"
    assert "a(1+" in source.replace_statements(script, [(source.tree(script).body[1], "")])


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("model = wrap(model)", {"model", "wrap"}),
        ("def f(x):\n    return g(x) + y\ndef g(x): ...", {"y"}),
        ("[x for x in range(2)]\nprint(x, __file__)", {"x"}),
        ("from typing import *\nx: List[int] = y", {"y"}),
        ("from torch.nn import *\nLinear(torch.ones(1))", {"torch"}),
        ("def broken(:", set()),
    ],
)
def test_undefined_names_are_found(script, names):
    assert source.undefined_names(script) == names


def test_reading_does_not_import_libcst():
    code = (
        "import sys\n"
        "from pipeline.scripts.candidates import Message, find_scripts\n"
        "from pipeline.text.markdown import split\n"
        "from store.issues import Author\n"
        "post = split('```\\nimport torch; x = np.ones(1); f(x)\\n```\\n```\\nf = torch.tensor; f(1)\\n```')\n"
        "assert find_scripts([Message(post, Author('a', ''), True, 'the report')], 3).candidates\n"
        "assert 'libcst' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


SMALL = st.sampled_from(["a()", "x = 'é;#'", "import b", "assert x, (1,\n  2)", "y = '''\n:'''", "(x)", "del x"])
LINES = st.builds(str.join, st.sampled_from([";", " ; ", "; \\\n "]), st.lists(SMALL, min_size=1, max_size=3))
SHAPES = [
    "{0}\n",
    "{0};  # note\n",
    "if x: {0}\nelse: {1}\n",
    "def f():\n  {0}\n  while x: {1}\n",
    "try: {0}\nexcept E:\n\t{1}\n",
    "@d\nclass C: {0}\n",
]
SCRIPTS = st.lists(st.builds(str.format, st.sampled_from(SHAPES), LINES, LINES), min_size=1, max_size=4).map("".join)


@given(SCRIPTS, st.data())
def test_any_edit_of_a_valid_script_changes_only_its_statements(script, data):
    def listed(text):
        return sorted(source.simple_statements(text), key=lambda node: (node.lineno, node.col_offset))

    edits, expected = [], []
    for node in listed(script):
        edit = data.draw(st.sampled_from(["keep", "remove", "follow", "replace"]))
        expected += [ast.unparse(node)] * (edit in ("keep", "follow")) + ["new()"] * (edit in ("follow", "replace"))
        if edit == "follow":
            edits.append(source.after(script, node, "new()"))
        elif edit != "keep":
            edits.append((node, "" if edit == "remove" else f"{source.indent_of(script, node)}new()"))
    edited = source.replace_statements(script, edits)
    assert not source.syntax_error(script) and not source.syntax_error(edited)
    assert list(map(ast.unparse, listed(edited))) == expected
    for add in (source.prepend, source.after_imports, source.append):
        assert not source.syntax_error(add(script, "new()"))
