"""Vega-Lite charts. Each bar carries a filter, and a click on it opens those issues."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import streamlit as st

from dashboard import links
from pipeline.stats import share
from store.analytics_records import FixSpan, RateBasis, ReleaseChange, ReleaseState, ReleaseStats
from store.browse import IssueFilter

# Okabe and Ito's blue and vermilion stay apart under every kind of colour blindness. Inferred is the paler tint.
_COLOURS = {
    "reproduces": "#D55E00",
    "reproduces, inferred": "#EDB184",
    "fixed, inferred": "#8CC3E3",
    "fixed": "#0072B2",
    "unaffected": "#A6ABB3",
    "unknown": "#A6ABB340",
    "broke": "#D55E00",
}


@dataclass(frozen=True)
class Bar:
    place: str
    series: str
    issues: int
    behind: IssueFilter
    detail: str = ""


def by_release(releases: Sequence[ReleaseStats], scope: IssueFilter) -> None:
    bars = []
    for release in releases:
        parts = (
            ("reproduces", release.broken_measured, ReleaseState.BROKEN, RateBasis.MEASURED),
            ("reproduces, inferred", release.broken_inferred, ReleaseState.BROKEN, RateBasis.INFERRED),
            ("fixed, inferred", release.fixed_inferred, ReleaseState.FIXED, RateBasis.INFERRED),
            ("fixed", release.fixed_measured, ReleaseState.FIXED, RateBasis.MEASURED),
            ("unaffected", release.unaffected_measured + release.unaffected_inferred, ReleaseState.UNAFFECTED, None),
            ("unknown", release.unknown, ReleaseState.UNKNOWN, None),
        )
        rate = f"fixed by then: {share(release.fixed, release.affected)}"
        for series, issues, state, basis in parts:
            behind = replace(scope, release=release.release, state=state, basis=basis)
            bars.append(Bar(release.release, series, issues, behind, rate))
    _draw("by_release", bars, "Decided issues that reproduce or are fixed on each torch release", height=320)


def changes(releases: Sequence[ReleaseStats], scope: IssueFilter) -> None:
    bars = [
        Bar(release.release, change, issues, replace(scope, release=release.release, change=change))
        for release in releases
        for change, issues in ((ReleaseChange.FIXED, release.newly_fixed), (ReleaseChange.BROKE, release.newly_broken))
    ]
    _draw("changes", bars, "Issues that each torch release fixed and broke", height=260, stacked=False)


def fix_spans(spans: Sequence[FixSpan], scope: IssueFilter) -> None:
    bars = [Bar(span.span, "fixed", span.issues, replace(scope, span=span.span)) for span in spans]
    _draw("fix_spans", bars, "Fixed issues by the time from report to fix", height=260)


def _draw(key: str, bars: Sequence[Bar], description: str, height: int, stacked: bool = True) -> None:
    series = list(dict.fromkeys(bar.series for bar in bars))
    values = [
        {
            "place": bar.place,
            "series": bar.series,
            "rank": series.index(bar.series),
            "issues": bar.issues,
            "detail": bar.detail,
            "address": links.address("issues", links.query_of(bar.behind)),
        }
        for bar in bars
    ]
    tooltip = [{"field": "place", "title": " "}, {"field": "series", "title": "  "}, {"field": "issues"}]
    most = max((bar.issues for bar in bars), default=1)
    spec = {
        "data": {"values": values},
        "mark": {"type": "bar", "cursor": "pointer"},
        "encoding": {
            "x": {
                "field": "place",
                "type": "ordinal",
                "sort": None,
                "title": None,
                "axis": {"labelAngle": 0, "labelOverlap": "parity"},
                "scale": {"paddingInner": 0.3, "paddingOuter": 0.2},
            },
            "y": {
                "field": "issues",
                "type": "quantitative",
                "title": "issues",
                "axis": {"format": ",d", "tickMinStep": 1, "tickCount": min(max(most, 1), 5)},
            },
            "color": {
                "field": "series",
                "type": "nominal",
                "scale": {"domain": series, "range": [_COLOURS[name] for name in series]},
                "legend": {"title": None, "orient": "top", "symbolType": "square"} if len(series) > 1 else None,
            },
            **({"order": {"field": "rank"}} if stacked else {"xOffset": {"field": "series", "sort": series}}),
            # A plain link. `st.switch_page` makes two entries in the browser's history, so Back would take two presses.
            "href": {"field": "address"},
            "tooltip": tooltip + ([{"field": "detail", "title": "   "}] if any(b.detail for b in bars) else []),
        },
    }
    st.vega_lite_chart(spec=spec, height=height, key=f"chart_{key}", alt=description)
