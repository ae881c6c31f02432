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
    "broken": "#D55E00",
    "broken, inferred": "#EDB184",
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
    for each in releases:
        parts = (
            ("broken", each.broken_measured, ReleaseState.BROKEN, RateBasis.MEASURED),
            ("broken, inferred", each.broken_inferred, ReleaseState.BROKEN, RateBasis.INFERRED),
            ("fixed, inferred", each.fixed_inferred, ReleaseState.FIXED, RateBasis.INFERRED),
            ("fixed", each.fixed_measured, ReleaseState.FIXED, RateBasis.MEASURED),
            ("unaffected", each.unaffected_measured + each.unaffected_inferred, ReleaseState.UNAFFECTED, None),
            ("unknown", each.unknown, ReleaseState.UNKNOWN, None),
        )
        rate = f"fixed by then: {share(each.fixed, each.affected)}"
        for series, issues, state, basis in parts:
            behind = replace(scope, release=each.release, state=state, basis=basis)
            bars.append(Bar(each.release, series, issues, behind, rate))
    _draw("by_release", bars, "Decided issues that are broken or fixed on each torch release", height=320)


def changes(releases: Sequence[ReleaseStats], scope: IssueFilter) -> None:
    bars = [
        Bar(each.release, change, issues, replace(scope, release=each.release, change=change))
        for each in releases
        for change, issues in ((ReleaseChange.FIXED, each.newly_fixed), (ReleaseChange.BROKE, each.newly_broken))
    ]
    _draw("changes", bars, "Issues that each torch release fixed and broke", height=260, stacked=False)


def fix_spans(spans: Sequence[FixSpan], scope: IssueFilter) -> None:
    bars = [Bar(each.span, "fixed", each.issues, replace(scope, span=each.span)) for each in spans]
    _draw("fix_spans", bars, "Fixed issues by the time from report to fix", height=260)


def _draw(key: str, bars: Sequence[Bar], description: str, height: int, stacked: bool = True) -> None:
    series = list(dict.fromkeys(each.series for each in bars))
    values = [
        {
            "place": each.place,
            "series": each.series,
            "rank": series.index(each.series),
            "issues": each.issues,
            "detail": each.detail,
            "address": links.address("issues", links.query_of(each.behind)),
        }
        for each in bars
    ]
    tooltip = [{"field": "place", "title": " "}, {"field": "series", "title": "  "}, {"field": "issues"}]
    most = max((each.issues for each in bars), default=1)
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
                "scale": {"domain": series, "range": [_COLOURS[each] for each in series]},
                "legend": {"title": None, "orient": "top", "symbolType": "square"} if len(series) > 1 else None,
            },
            **({"order": {"field": "rank"}} if stacked else {"xOffset": {"field": "series", "sort": series}}),
            # A plain link. `st.switch_page` makes two entries in the browser's history, so Back would take two presses.
            "href": {"field": "address"},
            "tooltip": tooltip + ([{"field": "detail", "title": "   "}] if any(b.detail for b in bars) else []),
        },
    }
    st.vega_lite_chart(spec=spec, height=height, key=f"chart_{key}", alt=description)
