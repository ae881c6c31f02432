"""The runs behind a finding: what was run in each, and what it showed. Runs that did the same are listed once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from pipeline.reports.side_by_side import Line, lines_of, symptoms_by_script
from pipeline.scripts.uncompiled import eager_twin
from pipeline.symptoms.outcomes import outcome
from store.findings import Finding, Outcome
from store.issues import digest
from store.runs import Run

_LONGEST_CODE = 80


@dataclass(frozen=True)
class RunGroup:
    runs: tuple[Run, ...]  # of one script on one release
    script: str  # what was run, in words. Backticks set off code
    outcome: Outcome | None  # None for a script that was run only for comparison, or that nothing judges
    showed: tuple[Line, ...]


def grouped(finding: Finding, runs: Sequence[Run], scripts: Mapping[str, str], text_match: float) -> list[RunGroup]:
    """Those that decided come first, the oldest release first. ``scripts`` has the runs' texts, by digest."""
    symptoms, names = symptoms_by_script(finding), _names(finding, scripts)
    groups: dict[tuple[object, ...], RunGroup] = {}
    for run in runs:
        symptom = symptoms.get(run.key.script)
        judged = outcome(run, symptom, text_match) if symptom and _can_show(run, finding) else None
        showed = _gist(list(lines_of(run, symptom if judged else None, text_match)))
        same = (run.key.script, run.release, judged, judged or showed)
        first = groups.get(same) or RunGroup((), names.get(run.key.script, "a script"), judged, showed)
        groups[same] = RunGroup((*first.runs, run), first.script, judged, first.showed)
    order = list(dict.fromkeys([*symptoms, *(run.key.script for run in runs)]))
    return sorted(groups.values(), key=lambda one: (order.index(one.runs[0].key.script), Version(one.runs[0].release)))


def _can_show(run: Run, finding: Finding) -> bool:
    """A script that needed a check of ours shows nothing when it is not observed."""
    return bool(run.key.observer) or run.key.script != finding.measured.observed_script


def _gist(lines: Sequence[Line]) -> tuple[Line, ...]:
    """The line that is the bug, with eager mode's. Or else the last thing that it did, and its ending."""
    bug = tuple(line for line in lines if line.is_bug)[:1]
    return (*bug, *[line for line in lines if line.is_reference][:1]) if bug else tuple(lines[-2:])


def _names(finding: Finding, scripts: Mapping[str, str]) -> dict[str, str]:
    if not finding.repro:
        return dict.fromkeys(scripts, "the test" if finding.ci.test else "a script")
    own = finding.repro.without_checks().script
    names = {name: _by_difference(text, own) for name, text in scripts.items()}
    if finding.ci.test_result:
        names = dict.fromkeys(scripts, "the test, in PyTorch's suite")
    known = {
        eager_twin(own): "the script, with nothing compiled",
        finding.contrast.script: "the script, with a plain assertion added",
        finding.reduced.minimized: "the minimized script",
        finding.repro.script: "the script, with our check added",
        own: "the script",
    }
    return names | {digest(text): name for text, name in known.items() if text}


def _by_difference(text: str, own: str) -> str:
    ours = {line.strip() for line in own.split("\n")}
    lines = [line.strip() for line in text.split("\n") if line.strip() and not line.startswith(("import ", "from "))]
    new = [line for line in lines if line not in ours]
    if not new:
        return "a part of the script"
    code = new[-1].replace("`", "'")
    code = code if len(code) <= _LONGEST_CODE else code[: _LONGEST_CODE - 1] + "…"
    return f"{'another script' if len(new) == len(lines) > 1 else 'a variant'}, with `{code}`"
