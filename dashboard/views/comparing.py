"""Any two builds side by side, as `torchscrub check` compares them."""

import streamlit as st
from markupsafe import Markup
from packaging.version import Version

from dashboard import background, filters, links, live
from dashboard.markup import clipped, draw, html, join, quiet, table
from dashboard.visit import Visit
from dashboard.words import when
from pipeline.environments.installer import Installer, release_of
from pipeline.reports.checks import sections, summary
from store.analytics_records import EVERYTHING, Group
from store.browse import IssueFilter
from store.checks import Check

_MOST_ROWS = 50
_LAST_SWEEP = "the latest sweep"


def show(visit: Visit, group: Group) -> None:
    job = next(iter(background.jobs(visit.site, "check")), None)
    is_running = bool(job and job.running)  # asked first, so that one that ends meanwhile is not taken for failed
    pairs, runnable = visit.store.checks.pairs(), _runnable(visit)
    bases = list(dict.fromkeys([*runnable, *(base or _LAST_SWEEP for base, _ in pairs)]))
    builds = list(dict.fromkeys([*runnable, *(build for _, build in pairs)]))
    if not builds:
        return
    usual = (pairs[0][0] or _LAST_SWEEP, pairs[0][1]) if pairs else (bases[:2][-1], builds[0])
    caption = "Every proven script runs on both, and a new process confirms each difference."
    if group != EVERYTHING:
        caption += " A comparison runs the scripts of all issues. Below is the part about the chosen group."
    with st.card("Compare two builds", caption=caption):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            base, build = _choose("Base", bases, usual[0]), _choose("Build", builds, usual[1])
            if visit.can_decide:
                is_possible = base != build and {base, build} <= set(runnable) and not is_running
                st.button(
                    "Compare", on_click=background.start_check, args=(visit.site, base, build), disabled=not is_possible
                )
        if is_running:
            st.caption("A comparison is running.")
            live.follow(visit)
        elif job and job.failed and not _left_result(job, visit, pairs):
            st.markdown("The last comparison failed:")
            st.code(job.output(), language=None, wrap_lines=True)
        if found := visit.store.checks.get("" if base == _LAST_SWEEP else base, build):
            check, at = found
            if group != EVERYTHING:
                check = check.among(set(visit.browser.listing(IssueFilter.of(group), 1, 1).keys))
            draw(html("<p>{} {}</p>", " ".join([summary(check), *check.notes]), quiet(when(at))), _lists(check))
        else:
            draw(quiet("These two have not been compared yet."))


def _left_result(job: background.BackgroundJob, visit: Visit, pairs: list[tuple[str, str]]) -> bool:
    """Its exit code cannot tell, since that is 1 also when the build breaks something."""
    latest = visit.store.checks.get(*pairs[0]) if pairs else None
    return bool(latest and latest[1] >= job.started_at)


def _runnable(visit: Visit) -> list[str]:
    """The builds that sweeps have used, and those that were installed since, the newest first."""
    used = {environment.release for environment in visit.store.runs.environments() if not environment.packages}
    installed = {release_of(built.name) for built in Installer(visit.config).installed()}
    return sorted(used | installed, key=Version, reverse=True)


def _choose(label: str, names: list[str], usual: str) -> str:
    asked = st.query_params.get(label.lower(), "")
    chosen: str = st.selectbox(
        label, names, width=260, **filters.bound(label.lower(), asked if asked in names else usual)
    )
    return chosen


def _lists(check: Check) -> Markup:
    parts = []
    for _, heading, listed in sections(check):
        rows = [
            [links.to_issue(issue.key), clipped(issue.title, 90), clipped(issue.was, 120), clipped(issue.now, 120)]
            for issue in listed[:_MOST_ROWS]
        ]
        parts.append(table([f"{heading} ({len(listed):,})", "", "Was", "Now"], rows))
        if len(listed) > _MOST_ROWS:
            parts.append(quiet(f"These are the first {_MOST_ROWS}. The command torchscrub check lists all."))
    return join(parts)
