import csv
import gzip
import io
import json
import re
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config import load_config
from pipeline.errors import UserError
from pipeline.sources.files import read_issues
from pipeline.sources.jsonstream import json_stream_entries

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


def table(delimiter=",", header=tuple(RECORDS[0])):
    writer = csv.writer(file := io.StringIO(), delimiter=delimiter)
    writer.writerow(header)
    writer.writerows((record | {"labels": "triaged"}).values() for record in RECORDS)
    return file.getvalue()


def graphql(issues):
    return json.dumps({"data": {"repository": {"name": "torch", "issues": issues, "labels": {"totalCount": 9}}}})


@pytest.fixture
def read(tmp_path):
    def run(data, config=CONFIG):
        (tmp_path / "issues").write_bytes(data if isinstance(data, bytes) else data.encode())
        said = []
        return [update.issue for update in read_issues(tmp_path / "issues", config, said.append)], said

    return run


LAYOUTS = {
    "array": json.dumps(RECORDS, indent=2),
    "pages": json.dumps(RECORDS[:2]) + json.dumps(RECORDS[2:]),
    "list of pages": json.dumps([RECORDS[:2], RECORDS[2:]]),
    "search result": json.dumps({"total_count": 3, "items": RECORDS}),
    "titled export": json.dumps({"title": "Backlog", "issues": RECORDS}),
    "gzip": gzip.compress(LINES.encode(), mtime=0),
    "windows": "\ufeff" + LINES.replace("\n", "\r\n"),
    "powershell": LINES.encode("utf-16"),
    "parquet": parquet(),
    "utf-16 without a mark": json.dumps(RECORDS).encode("utf-16-be"),
    "objects as jq prints them": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "trailing comma": json.dumps(RECORDS, indent=1)[:-2] + ",\n]",
    "lines joined with no line end": LINES.replace("\n", "|", 1).replace("\n", "").replace("|", "\n"),
    "joined files": "".join(f"\ufeff{line}\n" for line in LINES.splitlines()),
    "graphql nodes": graphql({"totalCount": 3, "nodes": RECORDS}),
    "graphql edges": graphql({"edges": [{"cursor": "x", "node": record} for record in RECORDS], "pageInfo": {}}),
    "graphql aliases": json.dumps({"data": {"repository": {f"i{record['number']}": record for record in RECORDS}}}),
    "graphql pages": graphql({"nodes": RECORDS[:1]}) + graphql({"nodes": RECORDS[1:]}) + graphql({"nodes": []}),
    "graphql search": json.dumps({"data": {"search": {"issueCount": 3, "nodes": RECORDS}}}),
    "edges alone": json.dumps([{"cursor": "x", "node": record} for record in RECORDS]),
    "csv": table(),
    "csv with semicolons": "\ufeffsep=;\r\n" + table(";"),
    "csv with tabs": table("\t").encode("utf-16"),
    "csv with a title": "Open issues\n\n" + table() + ",,,\n",
    "csv with headings": table(header=["Number", "Title", "Body", "HTML URL", "Labels", "Created At"]),
    "csv with slashes": table().replace("2024-01-31T12:00:00Z", "2024/01/31 12:00"),
    "csv with an empty heading": table().replace("created_at", "created_at,"),
    "csv gzipped": gzip.compress(table().encode(), mtime=0),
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
    [
        ("", "is empty"),
        ("Some words", "begins with 'Some words'"),
        (b"PK\x03\x04\xff", "Unpack any archive but gzip, and save an Excel workbook as CSV"),
        (b"PAR1..", "not a complete Parquet file"),
        (gzip.compress(LINES.encode())[:-4], "damaged or cut short"),
        ("issue_number,body\n12,Same here\n", "begins with 'issue_number,body'.* CSV with a header"),
        ("number\n12\n13\n", "list of issue numbers or URLs"),
        ("[12, 13]", "not a JSON object.* list of issue numbers or URLs"),
        ('{"cells": [], "nbformat": 4}', "it is a notebook"),
        ('[{"body": "Same here", "author": {"login": "a"}}]', "export of comments"),
        ('{"comments": [{"body": "Same here"}]}', "export of comments"),
        ('{"data": null, "errors": [{"message": "Slow down"}]}', "GitHub's error message 'Slow down'"),
        ('{"data": {"repository": {"issues": {"totalCount": 7}}}}', "GraphQL reply that lists no issues"),
    ],
)
def test_a_file_of_something_else_is_refused_with_the_cause(read, data, cause):
    with pytest.raises(UserError, match=cause):
        read(data)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("broken", ['"number" 2', '"number": "2', '"number": {2', '"number": [2'])
def test_broken_json_in_an_array_ends_the_reading_and_says_where(read, indent, broken):
    issues, [said] = read(json.dumps(RECORDS, indent=indent).replace('"number": 2', broken))
    assert [issue.number for issue in issues] == [1]
    assert re.search(r"record 2: it is not valid JSON .*near .*number.*the rest of the file is not read", said)


def test_a_record_in_an_array_that_is_no_issue_costs_no_other(read):
    issues, [said] = read(json.dumps(RECORDS).replace('"number": 2', '"number": "two"'))
    assert ([issue.number for issue in issues], "record 2:" in said) == ([1, 3], True)


def test_a_line_that_ends_inside_a_list_does_not_swallow_the_next(read):
    issues, [said] = read('{"number": 7, "labels": [\n' + LINES)
    assert ([issue.number for issue in issues], "line 1:" in said) == ([1, 2, 3], True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (json.dumps(RECORDS)[:-1], "record 4: the text ends before its list"),
        (LINES + '{"number": 4, "bo', "line 4: it is not valid JSON"),
        (LINES.encode() + '{"number": 4, "title": "Ü"}'.encode("latin-1"), "not UTF-8"),
        (gzip.compress((LINES + (" " * 999 + "\n") * 999).encode())[:-4], "damaged or cut short"),
        (LINES + '{"number": ' + "9" * 5000 + "}", "not valid JSON"),
        (table() + '4,"cut', "line 7: it is not valid CSV"),
        (table() + "4,a,b,,,,more\n", "line 7: it has 7 cells"),
        (table() + "4,It fails,The first half of", "line 7: it has 3 cells, and the header has 6"),
        (table() + "4,a,b,,,01/02/2024\n", "line 7: .*created_at.*01/02/2024.* not a date such as"),
    ],
    ids=["list", "record", "encoding", "gzip", "number", "quote", "more cells", "fewer cells", "date"],
)
def test_what_precedes_damage_is_read(read, data, cause):
    issues, [said] = read(data)
    assert len(issues) == 3
    assert re.search(cause, said)


def test_a_record_past_the_limit_ends_an_array(read):
    large = {"number": 9, "body": "x" * 300_000}
    issues, [said] = read(json.dumps([*RECORDS * 500, large, *RECORDS]), load_config(input={"record_mb": 0.1}))
    assert (len(issues), "record 1501: it is larger than the limit of 0.1 MB" in said) == (1500, True)


def test_an_endless_record_is_refused_soon_after_the_limit():
    sizes = []

    def endless(size):
        sizes.append(size)
        return "x" * size

    [entry] = json_stream_entries('[{"body": "', endless, 1 << 20)
    assert ("larger than the limit of 1 MB" in entry.problem, sum(sizes) < 3 << 20, len(sizes) < 9) == (True,) * 3


def nested(depth):
    return "[" * depth + "]" * depth


DEEP = {
    "lists alone": nested,
    "in an array": lambda depth: f'[{{"number": 1, "other": {nested(depth - 2)}}}]',
    "in JSON Lines": lambda depth: f'{{"number": 1, "other": {nested(depth - 1)}}}\n{{}}\n',
    "objects": lambda depth: '{"number": 1, "other": ' * depth + "1" + "}" * depth,
    "in a cell": lambda depth: f"number,labels\n1,{nested(depth)}\n",
}


@pytest.mark.parametrize("depth", [101, 30_000])
@pytest.mark.parametrize("layout", DEEP)
def test_nesting_past_the_limit_is_refused_in_little_memory(read, layout, depth):
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="nested more deeply than the limit of 100 levels"):
            read(DEEP[layout](depth))
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("layout", ["in an array", "in JSON Lines", "objects"])
def test_nesting_up_to_the_limit_is_read(read, layout):
    [issue], _ = read(DEEP[layout](100))
    assert issue.number == 1


def test_a_record_is_given_before_the_rest_is_read():
    assert next(json_stream_entries("[", lambda _: '{"number": 1}, ', 1 << 20)).value == {"number": 1}


@pytest.mark.parametrize(
    "data",
    [
        '{"repo": "Example/torch", "number": 1}',
        "repo,number\nexample/torch,1\n",
        "Repository,Number,URL\nexample/torch,1,https://github.com/Example/torch/issues/1\n",
        "repo,url\ntorch,https://github.com/example/torch/issues/1\n",
    ],
)
def test_the_repository_may_have_a_column(read, data):
    [issue], _ = read(data)
    assert issue.key == ("example/torch", 1)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a/b,1,https://github.com/example/torch/issues/1", "is a/b, but its URL is in example/torch"),
        ("torch,1,", "not a repository as OWNER/NAME"),
    ],
)
def test_a_doubtful_repository_is_refused(read, row, cause):
    with pytest.raises(UserError, match=cause):
        read(f"repo,number,url\n{row}\n")


@pytest.mark.parametrize("layout", ["{}", "[{}]"])
def test_what_pythons_json_module_writes_is_read(read, layout):
    body = 'half \ud83d, \ude00 and whole \U0001f600, \\ud83d, {"loss": NaN}'
    [issue], _ = read(layout.format(json.dumps({"number": 1, "title": float("nan"), "body": body})))
    assert (issue.title, issue.body) == ("", 'half \ufffd, \ufffd and whole \U0001f600, \\ud83d, {"loss": NaN}')


@pytest.mark.parametrize(
    "labels",
    [
        "module: nn, triaged",
        "module:\xa0nn;triaged",
        '["module: nn", "triaged"]',
        "[{'name': 'module: nn', 'default': False}, {'name': 'triaged'}]",
        {"totalCount": 2, "nodes": [{"name": "module: nn"}, {"name": "triaged"}]},
        {"edges": [{"node": {"name": "module: nn"}}, {"node": {"name": "triaged"}}]},
    ],
)
def test_labels_are_read_in_every_form(read, labels):
    [issue], _ = read(json.dumps({"number": 1, "labels": labels}))
    assert issue.labels == ("module: nn", "triaged")


def test_a_label_in_a_list_may_hold_a_comma(read):
    [issue], _ = read(json.dumps({"number": 1, "labels": ["slow, but works"]}))
    assert issue.labels == ("slow, but works",)


@pytest.mark.parametrize(
    ("fields", "bodies"),
    [
        ({"commentsCount": 4}, []),
        ({"comments": {"totalCount": 4}}, []),
        ({"comments": {"totalCount": 4, "edges": [{"node": {"body": "Yes"}}]}}, ["Yes"]),
    ],
)
def test_a_count_of_comments_is_no_comment(read, fields, bodies):
    [issue], _ = read(json.dumps({"number": 1, **fields}))
    assert (issue.comment_count, [comment.body for comment in issue.comments]) == (4, bodies)


def test_a_search_by_gh_is_read(read):
    [issue], _ = read(json.dumps([{"number": 1, "isLocked": True, "repository": {"nameWithOwner": "Example/torch"}}]))
    assert (issue.locked, issue.repo) == (True, "example/torch")


def test_errors_beside_a_partial_graphql_reply_are_reported(read):
    issues, [said] = read(json.dumps({"data": {"search": {"nodes": RECORDS}}, "errors": [{"message": "Timed out"}]}))
    assert (len(issues), "Timed out" in said) == (3, True)


VALUES = st.recursive(
    st.none() | st.integers(-(2**62), 2**62) | st.text(), lambda inner: st.lists(inner, max_size=3), max_leaves=5
)


@given(
    st.lists(st.dictionaries(st.text(), VALUES, min_size=1, max_size=3), max_size=5),
    st.integers(1, 9),
    st.sampled_from([None, 1]),
)
def test_where_the_chunks_end_changes_nothing(records, size, indent):
    data = json.dumps(records, ensure_ascii=indent is None, indent=indent)
    chunks = (data[start : start + size] for start in range(0, len(data), size))
    assert [entry.value for entry in json_stream_entries("", lambda _: next(chunks, ""), 1 << 20)] == records
