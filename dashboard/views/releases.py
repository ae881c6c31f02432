"""What each torch release fixed and broke, for all issues or for one group."""

from collections.abc import Sequence
from dataclasses import astuple, fields, replace

import streamlit as st
from markupsafe import Markup

from dashboard import charts, downloads, filters, links, notices
from dashboard.markup import bar, clipped, draw, heading, html, join, literal, quiet, table
from dashboard.rows import short
from dashboard.tables import count_link
from dashboard.views import comparing
from dashboard.visit import Visit
from dashboard.words import INFERRED, spoken
from pipeline.quantities import counted
from pipeline.stats import date_releases, share
from store.analytics import GroupHistory
from store.analytics_records import EVERYTHING, Group, RateBasis, Regression, ReleaseChange, ReleaseState, ReleaseStats
from store.browse import IssueFilter

_MOST_REGRESSIONS = 10
_MARKS = {
    ReleaseState.BROKEN: ("bug", "✕"),
    ReleaseState.FIXED: ("pass", "✓"),
    ReleaseState.UNAFFECTED: ("unaffected", "○"),
}


def show(visit: Visit) -> None:
    groups = visit.analytics.groups()
    if not groups:
        notices.nothing_swept(visit, "Releases")
        return
    heading("Releases", "What each torch release fixed and broke. Every bar and figure leads to its issues.")
    group = _choose_group(groups)
    date_releases(visit.store)
    history, scope = visit.analytics.history(group), IssueFilter.of(group)
    if not history.releases or not history.totals:
        st.info("No issue is decided yet. The overview shows what blocks them.")
        return
    caption = f"Of the issues known to have had the bug by then. {INFERRED}"
    with st.card("Fixed or reproduces, by release", caption=caption):
        if group != EVERYTHING:
            charts.by_release(history.releases, scope)
        draw(_figures(history.releases, scope))
        downloads.figures("releases", [field.name for field in fields(ReleaseStats)], map(astuple, history.releases))
    left, right = st.columns(2)
    with left.card("What each release fixed and broke", caption="Counted for the first release that shows it."):
        charts.changes(history.releases[1:] or history.releases, scope)
    with right.card("From report to fix", caption=_median(history)):
        if history.fix_spans:
            charts.fix_spans(history.fix_spans, scope)
    with st.card("Fixed, then came back"):
        draw(_regressions(history, scope))
        if history.regressions:
            columns = [field.name for field in fields(Regression)]
            downloads.figures("regressions", columns, map(astuple, history.regressions))
    comparing.show(visit, group)
    with st.card("Issue by release"):
        _matrix(visit, scope)


def _choose_group(groups: Sequence[Group]) -> Group:
    named = {group_name(group): group for group in groups}
    asked = st.query_params.get("group", "")
    if asked and asked not in named:
        st.warning(f"No issue of {literal(clipped(asked, 80))} is decided, so this page is about all issues.")
    name = st.selectbox(
        "Issues",
        list(named),
        format_func=lambda name: "All issues" if named[name] == EVERYTHING else name,
        label_visibility="collapsed",
        icon=":material/filter_list:",
        width=360,
        **filters.bound("group", asked if asked in named else group_name(EVERYTHING)),
    )
    return named[name]


def group_name(group: Group) -> str:
    """A label already starts with its dimension."""
    return group.name if group.name.startswith(group.dimension) else f"{group.dimension}: {spoken(group.name)}"


def _figures(releases: Sequence[ReleaseStats], scope: IssueFilter) -> Markup:
    def line(stats: ReleaseStats) -> list[object]:
        here = replace(scope, release=stats.release)

        def state(state: ReleaseState, measured: int, inferred: int) -> list[Markup]:
            bases = ((measured, RateBasis.MEASURED), (inferred, RateBasis.INFERRED))
            return [count_link(count, replace(here, state=state, basis=basis)) for count, basis in bases]

        rate = stats.fixed_rate
        return [
            html("<b>{}</b>", stats.release),
            bar() if rate is None else bar((rate, "fixed"), (1 - rate, "broken")),
            share(stats.fixed, stats.affected),
            *state(ReleaseState.FIXED, stats.fixed_measured, stats.fixed_inferred),
            *state(ReleaseState.BROKEN, stats.broken_measured, stats.broken_inferred),
            count_link(stats.unknown, replace(here, state=ReleaseState.UNKNOWN)),
            count_link(stats.newly_fixed, replace(scope, fixed_in=stats.release)),
            count_link(stats.fixed_for_a_while, replace(here, change=ReleaseChange.FIXED_FOR_A_WHILE)),
            count_link(stats.newly_broken, replace(here, change=ReleaseChange.BROKE)),
        ]

    headers = [
        "torch",
        "",
        "Fixed rate",
        "Fixed",
        "+ inferred",
        "Reproduces",
        "+ inferred",
        "Unknown",
        "It fixed",
        "Only for a while",
        "It broke",
    ]
    shown = table(headers, map(line, reversed(releases)), figures=range(2, 11))
    inexact = sum(release.inexact_changes for release in releases)
    note = f"{counted(inexact, 'change')} may have come earlier: a release before says nothing about the issue."
    return join([shown, inexact and quiet(note)])


def _median(history: GroupHistory) -> str:
    if not history.totals or history.totals.median_days_to_fix is None:
        return "No fix came after a dated report."
    fixes = counted(history.totals.timed_fixes, "fix", "fixes")
    return f"Until the fixing release came out. Median: {history.totals.median_days_to_fix:,.0f} days, over {fixes}."


def _regressions(history: GroupHistory, scope: IssueFilter) -> Markup:
    rows = [
        [links.to_issue(regression.key), clipped(regression.title, 120), regression.fixed_in, regression.broke_in]
        for regression in history.regressions[:_MOST_REGRESSIONS]
    ]
    if not rows:
        return quiet("No decided issue came back after a fix.")
    everything = links.to_issues(f"All {len(history.regressions):,}", replace(scope, regressed=True))
    more = len(history.regressions) > len(rows) and everything
    return join([table(["Issue", "", "Fixed in", "Came back in"], rows, figures=[2, 3]), more])


def _matrix(visit: Visit, scope: IssueFilter) -> None:
    size = visit.config.dashboard.page_size
    listing = visit.browser.listing(replace(scope, reached=5), filters.page_number(), size)
    cells = visit.analytics.matrix([row.key for row in listing.rows])
    marks = {(cell.repo, cell.number, cell.release): _mark(cell.state, cell.basis) for cell in cells}
    rows = [
        [
            join([links.to_issue(row.key), clipped(row.title, 80)], " "),
            *(marks.get((*row.key, release)) for release in listing.ladder),
        ]
        for row in listing.rows
    ]
    entries = [*((state, RateBasis.MEASURED) for state in _MARKS), (ReleaseState.FIXED, RateBasis.INFERRED)]
    legend = [
        html("<span>{} {}</span>", _mark(state, basis), spoken(state if basis == RateBasis.MEASURED else basis))
        for state, basis in entries
    ]
    unknown = html("<span>{} unknown</span>", _mark(ReleaseState.UNKNOWN, RateBasis.UNKNOWN))
    draw(
        html('<span class="legend">{}{}</span>', join(legend), unknown),
        html('<div class="tight">{}</div>', table(["Issue", *map(short, listing.ladder)], rows)),
    )
    downloads.listing(visit, "decided", listing)
    filters.pager(listing.page, len(listing.keys), size)


def _mark(state: ReleaseState, basis: RateBasis) -> Markup:
    tone, sign = _MARKS.get(state, ("not_run", ""))
    said = state if state == ReleaseState.UNKNOWN else f"{spoken(state)}, {basis}"
    return html('<i class="mark {0} {1}" role="img" title="{2}" aria-label="{2}">{3}</i>', tone, basis, said, sign)
