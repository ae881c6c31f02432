"""Issues that name a test of PyTorch's suite, grouped by the parts of the test's name."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from dashboard import downloads, filters, links, rows
from dashboard.markup import bar, clipped, draw, heading, html, link, literal, quiet, table
from dashboard.visit import Visit
from pipeline.quantities import counted
from store.ci_tables import CiGroup, Grouping, ci_failures, grouped


def show(visit: Visit) -> None:
    heading("CI failures", "Issues that name a test. A DISABLED issue gets no action, since touching it changes CI.")
    failures = ci_failures(visit.store.database)
    if not failures:
        st.info("No swept issue names a test of PyTorch's suite.", icon=":material/inbox:")
        return
    groups = {grouping: grouped(failures, grouping) for grouping in Grouping}
    counts = {grouping.value: len(found) for grouping, found in groups.items()}
    grouping = Grouping(filters.section("by", counts, Grouping.TEMPLATE.value))
    size, name = visit.config.dashboard.page_size, st.query_params.get("name")
    if keys := [failure.key for failure in failures if name in failure.groups(grouping)]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.page_link(
                links.page("ci"), label="All groups", icon=":material/arrow_back:", query_params={"by": grouping}
            )
            st.markdown(f"{literal(name or '')} · {counted(len(keys), 'issue')}")
            downloads.issues(visit, "ci", keys)
        page, part = filters.one_page(keys, size)
        rows.issue_rows(visit, keys[part], counted=True)
        filters.pager(page, len(keys), size)
    elif groups[grouping]:
        page, part = filters.one_page(groups[grouping], size)
        with st.card(f"{counted(len(failures), 'issue')} by {grouping}"):
            draw(_groups(groups[grouping][part], grouping, groups[grouping][0].issues))
            lines = ([group.name, group.fixed, group.still_broken, group.issues] for group in groups[grouping])
            downloads.figures(f"ci-by-{grouping}", [grouping, "fixed", "still_broken", "issues"], lines)
        filters.pager(page, len(groups[grouping]), size)
    else:
        st.info(f"No test's name has this part: {grouping}.")


def _groups(groups: Sequence[CiGroup], grouping: Grouping, most: int) -> Markup:
    def line(group: CiGroup) -> list[object]:
        undecided = group.issues - group.fixed - group.still_broken
        return [
            link(clipped(group.name, 90), links.address("ci", {"by": grouping, "name": group.name})),
            bar((group.fixed / most, "fixed"), (group.still_broken / most, "broken"), (undecided / most, "plain")),
            *(count or quiet(0) for count in (group.fixed, group.still_broken, undecided, group.issues)),
        ]

    headers = [grouping.capitalize(), "", "Fixed", "Reproduces", "Undecided", "Issues"]
    return html('<div class="funnel">{}</div>', table(headers, map(line, groups), figures=range(2, 6)))
