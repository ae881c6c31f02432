from dataclasses import replace
from datetime import UTC, datetime

import pytest

from pipeline.errors import UserError
from store.findings import Kind, Verdict
from store.issues import Author, Issue, IssueKey, LinkedPull
from tests.fake_github import faults
from tests.fake_github.rest import Reply
from tests.fake_github.state import LONG_AGO, Remark
from tests.findings import flat_finding

REPO = "pytorch/pytorch"
MAY = datetime(2024, 5, 1, tzinfo=UTC)


def stored(store, number):
    return store.issues.get([IssueKey(REPO, number)])[0]


def backlog(github, count):
    for number in range(1, count + 1):
        github.open(number, title=f"Bug {number}")


def is_listing(request, api="graphql"):
    return str(request) == {"graphql": "query Issues", "rest": f"GET /repos/{REPO}/issues"}[api]


def varied(github):
    github.open(1, body="one\r\ntwo\0", labels=["b", "a"], assignees=["ann"], locked=True, association="MEMBER")
    for number in range(130):
        github.comment(1, f"comment {number}")
    github.comment(1, "cc @someone", "pytorch-bot[bot]")
    github.comment(1, "from nobody", None)
    github.open(2, author=None, body=None)
    github.open(3, author="ghost")
    github.open(4, closed_at=MAY)
    github.pull(10, 2, closes=True, closed_at=MAY, labels=["Merged"])
    github.pull(11, 2, closes=True, closed_at=MAY, labels=["Merged", "Reverted"])
    github.pull(12, 2, closes=True, closed_at=MAY)
    github.pull(13, 2)


def test_a_sync_brings_all_of_each_open_issue(github, store, sync, api):
    varied(github)
    assert sync() == [1, 2, 3]
    first = stored(store, 1)
    assert (first.body, first.labels, first.assignees, first.locked) == ("one\ntwo\ufffd", ("a", "b"), ("ann",), True)
    assert [each.body for each in first.comments[:130]] == [f"comment {number}" for number in range(130)]
    assert [each.author.login for each in first.comments[130:]] == ["pytorch-bot[bot]", ""]
    assert (stored(store, 2).author.login, stored(store, 2).body, stored(store, 3).author.login) == ("", "", "")
    assert stored(store, 2).pulls == (
        LinkedPull(REPO, 10, True, MAY),
        LinkedPull(REPO, 11, True),
        LinkedPull(REPO, 12, True),
        LinkedPull(REPO, 13),
    )


def test_graphql_and_rest_give_the_same_records(github, store, sync):
    varied(github)
    keys = [IssueKey(REPO, number) for number in sync()]
    by_graphql = store.issues.get(keys)
    sync(1, 2, 3)
    assert store.issues.get(keys) == by_graphql


def test_more_than_a_hundred_linked_pull_requests_all_arrive(github, store, sync):
    github.open(1)
    for number in range(100, 220):
        github.pull(number, 1)
    sync()
    assert len(stored(store, 1).pulls) == 120


@pytest.mark.parametrize("query", ["query Issues", "query More"])
def test_a_pull_request_that_the_token_may_not_see_is_left_out_on_any_page(github, store, sync, query):
    github.open(1)
    for number in range(100, 220):
        github.pull(number, 1)
    github.issues[105 if query == "query Issues" else 205].hidden = True
    assert sync() == [1]
    assert len(stored(store, 1).pulls) == 119
    assert not any("/issues" in each.path for each in github.requests)


@pytest.mark.parametrize("fault", [faults.forbidden, faults.forbidden_node])
def test_a_refused_overflow_page_sends_only_its_own_issue_to_rest(github, store, sync, said, fault):
    github.check_replies = False
    backlog(github, 3)
    for number in range(130):
        github.comment(2, f"comment {number}")
    github.interfere("query More", fault)
    assert sync() == [1, 2, 3]
    assert len(stored(store, 2).comments) == 130
    assert all("/issues/2" in each.path for each in github.requests if "/issues" in each.path)
    assert any(line.startswith(f"Reading {REPO}#2 by REST") for line in said)


def test_a_later_sync_fetches_only_changes_closures_and_reopenings(github, store, sync, api):
    backlog(github, 12)
    github.open(20, closed_at=MAY)
    github.open(21, closed_at=MAY)
    sync()
    store.findings.save([flat_finding(REPO, 2, Kind.BUG, Verdict.REPRODUCES, "")])
    github.advance(hours=1)
    github.comment(1, "Me too.")
    github.change(2, closed_at=github.now)
    github.change(3, closed_at=github.now)
    github.change(20, closed_at=None)
    github.comment(21, "Thanks.")
    github.issues[4].title = "A change with no new date, which only a full fetch would see"
    github.requests.clear()
    assert sync() == [1, 2, *range(4, 13), 20]  # 2 has a finding that takes it for open
    assert stored(store, 1).comments[0].body == "Me too."
    assert stored(store, 2).closed
    assert stored(store, 4).title == "Bug 4"
    assert not store.issues.numbered(21)
    assert len(github.requests) <= (4 if api == "graphql" else 9)


def test_deleted_and_transferred_issues_leave_the_backlog(github, store, sync, api):
    backlog(github, 4)
    sync()
    github.issues[2].deleted = True
    github.issues[3].moved_to = "pytorch/vision"
    github.advance(days=8 if api == "rest" else 0, minutes=1)  # REST has no count to give them away sooner
    assert sync() == [1, 4]
    assert stored(store, 3).closed


def test_a_first_sync_corrects_issues_that_came_from_a_file(github, store, sync, api):
    github.open(1, labels=["triaged"])
    github.open(2, closed_at=MAY)
    store.issues.save([Issue(REPO, number, "A bug", "It breaks.", updated_at=LONG_AGO) for number in (1, 2)])
    assert sync() == [1]
    assert stored(store, 1).labels == ("triaged",)


def test_an_interrupted_sync_goes_on_where_it_stopped(github, store, sync, api):
    github.check_replies = False
    backlog(github, 103)

    def second_page(request):
        return is_listing(request, api) and (request.query or request.body["variables"]).get("after")

    github.interfere(second_page, faults.bad_gateway, times=2)
    with pytest.raises(UserError, match="502"):
        sync(tries=2, page_size=100)
    assert len(store.issues.open_in(REPO)) == 100
    github.advance(hours=1)
    github.comment(5, "Said during the pause.")
    github.requests.clear()
    assert sync(page_size=100) == list(range(1, 104))
    assert second_page(next(each for each in github.requests if is_listing(each, api)))
    assert not any("/issues/6/" in str(each) for each in github.requests)
    assert stored(store, 5).comments[0].body == "Said during the pause."


def test_rest_does_not_fetch_again_what_it_got_before_its_quota_ran_out(github, sync):
    github.has_graphql = False
    backlog(github, 5)
    github.interfere("/issues/4/timeline", faults.quota_spent(github, 3000))
    with pytest.raises(UserError, match="again in 50 min"):
        sync(longest_wait_seconds=5)
    github.requests.clear()
    assert sync() == [1, 2, 3, 4, 5]
    assert [each.path.split("/")[-2] for each in github.requests if "timeline" in each.path] == ["4", "5"]


def test_a_page_that_times_out_is_halved_and_later_grows_again(github, sync):
    backlog(github, 60)
    github.interfere("query Issues", faults.bad_gateway, times=2)
    assert len(sync(page_size=16)) == 60
    sizes = [each.body["variables"]["size"] for each in github.requests if is_listing(each)]
    assert sizes[:3] == [16, 8, 4]
    assert sizes[-1] == 16


def test_partial_data_is_asked_for_again(github, store, sync):
    github.open(1)
    github.comment(1, "Still broken.")

    def partial(serve):
        data = serve().body["data"]
        data["repository"]["issues"]["nodes"][0] = None
        return Reply(200, {"data": data, "errors": [{"type": "RESOURCE_LIMITS_EXCEEDED", "message": "Too much."}]})

    github.interfere("query Issues", partial)
    assert sync() == [1]
    assert len(stored(store, 1).comments) == 1


@pytest.mark.parametrize("limit", ["secondary", "429", "quota"])
def test_rate_limits_are_waited_out_visibly(github, sync, said, api, limit):
    backlog(github, 2)
    quota = faults.quota_spent(github, -5, graphql=api == "graphql")
    act = {"secondary": faults.secondary_limit, "429": faults.bare_429, "quota": quota}[limit]
    github.interfere("query Issues" if api == "graphql" else "/issues", act)
    assert sync() == [1, 2]
    assert any(line.startswith("GitHub's rate limit was reached. Waiting") for line in said)


def test_without_a_token_it_uses_rest_and_trusts_nobody(github, store, sync, said, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("PATH", "")
    github.open(1, author="maintainer", association="OWNER")
    assert sync() == [1]
    assert {each.verb for each in github.requests} == {"GET"}
    assert not stored(store, 1).author.is_collaborator
    assert "60 requests an hour" in said[0]


@pytest.mark.parametrize("numbers", [(), (1, 2, 3)])
def test_a_collaborator_is_whoever_may_push(github, store, sync, numbers):
    github.permissions |= {"private": "write", "reader": "read"}
    github.open(1, author="private", association="CONTRIBUTOR")
    github.open(2, author="reader", association="MEMBER")
    github.open(3)
    github.comment(3, "A script.", "private")
    sync(*numbers)
    authors = [author for number in (1, 2, 3) for author in stored(store, number).authors]
    assert [author.is_collaborator for author in authors] == [True, False, False, True]


@pytest.mark.parametrize("numbers", [(), (1,)])
@pytest.mark.parametrize("fault", [faults.forbidden, faults.bad_gateway])
def test_any_failure_of_the_collaborator_check_means_no_and_is_reported(github, store, sync, said, numbers, fault):
    github.open(1, author="maintainer", association="OWNER")
    github.interfere(lambda request: "/collaborators" in request.path, fault, times=99)
    assert sync(*numbers) == [1]
    assert not stored(store, 1).author.is_collaborator
    (report,) = [line for line in said if f"collaborators of {REPO}" in line]
    assert ("403" if fault is faults.forbidden else "502") in report


def test_lost_access_reaches_issues_that_did_not_change(github, store, sync):
    github.permissions["former"] = "write"
    github.open(1, author="former")
    sync()
    before = stored(store, 1)
    del github.permissions["former"]
    sync()
    assert before.author.is_collaborator
    assert stored(store, 1) == replace(before, author=Author("former", "NONE", can_push=False))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"deleted": True}, "#2 was deleted"),
        ({"moved_to": "pytorch/vision"}, "is now pytorch/vision#2"),
        ({"is_pull": True}, "is a pull request"),
        (None, "There is no issue pytorch/pytorch#2"),
    ],
)
def test_a_named_issue_that_is_not_there_is_explained(github, store, sync, said, fields, message):
    github.open(1)
    if fields:
        github.open(2, **fields)
    with pytest.raises(UserError, match=message):
        sync(2)
    assert sync(1, 2) == [1]
    assert message in said[0]
    assert not store.issues.numbered(2)


@pytest.mark.parametrize(
    ("repo", "message"),
    [
        ("pytorch", "not a repository"),
        ("a/..", "not a repository"),
        ("a/b?x", "not a repository"),
        ("a/b", "not exist"),
    ],
)
def test_a_wrong_repository_is_a_clear_error(sync, repo, message):
    with pytest.raises(UserError, match=message):
        sync(repo=repo)


def test_the_case_of_a_repository_does_not_matter(github, store, sync):
    github.open(1)
    sync(repo="PyTorch/PyTorch")
    assert store.issues.numbered(1) == [IssueKey(REPO, 1)]


@pytest.mark.slow
def test_15000_issues_take_at_most_400_requests(github, store, sync):
    backlog(github, 15_000)
    for number in range(1, 15_001):
        github.issues[number].comments = [Remark(0, "Me too.", "ann", MAY)] * (150 if number % 500 == 0 else number % 3)
    github.permissions |= {f"member{number}": "write" for number in range(1500)}
    assert len(sync()) == 15_000
    assert len(github.requests) <= 400
    assert len(stored(store, 15_000).comments) == 150
    github.requests.clear()
    assert len(sync()) == 15_000
    assert len([each for each in github.requests if each.path == "/graphql"]) == 2
