"""An issue's verdict and tabs, as its own page and an open row of Review both show them."""

from collections.abc import Callable

import streamlit as st
from markupsafe import Markup

from dashboard import rows
from dashboard.markup import byline, draw, html, join, prose, quiet, table, whole
from dashboard.views import issue_evidence, issue_model, issue_proposal, issue_runs, issue_script, issue_test
from dashboard.views.opened import OpenedIssue
from dashboard.visit import Visit
from dashboard.words import verdict_pill, when
from store.findings import Verdict
from store.issues import Comment, Issue
from store.timeline import Happening, timeline

_MOST_COMMENTS = 50


def verdict(visit: Visit, opened: OpenedIssue) -> Markup:
    """The evidence says in full why a decided issue has its verdict."""
    shown = opened.shown
    since = shown.verdict == Verdict.FIXED and shown.span.fixed_in and f"in {shown.span.fixed_in}"
    said = since if shown.verdict.decided and shown.measured.runs else shown.reason.text
    strip = rows.strip(dict(shown.measured.releases), visit.browser.ladder())
    lead = html('<p class="lead">{} {}</p>', verdict_pill(shown.verdict, shown.trust.strong), said or "")
    return html('<div class="verdict">{}{}</div>', lead, strip)


def show(visit: Visit, opened: OpenedIssue) -> None:
    """The chosen tab is in the address, and so stays for the next issue that has such a tab."""
    finding, exchanges = opened.finding, visit.store.exchanges.of([opened.key]).get(opened.key, [])
    tabs: dict[str, Callable[[], None]] = {
        "Evidence": lambda: issue_evidence.show(visit, opened),
        "Comment": lambda: issue_proposal.comment(visit, opened),
        "Report": lambda: draw(thread(opened.issue)),
        "Script": lambda: issue_script.show(visit, opened),
        **({"Test": lambda: issue_test.show(visit, finding)} if issue_test.has_any(finding) else {}),
        "Runs": lambda: issue_runs.show(visit, opened.shown),
        **({"Model": lambda: issue_model.show(exchanges)} if exchanges else {}),
        "History": lambda: draw(_history(timeline(visit.store.database, opened.key))),
    }
    asked = st.query_params.get("tab", "")
    key = f"tab_{opened.key}"
    st.session_state[key] = asked if asked in tabs else _first_tab(opened)

    def keep() -> None:
        st.query_params["tab"] = st.session_state[key]

    for tab, fill in zip(st.tabs(list(tabs), key=key, on_change=keep), tabs.values(), strict=True):
        if tab.open:
            with tab:
                fill()


def _first_tab(opened: OpenedIssue) -> str:
    finding = opened.shown
    if finding.verdict in (Verdict.NEEDS_REVIEW, Verdict.RECENTLY_CONFIRMED):
        return "Script"  # which has the question that waits
    return "Test" if finding.ci.test and not finding.repro else "Evidence"


def thread(issue: Issue) -> Markup:
    def post(name: str, comment: Comment) -> Markup:
        template = '<div class="post"><header><b>{}</b> {}</header>{}</div>'
        body = prose(comment.body or "*No text.*", issue)
        return html(template, name, byline(comment.author, when(comment.created_at)), body)

    comments = list(enumerate(issue.comments, 1))[-_MOST_COMMENTS:]
    missing = max(issue.comment_count, len(issue.comments)) - len(comments)
    posts = [
        post("Report", Comment(issue.body, issue.author, issue.created_at)),
        missing and quiet(f"Comments that are not shown here: {missing:,}."),
        *(post(f"Comment {position}", comment) for position, comment in comments),
    ]
    return html('<div class="stack">{}</div>', join(posts))


def _history(happenings: list[Happening]) -> Markup:
    def line(happening: Happening) -> list[object]:
        pill = happening.verdict and verdict_pill(happening.verdict)
        what = join([pill, happening.what, happening.detail and whole(happening.detail)], " ")
        return [html('<span class="whole">{}</span>', when(happening.at)), happening.by, what]

    return table(["When", "By", "What"], map(line, happenings), sentences=True)
