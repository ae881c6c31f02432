"""The frame around every page: sign-in, navigation and notices."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import streamlit as st

from dashboard import links, live, notices
from dashboard.markup import heading, literal
from dashboard.views import ci, groups, issue, issues, overview, posting, releases, review, sweeps, waiting
from dashboard.visit import Site, Visit
from pipeline.access import Role, Visitor, admit, local_user
from pipeline.errors import UserError
from store.database import StoreError


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    icon: str | None
    show: Callable[[Visit], None]
    listed: bool = True


PAGES = (
    Page("overview", "Overview", ":material/dashboard:", overview.show),
    Page("releases", "Releases", ":material/bar_chart:", releases.show),
    Page("groups", "Groups", ":material/category:", groups.show),
    Page("ci", "CI", ":material/science:", ci.show),
    Page("issues", "Issues", ":material/list:", issues.show),
    Page("review", "Review", ":material/checklist:", review.show),
    Page("posting", "Posting", ":material/send:", posting.show),
    Page("waiting", "Waiting", ":material/front_hand:", waiting.show),
    Page("sweeps", "Sweeps", ":material/history:", sweeps.show),
    Page("issue", "Issue", None, issue.show, listed=False),
)
_STYLE = Path(__file__).with_name("style.css")
# Our own file: for an emoji or a Material icon, the browser would be sent to another host.
_ICON = str(Path(__file__).with_name("icon.svg"))


def draw(site: Site) -> None:
    live.leave_fragment()
    st.set_page_config(page_icon=_ICON, layout="wide")
    st.logo(_ICON)
    st.html(_STYLE)
    settings = site.config.dashboard
    visitor = admit(settings, st.user.to_dict(), site.config.actions.maintainer or local_user())
    if visitor.role in (Role.SIGNED_OUT, Role.REFUSED):
        _door(visitor)
        return
    visit = Visit(site, visitor)
    pages = {
        page.path: st.Page(
            partial(_show, page, visit),
            title=page.title,
            icon=page.icon,
            url_path=page.path,
            default=page is PAGES[0],
            visibility="visible" if page.listed else "hidden",
        )
        for page in PAGES
    }
    links.register(pages)
    st.navigation(list(pages.values()), position="top").run()


def _show(page: Page, visit: Visit) -> None:
    st.set_page_config(page_title=f"{page.title} · torchscrub")
    live.enter(page.path)
    if not visit.can_decide:
        notices.say_read_only(visit)
    try:
        page.show(visit)
    except (UserError, StoreError) as error:
        st.error(literal(str(error)))
    notices.draw_notices()
    with st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center", key="footer"):
        who = f"decisions are recorded under {literal(visit.name)}" if visit.can_decide else "read-only"
        st.caption(f"torchscrub · {who}", width="content")
        if visit.config.dashboard.sign_in:
            st.button("Sign out", type="tertiary", on_click=st.logout)


def _door(visitor: Visitor) -> None:
    if visitor.role == Role.SIGNED_OUT:
        heading("torchscrub", "This dashboard is for the project's maintainers.")
        st.button("Sign in", type="primary", on_click=st.login)
    else:
        heading("torchscrub", "You are signed in, and this dashboard does not admit you.")
        st.text(visitor.why)
        st.button("Sign out", on_click=st.logout)
