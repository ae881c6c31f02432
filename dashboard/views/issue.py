"""One issue: its verdict and evidence on the left, and what is proposed for it on the right."""

from collections.abc import Callable, Sequence

import streamlit as st
from markupsafe import Markup

from dashboard import guidance, links, rows
from dashboard.markup import clipped, draw, facts, heading, html, is_web_address, join, pill, prose, quiet, table
from dashboard.tables import audit_table
from dashboard.views import issue_builds, issue_model, issue_proposal, issue_runs, issue_script, issue_test
from dashboard.visit import Visit
from dashboard.words import spoken, verdict_pill, when
from store.findings import Finding, Verdict
from store.issues import Author, Comment, Issue, IssueKey

_MOST_COMMENTS = 50
_MOST_DUPLICATES = 12


def show(visit: Visit) -> None:
    issue = _find(visit)
    if not issue:
        return
    st.set_page_config(page_title=f"#{issue.number} · torchscrub")
    _navigation(visit, issue.key)
    draw(_title(issue))
    # The revision is read first, so that guidance given in between makes an answer stale and is never lost.
    revision = visit.questions.revision(issue.key)
    # A whole sweep takes hours, and would keep every issue's page redrawing. Only a sweep on request is followed.
    is_swept = issue.key in guidance.under_way(visit).started_here
    with st.container(key="standing"):
        guidance.progress(visit, [issue.key] if is_swept else [])
    findings = visit.store.findings.history(issue.key)
    if not findings:
        st.info("No sweep has reached this issue yet.")
        draw(_thread(issue))
        return
    finding, exchanges = findings[-1], visit.store.exchanges.of([issue.key]).get(issue.key, [])
    evidence, proposal = st.columns([3, 2], gap="medium")
    with evidence:
        with st.container(border=True):
            draw(_verdict(visit, issue, findings))
            if not is_swept:
                issue_script.warn_of_discounted_edit(visit, finding)
        tabs: dict[str, Callable[[], None]] = {
            "Script": lambda: issue_script.show(visit, finding, revision),
            "Report": lambda: draw(_thread(issue)),
            **({"Test": lambda: issue_test.show(visit, finding)} if issue_test.has_any(finding) else {}),
            "Runs": lambda: issue_runs.show(visit, finding),
            **({"Model": lambda: issue_model.show(exchanges)} if exchanges else {}),
            "History": lambda: draw(_history(visit, findings)),
        }
        first = "Script" if finding.repro else "Test" if finding.ci.test else "Report"
        for tab, fill in zip(
            st.tabs(list(tabs), key="tab", default=first, on_change="rerun"), tabs.values(), strict=True
        ):
            if tab.open:
                with tab:
                    fill()
    with proposal:
        issue_proposal.show(visit, issue.key)
        issue_model.offer(visit, issue.key, is_swept)
        issue_script.kind_picker(visit, finding, revision, is_swept)


def _find(visit: Visit) -> Issue | None:
    number, repo = links.number_in_address("number"), st.query_params.get("repo")
    keys = [] if number is None else visit.store.issues.numbered(number)
    if repo is not None or len(keys) > 1:
        named = [key for key in keys if key.repo == (repo or "").lower()]
        keys = named if named or repo is not None else keys
    if len(keys) == 1:
        return visit.store.issues.get(keys)[0]
    if keys:
        heading("Which one?", "More than one repository has an issue with this number.")
        for key in keys:
            links.issue_link(key, key.repo)
    else:
        heading("No such issue", "The store has no issue at this address.")
        st.page_link(links.page("issues"), label="Search all issues", icon=":material/search:")
    return None


def _navigation(visit: Visit, key: IssueKey) -> None:
    chosen = links.current_filter()
    context, keys = links.query_of(chosen), visit.browser.around(key, chosen)
    at, back = keys.index(key), "review" if chosen.status else "issues"
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        kept = {name: value for name, value in context.items() if name != "status"}
        page = at // visit.config.dashboard.page_size + 1
        kept |= {"page": str(page)} if page > 1 else {}
        st.page_link(links.page(back), label=back.capitalize(), icon=":material/arrow_back:", query_params=kept)
        st.space("stretch")
        st.caption(f"{at + 1:,} of {len(keys):,}", width="content")
        for label, shortcut, place in (("Previous", "K", at - 1), ("Next", "J", at + 1)):
            query = links.issue_query(keys[place], context) if 0 <= place < len(keys) else None
            st.button(
                label,
                label.lower(),
                shortcut=shortcut,
                disabled=not query,
                on_click=st.query_params.from_dict,
                args=(query,),
            )


def _title(issue: Issue) -> Markup:
    elsewhere = '<a href="{}" target="_blank" rel="noreferrer">{} ↗</a>'
    about = [
        html(elsewhere, issue.url, issue.key) if is_web_address(issue.url) else issue.repo,
        _byline(issue.author, when(issue.created_at)[:10]),
        issue.closed and pill("closed"),
        issue.locked and pill("locked"),
        rows.label_pills(issue.labels, most=20),
    ]
    title = html('<h1 class="title">{} {}</h1>', clipped(issue.title, 300), quiet(f"#{issue.number}"))
    return join([title, html("<p>{}</p>", join(about, " &nbsp;"))])


def _byline(author: Author, date: str) -> Markup:
    return quiet(" ".join(part for part in (author.login and f"by {author.login}", date and f"on {date}") if part))


def _verdict(visit: Visit, issue: Issue, findings: Sequence[Finding]) -> Markup:
    finding, earlier = findings[-1], [finding for finding in findings if finding.verdict != Verdict.NOT_ACTIONABLE]
    # A closed issue is not run again, and the evidence on which it was closed is what a reader comes for.
    shown = earlier[-1] if issue.closed and earlier else finding
    twins = visit.browser.likely_duplicates(issue.key)
    reported = [shown.reported.release and f"torch {shown.reported.release}", shown.reported.device]
    details = facts(
        [
            ("Symptom", shown.symptom and (clipped(shown.symptom.description, 300) or spoken(shown.symptom.kind))),
            ("Reported on", join([*reported, shown.reported.python and f"Python {shown.reported.python}"], ", ")),
            ("Introduced in", shown.span.introduced_in),
            ("Fixed in", shown.span.fixed_in),
            ("Shows in", shown.measured.ratio and "{} of {} runs".format(*shown.measured.ratio)),
            (
                "Only when",
                shown.reduced.conditions and html("<ul>{}</ul>", join(map(_condition, shown.reduced.conditions))),
            ),
            ("Needs", join(shown.blocked.needs, ", ")),
            (
                "Duplicate of",
                shown.blocked.duplicate_of and links.to_issue(IssueKey(issue.repo, shown.blocked.duplicate_of)),
            ),
            ("Likely duplicates", join(map(links.to_issue, twins[:_MOST_DUPLICATES]), ", ")),
        ]
    )
    parts = [
        html('<p class="lead">{} {}</p>', verdict_pill(shown.verdict, shown.trust.strong), shown.reason.text),
        *(html('<p class="doubt">{}</p>', note.text) for note in shown.notes),
        shown.measured.releases and rows.strip(dict(shown.measured.releases), visit.browser.ladder()),
        rows.errors(shown.reported.error, shown.measured.observed_error, length=600),
        details,
        issue_builds.beside(visit, shown),
        *(
            html('<div class="prose">{}<pre>{}</pre></div>', quiet(f"torch {r} prints"), t)
            for r, t in shown.measured.outputs
        ),
    ]
    return html('<div class="stack">{}</div>', join(parts))


def _condition(phrase: str) -> Markup:
    """The minimizer marks code with backticks."""
    pieces = (html("<code>{}</code>", text) if at % 2 else text for at, text in enumerate(phrase.split("`")))
    return html("<li>{}</li>", join(pieces))


def _thread(issue: Issue) -> Markup:
    def post(name: str, comment: Comment) -> Markup:
        template = '<div class="post"><header><b>{}</b> {}</header>{}</div>'
        body = prose(comment.body or "*No text.*", issue)
        return html(template, name, _byline(comment.author, when(comment.created_at)), body)

    comments = list(enumerate(issue.comments, 1))[-_MOST_COMMENTS:]
    missing = max(issue.comment_count, len(issue.comments)) - len(comments)
    posts = [
        post("Report", Comment(issue.body, issue.author, issue.created_at)),
        missing and quiet(f"Comments that are not shown here: {missing:,}."),
        *(post(f"Comment {position}", comment) for position, comment in comments),
    ]
    return html('<div class="stack">{}</div>', join(posts))


def _history(visit: Visit, findings: Sequence[Finding]) -> Markup:
    distinct = {
        (finding.verdict, finding.reason.text, finding.measured.current): finding for finding in findings
    }.values()
    lines = [
        [verdict_pill(finding.verdict, finding.trust.strong), finding.reason.text, finding.measured.current]
        for finding in reversed(distinct)
    ]
    entries = visit.store.proposals.audit(findings[-1].key)
    shown = table(["Verdict", "Reason", "Current torch"], lines), entries and audit_table(entries, issues=False)
    return html('<div class="stack">{}</div>', join(shown))
