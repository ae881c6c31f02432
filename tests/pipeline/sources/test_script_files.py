import json

import pytest

from pipeline.errors import UserError
from pipeline.sources.script_files import read_script_file
from store.issues import Issue, IssueKey


def notebook(*sources, language="python"):
    cells = [{"cell_type": "code", "source": source.splitlines(keepends=True), "outputs": []} for source in sources]
    prose = {"cell_type": "markdown", "source": "It fails!"}
    return json.dumps({"nbformat": 4, "metadata": {"kernelspec": {"language": language}}, "cells": [prose, *cells]})


@pytest.fixture
def read(tmp_path):
    def run(data, name="script.py"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_script_file(tmp_path / name)

    return run


@pytest.mark.parametrize(
    ("heading", "encoding"),
    [
        ("", "utf-8"),
        ("", "utf-8-sig"),
        ("", "utf-16"),
        ("# -*- coding: latin-1 -*-\n", "latin-1"),
        ("#!/usr/bin/env python\r\n# vim: set fileencoding=cp1252 :\r\n", "cp1252"),
        ("# coding: latin-1\n", "utf-16"),
    ],
)
def test_a_script_means_the_same_once_it_is_saved_as_utf_8(read, heading, encoding):
    script = read(f"{heading}word = 'Über'\n".encode(encoding))
    assert "Über" in compile(script.encode(), "script", "exec").co_consts


@pytest.mark.parametrize("name", ["bug.ipynb", "bug.txt"])
def test_a_notebook_gives_its_code_cells(read, name):
    cells = notebook("!pip install torch\n%matplotlib inline\nimport torch", "", "%%time\nx = 1", "%time print(x)")
    expected = "# !pip install torch\n# %matplotlib inline\nimport torch\n\n# %%time\nx = 1\n\nprint(x)\n"
    assert read(cells, name) == expected


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("%%timeit x = f()\ng(x)", "x = f()\ng(x)"),
        ("%%timeit -n 10 -r3 -qo x = f(); y = 1\ng(x)", "x = f(); y = 1\ng(x)"),
        ("%%timeit -n 10\ng()", "# %%timeit -n 10\ng()"),
        ("%timeit -q -f(x)", "-f(x)"),
        ("%time !pip list", "# !pip list"),
        ("!python --version\n!nvcc --version", "# !python --version\n# !nvcc --version"),
        ("!{sys.executable} -m pip install torch", "# !{sys.executable} -m pip install torch"),
        ("pip install torch", "# pip install torch"),
        ("torch.add?\n??torch.add", "# torch.add?\n# ??torch.add"),
        ("!pip install torch \\\n  numpy\nf()", "# !pip install torch \\\n#   numpy\nf()"),
        ("!apt update && pip install 'a; b'", "# !apt update && pip install 'a; b'"),
        ("if x:\n    !pip install \\\n  torch", "if x:\n    pass  # !pip install \\\n#   torch"),
        (
            "if x:\n  if y:\n    %time f()\n    g()\n  h()\n  %time f()",
            "if x:\n  if y:\n    f()\n    g()\n  h()\n  f()",
        ),
        ("!ls\ns = '''\n%time f()\nwhy?\n'''", "# !ls\ns = '''\n%time f()\nwhy?\n'''"),
        ("!ls\nx = (y\n% ls)\nz = y \\\n%time", "# !ls\nx = (y\n% ls)\nz = y \\\n%time"),
    ],
)
def test_a_cell_keeps_its_code_and_its_line_numbers(read, cell, code):
    assert read(notebook(cell), "bug.ipynb") == code + "\n"


def test_a_notebook_needs_only_its_cells(read):
    assert read('{"cells": [{"cell_type": "code", "source": "f()"}]}', "bug.ipynb") == "f()\n"


def test_a_notebook_of_format_3_is_read(read):
    cell = {"cell_type": "code", "input": ["f()"], "outputs": [], "language": "python", "metadata": {}}
    old = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": [cell], "metadata": {}}]}
    assert read(json.dumps(old), "bug.ipynb") == "f()\n"


@pytest.mark.parametrize("depth", [101, 600, 30_000])
@pytest.mark.parametrize("name", ["bug.ipynb", "bug.py"])
def test_a_notebook_that_is_nested_past_the_limit_is_refused(read, name, depth):
    with pytest.raises(UserError, match="limit of 100 levels"):
        read(notebook("f()").replace('"python"', "[" * depth + "]" * depth), name)


def test_a_notebook_may_be_larger_than_a_script(read):
    assert read(notebook("f()").replace("It fails!", "x" * 2_000_000), "bug.ipynb") == "f()\n"


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b"# coding: martian\nf()\n", "a.py", "unknown encoding: martian"),
        ("# coding: ascii\nf('Ü')\n", "a.py", "line 2: this is not ASCII"),
        ("f()\nf('Ü')\n".encode("latin-1"), "a.py", "line 2: this is not UTF-8"),
        ('[{"number": 1}]', "a.py", "JSON data"),
        (notebook("f()")[:-9], "a.ipynb", "not a valid notebook"),
        ('{"nbformat": 9, "cells": []}', "a.ipynb", "not a valid notebook: .*version 9"),
        (notebook("f()").replace('"code"', '"Code"'), "a.ipynb", "cell 2: its cell_type is 'Code'"),
        (notebook("#" * 600_000, "#" * 600_000), "a.ipynb", "code in .* limit of 1 MB"),
        (notebook(), "a.ipynb", "no code"),
        (notebook("f()", language="julia"), "a.ipynb", "in julia"),
        (notebook("f()", "x = 1\n%env A=1"), "a.ipynb", "cell 3, line 2: '%env A=1'"),
        (notebook("!python train.py"), "a.ipynb", "not plain Python"),
        (notebook("!pip install torch && python train.py"), "a.ipynb", "not plain Python"),
        (notebook("!uv run train.py"), "a.ipynb", "not plain Python"),
        (notebook("x = " + "-" * 9000 + "1"), "a.ipynb", "cell 2 is nested too deeply"),
        (notebook("%%writefile a.py\nf()"), "a.ipynb", "writefile"),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_what_cannot_be_run_as_it_is_meant_is_refused_with_the_cause(read, data, name, cause):
    with pytest.raises(UserError, match=cause):
        read(data, name)


def test_edit_records_the_code_of_a_notebook(store, torchscrub, tmp_path):
    store.issues.save([Issue("a/a", 1)])
    (tmp_path / "bug.ipynb").write_text(notebook("import torch", "torch.ones(1).view(2)"))
    assert torchscrub("edit", 1, "bug.ipynb", "--store", store.folder).returncode == 0
    assert store.issues.guidance()[IssueKey("a/a", 1)].script == "import torch\n\ntorch.ones(1).view(2)\n"


@pytest.mark.parametrize("command", ["bisect", "minimize"])
def test_commands_that_run_a_file_look_inside_a_notebook(torchscrub, tmp_path, command):
    (tmp_path / "bug.ipynb").write_text(notebook())
    done = torchscrub(command, "bug.ipynb")
    assert (done.returncode, "notebook with no code" in done.stderr) == (2, True)
