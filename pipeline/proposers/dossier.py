"""What a proposer is shown of an issue and of a run. `dataclasses.asdict` makes JSON of each of these records."""

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.version import Version

from pipeline.proposers.screen import RULES_IN_WORDS
from pipeline.symptoms import failures, matching
from pipeline.triage.thread import is_human
from store.findings import Attempt, Finding
from store.issues import Issue, IssueKey, digest
from store.observations import Difference
from store.runs import Run
from store.store import Store
from store.submissions import Submission

# In characters. A reader pays for each, and a log says most at its two ends.
_BODY, _COMMENT, _OUTPUT, _MOST_COMMENTS = 12_000, 3000, 1000, 20


@dataclass(frozen=True)
class ShownObservations:
    """What the observer saw, a line each."""

    caught: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    graph_breaks: tuple[str, ...] = ()
    recompiles: int = 0
    against_eager: tuple[str, ...] = ()  # how compiled calls differ from their twins


@dataclass(frozen=True)
class ShownRun:
    release: str
    outcome: str  # "passed", "raised", "crashed", "stopped" at a limit, or "failed" in another way
    exit_code: int | None
    error: str | None  # the exception with its whole message, the signal or the limit
    line: int | None  # of the script, that led to it
    stdout: str
    stderr: str
    seconds: float
    observations: ShownObservations


@dataclass(frozen=True)
class ShownComment:
    author: str
    by_reporter: bool
    body: str


@dataclass(frozen=True)
class ShownAttempt:
    id: str
    author: str
    model: str | None
    script: str
    error: str | None
    verdict: str | None  # None if it proves nothing, or has not been tried yet
    reason: str
    reason_code: str
    notes: tuple[str, ...]
    runs: tuple[ShownRun, ...]


@dataclass(frozen=True)
class Dossier:
    """Its title, body, comments and scripts were written by strangers."""

    repo: str
    number: int
    title: str
    url: str
    labels: tuple[str, ...]
    filed: str | None
    body: str
    comments: tuple[ShownComment, ...]
    kind: str
    verdict: str
    reason: str
    notes: tuple[str, ...]
    reported_release: str | None
    reported_error: str | None
    script: str | None  # that the finding is about
    runs: tuple[ShownRun, ...]  # of that script
    attempts: tuple[ShownAttempt, ...]
    rules: tuple[str, ...] = RULES_IN_WORDS


def shortened(text: str, most: int | None) -> str:
    if most is None or len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[{len(text) - most:,} characters left out]\n{text[-most // 2 :]}"


def _seen(run: Run, most: int | None) -> ShownObservations:
    differing = [twin for twin in failures.twins(run) if twin.difference != Difference.NONE]
    sides = [f": {twin.compiled} instead of {twin.eager}" if twin.compiled else "" for twin in differing]
    return ShownObservations(
        tuple(map(matching.headline, failures.caught(run))),
        tuple(shortened(warning, most) for warning in dict.fromkeys(run.warnings)),
        tuple(shortened(reason, most) for reason in run.observed.graph_breaks) if run.observed else (),
        run.observed.times_recompiled if run.observed else 0,
        tuple(f"line {twin.line}, {twin.difference}{side}" for twin, side in zip(differing, sides, strict=True)),
    )


def shown_run(run: Run, most: int | None = _OUTPUT) -> ShownRun:
    """Each text is cut to ``most`` characters."""
    chain = failures.failure(run)
    if run.limit or run.signal:
        outcome, error = "stopped" if run.limit else "crashed", failures.describe(run)
    elif chain:
        outcome, error = "raised", shortened(f"{chain[0].type}: {chain[0].message}".removesuffix(": "), most)
    else:
        outcome, error = ("passed", "") if run.succeeded else ("failed", failures.describe(run))
    line = next(iter(failures.script_lines(chain) or failures.crash_lines(run)[-1:]), None) if error else None
    stdout, stderr = shortened(run.stdout, most), shortened(run.stderr, most)
    seconds = round(run.seconds, 2)
    return ShownRun(run.release, outcome, run.exit_code, error or None, line, stdout, stderr, seconds, _seen(run, most))


def shown_attempt(submission: Submission, attempt: Attempt | None, runs: Iterable[Run]) -> ShownAttempt:
    """``runs`` hold those of the attempt."""
    by_id = {run.id: run for run in runs}
    about = (submission.id, submission.author, submission.model, submission.script, submission.error)
    if not attempt:
        return ShownAttempt(*about, None, "No sweep has tried it yet.", "not_run", (), ())
    shown = tuple(shown_run(by_id[run]) for run in attempt.runs if run in by_id)
    notes = tuple(note.text for note in attempt.notes)
    return ShownAttempt(
        *about, attempt.verdict and attempt.verdict.value, attempt.reason.text, attempt.reason.code, notes, shown
    )


def dossier_of(issue: Issue, finding: Finding, submissions: Iterable[Submission], runs: Iterable[Run]) -> Dossier:
    """``runs`` are those that were made for the finding."""
    runs, script = list(runs), finding.repro.script if finding.repro else None
    first_by_release = {run.release: run for run in reversed(runs) if run.key.script == digest(script)}
    attempts = {attempt.submission: attempt for attempt in finding.attempts}
    comments = [
        ShownComment(
            comment.author.login, comment.author.login == issue.author.login != "", shortened(comment.body, _COMMENT)
        )
        for comment in issue.comments
        if is_human(comment)
    ]
    half = _MOST_COMMENTS // 2
    return Dossier(
        issue.repo,
        issue.number,
        issue.title,
        issue.url,
        issue.labels,
        issue.created_at.date().isoformat() if issue.created_at else None,
        shortened(issue.body, _BODY),
        (*comments[:half], *comments[half:][-half:]),
        finding.kind.value,
        finding.verdict.value,
        finding.reason.text,
        tuple(note.text for note in finding.notes),
        finding.reported.release,
        finding.reported.error,
        script,
        tuple(shown_run(first_by_release[release]) for release in sorted(first_by_release, key=Version)),
        tuple(shown_attempt(submission, attempts.get(submission.id), runs) for submission in submissions),
    )


def read_dossier(store: Store, key: IssueKey) -> Dossier | None:
    """None for an issue that has no finding."""
    for issue, finding in zip(store.issues.get([key]), store.findings.get([key]), strict=False):
        return dossier_of(issue, finding, store.submissions.of(key), store.runs.get(finding.measured.runs))
    return None
