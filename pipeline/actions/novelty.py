"""Whether "still reproduces" would tell a thread anything that it does not know."""

from datetime import date

from pipeline.actions.spans import last_before
from pipeline.config import Config
from pipeline.environments import history
from pipeline.environments.versions import series
from pipeline.scripts import source
from pipeline.text import markdown
from pipeline.triage.builds import builds_in
from pipeline.triage.setting import read_setting
from pipeline.triage.thread import is_human, read_thread
from store.findings import Finding, Outcome
from store.issues import Issue


def adds_to_thread(finding: Finding, issue: Issue, config: Config) -> bool:
    """A newer release than the thread knows, a first bad release, or a shorter script."""
    current = finding.measured.current
    if not current or is_much_shorter(finding, config.actions.minimized_share):
        return True
    longest = config.input.text_characters
    body = markdown.split(issue.body[:longest])
    comments = [(comment, markdown.split(comment.body[:longest])) for comment in issue.comments if is_human(comment)]
    setting = read_setting(issue, body, config.triage)
    known = [setting.release or _newest_on(setting.filed)]
    for said in read_thread(issue, comments).confirmations:
        known.append(said.release or _newest_on(said.at.date() if said.at else None))
    if all(series(release) < series(current) for release in known if release):
        return True

    introduced_in = finding.span.introduced_in
    last_good = last_before(finding, Outcome.PASS, introduced_in) if introduced_in else None
    prose = "\n".join([issue.title, body.prose, *(post.prose for _, post in comments)])
    working = [build.release_on(setting.filed) for build in builds_in(prose, setting.filed) if build.fails is False]
    return last_good is not None and all(series(release) < series(last_good) for release in working if release)


def is_much_shorter(finding: Finding, share: float) -> bool:
    """Whether the minimized script has at most ``share`` of the lines of the one in the thread."""
    minimized = finding.reduced.minimized
    if not minimized or not finding.repro:
        return False
    return source.size(minimized) <= source.size(finding.repro.original) * share


def _newest_on(day: date | None) -> str | None:
    """Whoever names no release is taken to have had the newest."""
    return history.stable_on(day) if day else None
