"""How many issues are fixed, reproduce or are blocked, by label, age and symptom."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import streamlit as st
from markupsafe import Markup

from dashboard import downloads, filters, links, notices
from dashboard.markup import bar, draw, heading, html, join, link, quiet, table
from dashboard.rows import short
from dashboard.tables import count_link
from dashboard.views import diagnoses
from dashboard.views.releases import group_name
from dashboard.visit import Visit
from dashboard.words import spoken
from pipeline.stats import date_releases, share
from store.analytics_records import Dimension, GroupBlocker, GroupStats, ReleaseState, ReleaseStats
from store.browse import IssueFilter
from store.findings import Verdict

Blockers = Mapping[str, Sequence[GroupBlocker]]  # by the name of the group, the largest first

_MOST_BLOCKERS = 4
_LONGEST_SEARCH = 200
_OF_DIAGNOSES = {"layer": diagnoses.layers, "duplicates": diagnoses.duplicates}


def show(visit: Visit) -> None:
    if not (known := visit.analytics.groups()):
        notices.nothing_swept(visit, "Groups")
        return
    heading("Groups", "The backlog by label, age, symptom, layer and shared bug.")
    dimensions = [dimension.value for dimension in Dimension if dimension != Dimension.ALL]
    filled = next((name for name in dimensions if any(group.dimension == name for group in known)), dimensions[0])
    with st.container(horizontal=True, gap="xsmall"):
        asked = filters.section("by", dict.fromkeys([*dimensions, *_OF_DIAGNOSES]), filled)
        search = "" if asked in _OF_DIAGNOSES else _search_box()
    if asked in _OF_DIAGNOSES:
        _OF_DIAGNOSES[asked](visit)
    else:
        _breakdown(visit, Dimension(asked), search)


def _search_box() -> str:
    search = st.query_params.get("search", "")[:_LONGEST_SEARCH]
    st.text_input(
        "Search",
        placeholder="Search the groups",
        max_chars=_LONGEST_SEARCH,
        icon=":material/search:",
        label_visibility="collapsed",
        **filters.bound("search", search),
    )
    return search


def _breakdown(visit: Visit, asked: Dimension, search: str) -> None:
    date_releases(visit.store)
    breakdown = visit.analytics.breakdown(asked)
    if not breakdown.groups:
        st.info(f"No issue has a {asked}." if asked == Dimension.SYMPTOM else f"No issue has a `{asked}:` label.")
        return
    words = spoken(search).casefold().split()
    found = [group for group in breakdown.groups if all(word in spoken(group.name).casefold() for word in words)]
    if not found:
        filters.nothing_matches()
        return
    breakdown = replace(breakdown, groups=found)
    size = visit.config.dashboard.page_size
    page, part = filters.one_page(breakdown.groups, size)
    groups = breakdown.groups[part]
    blockers = defaultdict(list)
    for blocker in breakdown.blockers:
        blockers[blocker.name].append(blocker)
    with st.card(
        "Today", caption="The first four figures add up to all of its issues. A group's name opens its releases."
    ):
        draw(_totals(groups, blockers, asked.capitalize()))
        _download(breakdown.groups, blockers, asked)
    if blocked := [group for group in groups if blockers[group.name]]:
        with st.card("What is blocked", caption="Actionable issues that are not decided, by what they wait for."):
            draw(_blocked(blocked, blockers))
    if decided := [group for group in groups if group.decided]:
        caption = "Fixed, of those known to have had the bug by then. Blue is mostly fixed, orange mostly reproduces."
        with st.card("Release by release", caption=caption):
            draw(_rates(decided, breakdown.releases))
    filters.pager(page, len(breakdown.groups), size)


def _name(group: GroupStats) -> Markup | str:
    name = spoken(group.name) if group.dimension == Dimension.SYMPTOM else group.name
    return link(name, links.address("releases", {"group": group_name(group.group)})) if group.decided else name


def _all_blocked(group: GroupStats, blockers: Sequence[GroupBlocker]) -> Markup:
    behind = replace(IssueFilter.of(group.group), verdict=tuple(blocker.verdict for blocker in blockers))
    return count_link(sum(blocker.issues for blocker in blockers), behind)


def _blocked(groups: Sequence[GroupStats], blockers: Blockers) -> Markup:
    def line(group: GroupStats) -> list[object]:
        scope, found = IssueFilter.of(group.group), blockers[group.name]
        parts = [
            links.to_issues(f"{blocker.issues:,} {spoken(blocker.verdict)}", replace(scope, verdict=(blocker.verdict,)))
            for blocker in found[:_MOST_BLOCKERS]
        ]
        if rest := found[_MOST_BLOCKERS:]:
            parts.append(html("{} others", _all_blocked(group, rest)))
        return [_name(group), join(parts, " · "), _all_blocked(group, found)]

    return table([], map(line, groups), figures=[2])


def _download(groups: Sequence[GroupStats], blockers: Blockers, dimension: Dimension) -> None:
    figures = ("issues", "fixed", "broken", "regressed", "median_days_to_fix")
    verdicts = sorted({blocker.verdict for found in blockers.values() for blocker in found})

    def line(group: GroupStats) -> list[object]:
        counts = {blocker.verdict: blocker.issues for blocker in blockers[group.name]}
        blocked = [counts.get(verdict, 0) for verdict in verdicts]
        rest = _not_actionable(group, blockers[group.name])
        return [group.name, *(getattr(group, figure) for figure in figures), rest, sum(blocked), *blocked]

    columns = [dimension, *figures, "not_actionable", "blocked", *verdicts]
    downloads.figures(f"groups-by-{dimension}", columns, map(line, groups))


def _totals(groups: Sequence[GroupStats], blockers: Blockers, title: str) -> Markup:
    most = max(group.decided for group in groups) or 1

    def line(stats: GroupStats) -> list[object]:
        scope = IssueFilter.of(stats.group)
        days = stats.median_days_to_fix
        return [
            _name(stats),
            bar((stats.fixed / most, "fixed"), (stats.broken / most, "broken")),
            count_link(stats.fixed, replace(scope, verdict=(Verdict.FIXED,))),
            count_link(stats.broken, replace(scope, verdict=(Verdict.REPRODUCES, Verdict.FLAKY))),
            _all_blocked(stats, blockers[stats.name]),
            count_link(_not_actionable(stats, blockers[stats.name]), replace(scope, verdict=(Verdict.NOT_ACTIONABLE,))),
            html("<b>{}</b>", count_link(stats.issues, scope)),
            share(stats.fixed, stats.decided),
            count_link(stats.regressed, replace(scope, regressed=True)),
            quiet("-") if days is None else html("{:,.0f} days {}", days, quiet(f"over {stats.timed_fixes:,}")),
        ]

    headers = [title, "", "Fixed", "Reproduces", "Blocked", "Not actionable", "All issues"]
    headers += ["Fixed rate", "Came back", "Median time to fix"]
    return html('<div class="funnel groups">{}</div>', table(headers, map(line, groups), figures=range(2, 10)))


def _not_actionable(group: GroupStats, blockers: Sequence[GroupBlocker]) -> int:
    return group.issues - group.decided - sum(blocker.issues for blocker in blockers)


def _rates(groups: Sequence[GroupStats], releases: Sequence[ReleaseStats]) -> Markup:
    ladder = list(dict.fromkeys(release.release for release in releases))
    cells = {(release.name, release.release): release for release in releases}
    rows = [[_name(group), *(_rate(group, cells.get((group.name, name))) for name in ladder)] for group in groups]
    return html('<div class="tight">{}</div>', table(["", *map(short, ladder)], rows))


def _rate(group: GroupStats, cell: ReleaseStats | None) -> Markup:
    if not cell or cell.fixed_rate is None:
        return quiet("-")
    tone, lean = ("fixed" if cell.fixed_rate > 0.5 else "broken"), abs(cell.fixed_rate - 0.5)
    behind = replace(
        IssueFilter.of(group.group),
        release=cell.release,
        state=ReleaseState.FIXED if cell.fixed else ReleaseState.BROKEN,
    )
    return html(
        '<a class="rate" style="background:color-mix(in srgb, var(--{}) {:.0%}, var(--wash))" href="{}" '
        'target="_self" title="{}">{:,}/{:,}</a>',
        *(tone, lean, links.address("issues", links.query_of(behind))),
        *(f"{cell.release}: {share(cell.fixed, cell.affected)} fixed", cell.fixed, cell.affected),
    )
