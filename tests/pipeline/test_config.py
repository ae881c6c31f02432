import pytest

from pipeline.config import load_config
from pipeline.errors import UserError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_changes_only_the_keys_that_it_names(tmp_path, encoding):
    (tmp_path / "own.toml").write_bytes("[sandbox]\r\nseconds = 7\r\n".encode(encoding))
    assert load_config(tmp_path / "own.toml") == load_config(sandbox={"seconds": 7}) != load_config()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[sandbox]\nsecond = 7", r"did you mean sandbox.seconds\?"),
        ("[sandbox]\nseconds = -1", "sandbox.seconds: input should be greater than 0"),
        ("[sandbox\n", "not valid TOML"),
        ("#" * 2**21, "larger than the limit"),
        ("a = " + "[" * 101 + "]" * 101, "limit of 100 levels"),
        ("a = " + "{a = " * 30_000 + "1" + "}" * 30_000, "limit of 100 levels"),
        ("a . 'b'." * 30_000 + "a = 1", "limit of 100 levels"),
    ],
    ids=["misspelt", "out of range", "not TOML", "too large", "deep list", "deep table", "deep key"],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(UserError, match=cause):
        load_config(tmp_path / "own.toml")
