"""The first page: where the backlog stands, and what to do next."""

import streamlit as st
from markupsafe import Markup

from dashboard import charts, links, notices
from dashboard.links import to_issues
from dashboard.markup import bar, clipped, draw, heading, html, join, quiet, table
from dashboard.tables import changes_table, count_link, record_table, tile
from dashboard.visit import Visit
from dashboard.words import DECIDED, INFERRED, MEANINGS, spoken, when
from pipeline.quantities import counted
from store.analytics import Progress
from store.browse import IssueFilter
from store.findings import Verdict
from store.questions import Topic

_PURPOSE = (
    "torchscrub runs the scripts of PyTorch's issues on real releases, to tell which are fixed and which reproduce."
)
_MOST_ROWS = 8
_NEEDS = {Verdict.NEEDS_PACKAGES: "package", Verdict.NEEDS_HARDWARE: "hardware", Verdict.NO_BASELINE: "torch release"}


def show(visit: Visit) -> None:
    progress = visit.analytics.progress()
    if not progress.funnel[0].issues:
        notices.nothing_swept(visit, "Overview")
        return
    releases = visit.analytics.releases()
    last = next(reversed(visit.store.sweeps.all()), None)
    swept = f" The last sweep began on {when(last.started_at)}." if last else ""
    heading("Overview", f"{_PURPOSE} {counted(progress.funnel[0].issues, 'issue')} in the store.{swept}")
    notices.warn_of_newer_release(visit, releases[-1].release if releases else None)
    _tiles(visit, progress)
    if releases:
        with st.card("Fixed or reproduces, by release", caption=f"Click a bar for its issues. {INFERRED}"):
            charts.by_release(releases, IssueFilter())
    left, right = st.columns(2)
    with left.card("From all issues to decided ones"):
        draw(_funnel(progress))
    with left.card("What would unlock the most"):
        draw(_unlocks(progress))
    with right.card("What blocks the rest"):
        draw(_blockers(progress))
    left, right = st.columns(2)
    with left.card("What the last sweep changed"):
        changes = visit.analytics.changes(last.id) if last else []
        draw(changes_table(changes[:_MOST_ROWS]))
        if len(changes) > _MOST_ROWS:
            st.page_link(links.page("sweeps"), label="All changes")
    with right.card("Our own record"):
        draw(record_table(visit.analytics.track_record()))


def _tiles(visit: Visit, progress: Progress) -> None:
    def listed(chosen: IssueFilter) -> str:
        return links.address("issues", links.query_of(chosen))

    everything, decided = progress.funnel[0].issues, progress.funnel[-1].issues
    fixed, broken = progress.fixed, decided - progress.fixed
    offers = visit.browser.offers().values()
    strong = sum(offer.preselected for offer in offers)
    questions = sum(question.topic not in (Topic.ANSWERED, Topic.SKIPPED) for question in visit.questions.waiting())
    still = IssueFilter(verdict=(Verdict.REPRODUCES, Verdict.FLAKY))
    closed = f", {progress.closed_broken:,} closed" if progress.closed_broken else ""
    tiles = [
        tile("Decided", decided, _of(decided, everything, "issues"), listed(IssueFilter(reached=5))),
        tile("Fixed", fixed, _of(fixed, decided, "decided"), listed(IssueFilter(verdict=(Verdict.FIXED,)))),
        tile("Reproduces", broken, _of(broken, decided, "decided") + closed, listed(still)),
        tile("To review", len(offers), f"{strong:,} with strong evidence", links.address("review", {})),
        tile("Waiting for you", questions, "a sweep cannot answer these", links.address("waiting", {})),
    ]
    draw(html('<div class="tiles">{}</div>', join(tiles)), html('<p class="below">{}</p>', quiet(DECIDED)))


def _of(part: int, whole: int, noun: str) -> str:
    return f"{part / whole:.0%} of {whole:,} {noun}" if whole else f"nothing is {noun} yet"


def _funnel(progress: Progress) -> Markup:
    everything = progress.funnel[0].issues
    rows = [
        [
            stage.name.capitalize(),
            bar((stage.issues / everything, "fixed" if stage is progress.funnel[-1] else "plain")),
            count_link(stage.issues, IssueFilter(reached=stage.stage)),
            quiet(f"{stage.issues / everything:.0%}"),
        ]
        for stage in progress.funnel
    ]
    return html('<div class="funnel">{}</div>', table([], rows, figures=[2, 3]))


def _blockers(progress: Progress) -> Markup:
    issues: dict[Verdict, int] = {}
    for blocker in progress.blockers:
        issues[blocker.verdict] = issues.get(blocker.verdict, 0) + blocker.issues
    rows = [
        [spoken(verdict).capitalize(), quiet(MEANINGS[verdict]), to_issues(count, IssueFilter(verdict=(verdict,)))]
        for verdict, count in sorted(issues.items(), key=lambda item: -item[1])
    ]
    return table([], rows, figures=[2]) if rows else quiet("Nothing: every issue is decided.")


def _unlocks(progress: Progress) -> Markup:
    rows = [
        [
            clipped(unlock.need, 60),
            quiet(_NEEDS.get(unlock.verdict, "")),
            to_issues(unlock.issues, IssueFilter(verdict=(unlock.verdict,), need=unlock.need)),
        ]
        for unlock in progress.unlocks[:_MOST_ROWS]
    ]
    return table([], rows, figures=[2]) if rows else quiet("No issue waits for a package, a release or hardware.")
