"""A small swept backlog, with one issue for each thing that the dashboard must show."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pipeline.actions.drafting import draft
from pipeline.scripts.safety import review
from store.ci import CiResult, CiTest
from store.findings import Flag, Kind, Outcome, Verdict
from store.issues import Author, Comment, Issue, IssueKey
from store.observations import Raised
from store.repros import Repro
from store.runs import Capability, Environment, Mode, Run, RunKey
from store.symptoms import Symptom, SymptomKind
from tests.findings import flat_finding

REPO = "example/torch"
LADDER = ("2.4.1", "2.6.0", "2.8.0", "2.13.0")
NOW = datetime(2026, 8, 1, tzinfo=UTC)
ERROR = Raised("RuntimeError", "stride mismatch in narrow_copy")
POSTED = "x = torch.ones(3, 4)\ny = x + 1\nx.t().narrow_copy(0, 0, 2)\n"
REPRO = Repro.of(POSTED, "the report").repaired("import torch\n" + POSTED, "add_imports", "Added imports.")
RISKY = "import subprocess\nimport torch\nsubprocess.run(['ls'])\n"
HOSTILE = '<img src="http://127.0.0.1:9/a.png"> ![b](http://127.0.0.1:9/b.png) <b>c</b> `d` [e](javascript:f) :smile:'

STRONG, WEAK, DISSENT, NO_BASELINE, STALE, BROKEN = (1, 2, 3), 4, 5, 6, 7, 8
FLAGGED, STRANGERS, PACKAGE, CONFIRMED, FAULT, MARKUP = 9, (10, 11), 12, 13, 14, 15


TEST = CiTest("test_out_abs_cpu_int8", "TestCommonCPU", "TestCommon", "test_out", "cpu", ("int8",), "abs")


def key(number):
    return IssueKey(REPO, number)


def issue(number):
    title, body = f"narrow_copy fails, case {number}", f"It raises.\n```python\n{POSTED}```"
    labels = ("module: autograd" if number % 2 else "module: sparse", "triaged")
    made = Issue(REPO, number, title, body, Author("reporter"), labels=labels, created_at=NOW - timedelta(days=700))
    if number == MARKUP:
        comments = (Comment(HOSTILE, Author("<i>x</i>"), made.created_at),)
        return replace(made, title=HOSTILE, body=HOSTILE, labels=(f"module: {HOSTILE}",), comments=comments)
    return made


def run(release, outcome):
    made = Run(RunKey(REPRO.digest, release, Mode.WARM, 0, 0), release, f"{release}+cpu", 0, stdout=f"on {release}\n")
    return replace(made, exit_code=1, errors=(ERROR,), stderr=ERROR.message) if outcome == Outcome.BUG else made


def stopped(number, verdict, **more):
    return flat_finding(REPO, number, Kind.BUG, verdict, **{"reason": f"The reason for {verdict}.", **more})


def tried(number, verdict, signs, **more):
    outcomes = {"b": Outcome.BUG, "p": Outcome.PASS}
    releases = tuple((release, outcomes[sign]) for release, sign in zip(LADDER, signs, strict=True) if sign != ".")
    evidence = {
        "repro": REPRO,
        "symptom": Symptom(SymptomKind.EXCEPTION, "RuntimeError about strides", quoted=True, errors=(ERROR,)),
        "current": LADDER[-1],
        "reported_error": f"RuntimeError: {ERROR.message}",
        "observed_error": "RuntimeError: stride mismatch in aten::narrow_copy",
        "runs": tuple(run(*each).id for each in releases),
    }
    return stopped(number, verdict, releases=releases, **evidence | more)


def fixed(number, **more):
    return tried(number, Verdict.FIXED, "bbpp", **{"strong": True, "fixed_in": "2.8.0", "signature": "s", **more})


def findings():
    held = Repro.of(RISKY, "the report")
    stranger = (Flag(0, "author", "its author is not a collaborator"),)
    hostile = {"reason": HOSTILE, "notes": (HOSTILE,), "reported_error": HOSTILE, "conditions": (HOSTILE,)}
    return [
        fixed(1, minimized="import torch\ntorch.ones(3, 4).t().narrow_copy(0, 0, 2)\n", conditions=("needs `t`",)),
        *map(fixed, STRONG[1:]),
        fixed(WEAK, strong=False, signature=None),
        fixed(DISSENT, dissent=True, signature=None),
        tried(NO_BASELINE, Verdict.NO_BASELINE, "p..p", needs=("2.1",), runs=()),
        stopped(STALE, Verdict.NEEDS_REPRODUCTION, stale=True),
        tried(BROKEN, Verdict.REPRODUCES, "b.pb", regressed=True, runs=(), test=TEST, test_result=CiResult.FAILING),
        stopped(FLAGGED, Verdict.NEEDS_REVIEW, repro=held, flags=review(RISKY)),
        *(stopped(number, Verdict.NEEDS_REVIEW, repro=REPRO, flags=stranger) for number in STRANGERS),
        stopped(PACKAGE, Verdict.NEEDS_PACKAGES, repro=REPRO, needs=("timm", "a; rm -r b")),
        stopped(CONFIRMED, Verdict.RECENTLY_CONFIRMED, repro=REPRO),
        stopped(FAULT, Verdict.ERROR),
        tried(MARKUP, Verdict.REPRODUCES, "b..b", runs=(), **hostile),
    ]


def fill(store, config):
    found = findings()
    store.issues.save([issue(each.number) for each in found])
    works = (Capability.EAGER,)
    store.runs.save_environments(Environment(r, r, r, f"{r}+cpu", "", "3.11.9", "conda", (), works) for r in LADDER)
    sweep = store.sweeps.start("the test backlog", LADDER, NOW)
    store.runs.save([(REPRO.script, run(*each)) for each in found[0].measured.releases], sweep)
    store.findings.save(found, sweep)
    store.sweeps.update(sweep, len(found), len(found), NOW + timedelta(minutes=3))
    draft(store, config, [each.key for each in found], NOW)
    return store
