"""An issue's script: where it came from, its repairs, its minimized form, and the ways to steer the next sweep."""

import streamlit as st

from dashboard import guidance
from dashboard.markup import clipped, draw, html, literal, quiet
from dashboard.views import issue_model, scripts, waiting
from dashboard.views.opened import OpenedIssue
from dashboard.visit import Visit
from dashboard.words import spoken, when
from pipeline.quantities import counted
from pipeline.reports.edits import why_discounted
from pipeline.textfiles import printable
from store.findings import Finding, Kind, Verdict
from store.issues import IssueKey
from store.questions import Answer, Question, Topic
from store.repros import Repro, Source

_AUTOMATIC = "automatic"


def show(visit: Visit, opened: OpenedIssue) -> None:
    finding, key, revision = opened.finding, opened.key, opened.guidance.revision
    repro = finding.repro
    if repro and finding.verdict == Verdict.NEEDS_REVIEW:
        draw(html("<p>From {}.</p>", repro.origin.label))
        waiting.held_script(visit, Question(key, Topic.FLAGGED, repro.script, revision), finding.blocked.flags)
    elif visit.can_decide:
        _editor(visit, opened)
    elif not repro:
        draw(quiet("No script was found in this issue."))
    if repro and finding.verdict != Verdict.NEEDS_REVIEW:
        _side_by_side(finding, repro)
    if repro and repro.repairs:
        _repairs(finding, repro)
    if finding.attempts:
        _attempts(visit, finding)
    edit = visit.questions.last_edit(key)
    if edit.script and visit.can_decide:
        label = f"Drop the edit by {literal(edit.by)}, and go back to the issue's own script"
        st.button(label, f"own_script_{edit.revision}", type="tertiary", on_click=_drop, args=(visit, key, revision))
    issue_model.offer(visit, key, opened.is_swept)
    _kind_picker(visit, opened)


def _editor(visit: Visit, opened: OpenedIssue) -> None:
    finding, key, revision = opened.finding, opened.key, opened.guidance.revision
    if finding.verdict == Verdict.RECENTLY_CONFIRMED:
        with st.container(horizontal=True):
            waiting.verify_buttons(visit, Question(key, Topic.CONFIRMED, "", revision))
    edited = opened.guidance.script
    result = edited and (
        why_discounted(edited, finding) or f"{spoken(finding.verdict).capitalize()}. {finding.reason.text}"
    )
    st.caption("Edit it so that it fails as the report describes, and exits 0 once that is fixed. Sweeps keep to it.")
    scripts.editor(visit, key, _own_script(visit, finding), revision, is_swept=opened.is_swept, result=result or "")


def _own_script(visit: Visit, finding: Finding) -> str:
    """Until a sweep has followed the dropping of an edit, the finding still has that edit."""
    is_edit = finding.repro and finding.repro.origin.source == Source.MAINTAINER
    for earlier in reversed(visit.store.findings.history(finding.key) if is_edit else [finding]):
        if earlier.repro and earlier.repro.origin.source != Source.MAINTAINER:
            return earlier.repro.without_checks().script
    return "import torch\n"


def warn_of_discounted_edit(visit: Visit, opened: OpenedIssue) -> None:
    script = opened.guidance.script
    if script and not opened.is_swept and (why := why_discounted(script, opened.finding)):
        edit = visit.questions.last_edit(opened.key)
        saved = f"The script that {edit.by} saved on {when(edit.at)} decides nothing."
        draw(html('<p class="doubt"><b>{}</b> {}</p>', saved, clipped(why, 1200)))


def _drop(visit: Visit, key: IssueKey, revision: int) -> None:
    if guidance.save(visit, [Answer.script(key, revision, None)]):
        scripts.reset_editor(key)


def _attempts(visit: Visit, finding: Finding) -> None:
    attempts = {attempt.submission: attempt for attempt in finding.attempts}
    tried = [submission for submission in visit.store.submissions.of(finding.key) if submission.id in attempts]
    with st.expander(counted(len(tried), "submitted script")):
        for submission in reversed(tried):
            attempt = attempts[submission.id]
            sentences = " ".join(note.text for note in (attempt.reason, *attempt.notes))
            draw(html("<p>{} is {}. {}</p>", submission.id, submission.origin.label, clipped(sentences, 1000)))
            st.code(printable(submission.script), language="python")


def _side_by_side(finding: Finding, repro: Repro) -> None:
    has_check = any(repair.adds_check for repair in repro.repairs)
    versions = [("With our check" if has_check else "As run", repro.script, f"issue_{finding.number}.py")]
    if finding.reduced.minimized:
        versions.append(("Minimized", finding.reduced.minimized, f"issue_{finding.number}_minimized.py"))
    for column, (name, text, file) in zip(st.columns(len(versions), gap="xsmall"), versions, strict=True):
        with column:
            _listing(f"**{name}** · {counted(len(text.splitlines()), 'line')}", text, file)


def _repairs(finding: Finding, repro: Repro) -> None:
    with st.expander(f"Repairs ({len(repro.repairs)}), and the script as posted", icon=":material/difference:"):
        for repair in repro.repairs:
            draw(html("<p>{} {}</p>", repair.note, quiet(repair.name)))
            st.code(printable(repair.diff), language="diff")
        _listing("**As posted**", repro.original, f"issue_{finding.number}_original.py")


def _listing(title: str, text: str, file: str) -> None:
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(title)
            scripts.download(text, file)
        st.code(printable(text), language="python", height=480 if text.count("\n") > 24 else "content")


def _kind_picker(visit: Visit, opened: OpenedIssue) -> None:
    finding, revision, is_swept = opened.finding, opened.guidance.revision, opened.is_swept
    if not visit.can_decide:
        st.caption(f"Kind: {literal(finding.kind)}")
        return
    corrected = opened.guidance.kind
    # Under a correction, the finding does not say what the rules would choose.
    labels = {_AUTOMATIC: _AUTOMATIC if corrected else f"{_AUTOMATIC}: {finding.kind}"} | {kind: kind for kind in Kind}
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", border=True):
        standing = list(labels).index(corrected or _AUTOMATIC)
        name = f"kind_{finding.key}_{corrected}_{finding.kind}"
        chosen = st.selectbox("Kind", list(labels), standing, labels.__getitem__, key=name)
        kind = None if chosen == _AUTOMATIC else Kind(chosen)
        if kind == corrected:
            again = (visit, [finding.key])
            st.button("Sweep again", "sweep_again", disabled=is_swept, on_click=guidance.sweep_again, args=again)
        else:
            answers = [Answer.kind(finding.key, revision, kind)]
            st.button("Save and sweep", "save_kind", type="primary", on_click=guidance.give, args=(visit, answers))
