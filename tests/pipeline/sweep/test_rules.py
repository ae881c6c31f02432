import pytest

from pipeline.sweep.rules import rules_digest

FILES = {
    "start.py": "from pkg.rules import limits\n",
    "rules/limits.py": '"""Limits."""\ndef most():\n    return 3\n',
    "rules/inside/program.py": "print(1)\n",
    "unused.py": "X = 1\n",
}


def digest_of(folder, files):
    for name, text in files.items():
        (folder / "pkg" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "pkg" / name).write_text(text)
    return rules_digest(folder / "pkg", ["pkg.start"])


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({"rules/limits.py": '"""Other words."""\n\n\ndef most():  # why\n    """More."""\n    return (3)\n'}, False),
        ({"unused.py": "X = 2\n"}, False),
        ({"rules/limits.py": "def most():\n    return 4\n"}, True),
        ({"rules/inside/program.py": "print(2)\n"}, True),
        ({"start.py": FILES["start.py"] + "import pkg.unused\n"}, True),
    ],
)
def test_only_a_change_of_code_that_is_used_redoes_findings(tmp_path, change, redone):
    assert (digest_of(tmp_path / "a", FILES) != digest_of(tmp_path / "b", FILES | change)) == redone


def test_a_moved_folder_still_counts_and_redoes_nothing(tmp_path):
    moved = {name.replace("rules", "laws"): text.replace("rules", "laws") for name, text in FILES.items()}
    assert digest_of(tmp_path / "a", FILES) == digest_of(tmp_path / "b", moved)
    assert digest_of(tmp_path / "a", FILES) != digest_of(tmp_path / "c", moved | {"laws/limits.py": "X = 4\n"})


def test_an_entry_point_that_is_gone_is_an_error(tmp_path):
    with pytest.raises(ModuleNotFoundError):
        digest_of(tmp_path, {"other.py": ""})
