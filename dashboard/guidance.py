"""Passes a maintainer's answers to the store, and has the issues swept again."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import streamlit as st

from dashboard import background, live
from dashboard.markup import clipped, literal
from dashboard.notices import tell
from dashboard.visit import Visit
from dashboard.words import spoken
from pipeline.actions.drafting import catch_up
from pipeline.quantities import counted
from pipeline.scripts import source
from pipeline.sweep.locking import RunningSweep, running_sweeps
from store.issues import IssueKey
from store.questions import Answer


def give(visit: Visit, answers: Sequence[Answer], minimize: bool = True) -> None:
    """For a button."""
    save(visit, answers, minimize)


def save(visit: Visit, answers: Sequence[Answer], minimize: bool = True) -> bool:
    """Returns whether all were saved."""
    conflicts = visit.questions.answer(answers, visit.name, visit.now)
    for conflict in conflicts[:3]:
        tell(
            "error",
            f"Not saved: {literal(conflict.answered_by)} answered on #{conflict.key.number} after you opened it.",
        )
    if len(conflicts) > 3:
        tell("error", f"The same goes for {counted(len(conflicts) - 3, 'more issue')}.")
    refused = {conflict.key for conflict in conflicts}
    if keys := list(dict.fromkeys(answer.key for answer in answers if answer.key not in refused)):
        st.session_state.pop("editing", None)  # the proposal changes now, and by nobody else
        catch_up(visit.store, visit.config, visit.now, keys)
        sweep_again(visit, keys, minimize)
    return not conflicts


def why_not_runnable(script: str) -> str:
    """Empty if it is Python. Parsing a script does not run it."""
    if not script.strip():
        return "The script is empty."
    if error := source.syntax_error(script):
        return f"Line {error.lineno} is not valid Python: {error.msg}." if error.lineno else f"{error.msg}."
    return ""


def sweep_again(visit: Visit, keys: Sequence[IssueKey], minimize: bool = True, assist: bool = False) -> None:
    """Each issue on the releases that it had, whatever other issues have been swept on since."""
    releases_of = visit.store.sweeps.releases_of(keys)
    by_releases = defaultdict(list)
    for key in keys:
        by_releases[releases_of.get(key)].append(key)
    for releases, alike in by_releases.items():
        options = [f"--releases={','.join(releases)}"] if releases else []
        if not minimize:
            options.append("--no-minimize")
        if assist:
            options.append("--assist")
        st.session_state.setdefault("sweeps", []).append(background.start_sweep(visit.site, alike, options))


@dataclass(frozen=True)
class UnderWay:
    """Everybody's running sweeps."""

    started_here: frozenset[IssueKey]  # by a page, and so right after their answers
    sweeps: Sequence[RunningSweep]

    def acts_on(self, key: IssueKey, revision: int) -> bool:
        return key in self.started_here or any(sweep.acts_on(key, revision) for sweep in self.sweeps)


def under_way(visit: Visit) -> UnderWay:
    """Ask before reading findings. Otherwise a sweep that ends in between leaves the page at rest with old ones."""
    started_here = frozenset(key for job in background.jobs(visit.site) if job.running for key in job.keys)
    return UnderWay(started_here, running_sweeps(visit.store))


def progress(visit: Visit, swept: Collection[IssueKey]) -> None:
    """Follows the sweeps of the issues ``swept`` and all that this visitor started, and says how those ended."""
    started: list[background.BackgroundJob] = st.session_state.get("sweeps", [])
    running = [job for job in started if job.running]
    for job in (job for job in started if job not in running):
        if job.failed:
            said = literal(clipped(job.output().rpartition("\n")[2], 600))
            tell("error", f"The sweep of {_named(job.keys)} failed. Your answer is kept for the next one. {said}")
        else:
            tell("success", f"The sweep of {_named(job.keys)} has ended.{_result(visit, job.keys)}")
    st.session_state["sweeps"] = running
    if keys := {*swept, *(key for job in running for key in job.keys)}:
        live.follow(visit)
        st.bottom.info(f"Sweeping {_named(keys)}. You can leave this page meanwhile.", icon="spinner")
    if len(running) < len(started):
        st.session_state.pop("editing", None)  # the visitor's own sweep has changed the proposal


def _result(visit: Visit, keys: Sequence[IssueKey]) -> str:
    findings = visit.store.findings.get(keys) if len(keys) == 1 else []
    return "".join(f" **{spoken(one.verdict).capitalize()}.** {literal(one.reason.text)}" for one in findings)


def _named(keys: Collection[IssueKey]) -> str:
    return f"#{next(iter(keys)).number}" if len(keys) == 1 else counted(len(keys), "issue")
