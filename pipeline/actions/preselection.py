"""What a proposal must have in order to be preselected, so that a filter or "Select all" may take it.

Every row of `CONDITIONS` that applies to a proposal must hold. docs/github.md lists the rows, and a test keeps that
list true.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from packaging.version import Version

from pipeline.actions.novelty import adds_to_thread
from pipeline.actions.spans import last_before
from pipeline.config import Config
from pipeline.environments import history
from pipeline.notes import Code
from pipeline.sandbox.inside.reference import UNINITIALISED
from pipeline.text.marker import last_verdict
from pipeline.triage.thread import is_human, says_only_that_it_is_fixed
from store.findings import Finding, Kind, Outcome, Verdict
from store.issues import Issue
from store.proposals import Actions, ProposalKind
from store.repros import Source
from store.symptoms import SymptomKind

_DEALT_WITH = (Code.RESOLVED, Code.MARKED_DUPLICATE, Code.SAME_TEXT, Code.LABELLED_DUPLICATE)
_ABOUT_OTHER_SCRIPTS = (Code.UNRUN_SCRIPT, Code.ERROR_REMAINS, Code.OTHER_SYMPTOM)
_MAY_BE_EXPECTED = (Code.ONLY_ROUNDING, Code.ONLY_RANDOM_NUMBERS, Code.MAY_BE_A_CONTROL)
_JUDGEMENT_CALLS = (ProposalKind.NO_BASELINE, ProposalKind.STALE, ProposalKind.UPDATED_SCRIPT)


@dataclass(frozen=True)
class Draft:
    """A proposal, with all that it rests on."""

    kind: ProposalKind
    actions: Actions
    finding: Finding
    issue: Issue
    day: date  # of the sweep
    newest_swept: str | None  # the newest release on which a finding of the issue still stands
    config: Config

    def has_note(self, *codes: Code) -> bool:
        return any(code.is_in((self.finding.reason, *self.finding.notes)) for code in codes)

    def has_reached(self, release: str | None) -> bool:
        current = self.finding.measured.current
        return not release or not current or Version(current) >= Version(release)


@dataclass(frozen=True)
class Condition:
    code: str
    applies: Callable[[Draft], bool]
    holds: Callable[[Draft], bool]
    otherwise: str  # for the maintainer


def _always(draft: Draft) -> bool:
    return True


def _closes(draft: Draft) -> bool:
    return draft.kind == ProposalKind.FIXED


def _confirms(draft: Draft) -> bool:
    return draft.finding.verdict.still_broken


def _is_decided(draft: Draft) -> bool:
    return draft.finding.verdict.decided


def _is_the_threads(draft: Draft) -> bool:
    return not draft.finding.repro or draft.finding.repro.origin.source == Source.THREAD


def _is_silent_since_the_fix(draft: Draft) -> bool:
    """A comment with no date, and one that the store lacks, may be from any day."""
    issue, last_bad = draft.issue, last_before(draft.finding, Outcome.BUG, draft.finding.span.fixed_in)
    since = history.next_release_day(last_bad) if last_bad else None
    late = [
        comment
        for comment in filter(is_human, issue.comments)
        if not (since and comment.created_at and comment.created_at.date() < since)
    ]
    return issue.comment_count <= len(issue.comments) and all(map(says_only_that_it_is_fixed, late))


def _shows_what_was_described(draft: Draft) -> bool:
    return not draft.finding.symptom or draft.finding.symptom.reported


def _ran_as_written(draft: Draft) -> bool:
    repairs = draft.finding.repro.repairs if draft.finding.repro else ()
    is_altered = any(repair.name in ("move_to_cpu", "shrink_tensors", "cut_package") for repair in repairs)
    return not is_altered and not draft.has_note(Code.GUESSED_SCRIPT)


def _is_unexpected(draft: Draft) -> bool:
    """A result that is wrong for only some random inputs may lie at the edge of the tolerance."""
    symptom = draft.finding.symptom
    is_marginal = draft.finding.verdict == Verdict.FLAKY and symptom and symptom.kind == SymptomKind.WRONG_RESULT
    numerics = draft.finding.diagnosis and draft.finding.diagnosis.numerics
    return not is_marginal and not (numerics and numerics.expected) and not draft.has_note(*_MAY_BE_EXPECTED)


def _has_only_known_values(draft: Draft) -> bool:
    script = draft.finding.repro.script if draft.finding.repro else ""
    return not any(call in script for call in UNINITIALISED)


def _leaves_reserved_labels_alone(draft: Draft) -> bool:
    names, actions = draft.config.actions.labels, draft.actions
    return not {names.triaged, names.needs_reproduction} & {*actions.add_labels, *actions.refresh_labels}


def _adds_only_trusted_labels(draft: Draft) -> bool:
    names = draft.config.actions.labels
    return set(draft.actions.add_labels) & set(names.diagnosis.values()) <= set(names.trusted)


def _is_sure_of_the_kind(draft: Draft) -> bool:
    label = draft.config.actions.labels.kinds.get(draft.finding.kind)
    return label not in draft.actions.add_labels or not draft.has_note(Code.KIND_IS_A_GUESS)


CONDITIONS = (
    Condition(
        "has_repository",
        _always,
        lambda draft: bool(draft.issue.repo),
        "The issue has no repository, so nothing can be posted to it.",
    ),
    Condition(
        "latest_sweep",
        _always,
        lambda draft: draft.has_reached(draft.newest_swept),
        "An earlier sweep went as far as {newest_swept}, and this finding rests on an older release.",
    ),
    Condition(
        "no_dissent", _always, lambda draft: not draft.finding.trust.dissent, "A comment disagrees with the verdict."
    ),
    Condition(
        "rests_on_runs",
        _always,
        lambda draft: draft.kind not in _JUDGEMENT_CALLS,
        "No run showed the bug, so this is a maintainer's call.",
    ),
    Condition(
        "no_duplicate",
        _always,
        lambda draft: draft.kind != ProposalKind.DUPLICATE,
        "Two reports can fail alike and have different causes. Read both first.",
    ),
    Condition(
        "not_dealt_with",
        _always,
        lambda draft: not any(code.is_of(draft.finding.reason) for code in _DEALT_WITH),
        "It seems to be resolved or a duplicate, and may want closing instead.",
    ),
    Condition("threads_script", _is_decided, _is_the_threads, "The script does not come from the issue's thread."),
    Condition(
        "report_has_it",
        _closes,
        lambda draft: bool(draft.finding.symptom and draft.finding.symptom.quoted),
        "The report does not have the error or the values that went away.",
    ),
    Condition(
        "all_scripts_pass",
        _closes,
        lambda draft: not draft.has_note(*_ABOUT_OTHER_SCRIPTS),
        "A script of the reporter's was not run, or still fails.",
    ),
    Condition("no_veto", _closes, lambda draft: draft.finding.trust.strong, "The evidence for the fix is weak."),
    Condition(
        "silent_since",
        _closes,
        _is_silent_since_the_fix,
        "Somebody may have commented after a release with the fix came out. Read the thread first.",
    ),
    Condition(
        "newest_release",
        _closes,
        lambda draft: draft.has_reached(history.newest_release_on(draft.day)),
        "torch {newest_release} is out, and was not tried.",
    ),
    Condition(
        "first_closure",
        _closes,
        lambda draft: last_verdict(draft.issue.comments) != Verdict.FIXED,
        "It was called fixed before.",
    ),
    Condition(
        "described",
        _confirms,
        _shows_what_was_described,
        "The report describes no symptom, so the failure may not be the one that it means.",
    ),
    Condition(
        "as_written",
        _confirms,
        _ran_as_written,
        "We changed the script's device, size or packages, or guessed how to call it.",
    ),
    Condition(
        "unexpected",
        _confirms,
        _is_unexpected,
        "What it shows may be expected: rounding, other random numbers, or a control's error.",
    ),
    Condition(
        "initialised",
        _confirms,
        _has_only_known_values,
        "The script makes uninitialised tensors, whose values may be the cause.",
    ),
    Condition(
        "not_about_docs",
        _confirms,
        lambda draft: draft.finding.kind != Kind.DOCS,
        "It is about the documentation, which may have been mended although the script does the same.",
    ),
    Condition(
        "news",
        _confirms,
        lambda draft: not draft.actions.comment or adds_to_thread(draft.finding, draft.issue, draft.config),
        "The comment gives the thread no newer release, no first bad release and no shorter script.",
    ),
    Condition(
        "no_reserved_label",
        _always,
        _leaves_reserved_labels_alone,
        "People decide on this label: it changes the issue's queue, and its bot mentions every subscriber.",
    ),
    Condition(
        "trusted_labels",
        _always,
        _adds_only_trusted_labels,
        "A label that the runs call for is not one of those that nearly always agree with maintainers.",
    ),
    Condition("sure_kind", _always, _is_sure_of_the_kind, "Its kind is only a guess."),
)


def first_unmet(draft: Draft) -> Condition | None:
    return next(
        (condition for condition in CONDITIONS if condition.applies(draft) and not condition.holds(draft)), None
    )


def why_not_preselected(draft: Draft) -> str:
    """Empty if it is."""
    condition = first_unmet(draft)
    releases = {"newest_swept": draft.newest_swept, "newest_release": history.newest_release_on(draft.day)}
    return condition.otherwise.format(**releases) if condition else ""
