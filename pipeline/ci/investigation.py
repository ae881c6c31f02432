"""From a named test and a checkout to a finding."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pipeline.ci import checkouts, patches, pollution, running, wording
from pipeline.ci.checkouts import Checkout
from pipeline.ci.ci_jobs import SLOW, foreign_platform
from pipeline.ci.laboratory import Source, SuiteLab, SuiteTrial
from pipeline.ci.markers import find_markers
from pipeline.ci.operators import Catalog
from pipeline.ci.running import report_of
from pipeline.config import Config
from pipeline.environments.versions import series
from pipeline.sandbox.jobs import Runner
from pipeline.triage.claims import Claim, Claims
from pipeline.triage.triage import Case
from pipeline.verdict import judging, matching, outcomes, repeats
from pipeline.verdict.judging import noted, weakened
from pipeline.verdict.trial import Hypothesis
from store.ci import CiResult, CiTest
from store.findings import Finding, Outcome, Repro, Symptom, SymptomKind, Verdict
from store.runs import Environment, Run

_WRAPPER = re.compile(r"\s*Caused by \w+ input at index")  # says which sample failed, and nothing of how
_SNAPSHOT = re.compile(r"EXPECTTEST_ACCEPT|To accept the (new|current) output")


def _hypothesis(claims: Claims) -> Hypothesis:
    quoted = tuple(each for each in claims.errors if each.type and matching.is_telling(each))
    quoted = tuple(each for each in quoted if not _WRAPPER.match(each.message))
    nothing, doubt = Repro("", "", ""), ""
    if quoted:
        symptom = Symptom(SymptomKind.EXCEPTION, matching.headline([quoted[-1]]), errors=quoted)
    elif Claim.CRASH in claims:
        symptom = Symptom(SymptomKind.CRASH, "a crash")
    else:
        symptom = Symptom(SymptomKind.EXCEPTION, "the test fails", reported=False)
        doubt = "The report quotes no error, so any failure of the test was taken for it."
    return Hypothesis(nothing, symptom, doubt)


def _sources(
    case: Case, located: dict[Checkout, CiTest], ladder: Sequence[Environment], device: str | None
) -> list[Source]:
    """For each release its own checkout, or else the nearest newer one, or else the newest."""
    sources = []
    for checkout, test in sorted(located.items(), key=lambda each: each[0].series):
        edits = patches.removal(checkout, find_markers(checkout, case.finding.key, test), case.finding.key)
        sources.append(Source(checkout, running.selection_of(test, device), edits))
    return [
        next((each for each in sources if each.checkout.series >= series(environment.release)), sources[-1])
        for environment in ladder
    ]


def investigate(
    case: Case,
    found: Sequence[Checkout],
    catalog: Catalog,
    ladder: Sequence[Environment],
    runner: Runner,
    config: Config,
) -> Finding | None:
    """None if the newest of ``found`` has no file that could hold the test."""
    assert case.finding.test
    readings = {checkout: checkouts.locate(checkout, case.finding.test, catalog) for checkout in found}
    test = readings[max(found, key=lambda each: each.series)]
    if not test:
        return None
    device = running.device_for(test, ladder[-1])
    sources = _sources(case, {checkout: each for checkout, each in readings.items() if each}, ladder, device)
    lab = SuiteLab(ladder, runner, case.setting.around, sources, config.ci)
    if SLOW in report_of(lab.now("")).reason:
        test = replace(test, variables=(*test.variables, (SLOW, "1")))
        lab.sources = [
            replace(each, selection=replace(each.selection, variables=(*each.selection.variables, (SLOW, "1"))))
            for each in sources
        ]
    trial = SuiteTrial(_hypothesis(case.claims), lab, config.verdict)
    finding = replace(case.finding, test=test, current=ladder[-1].release, needs=())
    missing = (test.device or "").upper() if device != test.device else foreign_platform(test.platforms)
    finding = _decide(finding, case, trial, lab, missing, config)
    if finding.verdict == Verdict.FIXED:
        finding = _challenged(finding, case, lab, missing)
    notes = wording.differences(test, device, report_of(lab.now("")), ladder[-1])
    unmarked = "It was run without the markers that point to this issue." if lab.sources[-1].edits else ""
    return replace(noted(finding, unmarked, *notes), repro=None)


def _decide(
    finding: Finding, case: Case, trial: SuiteTrial, lab: SuiteLab, missing: str | None, config: Config
) -> Finding:
    if trial.outcome(lab.current) == Outcome.CANNOT_RUN:
        return wording.not_run(judging.with_evidence(finding, trial), trial.run(lab.current), missing)
    trial.passes = config.verdict.flaky_runs if Claim.INTERMITTENT in case.claims else 1
    trial.probe([lab.current])
    repeats.repeat(trial, lab.current)
    if config.ci.pollution and trial.ratio(lab.current)[0] in (0, trial.ratio(lab.current)[1]):
        finding = _in_company(finding, trial, lab, config)
        if finding.test_result == CiResult.POLLUTED and trial.outcome(lab.current) == Outcome.PASS:
            return finding
    seen_at = _sighting(trial, lab)
    judged = None if seen_at is None else judging.judge(finding, trial, seen_at)
    now = trial.run(lab.current)
    finding = judged or wording.unseen(judging.with_evidence(finding, trial), now, missing)
    return wording.retold(replace(finding, test_result=finding.test_result or _result(finding, now)), now)


def _sighting(trial: SuiteTrial, lab: SuiteLab) -> int | None:
    """A release that shows the bug. Where the report quotes nothing, a failure far from it is no baseline."""
    passes = trial.passes
    for place in (lab.current, *(lab.outward if trial.symptom.reported else lab.near or lab.outward)):
        trial.passes = passes if place in (lab.current, *lab.outward[:2]) else 1
        if trial.probe([place]) == [Outcome.BUG]:
            return place
    return None


def _result(finding: Finding, now: Run) -> CiResult:
    if finding.verdict == Verdict.FLAKY:
        return CiResult.FLAKY
    if not report_of(now).failed:
        return CiResult.PASSING
    is_snapshot = any(_SNAPSHOT.search(each.message) for each in now.errors)
    return CiResult.SNAPSHOT_MISMATCH if is_snapshot else CiResult.FAILING


def _in_company(finding: Finding, trial: SuiteTrial, lab: SuiteLab, config: Config) -> Finding:
    """Runs the test after the rest of its file, and after the files ahead of it in its shard."""
    assert finding.test
    file, passes_alone = lab.sources[-1].selection.file, trial.outcome(lab.current) == Outcome.PASS
    shard = finding.test.job.shard if finding.test.job else None

    def differs(run: Run) -> bool:
        return trial.judge(run) in ((Outcome.BUG, Outcome.OTHER_FAILURE) if passes_alone else (Outcome.PASS,))

    for company in ("file", "shard") if shard else ("file",):
        files = [file] if report_of(lab.now("")).counts.get(file) else []
        if company == "shard":
            listed = pollution.shard_files(lab.in_company(None, shard=shard).stdout)
            if file not in listed:
                return noted(finding, f"It was not run with its shard, in which run_test.py did not list {file} here.")
            files = listed[: listed.index(file)]
        if not files:
            continue
        if found := pollution.search(files, lab.in_company, differs, config.ci.polluters):
            shows_bug = trial.judge(found.run) == Outcome.BUG
            return wording.polluted(judging.with_evidence(finding, trial), found, company, passes_alone, shows_bug)
        if trial.judge(whole := lab.in_company(dict.fromkeys(files))) == Outcome.CANNOT_RUN:
            finding = noted(finding, wording.UNRULED.format(company, outcomes.describe(whole)))
    return finding


def _challenged(finding: Finding, case: Case, lab: SuiteLab, missing: str | None) -> Finding:
    reported, current = case.setting.release, lab.release(lab.current)
    if reported and series(reported) > series(finding.fixed_in or current):
        reason = f"The test passes from {finding.fixed_in}, yet the report is about {reported}, so that proves nothing."
        return replace(finding, verdict=Verdict.INCONCLUSIVE, reason=reason, strong=False, fixed_in=None)
    last = max(place for place in range(lab.current) if (lab.release(place), Outcome.BUG) in finding.releases)
    later = any(each.speaks_against(finding.fixed_in or current) for each in case.thread.confirmations)
    return weakened(
        replace(finding, dissent=later),
        f"A comment says that it still happened after {finding.fixed_in}." * later,
        f"It was not tested with {missing}." if missing else "",
        "The failure and the pass come from two checkouts, so the test itself may have changed."
        * (lab.sources[last].checkout != lab.sources[-1].checkout),
        *(note for note in finding.notes if note.startswith(wording.UNRULED[:20])),
    )
