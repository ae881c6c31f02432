"""What an issue has to do with PyTorch's suite: the test that it names, a stale marker, and a regression test."""

import streamlit as st

from dashboard.markup import draw, facts, html, join, literal, quiet
from dashboard.notices import tell
from dashboard.views.scripts import download
from dashboard.visit import Visit
from dashboard.words import spoken
from pipeline.ci import explain, patches
from pipeline.ci.regression import regression_test
from pipeline.errors import UserError
from pipeline.textfiles import printable
from store.ci import Patch
from store.findings import Finding


def has_any(finding: Finding) -> bool:
    return bool(finding.ci.test or finding.ci.patch or regression_test(finding))


def show(visit: Visit, finding: Finding) -> None:
    if finding.ci.test:
        parts = dict(explain.as_rows(finding.ci.test))
        command = parts.pop("command", "")
        named = [(name.capitalize(), value) for name, value in parts.items()]
        result = ("Result here", spoken(finding.ci.test_result or ""))
        polluters = (
            "Fails after",
            join((html("<code>{}</code>", polluter) for polluter in finding.ci.polluters), ", "),
        )
        draw(facts([("Test", html("<code>{}</code>", finding.ci.test.id)), *named, result, polluters]))
        st.code(printable(command), language="bash", wrap_lines=True)
    if finding.ci.patch:
        trivial_fix(visit, finding, finding.ci.patch)
    if text := regression_test(finding):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown("**A regression test** for any device. It has not been run in this form.")
            download(text, f"test_issue_{finding.number}.py")
        st.code(printable(text), language="python")


def trivial_fix(visit: Visit, finding: Finding, patch: Patch) -> None:
    draw(html("<p>{}</p>", finding.ci.trivial_fix or ""))
    st.code(printable(patch.diff), language="diff")
    state = patches.state_of(patch)
    with st.container(horizontal=True, vertical_alignment="center"):
        if state == patches.PatchState.WAITING and visit.can_decide:
            st.button("Apply to the checkout", f"apply_{finding.key}", on_click=_apply, args=(patch,))
        download(patch.diff, f"issue_{finding.number}.patch")
        draw(quiet(f"{patch.checkout}: {state}"))


def _apply(patch: Patch) -> None:
    try:
        patches.apply(patch)
    except UserError as error:
        tell("error", literal(str(error)))
    else:
        tell("success", f"The patch is in {literal(patch.checkout)}. Nothing was committed.")
