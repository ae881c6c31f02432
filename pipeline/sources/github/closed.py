"""Lists closed issues with the pull requests that fixed them, for a backtest. Nothing is stored."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from pipeline.config.github import GitHubConfig
from pipeline.errors import UserError
from pipeline.sources.github import collaborators
from pipeline.sources.github.client import Client, Say
from pipeline.sources.github.graphql import GraphQLListing
from pipeline.sources.github.sync import check_repository, repository_name
from store.issues import Issue

_ISSUES_PER_MESSAGE = 500


def closed_issues(config: GitHubConfig, repo: str, since: datetime, say: Say) -> Iterator[Issue]:
    """Those that changed from ``since`` on, the last filed first. A page is fetched only when it is needed.

    Only pull requests in torch's own repository are kept, since no other can be placed between two releases.
    """
    repo, client = repository_name(repo), Client(config, say)
    if not client.has_token:
        raise UserError("Finding fixes on GitHub needs a token. Set GITHUB_TOKEN, or sign in with `gh auth login`.")
    check_repository(client, repo)
    can_push = collaborators.everyone(client, repo, say)
    pages = GraphQLListing(client, repo, config, say).closed_pages(since)
    for count, issue in enumerate((issue for page in pages for issue in page.issues), 1):
        if count % _ISSUES_PER_MESSAGE == 0:
            say(f"Read {count:,} closed issues of {repo}.")
        pulls = tuple(pull for pull in issue.pulls if pull.repo == config.torch_repo.lower())
        yield collaborators.with_access(replace(issue, pulls=pulls), can_push)
