"""The files below issues/: each is a small issue, what its finding must say, and the runs that were made of it.

An issue has the keys of GitHub's REST API. Where no real bug has the history that a trap needs, its script acts one out
by looking at torch's version. To record the runs of new files, or of those whose scripts have changed:

    python -m tests.pipeline.verdict.recording tests/pipeline/verdict/issues/traps/NAME.toml ...
"""

import json
import sys
import tomllib
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter

from pipeline.config import load_config
from pipeline.execution.environments import Environments
from pipeline.execution.issue_runs import IssueRuns
from pipeline.sandbox.check import working_sandbox
from pipeline.sources.records import issue_from
from pipeline.symptoms.matching import SCRIPT
from pipeline.triage.triage import Context, triage
from pipeline.verdict.scripted import investigate_scripts
from store.findings import Guidance
from store.runs import Capability, Environment, Run

FILES = sorted((Path(__file__).parent / "issues").glob("*/*.toml"))
NOW = datetime(2026, 8, 1, tzinfo=UTC)
_RUN = TypeAdapter(Run)
_MARK = "\n# Recorded by recording.py, one run to a line.\n"
_ON_A_CPU = tuple(set(Capability) - {Capability.CUDA, Capability.TRITON, Capability.GPU_COMPARISON})
_LAST_FRAMES = 8
_NO_GUIDANCE = Guidance()


class IssueFile:
    def __init__(self, path):
        self.path = path
        self.record = tomllib.loads(path.read_text("utf-8"))
        self.config = load_config(**self.record.get("settings", {}))
        self.releases = self.record.get("releases", ["2.4.1", "2.13.0"])
        self.issue = issue_from({"number": 1, "user": "reporter", **self.record})

    def finding(self, ladder, runner, guidance=_NO_GUIDANCE):
        case = triage(self.issue, Context(NOW, guidance), self.config)
        lacks = set(self.record.get("environments_lack", ()))
        ladder = [
            replace(environment, capabilities=tuple(set(environment.capabilities) - lacks))
            for environment in ladder
            if environment.release in self.releases
        ]
        runs = IssueRuns(ladder, runner, case.setting.around)
        return investigate_scripts(case, runs, self.config.verdict) if case.candidates else case.finding

    def replayed(self, made=None):
        """Its finding, with no sandbox and no torch. ``made`` gets each run that it took, with its script."""
        lines = self.record.get("recorded", {}).get("runs", "").splitlines()
        runs = {run.key: run for run in map(_RUN.validate_json, lines)}

        def look_up(jobs):
            keys = [_portable(job.key, job.environment.release) for job in jobs]
            assert runs.keys() >= set(keys), f"{self.path.name} lacks a run. Record it again: see recording.py."
            if made is not None:
                made.update({runs[key]: job.script for key, job in zip(keys, jobs, strict=True)})
            return [runs[key] for key in keys]

        ladder = [Environment(name, name, name, name, "", "", "", (), _ON_A_CPU) for name in self.releases]
        return self.finding(ladder, look_up)

    def record_runs(self, ladder, runner):
        made = []

        def keep(jobs):
            runs = runner(jobs)
            made.extend(runs)
            return runs

        self.finding(ladder, keep)
        lines = (json.dumps(_RUN.dump_python(_shortened(run), mode="json", exclude_defaults=True)) for run in made)
        runs = "".join(line.replace("'", r"\u0027") + "\n" for line in lines)
        issue = self.path.read_text("utf-8").partition(_MARK)[0]
        self.path.write_text(f"{issue}{_MARK}[recorded]\nruns = '''\n{runs}'''\n" if runs else issue, "utf-8")


def _portable(key, release):
    return replace(key, environment=release, observer=min(key.observer, 1))


def _shortened(run):
    """Without the outer frames of torch, and without a traceback that only repeats the errors."""

    def shorten(chain):
        return tuple(replace(error, frames=_telling(error.frames)) for error in chain)

    observed = run.observed and replace(run.observed, caught=tuple(map(shorten, run.observed.caught)))
    is_relayed = any(error.type.startswith(("Child", "Process", "CalledProcess")) for error in run.errors)
    stderr = "" if run.errors and not is_relayed else run.stderr
    key = _portable(run.key, run.release)
    return replace(run, key=key, build="", errors=shorten(run.errors), observed=observed, stderr=stderr, seconds=0.0)


def _telling(frames):
    return (*(frame for frame in frames[:-_LAST_FRAMES] if frame.file == SCRIPT), *frames[-_LAST_FRAMES:])


def main(paths):
    config = load_config(environments={"discover": False})
    with working_sandbox(config) as sandbox:
        for file in map(IssueFile, map(Path, paths)):
            file.record_runs(Environments(config).ladder(file.releases), replace(sandbox, config=file.config.sandbox))


if __name__ == "__main__":
    main(sys.argv[1:])
