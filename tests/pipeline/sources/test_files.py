import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config import load_config
from pipeline.errors import UserError
from pipeline.sources.files import read_issues
from pipeline.sources.jsonstream import json_entries

CONFIG = load_config()
RECORDS = [
    {
        "number": number,
        "title": f'Überlauf "{number}" ]}}',
        "body": "one\ntwo" if number > 1 else None,
        "html_url": f"https://github.com/example/torch/issues/{number}",
        "labels": [{"name": "triaged"}],
        "created_at": "2024-01-31T12:00:00Z",
    }
    for number in (1, 2, 3)
]
LINES = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in RECORDS)


def parquet():
    pq.write_table(pa.Table.from_pylist(RECORDS), file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def run(data, config=CONFIG):
        (tmp_path / "issues").write_bytes(data if isinstance(data, bytes) else data.encode())
        said = []
        return list(read_issues(tmp_path / "issues", config, said.append)), said

    return run


LAYOUTS = {
    "array": json.dumps(RECORDS, indent=2),
    "pages": json.dumps(RECORDS[:2]) + json.dumps(RECORDS[2:]),
    "list of pages": json.dumps([RECORDS[:2], RECORDS[2:]]),
    "search result": json.dumps({"total_count": 3, "items": RECORDS}),
    "gzip": gzip.compress(LINES.encode(), mtime=0),
    "windows": "\ufeff" + LINES.replace("\n", "\r\n"),
    "powershell": LINES.encode("utf-16"),
    "parquet": parquet(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_issues(read, layout):
    issues, said = read(LAYOUTS[layout])
    assert (issues, said) == read(LINES)
    assert [(each.repo, each.number, each.body) for each in issues[:2]] == [
        ("example/torch", 1, ""),
        ("example/torch", 2, "one\ntwo"),
    ]


def test_an_export_of_gh_is_read_with_its_comments(read):
    comment = {
        "author": {"login": "b"},
        "authorAssociation": "MEMBER",
        "body": "Yes",
        "createdAt": "2024-02-01T00:00:00Z",
    }
    [issue], _ = read(json.dumps([{"number": 5, "state": "CLOSED", "author": {"login": "a"}, "comments": [comment]}]))
    assert (issue.repo, issue.closed, issue.author.login) == ("", True, "a")
    assert (issue.comments[0].author.is_collaborator, issue.comments[0].created_at.month) == (True, 2)


def test_pull_requests_are_left_out(read):
    issues, said = read(LINES + json.dumps({"number": 4, "pull_request": {"url": "u"}}))
    assert (len(issues), said[0][:23]) == (3, "Left out 1 pull request")


@pytest.mark.parametrize(
    "bad", ['{"number": 7, "title": "cut', '{"number": "seven"}', '{"number": 7, "state": 3}', "7"]
)
def test_a_bad_record_is_named_by_its_line_and_the_rest_go_on(read, bad):
    first, rest = LINES.split("\n", 1)
    issues, [said] = read(f"{first}\n{bad}\n{rest}")
    assert ([each.number for each in issues], "line 2" in said) == ([1, 2, 3], True)


def test_a_record_past_the_limit_is_skipped(read):
    large = json.dumps({"number": 9, "body": "x" * 300_000})
    issues, [said] = read(f"{large}\n{LINES}", load_config(input={"record_mb": 0.1}))
    assert (len(issues), "record_mb" in said) == (3, True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [("", "is empty"), ("number,title\n1,a\n", "no usable issue"), (b"PK\x03\x04..", "zip"), (b"PAR1..", "Parquet")],
)
def test_a_file_of_something_else_is_refused_with_the_cause(read, data, cause):
    with pytest.raises(UserError, match=cause):
        read(data)


VALUES = st.recursive(st.none() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3), max_leaves=5)


@given(
    st.lists(st.dictionaries(st.text(), VALUES, max_size=3), max_size=5), st.integers(1, 9), st.sampled_from([None, 1])
)
def test_where_the_chunks_end_changes_nothing(records, size, indent):
    data = json.dumps(records, ensure_ascii=False, indent=indent).encode()
    chunks = (data[start : start + size] for start in range(0, len(data), size))
    assert [entry.value for entry in json_entries(chunks, 1 << 20)] == records
