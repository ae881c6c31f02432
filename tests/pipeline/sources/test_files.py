import csv
import gzip
import io
import itertools
import json
import re
import time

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
    "trailing comma": json.dumps(RECORDS, indent=1)[:-2] + ",\n]",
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
        ("Some words", "no usable issue"),
        (b"PK\x03\x04..", "zip"),
        (b"PAR1..", "Parquet"),
        ("12\tOPEN\tIt fails\n", "CSV file, it needs a header"),
        ("issue_number,body\n12,Same here\n", "CSV file, it needs a header"),
        ("12\n#13\n14\n", "list of issue numbers or URLs"),
        ("[12, 13]", "list of issue numbers or URLs"),
        ("number\n12\n13\n", "list of issue numbers or URLs"),
        ('["https://github.com/example/torch/issues/12"]', "list of issue numbers or URLs"),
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


@pytest.mark.parametrize(("indent", "position"), [(None, "line 1, column"), (2, "line 14:")])
@pytest.mark.parametrize("broken", ['"number" 2', '"number": "2', '"number": {2', '"number": [2'])
def test_a_broken_record_in_an_array_costs_no_other(read, indent, position, broken):
    issues, [said] = read(json.dumps(RECORDS, indent=indent).replace('"number": 2', broken))
    assert ([issue.number for issue in issues], position in said) == ([1, 3], True)


def test_a_line_that_ends_inside_a_list_does_not_swallow_the_next(read):
    issues, [said] = read('{"number": 7, "labels": [\n' + LINES)
    assert ([issue.number for issue in issues], "line 1:" in said) == ([1, 2, 3], True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (json.dumps(RECORDS)[:-1], "ends before its list"),
        (LINES + '{"number": 4, "bo', "ends in the middle"),
        (LINES.encode() + '{"number": 4, "title": "Ü"}'.encode("latin-1"), "not UTF-8"),
        (gzip.compress(LINES.encode())[:-4], "gzip data is damaged"),
        (LINES + '{"number": ' + "9" * 5000 + "}", "not valid JSON"),
        (LINES + '{"url": ' + "[" * 5000 + "]" * 5000 + "}", "nested too deeply"),
        (table() + '4,"cut', "line 7: it is not valid CSV"),
        (table() + "4,a,b,,,,more\n", "line 7: it has 7 cells"),
        (table() + "4,a,b,,,01/02/2024\n", "line 7: .*created_at.*01/02/2024.* not a date such as"),
    ],
    ids=["list", "record", "encoding", "gzip", "number", "depth", "quote", "cells", "date"],
)
def test_what_precedes_damage_is_read(read, data, cause):
    issues, [said] = read(data)
    assert len(issues) == 3
    assert re.search(cause, said)


@pytest.mark.parametrize("filler", ["x", "{}", '"}'])
@pytest.mark.parametrize("layout", ["{},\n{}", "[{},{}]"])
def test_a_huge_record_is_refused_quickly(read, filler, layout):
    huge, started = json.dumps({"number": 9, "body": filler * 3_000_000}), time.process_time()
    issues, [said] = read(layout.format(huge, json.dumps(RECORDS[0])), load_config(input={"record_mb": 1}))
    assert ([issue.number for issue in issues], "record_mb" in said) == ([1], True)
    assert time.process_time() - started < 10


def test_a_record_is_given_before_the_rest_is_read():
    endless = itertools.chain("[", itertools.repeat('{"number": 1}, '))
    assert next(json_entries(endless, 1 << 20)).value == {"number": 1}


def test_what_pythons_json_module_writes_is_read(read):
    body = 'half \ud83d, \ude00 and whole \U0001f600, \\ud83d, {"loss": NaN}'
    [issue], _ = read(json.dumps({"number": 1, "title": float("nan"), "body": body}))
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
    assert [entry.value for entry in json_entries(chunks, 1 << 20)] == records
