"""From an issue to either a finding that needs no run, or a case to run."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from pipeline.config import Config
from pipeline.scripts import demands
from pipeline.scripts.candidates import Candidate, Message, find_candidates
from pipeline.scripts.safety import review
from pipeline.text import markdown
from pipeline.triage.claims import Claim, Claims, read_claims
from pipeline.triage.kinds import classify
from pipeline.triage.setting import Setting, read_setting
from pipeline.triage.thread import Thread, is_human, last_activity, read_thread
from store.findings import Finding, Flag, Guidance, Kind, Repro, Ruling, Verdict
from store.issues import Author, Issue, digest

_IMAGE = re.compile(r"!\[[^\]\n]{0,200}\]\(|<img\b")
_NOT_RUN = {
    Kind.QUESTION: "a question",
    Kind.DOCS: "about documentation",
    Kind.REFACTOR: "a refactoring",
    Kind.TRACKER: "a tracker",
    Kind.CI: "about CI",
}
# A request of fewer words than this, with no script, leaves too much for anyone to act on.
_WORDS_OF_A_SPECIFICATION = 60


@dataclass(frozen=True)
class Context:
    """What triage needs beside the issue."""

    now: datetime
    guidance: Guidance = Guidance()  # noqa: RUF009 (frozen)
    reverify: bool = False
    same_as: int | None = None  # an earlier open issue with the same text
    has_gpu: bool = False
    was_fixed: bool = False  # then it is tested on new releases although it is closed


@dataclass(frozen=True)
class Case:
    """An issue with scripts to run. ``finding`` is what can be said before any of them is."""

    finding: Finding
    candidates: tuple[Candidate, ...] = ()  # empty when the finding is final
    held: tuple[tuple[Candidate, tuple[Flag, ...]], ...] = ()
    claims: Claims = Claims()  # noqa: RUF009 (frozen)
    setting: Setting = Setting()  # noqa: RUF009 (frozen)
    thread: Thread = Thread()  # noqa: RUF009 (frozen)
    unrun: bool = False  # it had something to run, which a sweep without runs has left out

    @property
    def needs_runs(self) -> bool:
        return not self.unrun and bool(self.candidates or self.finding.test)


def text_digest(issue: Issue) -> str:
    """Of what people wrote. Our own comments, and the `cc` line that a bot keeps up, do not change it."""
    body = re.sub(r"(?m)^cc @.*$", "", issue.body).strip()
    return digest(issue.title, body, [comment.body for comment in issue.comments if is_human(comment)])


def flags_for(candidate: Candidate, context: Context, config: Config) -> tuple[Flag, ...]:
    """Why the script may not run yet. A ruling holds for exactly the text that it was given for."""
    script = candidate.repro.script
    ruling = dict(context.guidance.rulings).get(candidate.repro.digest)
    if ruling == Ruling.ALLOW:
        return ()
    flags = review(script)
    on_gpu = context.has_gpu and demands.accelerator(script) == "CUDA"
    strict = config.safety.strict == "always" or (config.safety.strict == "gpu" and on_gpu)
    if (strict or not config.sandbox.enabled) and not all(author.is_collaborator for author in candidate.authors):
        flags += (Flag(0, "author", "its author is not a collaborator"),)
    return (Flag(0, "skipped", "a maintainer chose to skip it"), *flags) if ruling == Ruling.SKIP else flags


def held_for_review(finding: Finding, candidate: Candidate, flags: tuple[Flag, ...]) -> Finding:
    first = flags[0]
    why = f"line {first.line}: {first.reason}" if first.line else first.reason
    reason = f"The script was not run: {why}."
    return replace(finding, verdict=Verdict.NEEDS_REVIEW, reason=reason, repro=candidate.repro, flags=flags)


def triage(issue: Issue, context: Context, config: Config) -> Case:
    longest = config.input.text_characters
    body = markdown.split(issue.body[:longest])
    comments = [(each, markdown.split(each.body[:longest])) for each in issue.comments if is_human(each)]
    messages = [Message(body, issue.author, True, "the report")]
    for comment, post in comments:
        by_reporter = bool(issue.author.login) and comment.author.login == issue.author.login
        messages.append(Message(post, comment.author, by_reporter, f"comment {issue.comments.index(comment) + 1}"))
    candidates = find_candidates(messages, config.triage.candidates)
    outputs = [block.text for each in candidates if each.by_reporter for block in each.outputs]
    outputs = outputs or [block.text for block in body.blocks if not candidates]
    claims = read_claims(issue.title, [each.post for each in messages if each.by_reporter], outputs)
    if own := context.guidance.script:
        pasted = candidates[0].outputs if candidates else ()
        candidates = [Candidate(Repro(own, own, "a maintainer's edit"), (Author("", "COLLABORATOR"),), True, pasted)]
    kind, basis = classify(issue, body.prose, any(each.type for each in claims.errors), bool(candidates), config.triage)
    if context.guidance.kind:
        kind, basis = context.guidance.kind, "a maintainer's choice"
    setting = read_setting(issue, body, config.triage)
    error = next((each for each in reversed(claims.errors) if each.message), None)
    finding = Finding(
        issue.repo,
        issue.number,
        kind,
        Verdict.NOT_RUN,
        "It has a script, which this sweep did not run.",
        repro=candidates[0].repro if candidates else None,
        reported_release=setting.release,
        reported_python=setting.python,
        reported_device=(candidates and demands.accelerator(candidates[0].repro.script)) or setting.platform,
        reported_error=f"{error.type}: {error.message}".removeprefix(": ")[:500] if error else None,
        issue_digest=text_digest(issue),
    )
    case = Case(finding, tuple(candidates), (), claims, setting, read_thread(issue, comments))
    if stopped := _settled(issue, case, context) or _unrunnable(issue, case, basis, context, config):
        return Case(stopped)
    if confirmed := _recently_confirmed(case, context, config):
        return Case(confirmed)
    flagged = [(each, flags_for(each, context, config)) for each in candidates]
    free = tuple(each for each, flags in flagged if not flags)
    held = tuple((each, flags) for each, flags in flagged if flags)
    return replace(case, candidates=free, held=held) if free else Case(held_for_review(finding, *held[0]))


def _stop(finding: Finding, reason: str, verdict: Verdict = Verdict.NOT_ACTIONABLE) -> Finding:
    return replace(finding, verdict=verdict, reason=reason)


def _settled(issue: Issue, case: Case, context: Context) -> Finding | None:
    """Stops at an issue that people have already dealt with."""
    if issue.closed:
        return None if context.was_fixed else _stop(case.finding, "It is closed.")
    if context.guidance.script or context.guidance.reverify:
        return None
    if case.thread.resolved:
        return _stop(case.finding, "A comment says that it is resolved, and nobody has disputed that since.")
    if other := case.thread.duplicate_of or context.same_as:
        why = "A comment marks it as a duplicate of" if case.thread.duplicate_of else "It repeats the text of"
        return replace(_stop(case.finding, f"{why} #{other}."), duplicate_of=other)
    return _stop(case.finding, "It is labelled as a duplicate.") if "duplicate" in issue.labels else None


def _unrunnable(issue: Issue, case: Case, basis: str, context: Context, config: Config) -> Finding | None:
    finding, platform, kind = case.finding, case.setting.platform, case.finding.kind
    vague = not case.candidates and len(case.claims.prose.split()) < _WORDS_OF_A_SPECIFICATION
    if kind in _NOT_RUN and not context.guidance.script:
        stopped = _stop(finding, f"It is {_NOT_RUN[kind]}, going by {basis}.")
        vague = vague and kind in (Kind.QUESTION, Kind.REFACTOR)
    elif case.candidates:
        if context.guidance.script or _says_what_is_wrong(case):
            return None
        reason = "It has a script, but names neither an error nor the expected behaviour."
        stopped, vague = _stop(finding, reason, Verdict.NEEDS_REPRODUCTION), True
    elif kind == Kind.FEATURE:
        stopped = _stop(finding, f"It is a feature request, going by {basis}, and has no script.")
    elif _IMAGE.search(issue.body) and "```" not in issue.body:
        stopped, vague = _stop(finding, "It has a screenshot, and no code as text.", Verdict.SCREENSHOT_ONLY), False
    elif platform and platform != "CUDA":
        reason = f"It is about {platform}, which no worker has, and has no script that could do without."
        stopped, vague = replace(_stop(finding, reason, Verdict.NEEDS_HARDWARE), needs=(platform,)), False
    else:
        reason = "It has no Python script that stands alone."
        stopped = _stop(finding, reason, Verdict.NEEDS_REPRODUCTION)
        # A report with code of any kind, or a link to some, may be perfectly clear to a person.
        vague = vague or not re.search(r"```|https?://", issue.body)
    return _with_staleness(stopped, issue, context.now, config) if vague else stopped


def _says_what_is_wrong(case: Case) -> bool:
    shows = any(
        each.outputs or re.search(r"\bassert|\braise\b|fullgraph", each.repro.script) for each in case.candidates
    )
    said = case.claims.anywhere - {Claim.INTERMITTENT, Claim.TOOL}
    return bool(said or case.claims.errors or shows or case.finding.kind == Kind.FEATURE)


def _with_staleness(finding: Finding, issue: Issue, now: datetime, config: Config) -> Finding:
    active = last_activity(issue)
    if issue.assignees or not issue.created_at or not active:
        return finding
    age, idle = (now - issue.created_at).days, (now - active).days
    if age <= config.triage.stale_age_days or idle <= config.triage.stale_idle_days:
        return finding
    note = f"It is unassigned, nobody has written in it since {active:%Y-%m-%d}, and it says too little to act on."
    return replace(finding, stale=True, notes=(note,))


def _recently_confirmed(case: Case, context: Context, config: Config) -> Finding | None:
    since = context.now - timedelta(days=config.triage.confirmed_days)
    dates = [each.at for each in case.thread.confirmations if each.at and since <= each.at <= context.now]
    if not dates or context.reverify or context.guidance.reverify or context.guidance.script:
        return None
    return _stop(case.finding, f"A comment confirmed it on {max(dates):%Y-%m-%d}.", Verdict.RECENTLY_CONFIRMED)
