"""What a sweep calls for issues that name a test, in the order in which it calls them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pipeline.ci import checkouts, investigation, names, standalone, trivial
from pipeline.ci.checkouts import Checkout
from pipeline.ci.ci_jobs import foreign_platform
from pipeline.ci.families import family_of
from pipeline.ci.mentions import find_tests
from pipeline.ci.operators import read_catalog
from pipeline.config import Config
from pipeline.environments.versions import series
from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code, concluded, noted
from pipeline.sandbox.jobs import Runner
from pipeline.scripts.candidates import Candidate
from pipeline.text import markdown
from pipeline.triage.claims import read_claims
from pipeline.triage.setting import read_setting
from pipeline.triage.thread import is_human, read_thread
from pipeline.triage.triage import Case
from store.ci import CiTest
from store.findings import Blocked, CiFinding, Finding, Kind, Verdict
from store.issues import Issue, digest
from store.notes import Note
from store.runs import Environment

CHECKOUT = "a PyTorch checkout"
# Triage stops at these for want of a script, which a test makes up for.
_SCRIPTLESS = (Verdict.NEEDS_REPRODUCTION, Verdict.NEEDS_HARDWARE, Verdict.SCREENSHOT_ONLY)
_DEVICES = {"cuda": "CUDA", "mps": "MPS", "xpu": "XPU", "hpu": "HPU", "xla": "XLA"}


def ci_digest(config: Config) -> str:
    """Changes when a checkout or a setting does. A checkout that is not one is a `UserError`."""
    return digest(config.ci.model_dump(), [checkout.digest for checkout in checkouts.configured(config)])


def _named_tests(issue: Issue, finding: Finding, config: Config) -> list[CiTest]:
    if finding.kind not in (Kind.BUG, Kind.CI):
        return []
    body = issue.body[: config.input.text_characters]
    tests = find_tests(body, issue.title)
    if issue.title.startswith("DISABLED") and not issue.title.startswith("DISABLED MULTIPLE"):
        return tests[:1] if find_tests("", issue.title) else []  # CI goes by the title alone
    # A test that the issue itself defines is its repro, and no part of PyTorch's suite.
    own = set(re.findall(r"\bdef (test\w+)\(", body)) if finding.repro else set()
    return [test for test in tests if not any(f"{test.name}_".startswith(f"{name}_") for name in own)]


def _without_checkout(finding: Finding, *why: Note) -> Finding:
    finding = concluded(noted(finding, *why), Verdict.NEEDS_FILES, Code.NEEDS_CHECKOUT())
    return replace(finding, blocked=Blocked(needs=(CHECKOUT,)))


def read_ci(issue: Issue, case: Case, config: Config) -> Case:
    """Records the test that the issue names, if any, and takes up a case that had stopped for lack of a script."""
    tests = _named_tests(issue, case.finding, config)
    if not tests:
        return case
    test = names.split(tests[0], {})
    finding = replace(case.finding, ci=CiFinding(test))
    is_about_ci = finding.kind == Kind.CI and Code.NOT_A_BUG.is_of(finding.reason)
    if case.candidates or not (finding.verdict in _SCRIPTLESS or is_about_ci):
        return replace(case, finding=finding)
    body = markdown.split(issue.body[: config.input.text_characters])
    comments = [(comment, markdown.split(comment.body[: config.input.text_characters])) for comment in issue.comments]
    thread = read_thread(issue, [comment for comment in comments if is_human(comment[0])])
    setting = read_setting(issue, body, config.triage)
    setting = replace(setting, platform=foreign_platform(test.platforms) or _DEVICES.get(test.device or ""))
    reported = replace(finding.reported, device=setting.platform)
    finding = replace(finding, repro=None, reported=reported, blocked=Blocked(), notes=())
    finding = concluded(finding, Verdict.NOT_RUN, Code.TEST_NOT_RUN())
    if len(tests) > 1:
        finding = noted(finding, Code.MORE_TESTS(count=len(tests) - 1))
    if not config.ci.checkouts and not family_of(test):
        finding = _without_checkout(finding)
    claims = read_claims(issue.title, [body], [block.text for block in body.blocks])
    return replace(case, finding=finding, claims=claims, setting=setting, thread=thread)


def _matching(ladder: Sequence[Environment], config: Config) -> list[Checkout]:
    in_use = {series(environment.release) for environment in ladder}
    return [checkout for checkout in checkouts.configured(config) if checkout.series in in_use]


def investigate_test(case: Case, ladder: Sequence[Environment], runner: Runner, config: Config) -> Finding | None:
    """The finding from running the test itself. None leaves the case to its scripts."""
    found = _matching(ladder, config) if case.finding.verdict == Verdict.NOT_RUN else []
    if not found:
        return None
    finding = investigation.investigate(case, found, read_catalog(ladder[-1], runner), ladder, runner, config)
    # An issue's own script can be minimized and posted, so the test speaks for it only by still failing.
    return None if finding and case.candidates and not finding.verdict.still_broken else finding


def with_standalone_script(case: Case, ladder: Sequence[Environment], runner: Runner, config: Config) -> Case:
    """The case with a derived script, if it had none and one can be written. Otherwise its finding says why not."""
    finding = case.finding
    if not finding.ci.test or case.candidates or finding.verdict not in (Verdict.NOT_RUN, Verdict.NEEDS_FILES):
        return case
    test = names.split(finding.ci.test, read_catalog(ladder[-1], runner))
    finding = replace(finding, ci=CiFinding(test))
    if not (family := family_of(test)):
        return replace(case, finding=_without_checkout(finding))
    # A sample's index means what it did in the release of the report.
    runs, obstacles = IssueRuns(ladder, runner, case.setting.around), []
    for release in dict.fromkeys((runs.outward[0], runs.current)):
        samples = standalone.read_samples(test, family, runs.environments[release], runner, config.ci.samples)
        if not samples.obstacle and (repro := standalone.write_script(test, family, samples, release)):
            finding = replace(finding, verdict=Verdict.NOT_RUN, blocked=Blocked(), repro=repro)
            if samples.left_out:
                finding = noted(finding, Code.SAMPLES_LEFT_OUT(count=samples.left_out))
            if samples.marked:
                finding = noted(finding, Code.MARKED_IN_TORCH(release=release))
            return replace(case, finding=finding, candidates=(Candidate(repro, (), by_reporter=True),))
        obstacles.append(Code.NOT_DERIVED(release=release, why=samples.obstacle or "it has no variants"))
    return replace(case, finding=_without_checkout(finding, obstacles[-1]))


def with_trivial_fix(finding: Finding, ladder: Sequence[Environment], runner: Runner, config: Config) -> Finding:
    """For any fixed issue, with the markers that it left behind in the current release's checkout."""
    for checkout in _matching(ladder[-1:], config)[:1] if finding.verdict == Verdict.FIXED else ():
        return trivial.offer(finding, checkout, ladder[-1], runner, config)
    return finding
