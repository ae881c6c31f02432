"""The review queue: read proposals one by one, or tick them and approve or reject them in one step."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import streamlit as st

from dashboard import cursor, decisions, downloads, edits, filters, guidance, links, live, queue, rows, ticks
from dashboard.markup import draw, heading, html, join, literal, our_comment, pill, quiet
from dashboard.notices import nothing_swept
from dashboard.views import confirming, issue_proposal, issue_script, issue_tabs, opened
from dashboard.visit import Visit
from dashboard.words import numbers, spoken
from pipeline.actions.background import is_posting, may_have_trouble, posting_status
from pipeline.actions.deciding import preview
from pipeline.actions.drafting import catch_up
from pipeline.actions.record import Distrust, distrust
from pipeline.quantities import counted
from store.browse import IssueFilter, Listed, Listing, PendingProposal, Strength
from store.issues import IssueKey
from store.proposals import Proposal, ProposalKind, State

_EVIDENCE = {Strength.STRONG: "Strong evidence", Strength.DOUBTFUL: "Doubtful evidence"}
_NEW = {"1": "New since yesterday", "3": "New in 3 days", "7": "New in a week"}


def show(visit: Visit) -> None:
    if visit.can_decide:
        catch_up(visit.store, visit.config, visit.now)
    # Read before the rows, so that a proposal which changes in between is refused and never approved unseen.
    offers = visit.browser.offers()
    if not offers and not visit.analytics.groups():
        nothing_swept(visit, "Review")
        return
    heading("Review", "Nothing reaches GitHub until you approve it.")
    distrusted = distrust(visit.store, visit.config)
    with st.container(key="standing"):
        _drop_stale(offers)
        for sentence in distrusted.sentences:
            st.warning(f"{literal(sentence)} “Select all” leaves these out.", icon=":material/thumb_down:")
        _posting(visit)
    if offers:
        _queue(visit, offers, distrusted)
    else:
        st.info("No proposal waits for a decision. A sweep drafts them.", icon=":material/done_all:")
    confirming.open_asked()


def _posting(visit: Visit) -> None:
    if is_running := is_posting(visit.store):
        live.follow(visit)
    elif may_have_trouble(visit.store):
        queue.trouble(posting_status(visit.store, visit.config, visit.now))
    guidance.progress(visit, [])
    queue.lapses(visit)
    queue.reminder(visit, is_running)


def _queue(visit: Visit, offers: Mapping[IssueKey, PendingProposal], distrusted: Distrust) -> None:
    size, chosen = visit.config.dashboard.page_size, links.current_filter()
    filters.filter_bar(visit, chosen, _own_filters)
    keys = visit.browser.current_matches(replace(chosen, status=State.PROPOSED))
    open_key = cursor.place(keys, size)
    page, part = filters.one_page(keys, size)
    listing = replace(visit.browser.listing_of(keys[part]), keys=keys, page=page)
    _toolbar(visit, {key: offers[key] for key in keys if key in offers}, chosen, distrusted, open_key)
    if not keys:
        filters.nothing_matches()
        return
    _rows(visit, listing, chosen, distrusted, open_key)
    filters.pager(page, len(keys), size)
    downloads.listing(visit, "review", listing)


def _own_filters(chosen: IssueFilter) -> None:
    kinds = [kind for kind in ProposalKind if kind != ProposalKind.NOTHING]
    filters.choice(
        "new", "New since", list(_NEW), (chosen.new and str(chosen.new)) or None, lambda days: _NEW.get(days, days)
    )
    filters.choice("proposal", "Proposal", kinds, chosen.proposal, spoken)
    filters.choice("evidence", "Evidence", list(Strength), chosen.evidence, lambda option: _EVIDENCE[Strength(option)])


def _drop_stale(offers: Mapping[IssueKey, PendingProposal]) -> None:
    selected = decisions.selection()
    stale = [key for key, ticket in selected.items() if key not in offers or offers[key].ticket != ticket]
    for key in stale:
        del selected[key]
    if stale:
        st.warning(f"No longer selected, since edited, decided or drafted anew after your tick: {numbers(stale)}.")


def _toolbar(
    visit: Visit,
    matching: Mapping[IssueKey, PendingProposal],
    chosen: IssueFilter,
    distrusted: Distrust,
    open_key: IssueKey | None,
) -> None:
    selected, skipped = decisions.selection(), cursor.skipped()
    strong = {
        key: offer.ticket
        for key, offer in matching.items()
        if offer.preselected and offer.ticket.id not in distrusted.reasons and key not in skipped
    }
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="toolbar"):
        if visit.can_decide:
            st.button(
                f"Select all {len(strong):,} with strong evidence",
                key="select_all",
                icon=":material/select_all:",
                disabled=strong.keys() <= selected.keys(),
                on_click=selected.update,
                args=(strong,),
            )
            st.button("Clear", key="clear", type="tertiary", disabled=not selected, on_click=selected.clear)
        hidden = len(selected.keys() - matching.keys())
        said = [
            counted(len(matching), "proposal"),
            selected and html("<b>{:,} selected</b>", len(selected)),
            hidden and f"{hidden:,} of them outside this filter",
        ]
        draw(html('<span class="quiet" style="margin-left:0.75rem">{}</span>', join(said, " · ")))
        _steps(list(matching), open_key)
        if not visit.can_decide:
            return
        settings = visit.config.dashboard
        if len(selected) >= settings.audit_from:
            label = f"Audit {min(settings.audit_size, len(selected))} at random"
            st.button(label, key="audit", icon=":material/shuffle:", on_click=_audit, args=(visit, list(selected)))
        st.button("Reject…", key="reject", disabled=not selected, on_click=_ask_to_reject, args=(visit,))
        st.button(
            "Approve…", key="approve", type="primary", disabled=not selected, on_click=_ask_to_approve, args=(visit,)
        )
    if chosen.only:
        st.info("This is a random sample of your selection. If one is wrong, untick it, and doubt the others like it.")


def _ask_to_approve(visit: Visit) -> None:
    if selected := dict(decisions.selection()):
        confirming.ask(confirming.confirm_approval, visit, selected, lambda: _audit(visit, list(selected)))


def _ask_to_reject(visit: Visit) -> None:
    if selected := dict(decisions.selection()):
        confirming.ask(confirming.confirm_rejection, visit, selected)


def _steps(keys: Sequence[IssueKey], open_key: IssueKey | None) -> None:
    for label, shortcut, step in (("Previous", "K", -1), ("Next", "J", 1)):
        if open_key or step > 0:
            label = label if open_key else "Read one by one"
            name, disabled = "next" if step > 0 else "previous", not cursor.beside(keys, open_key, step)
            st.button(label, name, disabled=disabled, on_click=cursor.step, args=(step,), **confirming.key(shortcut))


def _audit(visit: Visit, keys: Iterable[IssueKey]) -> None:
    numbers = sorted({key.number for key in keys})
    sample = random.sample(numbers, min(visit.config.dashboard.audit_size, len(numbers)))
    st.query_params.from_dict(links.query_of(IssueFilter(only=tuple(sample))))


def _rows(visit: Visit, listing: Listing, chosen: IssueFilter, distrusted: Distrust, open_key: IssueKey | None) -> None:
    stored = distrusted.applied_to(visit.store.proposals.get([row.key for row in listing.rows]))
    proposals = {proposal.key: proposal for proposal in stored}
    context = links.query_of(replace(chosen, status=State.PROPOSED))
    with st.container(gap=None):
        for row in listing.rows:
            is_open = row.key == open_key
            with rows.row_frame(f"open_{row.key}" if is_open else row.key):
                if visit.can_decide:
                    ticks.box(proposals[row.key])
                if is_open:
                    _open_row(visit, row, context)
                else:
                    _closed_row(visit, row, proposals[row.key], listing.ladder, context, with_comment=bool(chosen.only))
    draw(rows.legend())


def _closed_row(
    visit: Visit, row: Listed, stored: Proposal, ladder: Sequence[str], context: links.Query, *, with_comment: bool
) -> None:
    proposal = edits.applied(stored)
    text = preview(proposal, visit.config, visit.name or "a maintainer") if with_comment else None
    comment = text and html('<div class="post"><header>{}</header>{}</div>', quiet("Comment"), our_comment(text))
    marks = join([decisions.edit_pills(stored), row.key in cursor.skipped() and pill("skipped")], " ")
    doubt = proposal.why and html('<span class="doubt">{}</span>', proposal.why)
    aside = join([decisions.action_pills(proposal), marks and html("<span>{}</span>", marks), doubt])
    rows.row_body(row, ladder, context, aside, comment)
    icon = ":material/expand_more:"
    st.button("Evidence", f"show_{row.key}", icon=icon, type="tertiary", on_click=cursor.open_row, args=(row.key,))


def _open_row(visit: Visit, row: Listed, context: links.Query) -> None:
    [issue] = visit.store.issues.get([row.key])
    if not (read := opened.read(visit, issue)):
        return
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            links.issue_link(row.key, row.title, context)
            icon = ":material/expand_less:"
            st.button("Fold", f"fold_{row.key}", icon=icon, type="tertiary", on_click=cursor.open_row, args=(None,))
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            draw(issue_tabs.verdict(visit, read))
            issue_proposal.buttons(visit, read)
            if visit.can_decide:
                st.button("Skip", f"pass_{row.key}", on_click=_skip, args=(row.key,), **confirming.key("S"))
        with st.container(key="open_standing", gap="xsmall"):
            issue_proposal.status(visit, read)
            issue_script.warn_of_discounted_edit(visit, read)
        issue_tabs.show(visit, read)
    cursor.scroll_to(row.key)


def _skip(key: IssueKey) -> None:
    decisions.selection().pop(key, None)
    cursor.skip(key)
