"""`torchscrub backtest`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import options
from pipeline.cli.checking import LabelOption
from pipeline.cli.common import ConfigOption, StoreOption, err, open_store, out, say, settings
from pipeline.cli.sweeps import FromOption, ReleasesOption
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.config import Config
    from store.issues import Issue, IssueKey

app = typer.Typer()


@app.command()
def backtest(
    repo: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="Fetch closed issues from GitHub.")] = None,
    file: FromOption = None,
    label: LabelOption = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the first N usable issues.")] = None,
    releases: ReleasesOption = None,
    address: Annotated[str | None, typer.Option(metavar="RAY", help="Use this Ray cluster, or 'auto'.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Test the verdicts against issues whose fix is known. It proposes nothing and changes no finding."""
    from pipeline.backtest import cases, output, sweeping
    from pipeline.backtest.results import Backtest
    from pipeline.sources.github.closed import closed_issues
    from pipeline.sweep.progress import Reporter

    if bool(repo) == bool(file):
        raise UserError("Say where the fixed issues are: either --repo OWNER/NAME or --from FILE.")
    chosen, requested, reporter = settings(config), options.releases(releases), Reporter(err)
    issues: Iterable[Issue] = _issues_in(file, chosen) if file else ()  # a bad file is refused before any install
    ladder = sweeping.exact_releases(chosen, requested, address, reporter)
    if repo:
        issues = closed_issues(chosen.github, repo, cases.earliest_fix(ladder), say)
    labelled = (issue for issue in issues if all(map(issue.has_label, label or ())))
    usable, left_out = cases.choose(labelled, ladder, limit)
    if not usable:
        found = cases.describe(left_out) or ("none has those labels" if label else "there are none")
        needed = 'the fields "fix_pr" and "fix_commit_at"' if file else f"a pull request in {chosen.github.torch_repo}"
        hint = f" An issue needs {needed} to name its fix." if cases.Unusable.NO_FIX in left_out else ""
        raise UserError(f"No issue can be tested on torch {', '.join(ladder)}: {found}.{hint}")
    tested = sweeping.sweep_twice(open_store(store, chosen, create=True), chosen, usable, ladder, address, reporter)
    result = Backtest(tuple(ladder), tested, left_out)
    if as_json:
        print(output.as_json(result))
    else:
        output.print_table(result, out)


def _issues_in(file: Path, config: "Config") -> list["Issue"]:
    from pipeline.sources.files import read_issues
    from pipeline.sources.updates import updated

    issues: dict[IssueKey, Issue] = {}
    for update in read_issues(file, config, say):
        if issue := updated(issues.get(update.key), update):
            issues[issue.key] = issue
    return list(issues.values())
