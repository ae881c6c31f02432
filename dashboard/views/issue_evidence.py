"""All that a verdict rests on, on one screen: the script, its runs on two releases, the report, and the checklist."""

from collections.abc import Sequence
from functools import partial

import streamlit as st
from markupsafe import Markup

from dashboard import guidance, links, listings, rows
from dashboard.markup import clipped, draw, facts, html, join, literal, prose, quiet, with_code
from dashboard.views import issue_builds
from dashboard.views.opened import OpenedIssue
from dashboard.visit import Visit
from dashboard.words import spoken
from pipeline.reports import fixer_files
from pipeline.reports.card import card
from pipeline.reports.checklist import Weight, checklist
from pipeline.reports.overruling import on_offer
from pipeline.reports.quoting import Quote, quotes
from pipeline.reports.side_by_side import ReleaseOutput, SideBySide, side_by_side
from store.findings import Finding, Outcome, Verdict
from store.issues import IssueKey
from store.overrulings import Judgement, Overruling
from store.questions import Answer

_SIGNS = {Weight.FOR: "✓", Weight.AGAINST: "✕", Weight.REMARK: "•"}
_BUTTONS = {
    Judgement.RIGHT: "Mark as right",
    Judgement.BUG: "Mark as the bug",
    Judgement.EXPECTED: "Mark as expected",
}
_EFFECTS = {
    Judgement.RIGHT: "Sweeps take this output for correct, and the other for the bug.",
    Judgement.BUG: "Sweeps take this output for the reported bug.",
    Judgement.EXPECTED: "Sweeps leave the issue alone, as no bug.",
}


def show(visit: Visit, opened: OpenedIssue) -> None:
    finding, text_match = opened.shown, visit.config.verdict.text_match
    compared = side_by_side(visit.store, finding, text_match)
    may_rule = visit.can_decide and not opened.issue.closed
    offers = on_offer(finding, compared, visit.name, text_match) if may_rule else []
    left, right = st.columns(2)
    with left.container(gap="xsmall"):
        draw(_script(compared) if compared else _whole_report(opened))
        _diagnosis(visit, opened)
        draw(html('<div class="stack small">{}{}</div>', _facts(finding), issue_builds.beside(visit, finding)))
    with right.container(gap="xsmall"):
        for side in compared.sides if compared else ():
            _side(visit, opened, side, compared.sides if compared else (), offers)
        if not (compared and compared.sides) and finding.measured.releases:
            draw(rows.errors(finding.reported.error, finding.measured.observed_error, length=600))
        if compared:
            draw(_quotes(opened, compared))
        draw(_checklist(visit, opened))
        if may_rule:
            _rulings(visit, opened, offers)


def _titled(title: str, remark: object, body: Markup) -> Markup:
    return html('<section class="part"><h4>{} {}</h4>{}</section>', title, quiet(remark), body)


def _script(compared: SideBySide) -> Markup:
    repro = compared.repro
    remark = " ".join([f"from {repro.origin.label}.", *(repair.note for repair in repro.repairs)])
    return _titled(
        "The script", clipped(remark, 200), listings.script(repro.script, compared.deciding, compared.callers)
    )


def _side(
    visit: Visit, opened: OpenedIssue, side: ReleaseOutput, sides: Sequence[ReleaseOutput], offers: Sequence[Overruling]
) -> None:
    other = next((other.lines for other in sides if other is not side), None)
    is_current = side.release == opened.shown.measured.current
    is_repeat = other == side.lines and not is_current
    remark = "current" if is_current else f"the same as on {sides[-1].release}" * is_repeat
    outcome = side.outcome and html("{} {}", rows.outcome_mark(side.outcome), spoken(side.outcome))
    tone = {Outcome.BUG: "wrong", Outcome.PASS: "right"}.get(side.outcome or Outcome.CANNOT_RUN, "")
    with st.container(gap=None, key=f"side_{sides.index(side)}"):
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            draw(html("<h4>torch {} &nbsp;{} &nbsp;{}</h4>", side.release, outcome or "", quiet(remark)))
            for offer in offers:
                if offer.release == side.release:
                    _offer(visit, opened, offer)
        if not is_repeat:
            draw(listings.output(side.lines, other, tone))


def _offer(visit: Visit, opened: OpenedIssue, offer: Overruling) -> None:
    standing = opened.guidance.overruling
    if not standing or (standing.judgement, standing.release) != (offer.judgement, offer.release):
        answer = Answer.overruling(opened.key, opened.guidance.revision, offer)
        name = f"{offer.judgement}_{offer.release}"
        _ruling_button(visit, opened, _BUTTONS[offer.judgement], name, answer, _EFFECTS[offer.judgement])


def _ruling_button(visit: Visit, opened: OpenedIssue, label: str, name: str, answer: Answer, effect: str) -> None:
    st.button(
        label,
        f"rule_{name}_{opened.key}_{answer.revision}",
        help=effect,
        disabled=opened.is_swept,
        on_click=guidance.give,
        args=(visit, [answer]),
    )


def _rulings(visit: Visit, opened: OpenedIssue, offers: Sequence[Overruling]) -> None:
    """Those about the whole issue, and the way back from any."""
    key, given, finding = opened.key, opened.guidance, opened.shown
    is_called_duplicate = finding.blocked.duplicate_of or (finding.diagnosis and finding.diagnosis.duplicate_of)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="rulings"):
        for offer in offers:
            if offer.judgement == Judgement.EXPECTED:
                _offer(visit, opened, offer)
        if not given.not_duplicate and (is_called_duplicate or "duplicate" in opened.issue.labels):
            answer = Answer.not_duplicate(key, given.revision, True)
            effect = "Sweeps treat it as its own bug."
            _ruling_button(visit, opened, "Mark as no duplicate", "distinct", answer, effect)
        back = "Sweeps go by their own reading again."
        if given.overruling:
            label = f"Take back {literal(f'“{given.overruling}”')}"
            _ruling_button(visit, opened, label, "clear", Answer.overruling(key, given.revision, None), back)
        if given.not_duplicate:
            answer = Answer.not_duplicate(key, given.revision, False)
            _ruling_button(visit, opened, "Take back “it is no duplicate”", "clear_distinct", answer, back)


def _whole_report(opened: OpenedIssue) -> Markup:
    body = html('<div class="post">{}</div>', prose(opened.issue.body or "*No text.*", opened.issue))
    return _titled("The report", "has no script that stands alone.", body)


def _quotes(opened: OpenedIssue, compared: SideBySide) -> Markup:
    found = quotes(opened.issue, compared.repro.script, [line.text for side in compared.sides for line in side.lines])
    body = join(map(_quote, found)) or quiet("It has no words beside its title and its code.")
    release = opened.shown.reported.release
    return _titled("The report", f"on torch {release}" if release else "", html("<blockquote>{}</blockquote>", body))


def _quote(quote: Quote) -> Markup:
    if quote.is_output:
        return html('<p>{} <code class="pasted">{}</code></p>', with_code(quote.intro), quote.text)
    return html("<p>{}</p>", with_code(quote.text))


def _checklist(visit: Visit, opened: OpenedIssue) -> Markup:
    finding = opened.shown
    reasons = checklist(finding, opened.issue, opened.proposal, visit.config, visit.now.date())
    item = '<li class="{0}"><i role="img" aria-label="{0}">{1}</i><span>{2}</span></li>'
    items = [html(item, reason.weight, _SIGNS[reason.weight], with_code(reason.text)) for reason in reasons]
    closes = finding.verdict == Verdict.FIXED or (opened.proposal and opened.proposal.offered_close)
    title = "For and against closing" if closes else "For and against" if finding.verdict.decided else "Notes"
    return _titled(title, "", html('<ul class="checklist">{}</ul>', join(items))) if items else Markup()


def _diagnosis(visit: Visit, opened: OpenedIssue) -> None:
    finding = opened.shown
    if not finding.verdict.still_broken:
        return
    lines = card(finding)
    others = finding.diagnosis.duplicates if finding.diagnosis else ()
    pairs: list[tuple[str, object]] = [(line.label, with_code(line.text)) for line in lines]
    titles = [html("{} {}", links.to_issue(IssueKey(opened.key.repo, one.number)), one.title) for one in others[:8]]
    pairs.append(("Compare with", join(titles, Markup("<br>"))))
    with st.container(gap=None, key="diagnosis"):
        if lines:
            draw(_titled("Diagnosis", "", facts(pairs)))
        if visit.can_decide and finding.repro:
            st.download_button(
                "Download what a fixer starts from",
                partial(fixer_files.as_zip, visit.store, visit.config, opened.key),
                f"issue_{finding.number}.zip",
                "application/zip",
                key=f"fixer_{opened.key}",
                help="A failing test, the script, and the compiler's graphs and trace. Making it can take a minute.",
                on_click="ignore",
                type="tertiary",
                icon=":material/folder_zip:",
            )


def _facts(finding: Finding) -> Markup:
    reported, blocked = finding.reported, finding.blocked
    setting = [reported.release and f"torch {reported.release}", reported.device]
    conditions = join(html("<li>{}</li>", with_code(phrase)) for phrase in finding.reduced.conditions)
    return facts(
        [
            ("Symptom", finding.symptom and spoken(finding.symptom.kind)),
            ("Reported on", join([*setting, reported.python and f"Python {reported.python}"], ", ")),
            ("Introduced in", not finding.verdict.still_broken and finding.span.introduced_in),
            ("Only when", conditions and html("<ul>{}</ul>", conditions)),
            ("Needs", join(blocked.needs, ", ")),
            ("Duplicate of", blocked.duplicate_of and links.to_issue(IssueKey(finding.repo, blocked.duplicate_of))),
        ]
    )
