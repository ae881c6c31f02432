"""An issue's script: where it came from, its repairs, its minimized form, and the ways to steer the next sweep."""

import streamlit as st

from dashboard import guidance
from dashboard.markup import draw, html, literal, quiet
from dashboard.views import scripts, waiting
from dashboard.visit import Visit
from dashboard.words import counted
from pipeline.textfiles import printable
from store.findings import Finding, Guidance, Kind, Verdict
from store.questions import Answer, Question, Topic
from store.repros import Repro


def show(visit: Visit, finding: Finding, revision: int) -> None:
    repro, key = finding.repro, finding.key
    given = visit.store.issues.guidance().get(key, Guidance())
    if repro:
        repaired = f", with {counted(len(repro.repairs), 'repair')}" if repro.repairs else ""
        draw(html("<p>From {}{}.</p>", repro.origin.label, repaired))
    if repro and finding.verdict == Verdict.NEEDS_REVIEW:
        waiting.held_script(visit, Question(key, Topic.FLAGGED, repro.script, revision), finding)
    elif repro:
        _side_by_side(finding, repro)
    else:
        draw(quiet("No script was found in this issue."))
    if repro and repro.repairs:
        _repairs(finding, repro)
    if not visit.can_decide:
        return
    if finding.verdict == Verdict.RECENTLY_CONFIRMED:
        with st.container(horizontal=True):
            waiting.verify_buttons(visit, Question(key, Topic.CONFIRMED, "", revision))
    if finding.verdict != Verdict.NEEDS_REVIEW:
        label = "Edit the script or its assertion, and run it again" if repro else "Write a script, and run it"
        with st.expander(label, icon=":material/edit:"):
            st.caption("It should fail where the bug shows, and exit 0 otherwise. Later sweeps keep to it.")
            scripts.editor(visit, key, given.script or (repro.script if repro else "import torch\n"), revision)
    if given.script:
        answers = [Answer.script(key, revision, None)]
        label = "Drop the edit, and go back to the issue's own script"
        st.button(label, "own_script", type="tertiary", on_click=guidance.give, args=(visit, answers))


def _side_by_side(finding: Finding, repro: Repro) -> None:
    versions = [("As run", repro.script, f"issue_{finding.number}.py")]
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


def kind_picker(visit: Visit, finding: Finding, revision: int) -> None:
    if not visit.can_decide:
        st.caption(f"Kind: {literal(finding.kind)}")
        return
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", border=True):
        kinds = list(Kind)
        kind = st.selectbox("Kind", kinds, kinds.index(finding.kind), key=f"kind_{finding.key}_{finding.kind}")
        if kind == finding.kind:
            st.button("Sweep again", "sweep_again", on_click=guidance.sweep_again, args=(visit, [finding.key]))
        else:
            answers = [Answer.kind(finding.key, revision, kind)]
            st.button("Save and sweep", "save_kind", type="primary", on_click=guidance.give, args=(visit, answers))
