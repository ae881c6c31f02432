"""Gives an issue its kind. Templates mislead, so the template is one cue among several."""

from dataclasses import dataclass

from pipeline.config.sweeping import TriageConfig
from pipeline.text.cues import normalise
from pipeline.triage.kind_cues import BUG_FORM, KIND_CUES, KindCue, Part
from store.findings import Kind
from store.issues import Issue

# What counts for `bug` beside the cues. Most issues are bugs, so it starts ahead.
_HEAD_START, _QUOTED_ERROR, _SCRIPT = 1.0, 1.4, 0.5
_TASK_MARKS = ("- [ ]", "- [x]", "* [ ]", "* [x]")
_TASKS_OF_A_TRACKER = 6  # a template's own checklist is shorter
_TASK_LIST = 3.5
# People say first what they want.
_LONGEST_TITLE, _LONGEST_HEADING, _LONGEST_PROSE = 300, 80, 2500
# A title that says what it is has this lead, and so has a template with one more cue. A template alone has not.
_SURE_LEAD = 4.4
_PLAIN_CUE = 2  # lighter ones, such as a plea for help, are as common in bug reports


@dataclass(frozen=True)
class Classified:
    kind: Kind
    basis: str  # what it rests on
    is_sure: bool = True


def _labelled(issue: Issue, config: TriageConfig) -> Classified | None:
    if issue.title.startswith("DISABLED "):
        return None  # a bot's issue about a test, whatever labels it was given
    for kind, labels in config.kind_labels.items():
        for label in labels:
            if issue.has_label(label):
                return Classified(kind, f"the label {label!r}")
    return None


def _parts(title: str, lines: list[str]) -> dict[Part, str]:
    headings = [line[:_LONGEST_HEADING] for line in lines if line.startswith("#")]
    others = [line for line in lines if not line.startswith("#")]
    return {
        Part.TITLE: " ".join(normalise(title[:_LONGEST_TITLE]).split()),
        Part.HEADINGS: "\n".join(headings)[:_LONGEST_PROSE],
        Part.PROSE: "\n".join(others)[:_LONGEST_PROSE],
    }


def _cues_in(parts: dict[Part, str]) -> list[KindCue]:
    return [row for row in KIND_CUES if row.cue.search(parts[row.part])]


def has_other_purpose(title: str, prose: str) -> bool:
    """Whether what was taken for a bug also asks for a change or for an answer."""
    parts = _parts(title, normalise(prose).split("\n"))
    is_plain = any(row.kind != Kind.BUG and row.weight >= _PLAIN_CUE for row in _cues_in(parts))
    return is_plain or "should" in parts[Part.TITLE].split()


def classify(issue: Issue, prose: str, has_error: bool, has_script: bool, config: TriageConfig) -> Classified:
    if labelled := _labelled(issue, config):
        return labelled
    lines = normalise(prose).split("\n")
    parts = _parts(issue.title, lines)
    found = _cues_in(parts)

    scores = dict.fromkeys(Kind, 0.0)
    scores[Kind.BUG] = _HEAD_START + _QUOTED_ERROR * has_error + _SCRIPT * has_script
    for row in found:
        scores[row.kind] += row.weight
    tasks = [line for line in lines if line.lstrip().startswith(_TASK_MARKS)]
    if len(tasks) >= _TASKS_OF_A_TRACKER:
        scores[Kind.TRACKER] += _TASK_LIST
    if has_error and has_script and BUG_FORM.search(parts[Part.HEADINGS]):
        scores[Kind.QUESTION] = 0  # a bug report with its script and its error, however politely it is put

    kind, second, *_ = sorted(scores, key=lambda kind: -scores[kind])
    own = [row for row in found if row.kind == kind]
    strongest = max(own, key=lambda row: row.weight, default=None)
    lead = scores[kind] - scores[second] - sum(row.weight for row in own if row.is_loose)
    return Classified(kind, (strongest.part if strongest else Part.PROSE).value, lead >= _SURE_LEAD)
