"""Times commands with this checkout and with another, one after the other, on the same environments."""

import argparse
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.commands import timed
from store.store import Store

_OURS = Path(__file__).parent.parent
_TWO_LINES = "import torch\ntorch.lerp(*[torch.ones(2, dtype=torch.bfloat16)] * 2, torch.tensor(0.5))\n"
_REPEATS = 5


def _print(what: str, seconds: Sequence[float]) -> None:
    theirs, ours = seconds
    print(f"{what}: {theirs:.2f} s there, {ours:.2f} s here, {theirs / ours:.2f} times as fast", flush=True)


def _verdicts(folder: Path) -> dict[int, str]:
    findings = Store(folder).findings
    return {each.key.number: each.verdict.value for each in findings.get(findings.keys())}


def _sweep(stores: dict[Path, Path], issues: Path, releases: str) -> None:
    command = ("sweep", "--from", issues, "--releases", releases, "--no-minimize", "--store")
    _print("sweep", [timed(*command, store, checkout=checkout).seconds for checkout, store in stores.items()])
    reports = (
        [timed("report", "--store", store, checkout=checkout).seconds for _ in range(_REPEATS)]
        for checkout, store in stores.items()
    )
    _print("report", [statistics.median(each) for each in reports])
    theirs, ours = map(_verdicts, stores.values())  # last, since it brings the other store up to our format
    for number in (number for number in ours if ours[number] != theirs[number]):
        print(f"  {number}: {theirs[number]} there, {ours[number]} here")


def _bisect(stores: dict[Path, Path], script: Path, releases: str) -> None:
    """No warm server may be left from an earlier command. For the edited script, the store has no run."""
    first, second = [], []
    for checkout, store in stores.items():
        for seconds, text in ((first, _TWO_LINES), (second, _TWO_LINES.replace("0.5", "0.25"))):
            script.write_text(text)
            seconds.append(timed("bisect", script, "--releases", releases, "--store", store, checkout=checkout).seconds)
    same = (timed("bisect", script, "--releases", releases, "--store", stores[each], checkout=each) for each in stores)
    _print("bisect, from cold", first)
    _print("bisect, after an edit", second)
    _print("bisect, repeated", [each.seconds for each in same])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout that runs with our packages")
    parser.add_argument("--releases", required=True)
    parser.add_argument("--issues", type=Path, help="time a sweep of these and its report, in place of `bisect`")
    parser.add_argument("--stores", type=Path, help="a new folder in which to keep the two stores")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.stores or Path(scratch)).resolve()
        stores = {given.other.resolve(): folder / "theirs", _OURS: folder / "ours"}
        for checkout in stores:  # each has probes of its own, which are made once and are not what is timed
            timed("envs", "add", *given.releases.split(","), checkout=checkout)
        if given.issues:
            _sweep(stores, given.issues.resolve(), given.releases)
        else:
            _bisect(stores, Path(scratch, "two_lines.py"), given.releases)


if __name__ == "__main__":
    main()
