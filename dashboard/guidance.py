"""Passes a maintainer's answers to the store, and has the issues swept again."""

from collections.abc import Sequence

import streamlit as st

from dashboard import background, live
from dashboard.markup import literal
from dashboard.notices import tell
from dashboard.visit import Visit
from dashboard.words import counted
from minimize import parsing
from store.issues import IssueKey
from store.questions import Answer


def give(visit: Visit, answers: Sequence[Answer], minimize: bool = True) -> None:
    conflicts = visit.questions.answer(answers, visit.name, visit.now)
    for each in conflicts[:3]:
        tell("error", f"Not saved: {literal(each.answered_by)} answered on #{each.key.number} after you opened it.")
    if len(conflicts) > 3:
        tell("error", f"The same goes for {counted(len(conflicts) - 3, 'more issue')}.")
    refused = {each.key for each in conflicts}
    if keys := list(dict.fromkeys(each.key for each in answers if each.key not in refused)):
        sweep_again(visit, keys, minimize)


def save_script(visit: Visit, script: str, answers: Sequence[Answer]) -> None:
    """Parsing a script does not run it."""
    try:
        parsing.parse(script)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        tell("error", f"Not saved, since it is not valid Python: {literal(str(error))}")
        return
    if script.strip():
        give(visit, answers)
    else:
        tell("error", "Not saved: the script is empty.")


def sweep_again(visit: Visit, keys: Sequence[IssueKey], minimize: bool = True) -> None:
    references = [f"--issue={key if key.repo else key.number}" for key in keys]
    # On the releases of the last sweep, so that the new finding stands beside the others.
    releases = next((each.releases for each in reversed(visit.store.sweeps.all()) if each.releases), ())
    options = [f"--releases={','.join(releases)}"] * bool(releases) + ["--no-minimize"] * (not minimize)
    job = background.start_sweep(visit.site, [*references, *options])
    what = f"#{keys[0].number}" if len(keys) == 1 else counted(len(keys), "issue")
    st.session_state.setdefault("sweeps", {})[job] = what


def progress(visit: Visit, answered: Sequence[IssueKey] = ()) -> None:
    """The sweeps that this visitor started. ``answered`` are issues that still need one."""
    started: dict[background.Job, str] = st.session_state.get("sweeps", {})
    running = {job: what for job, what in started.items() if job.running}
    for job, what in started.items():
        if job in running:
            continue
        if job.failed:
            st.error(f"The sweep of {what} failed. Your answer is kept for the next one.")
            st.code(job.output(), language=None, wrap_lines=True)
        else:
            st.success(f"The sweep of {what} has ended.")
    # How one ended stays on the page until the last has ended too.
    st.session_state["sweeps"] = started if running else {}
    if running:
        live.follow(visit)
        st.info(f"Sweeping {', '.join(running.values())} again. You can leave this page meanwhile.", icon="spinner")
    elif answered and visit.can_decide:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"Answered, and not swept since: {counted(len(answered), 'issue')}.", width="content")
            st.button("Sweep now", "sweep_answered", on_click=sweep_again, args=(visit, answered))
