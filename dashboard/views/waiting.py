"""The questions that a sweep cannot answer."""

import re
from collections.abc import Callable, Sequence

import streamlit as st

from dashboard import downloads, filters, guidance, links, rows
from dashboard.markup import clipped, draw, heading, html, join, quiet, table
from dashboard.views import issue_test, scripts
from dashboard.visit import Visit
from pipeline.ci import patches
from pipeline.quantities import counted
from pipeline.scripts.safety import review
from store.browse import IssueFilter
from store.finding_tables import Unlock
from store.findings import Finding, Flag, Ruling, Verdict
from store.issues import digest
from store.questions import Answer, Question, Topic

# A script takes far more room than a row of a list.
_SCRIPTS_ON_A_PAGE = 6
_MOST_PACKAGES = 40


def show(visit: Visit) -> None:
    heading("Waiting for you", "The questions that a sweep cannot answer. An answer is kept for all later sweeps.")
    under_way = guidance.under_way(visit)
    waiting, skipped = visit.questions.waiting(), visit.questions.skipped()
    about = {topic: [question for question in waiting if question.topic == topic] for topic in Topic}
    packages = [unlock for unlock in visit.store.findings.unlocks() if unlock.verdict == Verdict.NEEDS_PACKAGES]
    offered = patches.on_offer(visit.store)
    fixes = [
        finding
        for finding in offered
        if finding.ci.patch and patches.state_of(finding.ci.patch) == patches.PatchState.WAITING
    ]
    with st.container(key="standing"):
        _answered(visit, about[Topic.ANSWERED], under_way)
    sections: dict[str, tuple[int, Callable[[], None]]] = {
        "flagged scripts": (len(about[Topic.FLAGGED]), lambda: _flagged(visit, about[Topic.FLAGGED])),
        "unknown authors": (len(about[Topic.AUTHOR]), lambda: _authors(visit, about[Topic.AUTHOR])),
        "missing packages": (len(packages), lambda: _packages(packages)),
        "recently confirmed": (len(about[Topic.CONFIRMED]), lambda: _confirmed(visit, about[Topic.CONFIRMED])),
        "trivial fixes": (len(fixes), lambda: _fixes(visit, fixes)),
        "skipped": (len(skipped), lambda: _skipped(visit, skipped)),
    }
    counts = {name: count for name, (count, _) in sections.items()}
    count, section = sections[filters.section("about", counts, max(counts, key=lambda name: counts[name] > 0))]
    if count:
        section()
    else:
        st.info("Nothing of this kind waits for you.", icon=":material/done_all:")


def _answered(visit: Visit, questions: Sequence[Question], under_way: guidance.UnderWay) -> None:
    swept = {question.key for question in questions if under_way.acts_on(question.key, question.revision)}
    guidance.progress(visit, swept)
    unswept = [question.key for question in questions if question.key not in swept]
    if unswept and visit.can_decide:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"Answered, and not swept since: {counted(len(unswept), 'issue')}.", width="content")
            st.button("Sweep now", "sweep_answered", on_click=_sweep_now, args=(visit, questions))


def _sweep_now(visit: Visit, questions: Sequence[Question]) -> None:
    """Looks again, since somebody else may have pressed the same button after this page was drawn."""
    under_way = guidance.under_way(visit)
    unswept = [question.key for question in questions if not under_way.acts_on(question.key, question.revision)]
    guidance.sweep_again(visit, unswept)


def _flagged(visit: Visit, questions: Sequence[Question]) -> None:
    st.caption("The safety review held these back. “Run” allows exactly this text, and still runs it in the sandbox.")
    _held(visit, questions)


def _authors(visit: Visit, questions: Sequence[Question]) -> None:
    st.caption("No line of these is flagged. They are held because their author is not a collaborator.")
    if visit.can_decide:
        with st.popover(f"Allow all {len(questions):,}…", type="primary"):
            where = "in the sandbox" if visit.config.sandbox.enabled else "**with no sandbox**, as you"
            st.markdown(f"This runs {counted(len(questions), 'script')} by strangers {where}.")
            answers = [
                Answer.ruling(question.key, question.revision, question.script, Ruling.ALLOW) for question in questions
            ]
            st.button("Allow and run", key="allow_all", on_click=guidance.give, args=(visit, answers))
    _held(visit, questions)


def _held(visit: Visit, questions: Sequence[Question]) -> None:
    page, part = filters.one_page(questions, _SCRIPTS_ON_A_PAGE)
    keys = [question.key for question in questions[part]]
    findings = {finding.key: finding for finding in visit.store.findings.get(keys)}
    titles = {row.key: row.title for row in visit.browser.listing_of(keys).rows}
    for question in questions[part]:
        with st.container(border=True, gap="xsmall", key=f"held_{question.key}"):
            links.issue_link(question.key, titles[question.key])
            held_script(visit, question, findings[question.key].blocked.flags)
    filters.pager(page, len(questions), _SCRIPTS_ON_A_PAGE)
    downloads.issues(visit, "held", [question.key for question in questions])


def _skipped(visit: Visit, questions: Sequence[Question]) -> None:
    st.caption("A maintainer chose never to run these. “Run” allows exactly this text after all, in the sandbox.")
    page, part = filters.one_page(questions, _SCRIPTS_ON_A_PAGE)
    titles = {row.key: row.title for row in visit.browser.listing_of([one.key for one in questions[part]]).rows}
    for question in questions[part]:
        with st.container(border=True, gap="xsmall"):
            links.issue_link(question.key, titles[question.key])
            draw(scripts.marked(question.script, review(question.script)))
            if visit.can_decide:
                with st.container(horizontal=True, gap="xsmall"):
                    _ruling_button(visit, question, "Run", "play_arrow", Ruling.ALLOW)
                    _ruling_button(visit, question, "Ask again", "undo", None)
    filters.pager(page, len(questions), _SCRIPTS_ON_A_PAGE)


def _ruling_button(
    visit: Visit, question: Question, label: str, icon: str, ruling: Ruling | None, disabled: bool = False
) -> None:
    """It names the script, so that a second click cannot reach the issue's next one."""
    answers = [Answer.ruling(question.key, question.revision, question.script, ruling)]
    name = f"{ruling or 'ask'}_{question.key}_{digest(question.script)}"
    st.button(label, name, icon=f":material/{icon}:", disabled=disabled, on_click=guidance.give, args=(visit, answers))


def held_script(visit: Visit, question: Question, flags: Sequence[Flag]) -> None:
    key, script = question.key, question.script
    editing = st.session_state.get(f"edit_{key}", False) and visit.can_decide
    if editing:
        is_swept = key in guidance.under_way(visit).started_here
        scripts.editor(visit, key, script, question.revision, is_swept=is_swept)
    else:
        shown = scripts.flag_list(flags), scripts.marked(script, flags)
        draw(html('<div class="stack">{}{}</div>', *shown))
    if not visit.can_decide:
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        _ruling_button(visit, question, "Run", "play_arrow", Ruling.ALLOW, editing)
        _ruling_button(visit, question, "Skip", "block", Ruling.SKIP, editing)
        st.toggle("Edit", key=f"edit_{key}")


def _fixes(visit: Visit, findings: Sequence[Finding]) -> None:
    st.caption("These issues are fixed, and a marker in the checkout still expects them to fail. Nothing is committed.")
    page, part = filters.one_page(findings, _SCRIPTS_ON_A_PAGE)
    titles = {row.key: row.title for row in visit.browser.listing_of([finding.key for finding in findings[part]]).rows}
    for finding in findings[part]:
        with st.container(border=True, gap="xsmall"):
            links.issue_link(finding.key, titles[finding.key])
            if finding.ci.patch:
                issue_test.trivial_fix(visit, finding, finding.ci.patch)
    filters.pager(page, len(findings), _SCRIPTS_ON_A_PAGE)
    downloads.issues(visit, "trivial-fixes", [finding.key for finding in findings])


def _packages(packages: Sequence[Unlock]) -> None:
    st.caption(
        "torchscrub never installs what a script imports, since anyone can publish under that name. "
        "Check the name on PyPI, which may differ from the module's. Then run its command, and sweep again."
    )
    lines = [
        [
            html("<b>{}</b>", clipped(package.need, 60)),
            html("<code>torchscrub envs allow {}</code>", package.need) if _is_name(package.need) else "",
            links.to_issues(package.issues, IssueFilter(verdict=(package.verdict,), need=package.need)),
        ]
        for package in packages[:_MOST_PACKAGES]
    ]
    rest = len(packages) - len(lines)
    more = rest and quiet(f"And {rest:,} more, which torchscrub stats --json lists.")
    draw(join([table(["Module", "Command", "Issues"], lines, figures=[2]), more]))
    downloads.figures("packages", ["module", "issues"], ([package.need, package.issues] for package in packages))


def _is_name(need: str) -> bool:
    """Only such a name is safe in a command that someone will paste into a shell."""
    return bool(re.fullmatch(r"\w[\w.-]{0,80}", need, re.ASCII))


def _confirmed(visit: Visit, questions: Sequence[Question]) -> None:
    st.caption("A recent comment says that these still happen, so no sweep has run them.")
    size = visit.config.dashboard.page_size
    page, part = filters.one_page(questions, size)
    if visit.can_decide and len(questions) > 1:
        everything = [Answer.reverify(question.key, question.revision) for question in questions]
        label = f"Verify all {len(questions):,} again"
        st.button(label, "verify_all", on_click=guidance.give, args=(visit, everything), kwargs={"minimize": False})
    listing = visit.browser.listing_of([question.key for question in questions[part]])
    with st.container(gap=None):
        for question, row in zip(questions[part], listing.rows, strict=True):
            with rows.row_frame(row.key):
                rows.row_body(row, listing.ladder, None)
                if visit.can_decide:
                    verify_buttons(visit, question)
    filters.pager(page, len(questions), size)
    downloads.issues(visit, "confirmed", [question.key for question in questions])


def verify_buttons(visit: Visit, question: Question) -> None:
    answers = [Answer.reverify(question.key, question.revision)]
    for label, minimize in (("Verify again", False), ("Minimize", True)):
        name = f"{'minimize' if minimize else 'verify'}_{question.key}"
        st.button(label, name, on_click=guidance.give, args=(visit, answers), kwargs={"minimize": minimize})
