"""`torchscrub sweep` and `torchscrub demo`."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import assisting, options
from pipeline.cli.common import ConfigOption, StoreOption, err, open_store, out, say, settings
from pipeline.errors import SandboxError, UserError

if TYPE_CHECKING:
    from pipeline.config import Config
    from pipeline.sweep.sweep import SweepResult
    from store.issues import IssueKey
    from store.store import Store

app = typer.Typer()

_WARM_FOR = timedelta(hours=1)  # between sweeps that are further apart, the servers would only take up memory

ReleasesOption = Annotated[
    str | None,
    typer.Option(metavar="A,B,C", help="The torch releases to use. The newest is current. Default: all installed."),
]
NoMinimizeOption = Annotated[bool, typer.Option("--no-minimize", help="Leave the scripts at their size.")]
FromOption = Annotated[
    Path | None, typer.Option("--from", metavar="FILE", help="Read issues from JSON, JSON Lines, CSV or Parquet.")
]
AsOfOption = Annotated[str | None, typer.Option(metavar="DATE", help="Count 'recent' and 'stale' from this day.")]


def load_file(file: Path, folder: Path | None, config: "Config") -> tuple["Store", list["IssueKey"]]:
    """The store with the file's issues in it. A file that cannot be read creates no store."""
    from pipeline.sources.files import read_issues
    from pipeline.sweep.loading import save_issues

    issues = read_issues(file, config, say)
    first = list(itertools.islice(issues, 1))
    store = open_store(folder, config, create=True)
    return store, save_issues(store, itertools.chain(first, issues), say)


def warn_of_newer_release(current: str | None, config: "Config") -> None:
    from pipeline.environments.history import newer_than

    if current and (newer := newer_than(current, config.environments.folder, datetime.now(UTC).date())):
        say(f"Warning: torch {newer} is out, and these verdicts end at {current}. Run: torchscrub envs add latest")


def advise_a_release(result: "SweepResult") -> None:
    if result.builds and not result.releases:
        say("No release was in use, and only runs on releases give an issue its verdict: torchscrub envs add latest")


def _summarize(store: "Store", config: "Config", result: "SweepResult", seconds: float) -> None:
    from pipeline.reports.summary import print_builds, print_summary
    from pipeline.sweep.narrowing import advice

    print_summary(out, store, result.keys)
    if result.builds:
        print_builds(out, store, result.keys, result.builds)
    say(f"\nSweep {result.id} made {result.runs:,} runs in {seconds:.0f} s. The store is {store.folder}")
    if result.unfinished:
        say(f"The budget ran out with {result.unfinished:,} issues to go. The next sweep takes them first.")
    for sentence in result.warnings:
        say(sentence)
    advise_a_release(result)
    if len(result.releases) == 1:
        say("With a single release nothing can be bisected or shown fixed. Add more: torchscrub envs add 2.6 2.8")
    for sentence in advice(store, result.keys, config) if result.releases else ():
        say(sentence)
    warn_of_newer_release(result.releases[-1] if result.releases else None, config)


@app.command()
def sweep(
    repo: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="Fetch the open issues from GitHub.")] = None,
    file: FromOption = None,
    issue: Annotated[list[str] | None, typer.Option(metavar="N", help="Only this issue. May be repeated.")] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="L", help="Only issues with this label.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=0, help="Only the first N issues.")] = None,
    releases: ReleasesOption = None,
    no_run: Annotated[bool, typer.Option("--no-run", help="Classify and extract scripts, and run none.")] = False,
    no_minimize: NoMinimizeOption = False,
    reverify: Annotated[bool, typer.Option("--reverify", help="Also run what a comment confirmed lately.")] = False,
    as_of: AsOfOption = None,
    address: Annotated[str | None, typer.Option(metavar="RAY", help="Use this Ray cluster, or 'auto'.")] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="TIME", help="Stop after this long, the most valuable issues done first.")
    ] = None,
    every: Annotated[str | None, typer.Option(metavar="TIME", help="Sweep again this often, until stopped.")] = None,
    assist: assisting.AssistOption = False,
    dry_run: assisting.DryRunOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Give each issue a verdict. With neither --repo nor --from, sweep the issues that are in the store."""
    from pipeline.sources.references import parse_reference
    from pipeline.sweep import loading
    from pipeline.sweep import sweep as engine
    from pipeline.sweep.options import SweepOptions
    from pipeline.sweep.progress import Reporter

    if repo and file:
        raise UserError("Give --repo or --from, not both.")
    chosen, period = settings(config), options.duration("--every", every)
    numbers = [parse_reference(reference)[1] for reference in issue or ()]
    how = SweepOptions(
        options.releases(releases), not no_run, not no_minimize, reverify, options.moment("--as-of", as_of), address,
        options.duration("--budget", budget), alone=not issue,
        assist=assisting.model_to_ask(chosen, assist, dry_run, run=not no_run),
        lingers=bool(period and period <= _WARM_FOR and not (no_run or address or chosen.sweep.address)),
    )  # fmt: skip

    def once() -> "Store":
        started = time.monotonic()
        if file:
            opened, keys = load_file(file, store, chosen)
        elif repo:
            from pipeline.sources.github.sync import fetch_issues

            opened = open_store(store, chosen, create=True)
            keys = fetch_issues(opened, chosen, repo, numbers, say)
            keys += [] if numbers else loading.closed_as_fixed(opened, keys)
        else:
            opened = _existing_store(store, chosen)
            keys = list(opened.issues.with_labels())
        keys = loading.select(opened, keys, issue or (), label or (), limit)
        result = engine.sweep(opened, chosen, keys, how, repo or (file.name if file else "the store"), Reporter(err))
        _summarize(opened, chosen, result, time.monotonic() - started)
        assisting.conclude(opened, chosen, result, dry_run)
        return opened

    due = time.monotonic()
    swept = once()
    if period:
        with _servers_kept(swept, chosen) if how.lingers else nullcontext():
            _repeat(once, period, due)


@contextmanager
def _servers_kept(store: "Store", config: "Config") -> Iterator[None]:
    """Lingering servers end only once nobody has their sandbox open."""
    from pipeline.execution.executor import open_executor

    with open_executor(config, store, lingers=True) as executor:
        _ = executor.sandbox
        yield


def _repeat(once: Callable[[], object], period: timedelta, due: float) -> None:
    """``due`` is when the last sweep was."""
    while True:
        now = time.monotonic()
        due = max(due + period.total_seconds(), now)
        say(f"The next sweep starts at {datetime.now() + timedelta(seconds=due - now):%Y-%m-%d %H:%M}.")
        time.sleep(due - now)
        try:
            once()
        except (UserError, SandboxError) as error:  # the first sweep proved the command, so this may well pass
            say(f"This sweep failed: {error}")


def _existing_store(folder: Path | None, config: "Config") -> "Store":
    try:
        return open_store(folder, config)
    except UserError:
        raise UserError("Say where the issues are: --repo OWNER/NAME, --from FILE, or --store with some.") from None


def _show_first_verdict(store: "Store", config: "Config") -> None:
    """Only while some of the demo's releases have yet to be built, which takes minutes."""
    from pipeline import demo as example
    from pipeline.environments.installer import Installer
    from pipeline.execution.executor import open_executor
    from pipeline.sweep.cases import read_case
    from pipeline.sweep.single_issue import investigate

    if {built.name for built in Installer(config).installed()}.issuperset(example.RELEASES):
        return
    [key], ends = store.issues.numbered(example.FIRST), (example.RELEASES[0], example.RELEASES[-1])
    with open_executor(config, store, say) as executor:
        executor.choose(ends, early=True)
        finding = investigate(executor, read_case(executor, key, example.AS_OF))
    say(f"A first verdict, from two releases: #{key.number} is {finding.verdict}. {finding.reason.text}")


@app.command()
def demo(no_minimize: NoMinimizeOption = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Sweep a bundled example backlog on four real torch releases, which are installed if need be."""
    import shlex

    from pipeline import demo as example
    from pipeline.reports.explanation import print_highlights
    from pipeline.sweep import sweep as engine
    from pipeline.sweep.loading import save_issues
    from pipeline.sweep.options import SweepOptions
    from pipeline.sweep.progress import Reporter

    chosen, started, folder = settings(config), time.monotonic(), store or Path(example.STORE)
    opened = open_store(folder, chosen, create=True)
    keys = save_issues(opened, example.backlog())
    _show_first_verdict(opened, chosen)
    how = SweepOptions(example.RELEASES, minimize=not no_minimize, as_of=example.AS_OF)
    result = engine.sweep(opened, chosen, keys, how, "the example backlog", Reporter(err))
    print_highlights(out, opened, keys)
    _summarize(opened, chosen, result, time.monotonic() - started)
    out.print("\nWhat to try next", style="bold")
    for command, purpose in example.NEXT_STEPS:
        out.print(f"  # {purpose}", style="dim")
        out.print(f"  torchscrub {command.format(store=shlex.quote(str(folder)))}", soft_wrap=True)
