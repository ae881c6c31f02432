"""What is on its way to GitHub, what failed, and what can be undone."""

from collections.abc import Sequence

import streamlit as st

from dashboard import decisions, filters, links, live, rows
from dashboard.decisions import decide
from dashboard.markup import clipped, draw, heading, html, join, pill, quiet
from dashboard.tables import audit_table
from dashboard.visit import Visit
from dashboard.words import counted, duration, when
from pipeline.actions import deciding
from pipeline.actions.background import Status, posting_status
from pipeline.actions.posting import dry_run
from pipeline.textfiles import printable
from store.outbox import Outbox
from store.proposals import QUEUED, Proposal, State, Ticket

_SECTIONS = {
    "queued": QUEUED,
    "failed": (State.FAILED,),
    "lapsed": (State.LAPSED,),
    "posted": (State.POSTED,),
    "undone": (State.UNDONE,),
    "rejected": (State.REJECTED,),
}
_LOG = "audit log"
_LOG_LINES = 200


def show(visit: Visit) -> None:
    heading("Posting", "Approved actions go to GitHub one issue at a time, and go on after you close this tab.")
    status = posting_status(visit.store, visit.config, visit.now)
    counts = {name: sum(status.counts[state] for state in states) for name, states in _SECTIONS.items()}
    with st.container(key="standing"):
        if status.running:
            live.follow(visit)
            _progress(visit, status)
        elif status.queued:
            _idle(visit, status.queued, status.seconds_left, status.message)
    fallback = next((name for name in ("queued", "failed", "posted") if counts[name]), "queued")
    section = filters.section("show", {**counts, _LOG: None}, fallback)
    if section == _LOG:
        entries = visit.store.proposals.audit(last=_LOG_LINES)
        draw(audit_table(entries), quiet("torchscrub export writes the whole log."))
    elif counts[section]:
        _section(visit, section)
    else:
        st.info(f"Nothing is {section}.", icon=":material/inbox:")


def _progress(visit: Visit, status: Status) -> None:
    done = Outbox(visit.store.database).handled()
    total = max(1, done + status.queued)
    left = f", at least {duration(status.seconds_left)} left within GitHub's limits" if status.seconds_left >= 1 else ""
    st.progress(done / total if status.queued else 1.0, f"Posting: {status.queued:,} to go{left}.")
    draw(quiet(printable(status.message)))


def _idle(visit: Visit, queued: int, seconds: float, message: str) -> None:
    if not visit.can_decide:
        return
    if not decisions.can_post():
        st.info(
            "There is no GitHub token, so nothing is posted. Below is what would be sent. To send it, "
            "start the dashboard with GITHUB_TOKEN set, or sign in with `gh auth login`.",
            icon=":material/key_off:",
        )
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        label = f"Post {counted(queued, 'proposal')}"
        st.button(
            label, "post", type="primary", icon=":material/send:", on_click=decisions.start_posting, args=(visit,)
        )
        last = message and f"The last run ended with: {clipped(message, 300)}"
        draw(quiet(f"That takes at least {duration(seconds)}. {last}"))


def _section(visit: Visit, section: str) -> None:
    size = visit.config.dashboard.page_size
    outbox = Outbox(visit.store.database)
    tickets = outbox.tickets(_SECTIONS[section])
    page, part = filters.one_page(tickets, size)
    stored = visit.store.proposals.by_id([each.id for each in tickets[part]])
    proposals = [stored[each.id] for each in tickets[part]]
    if section == "queued":
        with st.expander("What would be sent for the issues on this page", expanded=not decisions.can_post()):
            calls = printable("\n".join(dry_run(visit.store, proposals)))
            st.code(calls, language=None, wrap_lines=True, height=280 if calls.count("\n") > 8 else "content")
    elif section == "failed" and visit.can_decide and len(tickets) > 1:
        st.button(f"Retry all {len(tickets):,}", "retry_all", on_click=_retry, args=(visit, tickets))
    elif section == "posted" and visit.can_decide and len(batch := outbox.last_batch()) > 1:
        undo_button(visit, batch, f"Undo the last batch of {len(batch):,}…", "undo_batch")
    titles = {row.key: row.title for row in visit.browser.listing_of([each.key for each in proposals]).rows}
    with st.container(gap=None):
        for proposal in proposals:
            with rows.row_frame(proposal.id):
                with st.container(gap=None):
                    links.issue_link(proposal.key, titles[proposal.key])
                    draw(html('<div class="row"><div>{}</div></div>', standing(proposal)))
                if visit.can_decide:
                    buttons(visit, proposal)
    filters.pager(page, len(tickets), size)


def standing(proposal: Proposal) -> object:
    """Its actions, who decided, and how posting went."""
    verb = "Rejected" if proposal.state == State.REJECTED else "Approved"
    posted = f" Posted on {when(proposal.posted_at)}." if proposal.posted_at else ""
    line = [
        pill(proposal.state, "warn" if proposal.state in (State.FAILED, State.LAPSED) else "plain"),
        decisions.action_pills(proposal),
        quiet(f"{verb} by {proposal.decided_by} on {when(proposal.decided_at)}.{posted}"),
    ]
    problem = proposal.problem and html('<p class="doubt">{}</p>', clipped(proposal.problem, 600))
    return html("<p>{}</p>{}", join(line, " "), problem)


def buttons(visit: Visit, proposal: Proposal) -> None:
    """What can still be done about a proposal that was approved."""
    tickets, name = [proposal.ticket], "{}_{}".format(*proposal.ticket)
    if proposal.state == State.FAILED:
        st.button("Retry", f"retry_{name}", on_click=_retry, args=(visit, tickets))
    if proposal.state in (State.APPROVED, State.FAILED):
        st.button("Reject", f"reject_{name}", on_click=decide, args=(visit, deciding.reject, tickets, "Rejected"))
    if proposal.can_undo:
        undo_button(visit, tickets, "Undo…", f"undo_{name}")


def undo_button(visit: Visit, tickets: Sequence[Ticket], label: str, key: str) -> None:
    with st.popover(label):
        st.markdown(f"On {counted(len(tickets), 'issue')}: reopen, restore the labels and delete our comment.")
        st.caption("Notifications that GitHub has sent stay sent.")
        arguments = (visit, deciding.undo, tickets, "Queued the undo of", True)
        st.button("Undo", key, type="primary", on_click=decide, args=arguments)


def _retry(visit: Visit, tickets: Sequence[Ticket]) -> None:
    decide(visit, deciding.retry, tickets, "Queued again:", then_post=True)
