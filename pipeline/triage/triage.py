"""From an issue to either a finding that needs no run, or a case to run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from pipeline.config import Config
from pipeline.notes import Code, concluded, noted, worded
from pipeline.scripts import demands
from pipeline.scripts.candidates import Candidate, Message, find_scripts
from pipeline.scripts.imports import needed_modules, third_party
from pipeline.scripts.safety import review
from pipeline.symptoms.claims import EXPECTATION, FAILURE, Claims
from pipeline.text import markdown
from pipeline.triage.claims import read_claims
from pipeline.triage.kinds import Classified, classify
from pipeline.triage.setting import Setting, read_setting
from pipeline.triage.substance import Substance, about_asking, is_grave, substance_of
from pipeline.triage.thread import Thread, is_human, last_activity, read_thread
from store.findings import Blocked, Finding, Flag, Guidance, Kind, Reported, Ruling, Verdict
from store.issues import Author, Issue, digest
from store.notes import Note
from store.overrulings import Overruling
from store.repros import Repro, Source
from store.submissions import Submission

_IMAGE = re.compile(r"!\[[^\]\n]{0,200}\]\(|<img\b")
_LABELLED = (Kind.FEATURE, Kind.REFACTOR, Kind.TRACKER)  # the kinds whose label is proposed
_RUN = (Kind.BUG, Kind.FEATURE, Kind.DOCS)
_SPEAKING = ("assert", "raise ", "fullgraph")  # a script with one of these says by itself what is wrong
_NOT_BUGS = {
    Kind.QUESTION: "a question",
    Kind.DOCS: "about documentation",
    Kind.REFACTOR: "a refactoring",
    Kind.TRACKER: "a tracker",
    Kind.CI: "about CI",
}
# A request of fewer words than this, with no script, leaves too much for anyone to act on.
_WORDS_OF_A_SPECIFICATION = 60
_MAY_BE_VAGUE = (Kind.FEATURE, Kind.QUESTION, Kind.REFACTOR)
_SOMETHING_TO_ACT_ON = frozenset({Substance.CODE, Substance.STEPS, Substance.PLACE, Substance.LINK})


@dataclass(frozen=True)
class Context:
    """What triage needs beside the issue."""

    now: datetime
    guidance: Guidance = Guidance()
    reverify: bool = False
    same_as: int | None = None  # an earlier open issue with the same text
    has_gpu: bool = False
    was_fixed: bool = False  # then it is tested on new releases although it is closed
    submissions: tuple[Submission, ...] = ()


@dataclass(frozen=True)
class Case:
    """An issue with scripts to run. ``finding`` is what can be said before any of them is."""

    finding: Finding
    candidates: tuple[Candidate, ...] = ()  # empty when the finding is final
    held: tuple[tuple[Candidate, tuple[Flag, ...]], ...] = ()
    claims: Claims = Claims()
    setting: Setting = Setting()
    thread: Thread = Thread()
    unrun: bool = False  # it had something to run, which a sweep without runs has left out
    submitted: tuple[Issue, Context] | None = None  # if it has submissions, with all that proving them takes
    set_aside: tuple[Candidate, ...] = ()  # scripts of the reporter's that are run only to check a fix
    unread: tuple[str, ...] = ()  # where the reporter has code that cannot be run at all
    without_gpu: "Case | None" = None  # what a machine with no GPU would run, if a script asks for one
    overruling: Overruling | None = None

    @property
    def scripts(self) -> list[str]:
        """Those that may be run, with a GPU or without."""
        return [candidate.repro.script for candidate in (self.without_gpu or self).candidates]

    @property
    def modules(self) -> set[str]:
        """The packages that its scripts need beside torch. A submission may have only those that torch imports."""
        modules = {module for script in self.scripts for module in needed_modules(script)}
        for submission in self.submitted[1].submissions if self.submitted else ():
            modules |= needed_modules(submission.script) - third_party(submission.script)
        return modules

    @property
    def needs_runs(self) -> bool:
        return not self.unrun and bool(self.scripts or self.finding.ci.test or self.submitted)


def text_digest(issue: Issue) -> str:
    """Of what people wrote. Our own comments, and the `cc` line that a bot keeps up, do not change it."""
    body = re.sub(r"(?m)^cc @.*$", "", issue.body).strip()
    return digest(issue.title, body, [comment.body for comment in issue.comments if is_human(comment)])


def is_kept_from_strangers(script: str, has_gpu: bool, config: Config) -> bool:
    """Whether it may run unread only if a collaborator wrote it."""
    on_gpu = has_gpu and demands.accelerator(script) == "CUDA"
    strict = config.safety.strict == "always" or (config.safety.strict == "gpu" and on_gpu)
    return strict or not config.sandbox.enabled


def flags_for(candidate: Candidate, context: Context, config: Config) -> tuple[Flag, ...]:
    """Why the script may not run yet. A ruling holds for exactly the text that it was given for."""
    script = candidate.repro.script
    ruling = dict(context.guidance.rulings).get(candidate.repro.digest)
    if ruling == Ruling.ALLOW:
        return ()
    flags = review(script)
    by_stranger = not all(author.is_collaborator for author in candidate.authors)
    if by_stranger and is_kept_from_strangers(script, context.has_gpu, config):
        flags += (Flag(0, "author", "its author is not a collaborator"),)
    return (Flag(0, "skipped", "a maintainer chose to skip it"), *flags) if ruling == Ruling.SKIP else flags


def is_skipped(flags: tuple[Flag, ...]) -> bool:
    return any(flag.rule == "skipped" for flag in flags)


def why_held(flags: tuple[Flag, ...]) -> Note:
    first = flags[0]
    return Code.HELD(why=f"line {first.line}: {first.reason}" if first.line else first.reason)


def _cut_posts(issue: Issue, longest: int) -> list[str]:
    """What is read of each post that is longer than the limit."""
    posts = (issue.body, *(comment.body for comment in issue.comments if is_human(comment)))
    return [post[:longest] for post in posts if len(post) > longest]


def _without_cut_scripts(candidates: list[Candidate], issue: Issue, longest: int) -> list[Candidate]:
    """The first part of a script may pass where the whole fails."""
    for post in _cut_posts(issue, longest):
        candidates = [found for found in candidates if not post.rstrip().endswith(found.repro.original.strip())]
    return candidates


def read_case(issue: Issue, context: Context, config: Config) -> tuple[Case, str, list[Message]]:
    """All that the issue says, whether or not it is to be run; what its kind goes by; and its posts."""
    longest = config.input.text_characters
    body = markdown.split(issue.body[:longest])
    comments = [(comment, markdown.split(comment.body[:longest])) for comment in issue.comments if is_human(comment)]
    messages = [Message(body, issue.author, True, "the report")]
    for comment, post in comments:
        by_reporter = bool(issue.author.login) and comment.author.login == issue.author.login
        messages.append(Message(post, comment.author, by_reporter, f"comment {issue.comments.index(comment) + 1}"))
    found = find_scripts(messages, config.triage.candidates)
    candidates = _without_cut_scripts(list(found.candidates), issue, longest)
    outputs = [block.text for candidate in candidates if candidate.by_reporter for block in candidate.outputs]
    outputs = outputs or [block.text for block in body.blocks if not candidates]
    scripts = [candidate.code for candidate in candidates]
    claims = read_claims(issue.title, [message.post for message in messages if message.by_reporter], outputs, scripts)
    if own := context.guidance.script:
        pasted = candidates[0].outputs if candidates else ()
        candidates = [
            Candidate(
                Repro.of(own, "a maintainer's edit", Source.MAINTAINER), (Author("", "COLLABORATOR"),), True, pasted
            )
        ]
    has_error = any(quoted.type for quoted in claims.errors)
    classified = classify(issue, body.prose, has_error, bool(candidates), config.triage)
    if context.guidance.kind:
        classified = Classified(context.guidance.kind, "a maintainer's choice")
    setting = read_setting(issue, body, config.triage)
    error = next((quoted for quoted in reversed(claims.errors) if quoted.message), None)
    reported = Reported(
        setting.release,
        setting.python,
        (demands.accelerator(candidates[0].repro.script) if candidates else None) or setting.platform,
        f"{error.type}: {error.message}".removeprefix(": ")[:500] if error else None,
    )
    finding = Finding(*issue.key, classified.kind, Verdict.NOT_RUN, worded(Code.NOT_RUN()), reported=reported)
    if classified.kind in _LABELLED and not classified.is_sure:
        finding = noted(finding, Code.KIND_IS_A_GUESS(basis=classified.basis))
    finding = replace(finding, repro=candidates[0].repro if candidates else None)
    case = Case(finding, tuple(candidates), (), claims, setting, read_thread(issue, comments))
    case = replace(case, overruling=context.guidance.overruling)
    if not context.guidance.script:
        most = config.triage.candidates
        free = [script for script in found.set_aside[:most] if not flags_for(script, context, config)]
        unread = [script.repro.origin.label for script in found.set_aside if script not in free]
        case = replace(case, set_aside=tuple(free), unread=(*unread, *found.unread))
    return case, classified.basis, messages


def triage(issue: Issue, context: Context, config: Config) -> Case:
    case, basis, messages = read_case(issue, context, config)
    finding = case.finding
    if settled := _settled(issue, case, context):
        return Case(settled)
    if not context.guidance.script and not (finding.kind in _RUN and _has_something_to_run(case)):
        if finding.kind in _RUN and _cut_posts(issue, longest := config.input.text_characters):
            return Case(concluded(finding, Verdict.INCONCLUSIVE, Code.TOO_LONG(limit=longest)))
        stopped = replace(case, finding=_unrunnable(issue, case, basis))
        return Case(_with_what_it_lacks(issue, stopped, messages, context.now, config))
    if confirmed := _recently_confirmed(case, context, config):
        return Case(confirmed)
    reviewed = _reviewed(case, context, config)
    if context.has_gpu and any(demands.accelerator(script) == "CUDA" for script in case.scripts):
        return replace(reviewed, without_gpu=_reviewed(case, replace(context, has_gpu=False), config))
    return reviewed


def _reviewed(case: Case, context: Context, config: Config) -> Case:
    """Sets aside the scripts that a maintainer must read first."""
    flagged = [(candidate, flags_for(candidate, context, config)) for candidate in case.candidates]
    free = tuple(candidate for candidate, flags in flagged if not flags)
    held = tuple((candidate, flags) for candidate, flags in flagged if flags)
    if free:
        return replace(case, candidates=free, held=held)
    candidate, flags = min(held, key=lambda script: is_skipped(script[1]))
    finding = replace(case.finding, repro=candidate.repro, blocked=Blocked(flags))
    return Case(concluded(finding, Verdict.NEEDS_REVIEW, why_held(flags)))


def _left_alone(finding: Finding, reason: Note) -> Finding:
    return concluded(finding, Verdict.NOT_ACTIONABLE, reason)


def _settled(issue: Issue, case: Case, context: Context) -> Finding | None:
    """Stops at an issue that people have already dealt with. "Fixed" is a reason to run a script, if there is one."""
    if issue.closed:
        return None if context.was_fixed else _left_alone(case.finding, Code.CLOSED())
    if context.guidance.script or context.guidance.reverify or context.guidance.overruling:
        return None
    if case.thread.resolved and not _has_something_to_run(case):
        return _left_alone(case.finding, Code.RESOLVED())
    if context.guidance.not_duplicate:
        return None
    if other := case.thread.duplicate_of or context.same_as:
        code = Code.MARKED_DUPLICATE if case.thread.duplicate_of else Code.SAME_TEXT
        return replace(_left_alone(case.finding, code(other=other)), blocked=Blocked(duplicate_of=other))
    return _left_alone(case.finding, Code.LABELLED_DUPLICATE()) if "duplicate" in issue.labels else None


def _unrunnable(issue: Issue, case: Case, basis: str) -> Finding:
    finding, platform, kind = case.finding, case.setting.platform, case.finding.kind
    if kind in _NOT_BUGS:
        return _left_alone(finding, Code.NOT_A_BUG(what=_NOT_BUGS[kind], basis=basis))
    if kind == Kind.FEATURE:
        return _left_alone(finding, Code.REQUEST_WITHOUT_SCRIPT(basis=basis))
    if any(not candidate.idle for candidate in case.candidates):
        return concluded(finding, Verdict.NEEDS_REPRODUCTION, Code.NO_SYMPTOM())
    if _IMAGE.search(issue.body) and "```" not in issue.body:
        return concluded(finding, Verdict.SCREENSHOT_ONLY, Code.SCREENSHOT())
    if platform and platform != "CUDA":
        waiting = concluded(finding, Verdict.NEEDS_HARDWARE, Code.OTHER_PLATFORM(platform=platform))
        return replace(waiting, blocked=Blocked(needs=(platform,)))
    return concluded(finding, Verdict.NEEDS_REPRODUCTION, Code.NO_SCRIPT())


def _with_what_it_lacks(
    issue: Issue, case: Case, messages: Sequence[Message], now: datetime, config: Config
) -> Finding:
    """Notes whether its reporter may be asked for a reproduction, and whether it is stale."""
    finding, claims = case.finding, case.claims
    is_bug = finding.verdict == Verdict.NEEDS_REPRODUCTION
    is_brief = finding.kind in _MAY_BE_VAGUE and len(claims.prose.split()) < _WORDS_OF_A_SPECIFICATION
    if not is_bug and not is_brief:
        return finding
    own = [message.post for message in messages if message.by_reporter]
    others = [message.post for message in messages if not message.by_reporter]
    substance = [Substance.CODE] if case.candidates else substance_of(issue, own, others, claims, config.triage)
    if is_bug:
        finding = noted(finding, about_asking(issue, substance, claims))
    if _SOMETHING_TO_ACT_ON.intersection(substance) or is_grave(issue, claims, config.triage):
        return finding
    return _with_staleness(finding, issue, now, config)


def _has_something_to_run(case: Case) -> bool:
    """A script, and some word on what is wrong or something to observe. Mere definitions need a quoted error."""
    claims, whole = case.claims, [candidate for candidate in case.candidates if not candidate.idle]
    if claims.errors or not whole:
        return bool(claims.errors and case.candidates)
    scripts = "\n".join(candidate.repro.script for candidate in whole)
    shows = any(candidate.outputs for candidate in whole) or any(word in scripts for word in _SPEAKING)
    said = claims.named or claims.says(FAILURE) or claims.says(EXPECTATION)
    is_observable = case.finding.kind == Kind.BUG and ("print" in scripts or demands.compiles(scripts))
    return bool(said or shows or is_observable or case.finding.kind == Kind.FEATURE)


def _with_staleness(finding: Finding, issue: Issue, now: datetime, config: Config) -> Finding:
    active = last_activity(issue)
    if issue.assignees or not issue.created_at or not active:
        return finding
    age, idle = (now - issue.created_at).days, (now - active).days
    if age <= config.triage.stale_age_days or idle <= config.triage.stale_idle_days:
        return finding
    return noted(replace(finding, blocked=replace(finding.blocked, stale=True)), Code.STALE(day=active.date()))


def _recently_confirmed(case: Case, context: Context, config: Config) -> Finding | None:
    since = context.now - timedelta(days=config.triage.confirmed_days)
    dates = [said.at for said in case.thread.confirmations if said.at and since <= said.at <= context.now]
    guidance = context.guidance
    if not dates or context.reverify or guidance.reverify or guidance.script or guidance.overruling:
        return None
    return concluded(case.finding, Verdict.RECENTLY_CONFIRMED, Code.CONFIRMED(day=max(dates).date()))
