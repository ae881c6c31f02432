"""Every issue, under a filter. Charts and figures lead here."""

import streamlit as st

from dashboard import downloads, filters, links, rows
from dashboard.markup import draw, heading, html
from dashboard.notices import nothing_swept
from dashboard.visit import Visit
from pipeline.quantities import counted
from store.browse import IssueFilter


def show(visit: Visit) -> None:
    size = visit.config.dashboard.page_size
    chosen = links.current_filter()
    listing = visit.browser.listing(chosen, filters.page_number(), size)
    if not listing.keys and chosen == IssueFilter():
        nothing_swept(visit, "Issues")
        return
    heading("Issues", "Every issue in the store, with its verdict and how its script ended on each release.")
    filters.filter_bar(visit, chosen, filters.verdict_and_kind)
    if not listing.keys:
        filters.nothing_matches()
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        draw(html('<div class="between"><b>{}</b>{}</div>', counted(len(listing.keys), "issue"), rows.legend()))
        downloads.listing(visit, "issues", listing)
    rows.draw_rows(listing, links.query_of(chosen))
    filters.pager(listing.page, len(listing.keys), size)
