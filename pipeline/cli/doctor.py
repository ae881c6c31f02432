"""`torchscrub doctor`."""

import json
from dataclasses import asdict
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli.common import ConfigOption, StoreOption, out, say, settings

if TYPE_CHECKING:
    from pipeline.config import Config

app = typer.Typer()


@app.command()
def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print the checks as JSON.")] = False,
    address: Annotated[str | None, typer.Option(metavar="RAY", help="Check each node of this cluster.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Say what is missing on this machine, and how to get it. Exits with 1 if scripts cannot be run."""
    if address:
        raise typer.Exit(0 if _examine_cluster(settings(config), address, as_json) else 1)
    from rich.text import Text

    from pipeline.doctor import CheckState, examine
    from pipeline.textfiles import printable

    colours = {CheckState.OK: "green", CheckState.OPTIONAL: "yellow", CheckState.MISSING: "red"}
    checks = []
    for check in examine(settings(config), store, date.today(), say):
        checks.append(check)
        lines = printable(f"{check.subject}: {check.found}\n{check.remedy}".strip()).replace("\n", "\n" + " " * 9)
        if not as_json:
            out.print(Text.assemble((f"{check.state:9}", colours[check.state]), lines), soft_wrap=True)
    healthy = all(check.state != CheckState.MISSING for check in checks)
    if as_json:
        print(json.dumps({"healthy": healthy, "checks": [asdict(check) for check in checks]}))
    raise typer.Exit(0 if healthy else 1)


def _examine_cluster(config: "Config", address: str, as_json: bool) -> bool:
    """Whether every node is healthy."""
    from rich.table import Table

    from pipeline.cluster_doctor import examine_cluster
    from pipeline.textfiles import printable

    nodes = examine_cluster(config, address)
    healthy = not any(node.problems for node in nodes)
    if as_json:
        print(json.dumps({"healthy": healthy, "nodes": [asdict(node) for node in nodes]}))
        return healthy
    table = Table("Node", "torchscrub", "Sandbox", "Disk", "GPU and driver", "CUDA", "Triton", box=None, pad_edge=False)
    for node in nodes:
        disk = "-" if node.free_gb is None else f"{node.free_gb} GB free"
        cells = (node.node, node.version, node.sandbox, disk, node.driver, node.cuda, node.triton)
        table.add_row(*map(printable, cells), style="red" if node.problems else None)
    out.print(table)
    for node in nodes:
        for problem in node.problems:
            out.print(printable(f"{node.node}: {problem}"), soft_wrap=True)
    return healthy
