"""The public Python API. Everything else in the four packages is private. docs/api.md has an example."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from pipeline.config import Config, load_config
from pipeline.errors import SandboxError, UserError
from pipeline.reports.rows import Report
from pipeline.sources.files import read_issues
from pipeline.sweep.loading import save_issues
from pipeline.sweep.options import SweepOptions
from pipeline.sweep.sweep import sweep
from store.database import StoreError
from store.store import Store

__all__ = ["SandboxError", "StoreError", "UserError", "findings", "load_config", "sweep_file"]

_Path = str | os.PathLike[str]


def sweep_file(
    issues: _Path,
    store: _Path,
    *,
    releases: Sequence[str] = (),
    run: bool = True,
    minimize: bool = True,
    config: Config | None = None,
    on_bad_record: Callable[[str], None] = print,
) -> None:
    """What `torchscrub sweep --from` does."""
    chosen, opened, file = config or load_config(), Store(store), Path(issues)
    keys = save_issues(opened, read_issues(file, chosen, on_bad_record), on_bad_record)
    sweep(opened, chosen, keys, SweepOptions(releases, run, minimize), file.name)


def findings(store: _Path) -> list[dict[str, object]]:
    """The rows of `torchscrub report --format jsonl`."""
    if not Path(store).expanduser().is_dir():
        raise UserError(f"There is no store in {store}.")
    opened = Store(store, only_reading=True)
    return [row.fields() for row in Report(opened, opened.findings.keys()).rows()]
