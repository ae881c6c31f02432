"""An issue as a row of a list: its title, verdict, errors and release strip."""

from collections.abc import Mapping, Sequence

import streamlit as st
from markupsafe import Markup

from dashboard import links
from dashboard.markup import clipped, draw, html, join, pill, quiet
from dashboard.visit import Visit
from dashboard.words import spoken, verdict_pill
from store.browse import Listed, Listing
from store.findings import Outcome, Verdict
from store.issues import IssueKey

# A sign for each outcome, so that colour is never the only cue.
_SIGNS = {Outcome.BUG: "✕", Outcome.OTHER_FAILURE: "!", Outcome.PASS: "✓", Outcome.CANNOT_RUN: "/", None: ""}
_MOST_LABELS = 4
_LONGEST_ERROR = 300


def outcome_mark(outcome: Outcome | None) -> Markup:
    return html('<i class="mark {}">{}</i>', outcome or "not_run", _SIGNS[outcome])


def short(release: str) -> str:
    return ".".join(release.split(".")[:2])


def strip(outcomes: Mapping[str, Outcome], ladder: Sequence[str]) -> Markup:
    """How the script ended on each release, oldest first."""
    cells = []
    for release in ladder if outcomes else ():
        outcome = outcomes.get(release)
        said = f"{release}: {spoken(outcome or 'not_run')}"
        template = '<span role="img" title="{0}" aria-label="{0}">{1}<small>{2}</small></span>'
        cells.append(html(template, said, outcome_mark(outcome), short(release)))
    return html('<span class="strip">{}</span>', join(cells))


def legend() -> Markup:
    entries = (html("<span>{} {}</span>", outcome_mark(sign), spoken(sign or "not_run")) for sign in _SIGNS)
    return html('<span class="legend">{}</span>', join(entries))


def errors(reported: str | None, observed: str | None, length: int = _LONGEST_ERROR) -> Markup:
    """The error in the report beside the one that we saw."""

    def side(name: str, error: str | None, absent: str) -> Markup:
        text = html('<code title="{0}">{0}</code>', clipped(error, length)) if error else quiet(absent)
        return html("<div><small>{}</small>{}</div>", name, text)

    if not reported and not observed:
        return Markup()
    sides = side("Reported", reported, "no error quoted"), side("Observed", observed, "none")
    return html('<div class="errors">{}{}</div>', *sides)


def label_pills(labels: Sequence[str], most: int = _MOST_LABELS) -> Markup:
    more = quiet(f"+{len(labels) - most}") if len(labels) > most else ""
    return join([*(pill(clipped(label, 40), "label") for label in labels[:most]), more], " ")


def row_body(
    row: Listed, ladder: Sequence[str], context: links.Query | None, action: object = None, below: object = None
) -> None:
    with st.container(gap=None):
        links.issue_link(row.key, row.title, context)
        marks = [verdict_pill(row.verdict, row.strong), row.closed and pill("closed"), clipped(row.reason, 300)]
        if row.latest != row.verdict and not (row.closed and row.latest == Verdict.NOT_ACTIONABLE):
            marks.append(quiet(f"Its latest sweep says: {spoken(row.latest)}."))
        about = [label_pills(row.labels), row.created_at and quiet(f"opened {row.created_at:%Y-%m-%d}")]
        template = '<div class="row"><div><p>{}</p>{}<p>{}</p>{}</div><aside>{}{}</aside></div>'
        seen = errors(row.reported_error, row.observed_error) if row.outcomes else ""
        draw(
            html(
                template,
                join(marks, " "),
                seen,
                join(about, " "),
                below or "",
                strip(row.outcomes, ladder),
                action or "",
            )
        )


def row_frame(key: object) -> "st.delta_generator.DeltaGenerator":
    return st.container(horizontal=True, wrap=False, gap="xsmall", key=f"row_{key}")


def draw_rows(listing: Listing, context: links.Query | None = None) -> None:
    with st.container(gap=None):
        for row in listing.rows:
            with row_frame(row.key):
                row_body(row, listing.ladder, context)


def issue_rows(visit: Visit, keys: Sequence[IssueKey], *, counted: bool = False) -> None:
    draw_rows(visit.browser.listing_of(keys, counted=counted))
