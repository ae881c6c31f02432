"""The open issues that reproduce, by layer and by the bug that they share."""

from dataclasses import astuple, fields

import streamlit as st
from markupsafe import Markup

from dashboard import downloads, filters, links
from dashboard.markup import bar, clipped, draw, html, join, pill, quiet, table, with_code
from dashboard.tables import count_link
from dashboard.visit import Visit
from pipeline.quantities import counted
from store import diagnosed
from store.browse import IssueFilter, Listed
from store.diagnosed import Cluster, LayerStats

_MOST_MEMBERS = 8


def layers(visit: Visit) -> None:
    found = diagnosed.by_layer(visit.store.database)
    if not found:
        st.info("No open issue reproduces.")
        return
    most = max(stats.issues for stats in found)

    def line(stats: LayerStats) -> list[object]:
        size = bar((stats.issues / most, "broken"))
        if not stats.layer:
            return [quiet("not known"), size, stats.issues, stats.regressions, stats.expected, stats.duplicates]
        issues = count_link(stats.issues, IssueFilter(layer=stats.layer))
        return [stats.layer, size, issues, stats.regressions, stats.expected, stats.duplicates]

    headers = ["Layer", "", "Reproduces", "Of these: regressions", "Probably expected", "With a duplicate"]
    with st.card("By layer", caption="Open issues that reproduce, by the first layer of torch in which the bug shows."):
        draw(html('<div class="funnel">{}</div>', table(headers, map(line, found), figures=range(2, 6))))
        downloads.figures("layers", [field.name for field in fields(LayerStats)], map(astuple, found))


def duplicates(visit: Visit) -> None:
    found, size = diagnosed.clusters(visit.store.database), visit.config.dashboard.page_size
    if not found:
        st.info("The runs show no two issues with the same bug.")
        return
    page, part = filters.one_page(found, size)
    keys = [key for cluster in found[part] for key in cluster.keys[:_MOST_MEMBERS]]
    listed = {row.key: row for row in visit.browser.listing_of(keys).rows}
    st.caption("Issues whose runs show the same bug, the largest cluster first. Its oldest issue leads each.")
    shown = (_cluster(one, [listed[key] for key in one.keys[:_MOST_MEMBERS] if key in listed]) for one in found[part])
    draw(html('<div class="stack">{}</div>', join(shown)))
    filters.pager(page, len(found), size)
    rows = ([place, *key, one.layer] for place, one in enumerate(found, 1) for key in one.keys)
    downloads.figures("duplicates", ["cluster", "repo", "number", "layer"], rows)


def _cluster(cluster: Cluster, members: list[Listed]) -> Markup:
    everything = IssueFilter(only=tuple(key.number for key in cluster.keys))
    size = links.to_issues(counted(len(cluster.keys), "issue"), everything)
    header = join([html("<b>{}</b>", size), cluster.layer and pill(cluster.layer), with_code(cluster.shared)], " ")
    lines = (
        html("<p>{} {} {}</p>", links.to_issue(row.key), clipped(row.title, 160), pill("closed") if row.closed else "")
        for row in members
    )
    return html('<div class="post"><header>{}</header><div class="members">{}</div></div>', header, join(lines))
