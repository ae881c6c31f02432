"""What somebody who sets out to fix a bug starts from: a failing test, and what the compiler made of the script."""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pipeline.actions.spans import last_before
from pipeline.config import Config
from pipeline.diagnosis.compiler_logs import compiler_logs
from pipeline.diagnosis.experiments import Experiments
from pipeline.diagnosis.layer import find_layer
from pipeline.errors import SandboxError, UserError
from pipeline.execution.executor import Executor, open_executor
from pipeline.history.proven import Proven, proven_among
from pipeline.reports.failing_test import failing_test
from pipeline.reports.suite import fails_by_itself, name_of
from pipeline.scripts import demands
from pipeline.scripts.imports import needed_modules
from store.diagnoses import TorchLayer
from store.findings import Outcome
from store.issues import IssueKey
from store.runs import Environment
from store.store import Store


class FixerFiles(NamedTuple):
    files: dict[str, str]  # text by relative path
    remarks: list[str]  # for the user


def for_issues(store: Store, config: Config, keys: Sequence[IssueKey]) -> FixerFiles:
    """A test for each of them that has a proven script. Nothing is run."""
    scripts = proven_among(store.findings.get(keys), config.verdict)
    usable = [proven for proven in scripts if fails_by_itself(proven, store)]
    if not usable:
        raise UserError("None of these issues has a script that has shown its bug in its exit code.")
    layers = [_layer_of(proven) for proven in usable]
    files = dict(_test(store, config, proven, layer, usable) for proven, layer in zip(usable, layers, strict=True))
    left_out = len(keys) - len(usable)
    return FixerFiles(files, [f"Left out {left_out:,} with no script that fails by itself."] if left_out else [])


def for_issue(store: Store, config: Config, key: IssueKey) -> FixerFiles:
    """The test, the script, and the compiler's output on the newest release with the bug and on the nearest without."""
    scripts = proven_among(store.findings.get([key]), config.verdict)
    if not scripts:
        raise UserError(f"No script has shown the bug of {key}, so there is nothing to start from.")
    [proven], made = scripts, FixerFiles({}, [])
    finding, layer = proven.finding, _layer_of(proven)
    script = finding.reduced.minimized or proven.script
    made.files["minimized.py" if finding.reduced.minimized else "repro.py"] = script
    try:
        with open_executor(config, store, lingers=True) as executor:
            environments = dict(_environments(executor, proven))
            layer = layer or find_layer(Experiments(proven, environments["bad"], executor.runner()))
            for side, environment in environments.items() if demands.compiles(script) else ():
                logs = compiler_logs(replace(proven.job(environment), script=script), executor.sandbox)
                made.files.update({f"{side}-{environment.release}/{name}": text for name, text in logs.items()})
                made.remarks.extend([] if logs else [f"The compiler logged nothing on {environment.release}."])
    except (UserError, SandboxError) as error:
        made.remarks.append(f"The compiler's graphs and trace are left out. {error}")
    if fails_by_itself(proven, store):
        made.files.update([_test(store, config, proven, layer, scripts)])
    else:
        made.remarks.append("There is no test, since the bug does not show in the script's exit code.")
    return made


def _layer_of(proven: Proven) -> TorchLayer | None:
    return proven.finding.diagnosis.layer if proven.finding.diagnosis else None


def _environments(executor: Executor, proven: Proven) -> Iterator[tuple[str, Environment]]:
    bad = last_before(proven.finding, Outcome.BUG, None)
    releases = {"bad": bad, "good": proven.finding.span.fixed_in or last_before(proven.finding, Outcome.PASS, bad)}
    executor.choose(list(filter(None, releases.values())))
    for environment in executor.ladder_with(needed_modules(proven.script)):
        yield ("bad" if environment.release == bad else "good"), environment


def _test(
    store: Store, config: Config, proven: Proven, layer: TorchLayer | None, among: Sequence[Proven]
) -> tuple[str, str]:
    key = proven.finding.key
    title, url = store.findings.headings([key])[key]
    name = name_of(key, sum(other.finding.number == key.number for other in among) > 1)
    return f"test_{name}.py", failing_test(proven, layer, f"{title} {url or key}", config.sandbox.seconds)


def write(files: Mapping[str, str], folder: Path) -> None:
    """Somebody may be working on a file that is there, so no script is replaced by another text."""
    try:
        for name, text in files.items():
            if (folder / name).exists() and (folder / name).read_bytes() != text.encode() and name.endswith(".py"):
                raise UserError(f"{folder / name} is in the way. Remove it, or name another folder.")
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}.") from error


def as_zip(store: Store, config: Config, key: IssueKey) -> bytes:
    """`for_issue`, with its remarks in a file of their own. It makes runs, which take up to a minute."""
    files, remarks = for_issue(store, config, key)
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in (files | ({"remarks.txt": "\n".join(remarks)} if remarks else {})).items():
            archive.writestr(f"issue_{key.number}/{name}", text)
    return data.getvalue()
