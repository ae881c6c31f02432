"""The button that has a model asked about an issue, and all that was said."""

from collections.abc import Sequence

import streamlit as st

from dashboard import guidance
from dashboard.markup import clipped, literal
from dashboard.visit import Visit
from dashboard.words import spoken, when
from pipeline.proposers.assist.agenda import open_conversations
from pipeline.proposers.assist.answers import read_answer
from pipeline.proposers.assist.endpoint import is_configured
from pipeline.textfiles import printable
from store.exchanges import Exchange
from store.issues import IssueKey
from store.submissions import Submission

_MOST_EXCHANGES = 12


def offer(visit: Visit, key: IssueKey, is_swept: bool) -> None:
    config = visit.config.assist
    if not visit.can_decide or not is_configured(config) or not open_conversations(visit.store, [key], config):
        return
    with st.container(border=True, gap="xsmall"):
        st.button(
            "Ask a model for a script",
            "ask_model",
            disabled=is_swept,
            on_click=guidance.sweep_again,
            args=(visit, [key]),
            kwargs={"assist": True},
        )
        st.caption(
            f"Sends the report and what the runs showed to {literal(config.model)}, for at most "
            f"{config.issue_tokens:,} tokens. Its script is proved like any other."
        )


def show(exchanges: Sequence[Exchange]) -> None:
    """The latest first."""
    st.caption("A model's words are no evidence. The verdict rests only on what its script did when it was run.")
    for exchange in reversed(exchanges[-_MOST_EXCHANGES:]):
        reply, answer = exchange.reply, read_answer(exchange)
        facts = [literal(exchange.model), spoken(reply.ending), f"{reply.tokens:,} tokens", when(exchange.asked_at)]
        st.markdown(" · ".join([f"**Try {exchange.turn}**", *facts]))
        if isinstance(answer, Submission):
            st.code(printable(answer.script), language="python")
        elif reply.text:
            st.caption(literal(clipped(reply.text, 400)))
        with st.expander("What was sent and answered"):
            sent = f"{exchange.instructions}\n\n{exchange.prompt}" if exchange.turn == 1 else exchange.prompt
            st.code(printable(sent), language=None, wrap_lines=True)
            st.code(printable(reply.text), language=None, wrap_lines=True)
