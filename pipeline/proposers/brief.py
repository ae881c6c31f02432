"""All that a submission is judged against: the issue as triage reads it, whatever its own scripts came to."""

from dataclasses import dataclass, replace
from functools import cached_property

from pipeline.config import Config
from pipeline.notes import Code, worded
from pipeline.symptoms.words import Words
from pipeline.text import markdown
from pipeline.text.markdown import Block
from pipeline.triage.triage import Case, Context, flags_for, read_case, triage
from store.findings import Finding, Kind
from store.issues import Issue
from store.notes import Note
from store.submissions import Submission

_SCRIPTABLE = (Kind.BUG, Kind.FEATURE, Kind.DOCS)


@dataclass(frozen=True)
class Brief:
    case: Case  # its candidates are the thread's scripts that may run, and `held` the others
    context: Context
    text: str  # all that the reporter wrote, code included
    outputs: tuple[Block, ...]  # what the reporter pasted as output
    closed_because: Note | None = None  # if no script can change its finding

    @property
    def around(self) -> str | None:
        """The release of the report, for `IssueRuns`."""
        return self.case.setting.around

    @property
    def submissions(self) -> tuple[Submission, ...]:
        return self.context.submissions

    @property
    def scripts(self) -> list[str]:
        """The reporter's."""
        candidates = (*self.case.candidates, *(candidate for candidate, _ in self.case.held))
        return [candidate.repro.script for candidate in candidates if candidate.by_reporter]

    @cached_property
    def words(self) -> Words:
        return Words(self.text)


def read_brief(issue: Issue, context: Context, config: Config) -> Brief:
    read = read_case(issue, context, config)[0]
    own = [comment.body for comment in issue.comments if comment.author.login == issue.author.login != ""]
    longest = config.input.text_characters
    text = "\n".join([issue.title, issue.body, *own])[:longest].lower()
    outputs = read.candidates[0].outputs if read.candidates else markdown.split(issue.body[:longest]).blocks
    flagged = [(candidate, flags_for(candidate, context, config)) for candidate in read.candidates]
    free = tuple(candidate for candidate, flags in flagged if not flags)
    held = tuple((candidate, flags) for candidate, flags in flagged if flags)
    # Triage indexes the words only of a report that has a script.
    claims = replace(read.claims, text=read.claims.text or text)
    case = replace(read, candidates=free, held=held, claims=claims)
    return Brief(case, context, text, tuple(outputs), _why_closed(triage(issue, context, config).finding))


def _why_closed(finding: Finding) -> Note | None:
    settled = (Code.CLOSED, Code.MARKED_DUPLICATE, Code.SAME_TEXT, Code.LABELLED_DUPLICATE)
    if finding.kind not in _SCRIPTABLE or any(code.is_of(finding.reason) for code in settled):
        return worded(Code.NOT_OPEN(why=finding.reason.text))
    return None
