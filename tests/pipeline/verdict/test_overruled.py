"""A maintainer's ruling on real runs, and what the next sweep makes of it."""

from dataclasses import replace

import pytest

from pipeline import demo
from pipeline.execution.issue_runs import IssueRuns
from pipeline.notes import Code
from pipeline.reports.overruling import on_offer
from pipeline.reports.side_by_side import compare
from pipeline.triage.triage import Context, triage
from pipeline.verdict.scripted import investigate_scripts
from store.findings import Guidance, Verdict

ISSUES = {issue.number: issue for issue in demo.backlog()}
UNJUDGED_OUTPUT, UNJUDGED_ERROR, OTHER_ERROR, WRONG_OUTPUT, MISSING_ERROR = 13, 5, 12, 1, 6


@pytest.fixture(scope="module")
def investigate(config, ladder, sandbox):
    """Returns an issue's finding, and the rulings on offer by their words."""
    made = {}

    def runner(jobs):
        new = [job for job in jobs if job.key not in made]
        made.update({job.key: (run, job.script) for job, run in zip(new, sandbox(new), strict=True)})
        return [made[job.key][0] for job in jobs]

    def find(issue, overruling=None):
        case = triage(issue, Context(demo.AS_OF, Guidance(overruling=overruling)), config)
        releases = [ladder[0] if issue.number == WRONG_OUTPUT else ladder[1], ladder[-1]]
        finding = investigate_scripts(case, IssueRuns(releases, runner, case.setting.around), config.verdict)
        scripts = {run.key.script: script for run, script in made.values()}
        observed = scripts.get(finding.measured.observed_script, finding.repro.script)
        shown = compare(finding, finding.repro, [run for run, _ in made.values()], observed, config.verdict.text_match)
        offers = on_offer(finding, shown, "ann", config.verdict.text_match)
        return finding, {f"{offer.judgement} {offer.release}".strip(): offer for offer in offers}

    return find


@pytest.mark.parametrize(
    ("number", "ruling", "verdict", "introduced_in"),
    [
        (UNJUDGED_OUTPUT, "right 2.13.0", Verdict.FIXED, None),
        (UNJUDGED_OUTPUT, "right 2.6.0", Verdict.REPRODUCES, "2.13.0"),
        (UNJUDGED_OUTPUT, "bug 2.13.0", Verdict.REPRODUCES, None),
        (UNJUDGED_OUTPUT, "bug 2.6.0", Verdict.INCONCLUSIVE, None),  # which does not make the new output right
        (UNJUDGED_ERROR, "right 2.13.0", Verdict.FIXED, None),
        (OTHER_ERROR, "bug 2.13.0", Verdict.REPRODUCES, None),
        (WRONG_OUTPUT, "bug 2.13.0", Verdict.REPRODUCES, None),
        (MISSING_ERROR, "right 2.6.0", Verdict.REPRODUCES, "2.13.0"),
    ],
)
def test_the_next_sweep_follows_a_ruling_on_an_output(investigate, number, ruling, verdict, introduced_in):
    _, offers = investigate(ISSUES[number])
    finding, _ = investigate(ISSUES[number], offers[ruling])
    assert (finding.verdict, finding.span.introduced_in) == (verdict, introduced_in), finding.reason.text
    assert finding.trust.strong == (verdict == Verdict.FIXED)
    assert f"ann ruled that the output on {ruling.split()[1]} is" in finding.notes[-1].text


def test_an_expected_behaviour_is_left_alone_and_keeps_its_runs(investigate):
    before, offers = investigate(ISSUES[OTHER_ERROR])
    finding, _ = investigate(ISSUES[OTHER_ERROR], offers["expected"])
    assert (finding.verdict, finding.measured.releases) == (Verdict.NOT_ACTIONABLE, before.measured.releases)


def test_a_ruling_does_not_hold_for_another_script(investigate):
    issue = ISSUES[UNJUDGED_OUTPUT]
    _, offers = investigate(issue)
    finding, _ = investigate(replace(issue, body=issue.body.replace("-3.0]", "-3.0,]")), offers["right 2.13.0"])
    assert finding.verdict == Verdict.INCONCLUSIVE and Code.RULING_UNUSED.is_in(finding.notes)


def test_output_that_depends_on_the_seed_cannot_be_ruled_on(investigate):
    body = ISSUES[UNJUDGED_OUTPUT].body.replace("print(x.grad)", "print(torch.rand(2))")
    assert list(investigate(replace(ISSUES[UNJUDGED_OUTPUT], body=body))[1]) == ["expected"]
