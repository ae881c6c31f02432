import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.scripts import source
from pipeline.scripts.snippets import read_block
from pipeline.text.markdown import Block, split

CODE = "import torch\nprint(torch.ones(2))"
PIECES = [
    "```",
    "~~~",
    "`",
    "\n",
    "    ",
    "> ",
    ">>> ",
    "... ",
    "<!--",
    "-->",
    "import torch",
    "x = (",
    ")",
    "def f():",
]


@pytest.mark.parametrize(
    "text",
    [
        f"```python\n{CODE}\n```",
        f"```cpp\n{CODE}\n```",
        f"~~~\n{CODE}\n~~~",
        f"Run this: ```\n{CODE}```",
        f"```{CODE}\n```",
        f"```py\n{CODE}",
        f"<pre>{CODE}</pre>",
        f"Run this:\n{CODE}\nIt fails for me.",
        "> ```\n> import torch\n> print(torch.ones(2))\n> ```",
        f"<!-- ```\nimport os\n``` -->\n```\n{CODE}\n```",
    ],
)
def test_code_is_found_however_it_is_fenced(text):
    assert [block.text for block in split(text).blocks] == [CODE]


def test_the_section_on_versions_is_kept_out_of_the_prose():
    post = split("It fails.\n### Versions\nCUDA used to build PyTorch: 12.1")
    assert (post.prose, "CUDA" in post.versions) == ("It fails.", True)


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=40).map("".join))
def test_whatever_is_taken_for_a_script_is_python(text):
    snippets = [read_block(block, "here") for block in (*split(text).blocks, Block(text))]
    assert not any(source.syntax_error(each.repro.script) for each in snippets if each)
