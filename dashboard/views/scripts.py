"""Showing a script with its flagged lines, editing it, and offering it as a file."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from dashboard import guidance
from dashboard.markup import draw, html, join, quiet
from dashboard.visit import Visit
from pipeline.scripts.safety import review
from pipeline.textfiles import printable, tidy
from store.findings import Flag, Ruling
from store.issues import IssueKey
from store.questions import Answer


def flag_list(flags: Sequence[Flag]) -> Markup:
    items = (html("<li>{}{}</li>", f"Line {each.line}: " if each.line else "", each.reason) for each in flags)
    return html("<ul>{}</ul>", join(items))


def marked(script: str, flags: Sequence[Flag]) -> Markup:
    """The whole script, since a ruling covers all of it. Characters that would hide or reorder text are shown."""
    lines = []
    for number, line in enumerate(script.rstrip("\n").split("\n"), 1):
        reasons = "; ".join(each.reason for each in flags if each.line == number)
        shown = "".join(each if printable(each) == each else ascii(each)[1:-1] for each in line)
        note = reasons and html("<b>⚠ {}</b>", reasons)
        lines.append(html('<div class="{}"><span>{}</span>{}{}</div>', "flagged" * bool(reasons), number, shown, note))
    return html('<div class="listing">{}</div>', join(lines))


def editor(visit: Visit, key: IssueKey, script: str, revision: int) -> None:
    """Saving has every later sweep run this text in place of the issue's own."""
    name = f"{key}"
    height = min(520, max(180, 22 * script.count("\n") + 60))
    with st.container(key=f"editor_{name}"):
        typed = st.text_area(
            "Script", script, height, key=f"script_{name}", label_visibility="collapsed", persist_state="page"
        )
    text = tidy(typed).rstrip() + "\n"
    answers = [Answer.script(key, revision, text)]
    flags = review(text) if typed.strip() else ()
    if flags:
        draw(quiet("The safety review flags this text:"), flag_list(flags))
        if st.checkbox("I have read these lines, and allow them", key=f"allow_{name}_{hash(text)}"):
            answers.append(Answer.ruling(key, revision, text, Ruling.ALLOW))
    if st.button("Save and run", key=f"save_{name}", type="primary", icon=":material/play_arrow:"):
        guidance.save_script(visit, text, answers)
        st.rerun()


def download(text: str, file: str, label: str = "Download") -> None:
    st.download_button(label, text, file, key=file, on_click="ignore", type="tertiary", icon=":material/download:")
