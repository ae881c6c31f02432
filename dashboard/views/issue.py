"""One issue: its verdict, the decision on its proposal, and its tabs."""

import streamlit as st
from markupsafe import Markup

from dashboard import guidance, links, rows
from dashboard.markup import byline, clipped, draw, heading, html, is_web_address, join, pill, quiet
from dashboard.views import confirming, issue_proposal, issue_script, issue_tabs, opened
from dashboard.visit import Visit
from dashboard.words import when
from store.issues import Issue, IssueKey


def show(visit: Visit) -> None:
    issue = _find(visit)
    if not issue:
        return
    st.set_page_config(page_title=f"#{issue.number} · torchscrub")
    read = opened.read(visit, issue)
    with st.container(gap="xsmall"):
        _navigation(visit, issue.key)
        draw(_title(issue))
        guidance.progress(visit, [issue.key] if read and read.is_swept else [])
        if not read:
            st.info("No sweep has reached this issue yet.")
            draw(issue_tabs.thread(issue))
            return
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            draw(issue_tabs.verdict(visit, read))
            issue_proposal.buttons(visit, read)
        with st.container(key="standing", gap="xsmall"):
            issue_proposal.status(visit, read)
            issue_script.warn_of_discounted_edit(visit, read)
        issue_tabs.show(visit, read)
    confirming.open_asked()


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
    tab: links.Query = {"tab": st.query_params["tab"]} if "tab" in st.query_params else {}
    at, back = keys.index(key), "review" if chosen.status else "issues"
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        kept = {name: value for name, value in context.items() if name != "status"}
        page = at // visit.config.dashboard.page_size + 1
        kept |= {"page": str(page)} if page > 1 else {}
        st.page_link(links.page(back), label=back.capitalize(), icon=":material/arrow_back:", query_params=kept)
        st.space("stretch")
        st.caption(f"{at + 1:,} of {len(keys):,}", width="content")
        for label, shortcut, place in (("Previous", "K", at - 1), ("Next", "J", at + 1)):
            query = links.issue_query(keys[place], context | tab) if 0 <= place < len(keys) else None
            st.button(
                label,
                label.lower(),
                disabled=not query,
                on_click=st.query_params.from_dict,
                args=(query,),
                **confirming.key(shortcut),
            )


def _title(issue: Issue) -> Markup:
    elsewhere = '<a href="{}" target="_blank" rel="noreferrer">{} ↗</a>'
    about = [
        html(elsewhere, issue.url, issue.key) if is_web_address(issue.url) else issue.repo,
        byline(issue.author, when(issue.created_at)[:10]),
        issue.closed and pill("closed"),
        issue.locked and pill("locked"),
        rows.label_pills(issue.labels, most=20),
    ]
    title = html('<h1 class="title">{} {}</h1>', clipped(issue.title, 300), quiet(f"#{issue.number}"))
    return join([title, html("<p>{}</p>", join(about, " &nbsp;"))])
