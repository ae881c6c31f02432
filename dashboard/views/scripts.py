"""Showing a script with its flagged lines, editing it, and offering it as a file."""

import difflib
from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from dashboard import guidance, listings
from dashboard.markup import draw, html, join, literal, quiet
from dashboard.visit import Visit
from dashboard.words import when
from pipeline.scripts.safety import review
from pipeline.textfiles import printable, tidy
from store.findings import Flag, Ruling
from store.issues import IssueKey
from store.questions import Answer, ScriptEdit


def flag_list(flags: Sequence[Flag]) -> Markup:
    items = (html("<li>{}{}</li>", f"Line {flag.line}: " if flag.line else "", flag.reason) for flag in flags)
    return html("<ul>{}</ul>", join(items))


def marked(script: str, flags: Sequence[Flag]) -> Markup:
    """The whole script, since a ruling covers all of it. Characters that would hide or reorder text are shown."""
    lines = []
    for number, line in enumerate(script.rstrip("\n").split("\n"), 1):
        reasons = "; ".join(flag.reason for flag in flags if flag.line == number)
        shown = listings.visible(line)
        note = reasons and html("<b>⚠ {}</b>", reasons)
        lines.append(html('<div class="{}"><span>{}</span>{}{}</div>', "flagged" * bool(reasons), number, shown, note))
    return html('<div class="listing">{}</div>', join(lines))


def editor(visit: Visit, key: IssueKey, script: str, revision: int, *, is_swept: bool, result: str = "") -> None:
    """Saving has every later sweep run this text in place of the issue's own ``script``.

    ``result`` is what came of the saved edit. It stands beside the button, as does a mistake in the text.
    """
    edit = visit.questions.last_edit(key)
    # The box keeps its text through every drawing, so it is tied to the edit that it began from.
    began_from = st.session_state.get(f"began_from_{key}")
    if f"script_{key}_{began_from}" not in st.session_state:
        began_from = st.session_state[f"began_from_{key}"] = edit.revision
    script = edit.script or script
    height = min(360, max(180, 22 * script.count("\n") + 60))
    with st.container(key=f"editor_{key}"):
        box = f"script_{key}_{began_from}"
        typed = st.text_area("Script", script, height, key=box, label_visibility="collapsed", persist_state="page")
    text = tidy(typed).rstrip() + "\n"
    answers, mistake = [Answer.script(key, revision, text)], guidance.why_not_runnable(text)
    flags = () if mistake else review(text)
    if flags:
        draw(quiet("The safety review flags this text:"), flag_list(flags))
        if st.checkbox("I have read these lines, and allow them", key=f"allow_{key}_{hash(text)}"):
            answers.append(Answer.ruling(key, revision, text, Ruling.ALLOW))
    saving = began_from != edit.revision and _overtaken(key, edit, script, text)
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", key=f"run_{key}"):
        if began_from == edit.revision:
            # Each save makes a new button, so that a second click on this one reaches nothing.
            name, icon = f"save_{key}_{edit.revision}", "spinner" if is_swept else ":material/play_arrow:"
            saving = st.button("Save and run", name, type="primary", icon=icon, disabled=is_swept)
        if mistake:
            st.error(f"Not saved. {literal(mistake)}")
        elif is_swept:
            draw(quiet("It is being run."))
        elif result and text == edit.script:
            draw(html("<p>{}</p>", result))
    if saving and not mistake:
        if guidance.save(visit, answers):
            reset_editor(key)
        st.rerun()


def _overtaken(key: IssueKey, edit: ScriptEdit, theirs: str, ours: str) -> bool:
    """Shows an edit that was made while the editor was open. Returns whether the visitor chose to replace it."""
    did = "saved another script" if edit.script else "went back to the issue's own script"
    st.warning(f"Your text is not saved: {literal(edit.by)} {did} on {when(edit.at)}, after you opened this.")
    lines = difflib.unified_diff(theirs.splitlines(), ours.splitlines(), "theirs", "yours", lineterm="")
    st.code(printable("\n".join(lines)) or "The two are the same.", language="diff")
    with st.container(horizontal=True, gap="xsmall"):
        st.button("Start from theirs", f"theirs_{key}", on_click=reset_editor, args=(key,))
        # A click that was meant for this edit must not replace yet another.
        return st.button("Replace theirs, and run", f"replace_{key}_{edit.revision}")


def reset_editor(key: IssueKey) -> None:
    """Its next drawing begins from the script as it stands then."""
    st.session_state.pop(f"began_from_{key}", None)


def download(text: str, file: str, label: str = "Download") -> None:
    st.download_button(label, text, file, key=file, on_click="ignore", type="tertiary", icon=":material/download:")
