"""What diagnoses cost: the same sweep without them and with them, one after the other."""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.commands import timed
from store.findings import Finding
from store.runs import Mode
from store.store import Store


def _seconds(store: Store, finding: Finding) -> float:
    return sum(run.seconds for run in store.runs.get(finding.measured.runs))


def _cold_seconds(store: Store, finding: Finding) -> float:
    """Of the cold runs that confirmed it on the current release."""
    runs = store.runs.get(finding.measured.runs)
    cold = [run for run in runs if run.key.mode == Mode.COLD and run.release == finding.measured.current]
    return statistics.median(run.seconds for run in cold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("issues", type=Path)
    parser.add_argument("--releases", required=True)
    parser.add_argument("--stores", type=Path, help="a new folder in which to keep the two stores")
    given = parser.parse_args()
    timed("envs", "add", *given.releases.split(","))
    with tempfile.TemporaryDirectory() as scratch:
        folder, seconds = given.stores or Path(scratch), []
        for enabled in ("false", "true"):
            (settings := Path(scratch, "settings.toml")).write_text(f"diagnosis.enabled = {enabled}")
            options = ("--releases", given.releases, "--no-minimize", "--reverify", "--config", settings)
            seconds.append(timed("sweep", "--from", given.issues, *options, "--store", folder / enabled).seconds)
        without, store = Store(folder / "false"), Store(folder / "true")
        added, whole = [], []
        for finding in (finding for finding in store.findings.get(store.findings.keys()) if finding.diagnosis):
            [plain], cold = without.findings.get([finding.key]), _cold_seconds(store, finding)
            own = store.runs.get([run for run in finding.measured.runs if run not in plain.measured.runs])
            added.append(sum(run.seconds for run in own) / cold)
            whole.append(_seconds(store, finding) / cold)
    print(f"Without: {seconds[0]:.0f} s. With: {seconds[1]:.0f} s, or {seconds[1] / seconds[0]:.2f} times as long")
    print(f"Of {len(added)} cards, the median costs {statistics.median(added):.1f} cold runs of its script,")
    print(f"and {statistics.median(whole):.1f} with the runs of its verdict. The dearest adds {max(added):.1f}.")


if __name__ == "__main__":
    main()
