"""Sweeps: the one that runs, the past ones, their environments and their errors."""

from collections.abc import Collection, Sequence

import streamlit as st
from markupsafe import Markup
from packaging.version import Version

from dashboard import background, downloads, filters, links, live, notices, rows
from dashboard.markup import clipped, draw, heading, html, join, link, pill, quiet, table
from dashboard.tables import changes_table
from dashboard.visit import Visit
from dashboard.words import when
from pipeline.quantities import counted, duration
from pipeline.sweep.locking import RunningSweep, running_sweeps
from store.browse import IssueFilter
from store.findings import Sweep, Verdict
from store.runs import Environment

_SWEEPS_ON_A_PAGE = 10
_MOST_ERRORS = 5
# How often the page looks for a sweep that was started elsewhere.
_IDLE_SECONDS = 10


def show(visit: Visit) -> None:
    # Looked at twice, or a sweep that began or ended in between would pass for a stopped one.
    before = running_sweeps(visit.store)
    sweeps = visit.store.sweeps.all()[::-1]
    running = running_sweeps(visit.store)
    alive = {sweep.id for sweep in (*before, *running)}
    live.follow(visit, None if alive else _IDLE_SECONDS)
    if not sweeps and not running:
        notices.nothing_swept(visit, "Sweeps")
        return
    heading("Sweeps", "A sweep can be stopped at any moment. The next one goes on where it stopped.")
    with st.container(key="standing"):
        _progress(visit, running, sweeps)
    if not sweeps:
        return
    shown = next((sweep for sweep in sweeps if sweep.id == links.number_in_address("sweep")), sweeps[0])
    left, right = st.columns([2, 1])
    with left.card("History"):
        page, part = filters.one_page(sweeps, _SWEEPS_ON_A_PAGE)
        draw(_history(sweeps[part], alive, page))
        filters.pager(page, len(sweeps), _SWEEPS_ON_A_PAGE)
    with right.card(f"What sweep {shown.id} changed"):
        draw(changes_table(visit.analytics.changes(shown.id)))
    with st.card("Environments", caption="Every torch build that a sweep has used, and what works in it."):
        draw(_environments(visit.store.runs.environments()))
    with st.card("Errors", caption="Faults of torchscrub's own. They say nothing about torch."):
        _errors(visit)


def _progress(visit: Visit, running: Sequence[RunningSweep], sweeps: Sequence[Sweep]) -> None:
    records = {sweep.id: sweep for sweep in sweeps}
    for sweep in running:
        if record := records.get(sweep.id or 0):
            spent = duration(max((visit.now - record.started_at).total_seconds(), 0))
            text = f"Sweep {record.id}: {record.done:,} of {record.total:,} issues, after {spent}. {sweep.stage}."
            st.progress(min(1.0, record.done / max(record.total, 1)), text)
        else:
            st.progress(0.0, f"A sweep of {counted(len(sweep.keys), 'issue')} is starting.")


def _history(sweeps: Sequence[Sweep], alive: Collection[int | None], page: int) -> Markup:
    def took(sweep: Sweep) -> object:
        if sweep.finished_at:
            return duration((sweep.finished_at - sweep.started_at).total_seconds())
        return pill("running", "fixed") if sweep.id in alive else pill("stopped", "warn")

    def span(releases: Sequence[str]) -> object:
        ends = " to ".join(dict.fromkeys([*releases[:1], *releases[-1:]]))
        return html('<span title="{}">{} {}</span>', ", ".join(releases), ends, quiet(f"({len(releases)})"))

    lines = [
        [
            link(f"Sweep {sweep.id}", links.address("sweeps", {"sweep": str(sweep.id), "page": str(page)})),
            clipped(sweep.source, 40),
            when(sweep.started_at),
            span(sweep.releases) if sweep.releases else quiet("none"),
            f"{sweep.done:,} of {sweep.total:,}",
            took(sweep),
        ]
        for sweep in sweeps
    ]
    return table(["", "Source", "Began", "Releases", "Issues", "Took"], lines, figures=[4, 5])


def _environments(environments: Sequence[Environment]) -> Markup:
    lines = [
        [
            html("<b>{}</b>", environment.release),
            html("<code>{}</code>", environment.build),
            environment.python_version,
            environment.source,
            join((pill(name, "label") for name in environment.capabilities), " "),
            join(
                (html('<abbr title="{}">{}</abbr>', clipped(why, 300), name) for name, why in environment.problems),
                ", ",
            ),
        ]
        for environment in sorted(environments, key=lambda comparison: Version(comparison.release), reverse=True)
    ]
    headers = ["torch", "Build", "Python", "Source", "Works", "Does not"]
    return table(headers, lines) if lines else quiet("No sweep has run a script yet.")


def _errors(visit: Visit) -> None:
    faults = IssueFilter(verdict=(Verdict.ERROR,))
    listing = visit.browser.listing(faults, 1, _MOST_ERRORS)
    rows.draw_rows(listing, links.query_of(faults))
    if listing.keys:
        downloads.listing(visit, "errors", listing)
    if len(listing.keys) > _MOST_ERRORS:
        draw(links.to_issues(f"All {len(listing.keys):,}", faults))
    failed = [job for job in background.jobs(visit.site)[:1] if job.failed]
    for job in failed:
        st.markdown("The last sweep that was started from the dashboard failed:")
        st.code(job.output(), language=None, wrap_lines=True)
    if not listing.keys and not failed:
        draw(quiet("None."))
