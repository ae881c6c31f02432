"""The review queue: tick proposals, and approve or reject them in one step."""

import random
from collections.abc import Iterable, Mapping
from dataclasses import replace

import streamlit as st

from dashboard import decisions, downloads, edits, filters, links, rows, ticks
from dashboard.markup import draw, heading, html, join, literal, our_comment, pill, quiet
from dashboard.views.confirming import confirm_approval, confirm_rejection
from dashboard.visit import Visit
from dashboard.words import numbers, spoken
from pipeline.actions.deciding import preview
from pipeline.actions.drafting import catch_up
from pipeline.actions.record import Distrust, distrust
from pipeline.quantities import counted
from store.browse import IssueFilter, Listing, PendingProposal, Strength
from store.issues import IssueKey
from store.proposals import ProposalKind, State

_EVIDENCE = {Strength.STRONG: "Strong evidence", Strength.DOUBTFUL: "Doubtful evidence"}


def show(visit: Visit) -> None:
    heading("Review", "Nothing reaches GitHub until you approve it.")
    size = visit.config.dashboard.page_size
    if visit.can_decide:
        catch_up(visit.store, visit.config, visit.now)
    # Read before the rows, so that a proposal which changes in between is refused and never approved unseen.
    offers = visit.browser.offers()
    distrusted = distrust(visit.store, visit.config)
    with st.container(key="standing"):
        _drop_stale(offers)
        for sentence in distrusted.sentences:
            st.warning(f"{literal(sentence)} “Select all” leaves these out.", icon=":material/thumb_down:")
        decisions.queue_reminder(visit)
    if not offers:
        st.info("No proposal waits for a decision. A sweep drafts them.", icon=":material/done_all:")
        return
    chosen = links.current_filter()
    filters.filter_bar(visit, chosen, _own_filters)
    listing = visit.browser.listing(replace(chosen, status=State.PROPOSED), filters.page_number(), size)
    _toolbar(visit, {key: offers[key] for key in listing.keys if key in offers}, chosen, distrusted)
    if not listing.keys:
        filters.nothing_matches()
        return
    _rows(visit, listing, chosen, distrusted)
    filters.pager(listing.page, len(listing.keys), size)
    downloads.listing(visit, "review", listing)


def _own_filters(chosen: IssueFilter) -> None:
    kinds = [kind for kind in ProposalKind if kind != ProposalKind.NOTHING]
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
    visit: Visit, matching: Mapping[IssueKey, PendingProposal], chosen: IssueFilter, distrusted: Distrust
) -> None:
    selected = decisions.selection()
    strong = {
        key: offer.ticket
        for key, offer in matching.items()
        if offer.preselected and offer.ticket.id not in distrusted.reasons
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
        if not visit.can_decide:
            return
        settings = visit.config.dashboard
        if len(selected) >= settings.audit_from:
            label = f"Audit {min(settings.audit_size, len(selected))} at random"
            st.button(label, key="audit", icon=":material/shuffle:", on_click=_audit, args=(visit, list(selected)))
        rejecting = st.button("Reject…", key="reject", disabled=not selected)
        approving = st.button("Approve…", key="approve", type="primary", disabled=not selected)
    if chosen.only:
        st.info("This is a random sample of your selection. If one is wrong, untick it, and doubt the others like it.")
    if approving and selected:
        confirm_approval(visit, dict(selected), lambda: _audit(visit, list(selected)))
    if rejecting and selected:
        confirm_rejection(visit, dict(selected))


def _audit(visit: Visit, keys: Iterable[IssueKey]) -> None:
    numbers = sorted({key.number for key in keys})
    sample = random.sample(numbers, min(visit.config.dashboard.audit_size, len(numbers)))
    st.query_params.from_dict(links.query_of(IssueFilter(only=tuple(sample))))


def _rows(visit: Visit, listing: Listing, chosen: IssueFilter, distrusted: Distrust) -> None:
    stored = distrusted.applied_to(visit.store.proposals.get([row.key for row in listing.rows]))
    proposals = {proposal.key: edits.applied(proposal) for proposal in stored}
    context = links.query_of(replace(chosen, status=State.PROPOSED))
    with st.container(gap=None):
        for row in listing.rows:
            proposal = proposals[row.key]
            text = preview(proposal, visit.config, visit.name or "a maintainer") if chosen.only else None
            with rows.row_frame(row.key):
                if visit.can_decide:
                    ticks.box(proposal)
                doubt = proposal.why and html('<span class="doubt">{}</span>', proposal.why)
                comment = text and html(
                    '<div class="post"><header>{}</header>{}</div>', quiet("Comment"), our_comment(text)
                )
                unsaved = edits.of(proposal) and html("<span>{}</span>", pill("your unsaved edit", "warn"))
                aside = join([decisions.action_pills(proposal), unsaved, doubt])
                rows.row_body(row, listing.ladder, context, aside, comment)
    draw(rows.legend())
