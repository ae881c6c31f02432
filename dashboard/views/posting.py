"""What is on its way to GitHub, what failed, and what can be stopped, taken back or undone."""

from collections.abc import Iterator, Sequence

import streamlit as st

from dashboard import decisions, downloads, filters, guidance, links, live, queue, rows
from dashboard.markup import clipped, draw, heading, html, quiet
from dashboard.notices import tell
from dashboard.views import audit, confirming, standing
from dashboard.visit import Visit
from dashboard.words import when
from pipeline.actions import batches
from pipeline.actions.background import Status, posting_status, stop_posting
from pipeline.actions.posting import dry_run
from pipeline.quantities import counted, duration
from pipeline.textfiles import printable
from store.outbox import Batch, Outbox
from store.proposals import QUEUED, State, Ticket

_COLUMNS = ("repo", "number", "state", "actions", "decided_by", "decided_at", "posted_at", "reason", "problem")
_SECTIONS = {
    "queued": QUEUED,
    "failed": (State.FAILED,),
    "lapsed": (State.LAPSED,),
    "posted": (State.POSTED,),
    "undone": (State.UNDONE,),
    "rejected": (State.REJECTED,),
}
_BATCHES, _LOG = "batches", "audit log"


def show(visit: Visit) -> None:
    heading("Posting", "Approved actions go to GitHub one issue at a time, and go on after you close this tab.")
    status = posting_status(visit.store, visit.config, visit.now)
    all_batches = Outbox(visit.store.database).batches()
    counts = {name: sum(status.counts[state] for state in states) for name, states in _SECTIONS.items()}
    with st.container(key="standing"):
        # Also while idle with a queue, since a terminal or another maintainer may begin to post it.
        if status.running or status.queued:
            live.follow(visit, None if status.running else 5 * visit.config.dashboard.refresh_seconds)
            _controls(visit, status)
        queue.trouble(status)
        queue.refused_undos(status.refused_undos)
        guidance.progress(visit, [])
        queue.lapses(visit)
    with st.container(key="last_batch"):
        if all_batches:
            _batch(visit, all_batches[0], "last")
    fallback = next((name for name in ("queued", "failed", "posted", "lapsed") if counts[name]), "queued")
    section = filters.section("show", {**counts, _BATCHES: len(all_batches), _LOG: None}, fallback)
    if section == _LOG:
        audit.show(visit)
    elif section == _BATCHES:
        _batches(visit, all_batches)
    elif counts[section]:
        _section(visit, section, status)
    else:
        st.info(f"Nothing is {section}.", icon=":material/inbox:")
    confirming.open_asked()


def _controls(visit: Visit, status: Status) -> None:
    if visit.can_decide and not status.running and not decisions.can_post():
        st.info(
            "There is no GitHub token, so nothing is posted. Below is what would be sent. To send it, "
            "start the dashboard with GITHUB_TOKEN set, or sign in with `gh auth login`.",
            icon=":material/key_off:",
        )
        return
    # Post and Stop each keep a place of their own, so that a second click on one never lands on the other.
    with st.container(horizontal=True, vertical_alignment="center"):
        if visit.can_decide:
            st.button(
                f"Post {counted(len(status.held), 'proposal')}" if status.held else "Post",
                "post",
                type="primary",
                icon=":material/send:",
                disabled=not status.held or not decisions.can_post(),
                on_click=decisions.start_posting,
                args=(visit, status.held),
            )
        draw(quiet(_doing(status)))
        if visit.can_decide:
            st.button(
                "Stop", "stop", icon=":material/stop:", disabled=not status.sending, on_click=_stop, args=(visit,)
            )
    if status.running:
        st.progress(status.handled / max(1, status.handled + len(status.sending)))
        draw(quiet(clipped(status.message, 300) or "Starting."))


def _doing(status: Status) -> str:
    time = f"at least {duration(status.seconds_left)}"
    if status.running and status.stopped_by:
        return f"{status.stopped_by} stopped it. It ends after the issue in hand."
    if status.running:
        left = f", {time} left within GitHub's limits" if status.seconds_left >= 1 else ""
        return f"Posting: {status.handled:,} done, {len(status.sending):,} to go{left}."
    if status.stopped_by:
        return f"{status.stopped_by} stopped posting. The rest takes {time}."
    is_news = status.left_over and status.message and not status.trouble
    return f"That takes {time}." + f" The last run ended with: {clipped(status.message, 300)}" * bool(is_news)


def _stop(visit: Visit) -> None:
    if stop_posting(visit.store, visit.name):
        tell("info", "Stopping. Nothing is sent after the issue in hand, and the rest stays in the queue.")
    else:
        tell("info", "Posting had ended already.")


def _batches(visit: Visit, all_batches: list[Batch]) -> None:
    if not all_batches:
        st.info("Nothing has been approved yet.", icon=":material/inbox:")
        return
    size = visit.config.dashboard.page_size
    page, part = filters.one_page(all_batches, size)
    with st.container(gap=None):
        for batch in all_batches[part]:
            _batch(visit, batch, "listed")
    filters.pager(page, len(all_batches), size)


def _batch(visit: Visit, batch: Batch, place: str) -> None:
    """Its buttons name it by number, so that no click can reach another."""
    name = f"{place}_batch_{batch.number}"
    title = f"The last batch, {batch.number}" if place == "last" else f"Batch {batch.number}"
    approval = f"{batch.approved_by} approved {batch.size:,} on {when(batch.approved_at)}."
    with rows.row_frame(name):
        draw(html("<p><b>{}:</b> {}</p><p>{}</p>", title, batches.standing(batch), quiet(approval)))
        if not visit.can_decide:
            return
        if undone := batch.states[State.UNDONE]:
            st.button(f"Reopen {undone:,}", f"reopen_{name}", on_click=_reopen_batch, args=(visit, batch.number))
        st.button(
            "Take back the rest",
            f"take_back_{name}",
            help="Return to Review all of it that GitHub does not have.",
            disabled=not batch.unfinished,
            on_click=_take_back_batch,
            args=(visit, batch.number),
        )
        st.button(
            "Undo the last batch…" if place == "last" else "Undo…",
            f"undo_{name}",
            disabled=not batch.sent and not batch.unfinished,
            on_click=confirming.ask,
            args=(confirming.confirm_batch_undo, visit, batch.number),
        )


def _take_back_batch(visit: Visit, number: int) -> None:
    decided = batches.take_back_the_rest(visit.store, visit.config, number, visit.name, visit.now)
    decisions.report(decided, "Back in Review:")
    if not decided.done and not decided.refused:
        tell("info", f"Nothing of batch {number} was left to take back.")


def _reopen_batch(visit: Visit, number: int) -> None:
    members = batches.members(visit.store, number)
    standing.reopen(visit, [proposal.ticket for proposal in members if proposal.state == State.UNDONE])


def _section(visit: Visit, section: str, status: Status) -> None:
    size = visit.config.dashboard.page_size
    tickets = Outbox(visit.store.database).tickets(_SECTIONS[section])
    page, part = filters.one_page(tickets, size)
    stored = visit.store.proposals.by_id([ticket.id for ticket in tickets[part]])
    proposals = [stored[ticket.id] for ticket in tickets[part]]
    if section == "queued":
        with st.expander("What would be sent for the issues on this page", expanded=not decisions.can_post()):
            calls = printable("\n".join(dry_run(visit.store, proposals)))
            st.code(calls, language=None, wrap_lines=True, height=280 if calls.count("\n") > 8 else "content")
    elif section == "failed" and visit.can_decide and len(tickets) > 1:
        st.button(f"Retry all {len(tickets):,}", "retry_all", on_click=standing.retry, args=(visit, tickets))
    titles = {row.key: row.title for row in visit.browser.listing_of([proposal.key for proposal in proposals]).rows}
    with st.container(gap=None):
        for proposal in proposals:
            with rows.row_frame(proposal.id):
                with st.container(gap=None):
                    links.issue_link(proposal.key, titles[proposal.key])
                    draw(html('<div class="row"><div>{}</div></div>', standing.summary(proposal)))
                if visit.can_decide:
                    standing.buttons(visit, proposal, being_sent=proposal.id in status.sending)
    filters.pager(page, len(tickets), size)
    if tickets:
        downloads.records(section, _COLUMNS, lambda: _lines(visit, tickets))


def _lines(visit: Visit, tickets: Sequence[Ticket]) -> Iterator[tuple[object, ...]]:
    stored = visit.store.proposals.by_id([ticket.id for ticket in tickets])
    for proposal in (stored[ticket.id] for ticket in tickets):
        decision = (proposal.decided_by, proposal.decided_at, proposal.posted_at, proposal.reason, proposal.problem)
        yield (*proposal.key, proposal.state, proposal.actions.describe(), *decision)
