"""What `check` costs for each script that is unchanged and does not use Inductor, beyond its start."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.commands import timed
from pipeline.config import load_config
from pipeline.history.proven import proven_among
from pipeline.scripts.demands import uses_inductor
from store.store import Store


def _core_seconds(source: Store, copies: int, release: str) -> tuple[float, int]:
    """For a store with so many copies of each script. A comment makes each a script that was never run."""
    findings = source.findings.get(source.findings.keys())
    chosen = [proven for proven in proven_among(findings, load_config().verdict) if not uses_inductor(proven.script)]
    issues = {issue.key: issue for issue in source.issues.get([proven.finding.key for proven in chosen])}
    new_issues, new_findings = [], []
    for number, proven in enumerate(chosen * copies, 1):
        finding = proven.finding
        assert finding.repro
        new_issues.append(replace(issues[finding.key], number=number))
        repro = replace(finding.repro, script=f"{proven.script}\n# copy {number}\n")
        new_findings.append(replace(finding, number=number, repro=repro))
    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder)
        store.issues.save(new_issues)
        store.findings.save(new_findings)
        return timed("check", "--release", release, "--store", folder).core_seconds, len(new_findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="a swept store")
    parser.add_argument("--copies", type=int, default=10)
    given = parser.parse_args()
    source = Store(given.store)
    release = source.sweeps.all()[-1].releases[-1]
    (few_seconds, few), (many_seconds, many) = (_core_seconds(source, copies, release) for copies in (1, given.copies))
    print(f"{few} scripts: {few_seconds:.1f} core-seconds. {many} scripts: {many_seconds:.1f}.")
    print(
        f"Each, with the start: {many_seconds / many:.2f}. Each more: {(many_seconds - few_seconds) / (many - few):.2f}"
    )


if __name__ == "__main__":
    main()
