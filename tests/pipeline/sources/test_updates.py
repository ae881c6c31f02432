"""A later file changes what it has, and no more."""

import io
import json
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from pipeline.errors import UserError
from pipeline.notes import Code
from pipeline.reports.formats import write_csv, write_jsonl
from pipeline.reports.rows import ReportRow
from pipeline.sources.files import read_issues
from pipeline.sweep.loading import save_issues
from store.findings import Finding, Kind, Verdict
from store.issues import Author, Comment, Issue, LinkedPull
from store.repros import Origin, Repro, Source

URL = "https://github.com/example/torch/issues/1"


def day(number):
    return datetime(2024, 1, number, tzinfo=UTC)


STORED = Issue(
    "example/torch",
    1,
    "It fails",
    "Like this",
    Author("ada", "MEMBER", can_push=False),
    closed=True,
    locked=True,
    labels=("triaged",),
    assignees=("bo",),
    created_at=day(1),
    updated_at=day(9),
    url=URL,
    comments=(Comment("First", Author("bo"), day(2)), Comment("Last", Author("cy"), day(4))),
    comment_count=2,
    pulls=(LinkedPull("example/torch", 2),),
)


def comment(body, login, on, issue=1):
    return {
        "url": "https://api.github.com/repos/example/torch/issues/comments/99",
        "html_url": f"https://github.com/example/torch/issues/{issue}#issuecomment-99",
        "issue_url": f"https://api.github.com/repos/example/torch/issues/{issue}",
        "user": {"login": login},
        "created_at": day(on).isoformat(),
        "body": body,
    }


@pytest.fixture
def said():
    return []


@pytest.fixture
def load(store, config, tmp_path, said):
    store.issues.save([STORED])

    def run(*records, text=""):
        (tmp_path / "later").write_text(text or json.dumps(records))
        return store.issues.get(save_issues(store, read_issues(tmp_path / "later", config, said.append), said.append))

    return run


@pytest.mark.parametrize(
    ("fields", "changes"),
    [
        ({}, {}),
        ({"title": "Renamed", "state": "open"}, {"title": "Renamed", "closed": False}),
        ({"author": {"login": "ada"}}, {}),
        ({"author": {"login": "eve"}}, {"author": Author("eve")}),
        ({"title": None, "labels": None, "comments": None, "user": None, "created_at": None}, {}),
        ({"labels": {"totalCount": 1}, "comments": {"totalCount": 2}}, {}),
        ({"comments": 5}, {"comment_count": 5}),
        ({"body": ""}, {"body": ""}),
        ({"body": None}, {"body": ""}),
        ({"labels": [], "assignees": "", "isLocked": False}, {"labels": (), "assignees": (), "locked": False}),
        ({"comments": []}, {"comments": (), "comment_count": 0}),
        ({"comments": 0}, {"comments": (), "comment_count": 0}),
        ({"comments": ["Only"]}, {"comments": (Comment("Only"),), "comment_count": 1}),
    ],
    ids=str,
)
def test_only_the_fields_that_are_present_replace(load, fields, changes):
    assert load({"url": URL, **fields}) == [replace(STORED, **changes)]


def test_a_table_changes_only_its_columns(load):
    assert load(text=f"url,labels\n{URL},\n") == [replace(STORED, labels=())]


def test_two_records_of_one_file_add_up(load):
    [issue] = load({"number": 5, "body": "Text"}, {"number": 5, "title": "Title"})
    assert (issue.title, issue.body) == ("Title", "Text")


def test_part_of_a_thread_is_added_to_the_rest(load):
    [issue] = load({"url": URL, "comments": {"totalCount": 3, "nodes": [comment("New", "di", 5)]}})
    assert [comment.body for comment in issue.comments] == ["First", "Last", "New"]


def test_an_export_of_comments_joins_the_threads_once_and_changes_nothing_else(load, said):
    export = (comment("Between", "di", 3), comment("Edited", "cy", 4), comment("Elsewhere", "di", 3, issue=8))
    load(*export)
    [issue] = load(*export)
    assert [comment.body for comment in issue.comments] == ["First", "Between", "Edited"]
    assert issue == replace(STORED, comments=issue.comments, comment_count=3)
    assert "not in the store (1, such as example/torch#8)" in said[0]


def test_comments_without_any_of_their_issues_are_refused(load, store):
    with pytest.raises(UserError, match=r"export of comments.*Read the issues first"):
        load(comment("Elsewhere", "di", 3, issue=8))
    assert store.issues.numbered(8) == []


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_our_own_report_names_the_same_issues_and_changes_none(load, store, write):
    issues = [STORED, Issue("other/repo", 1, "-inf is lost", "No URL", Author("bo"))]
    store.issues.save(issues)
    submitted = replace(Repro.of("f()"), origin=Origin("a submission", Source.FILE, author="cy"))
    rows = [
        ReportRow(
            Finding(*issue.key, Kind.BUG, Verdict.NOT_RUN, Code.NOT_RUN(), repro=submitted), issue.title, issue.url
        )
        for issue in issues
    ]
    write(SimpleNamespace(rows=lambda: rows), report := io.StringIO())
    load(text=report.getvalue())
    assert store.issues.get([issue.key for issue in issues]) == issues
    assert len(store.issues.numbered(1)) == 2
