"""What is settled about an issue before anything runs."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config import load_config
from pipeline.sources.records import issue_from
from pipeline.triage.triage import Context, triage
from store.findings import Guidance, Kind, Ruling, Verdict
from store.issues import digest

NOW = datetime(2026, 8, 1, tzinfo=UTC)
CONFIG = load_config()
SCRIPT = "import torch\ntorch.ones(6).view(4)\n"
BODY = f"It fails.\n```python\n{SCRIPT}```\n`RuntimeError: shape '[4]' is invalid for input of size 6`"
RISKY = "import os\nimport torch\nos.system('nvidia-smi')\n"


def ago(days):
    return (NOW - timedelta(days)).isoformat()


def case_of(context=None, config=CONFIG, **record):
    issue = issue_from({"number": 9, "title": "view fails", "body": BODY, "user": "reporter", **record})
    return triage(issue, Context(NOW, **context or {}), config)


def read(*arguments, **record):
    return case_of(*arguments, **record).finding


def said(*texts, days=400):
    return [{"body": text, "user": "other", "created_at": days and ago(days)} for text in texts]


@pytest.mark.parametrize(
    ("title", "body", "labels", "kind"),
    [
        ("view fails", BODY, [], Kind.BUG),
        ("view fails", BODY, ["enhancement"], Kind.FEATURE),
        ("[RFC] A lazy view", "### 🐛 Describe the bug\nIt would be nice to have one.", [], Kind.FEATURE),
        ("How do I freeze a layer?", "### 🚀 The feature, motivation and pitch\nAny help?", [], Kind.QUESTION),
        ("Typo in the docs of view", "", [], Kind.DOCS),
        ("Refactor the view machinery", "", [], Kind.REFACTOR),
        ("[Tracker] Views in export", "", [], Kind.TRACKER),
        ("DISABLED test_view (__main__.TestViews)", "", ["bug"], Kind.CI),
    ],
)
def test_the_kind_follows_labels_first_and_the_template_last(title, body, labels, kind):
    assert read(title=title, body=body, labels=labels).kind == kind


@pytest.mark.parametrize(
    ("record", "verdict"),
    [
        ({}, Verdict.NOT_RUN),
        ({"state": "closed"}, Verdict.NOT_ACTIONABLE),
        ({"comments": said("This was fixed last week.")}, Verdict.NOT_RUN),
        ({"body": "It fails.", "comments": said("This was fixed last week.")}, Verdict.NOT_ACTIONABLE),
        ({"labels": ["topic: docs"]}, Verdict.NOT_RUN),
        ({"labels": ["topic: docs"], "body": "A typo."}, Verdict.NOT_ACTIONABLE),
        ({"comments": said("This was fixed last week.", "It still fails for me.")}, Verdict.NOT_RUN),
        ({"comments": said("Is this fixed?", "I hope it is fixed soon.")}, Verdict.NOT_RUN),
        ({"comments": said("Duplicate of #4")}, Verdict.NOT_ACTIONABLE),
        ({"comments": said("It still fails.", days=30)}, Verdict.RECENTLY_CONFIRMED),
        ({"comments": said("It still fails.", days=200)}, Verdict.NOT_RUN),
        ({"comments": said("It still fails.", days=None)}, Verdict.NOT_RUN),
        ({"comments": said("I cannot reproduce it on main.", days=30)}, Verdict.NOT_RUN),
        ({"body": "Calling torch.view with four fails."}, Verdict.NEEDS_REPRODUCTION),
        ({"title": "view", "body": f"```\n{SCRIPT}```"}, Verdict.NEEDS_REPRODUCTION),
        ({"body": "![code](https://images.example/a.png)"}, Verdict.SCREENSHOT_ONLY),
        ({"body": "It fails at the first step.", "labels": ["module: mps"]}, Verdict.NEEDS_HARDWARE),
        ({"body": f"```\n{RISKY}```"}, Verdict.NEEDS_REVIEW),
    ],
)
def test_an_issue_stops_where_it_should(record, verdict):
    assert read(**record).verdict == verdict


def test_a_recent_confirmation_is_run_on_request():
    assert case_of({"reverify": True}, comments=said("It still fails.", days=30)).needs_runs


def test_only_an_old_idle_unassigned_and_vague_issue_is_stale():
    vague = {"body": "It is broken.", "created_at": ago(800), "updated_at": ago(1)}
    assert read(**vague).blocked.stale
    for change in ({"assignees": ["a"]}, {"created_at": ago(100)}, {"comments": said("Hm.", days=9)}, {"body": BODY}):
        assert not read(**vague | change).blocked.stale


def test_the_reporters_latest_script_comes_first():
    later = {"user": "reporter", "body": f"Also fails:\n```\n{SCRIPT}torch.ones(3).view(2)\n```"}
    assert [each.repro.origin.label for each in case_of(comments=[later]).candidates] == [
        "block 1 of comment 1",
        "block 1 of the report",
    ]


def test_versions_device_and_error_are_read_from_the_text():
    versions = "### Versions\nPyTorch version: 2.1.2+cu121\nPython version: 3.10.4\nGPU 0: NVIDIA A100-SXM4-80GB"
    case = case_of(body=BODY.replace("ones(6)", "ones(6).cuda()") + f"\n{versions}")
    finding = case.finding
    assert (finding.reported.release, finding.reported.python, finding.reported.device) == ("2.1.2", "3.10", "CUDA")
    assert (finding.reported.error[:19], case.setting.gpu) == ("RuntimeError: shape", "A100")


def test_a_permission_covers_exactly_one_text():
    allowed = {"guidance": Guidance(rulings=((digest(RISKY), Ruling.ALLOW),))}
    assert case_of(allowed, body=f"```\n{RISKY}```").needs_runs
    assert read(allowed, body=f"```\n{RISKY}os.system('ls')\n```").verdict == Verdict.NEEDS_REVIEW


@pytest.mark.parametrize(
    ("settings", "context", "script"),
    [
        ({"safety": {"strict": "always"}}, {}, "ones(6)"),
        ({"sandbox": {"enabled": False}}, {}, "ones(6)"),
        ({}, {"has_gpu": True}, "ones(6).cuda()"),
    ],
)
def test_a_strangers_script_is_held_where_the_sandbox_is_not_enough(settings, context, script):
    config, body = load_config(**settings), BODY.replace("ones(6)", script)
    assert [flag.rule for flag in read(context, config, body=body).blocked.flags] == ["author"]
    assert case_of(context, config, body=body, author_association="MEMBER").needs_runs


@pytest.mark.parametrize("body", [BODY.replace("\n", "\r\n"), f"\ufeff{BODY}", f"形状が合いません。Ошибка 🙂\n{BODY}"])
def test_line_ends_a_bom_and_other_alphabets_change_nothing(body):
    assert read(body=body) == read()


SHORT_TEXT = load_config(input={"text_characters": 1000})
FILLER = "It fails.\n" * 100


@pytest.mark.parametrize(
    "record",
    [
        {"body": FILLER + BODY},
        {"body": "It fails.", "comments": said(FILLER + BODY)},
        {"body": BODY.replace("import torch\n", "import torch\nprint(torch.ones(1))\n" + "#\n" * 500)},
    ],
    ids=["in the report", "in a comment", "across the limit"],
)
def test_a_script_past_the_limit_on_text_is_not_said_to_be_missing(record):
    case = case_of(None, SHORT_TEXT, created_at=ago(900), updated_at=ago(900), **record)
    finding = case.finding
    assert (finding.verdict, finding.notes, finding.blocked.stale) == (Verdict.INCONCLUSIVE, (), False)
    assert "longer than the 1000 characters" in finding.reason.text and not case.needs_runs


def test_a_script_before_the_limit_on_text_is_run():
    assert case_of(None, SHORT_TEXT, body=f"{BODY}\n{FILLER}").needs_runs


PIECES = [
    *BODY.split("\n"),
    "```",
    ">>> ",
    "Traceback (most recent call last):",
    "    ",
    "\n",
    "\0",
    "torch 2.1",
    "@@ ",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=30).map("\n".join), st.text(max_size=20))
def test_any_text_gets_a_finding_with_a_reason(body, title):
    assert read(body=body, title=title, comments=said(body)).reason.text.endswith(".")


def test_a_ruling_that_it_is_no_duplicate_has_the_issue_run():
    marked = {"labels": ["duplicate"], "comments": [{"user": "bo", "body": "Duplicate of #4"}]}
    assert case_of({"same_as": 4}, **marked).finding.verdict == Verdict.NOT_ACTIONABLE
    assert case_of({"same_as": 4, "guidance": Guidance(not_duplicate=True)}, **marked).scripts == [SCRIPT]


def test_after_a_skip_the_issues_next_held_script_is_asked_about():
    body = f"{BODY.replace(SCRIPT, RISKY)}\nOr:\n```python\n{RISKY.replace('nvidia-smi', 'lscpu')}```"
    first = case_of(body=body).finding.repro
    second = case_of({"guidance": Guidance(rulings=((first.digest, Ruling.SKIP),))}, body=body).finding
    assert second.repro.script != first.script and "skipped" not in [flag.rule for flag in second.blocked.flags]


@pytest.mark.parametrize("typed", ['$ python -c "import torch; {}"', ">>> import torch\n>>> {}"])
def test_output_in_the_scripts_own_block_is_part_of_what_the_report_says(typed):
    block = typed.format("torch.pixel_shuffle(torch.ones(1), 0)")
    claims = case_of(body=f"```\n{block}\nFloating point exception (core dumped)\n```").claims
    assert claims.names_signal("SIGFPE")
