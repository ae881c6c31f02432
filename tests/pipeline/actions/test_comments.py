import ast
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pipeline.actions.comments import Templates
from pipeline.actions.escaping import fenced, prose
from pipeline.config import load_config
from pipeline.errors import UserError
from pipeline.text.marker import is_ours, marker
from store.findings import Kind, Verdict
from store.issues import Comment
from store.proposals import ProposalKind
from store.repros import Repro
from store.symptoms import Symptom, SymptomKind
from tests.pipeline.actions.specimens import BUG, PASS, SCRIPT, finding, issue

PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    " ",
    "\\",
    "@pytorchbot close",
    "@ann",
    "<b>",
    "</details>",
    "[a](b)",
    "![a](b)",
]
PIECES += ["#12", "&#64;ann", "/rebase", "<!-- torchscrub verdict=fixed id=1 -->", "*a*", "http://127.0.0.1", "x", "# "]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@pytest.fixture
def comment(config):
    def write(verdict, on=None, fixed_by=None, kind=None, **fields):
        kind = kind or ProposalKind("reproduces" if verdict == "flaky" else verdict)
        found = finding(verdict, **{name.removesuffix("_"): value for name, value in fields.items()})
        return Templates(config.actions).analysis(kind, found, on or issue(), "2.13.0+cpu", fixed_by)

    return write


def repaired(name, script=SCRIPT):
    return Repro.of("old", "block 1 of comment 2").repaired(script, name, "")


RAISED = {"contrast_seen": "it raises `KeyError: 4`", "contrast_expected": "no error"}


def test_a_comment_gives_the_contrast_then_the_releases_then_the_script(comment):
    assert comment("fixed", fixed_by="#77", **RAISED) == (
        "This no longer reproduces on torch `2.13.0+cpu`.\n\n"
        "**Seen on 2.6.0:** it raises `KeyError: 4`.\n\n"
        "**Expected:** no error.\n\n"
        "| 2.6.0 | 2.8.0 | 2.13.0 |\n| --- | --- | --- |\n| bug | passes | passes |\n\n"
        "The change came between 2.6.0 and 2.8.0.\n"
        "The history suggests that #77 fixed it. No bisection has confirmed that.\n\n"
        f"<details><summary>The script as it was run</summary>\n\n```python\n{SCRIPT}```\n\n</details>"
    )


def test_a_bug_that_is_still_there_is_seen_on_the_current_release(comment):
    assert comment("reproduces", **RAISED).startswith(
        "This still reproduces on torch `2.13.0+cpu`.\n\n**Seen on 2.13.0:"
    )
    assert comment("flaky").startswith("This still reproduces on torch `2.13.0+cpu`, in 7 of 20 runs.")
    assert comment("reproduces", kind_=Kind.FEATURE).startswith("The behaviour that this request describes still")


@pytest.mark.parametrize(
    ("last_good", "regressed", "words"),
    [
        ("2.4.1", False, "It began between 2.4.1 and 2.6.0."),
        ("2.5.1", False, "It began in 2.6.0."),
        ("2.4.1", True, "has come back between 2.4.1 and 2.6.0."),
    ],
)
def test_a_regression_names_its_releases(comment, last_good, regressed, words):
    releases = ((last_good, PASS), ("2.6.0", BUG), ("2.13.0", BUG))
    assert words in comment("reproduces", releases=releases, introduced_in="2.6.0", regressed=regressed)


def test_a_fix_of_a_failure_that_nobody_quoted_claims_no_more(comment):
    text = comment("fixed", strong=False, symptom=Symptom(SymptomKind.EXCEPTION, "", reported=False))
    assert "reported behaviour" not in text
    assert "may not be the one" in text


def test_no_baseline_says_what_was_and_was_not_shown(comment):
    text = comment("no_baseline", reported_release="1.9.0", reported_device="CUDA")
    assert "| 2.4.1 | 2.6.0 | 2.13.0 |\n| --- | --- | --- |\n| cannot run | fails differently | passes |\n" in text
    assert all(words in text for words in ("does not show a fix", "1.9.0, which was not tried", "such as CUDA"))
    assert "no longer reproduces" not in text
    assert "not tried" not in comment("no_baseline", reported_release="2.6")


def test_stale_gives_its_reasons(comment):
    text = comment("not_actionable", kind=ProposalKind.STALE, notes=("It is 900 days old.",))
    assert text.endswith("- The reason.\n- It is 900 days old.")


def test_the_script_is_the_reporters_unless_the_minimized_one_is_much_shorter(comment):
    assert f"```python\n{SCRIPT}```" in comment("reproduces", minimized=SCRIPT.replace("0", "1"))
    assert "```python\nasserted()\n```" in comment("reproduces", contrast_script="asserted()")
    long = Repro.of(SCRIPT * 5, "block 1 of the report")
    assert f"The script, minimized</summary>\n\n```python\n{SCRIPT}```" in comment(
        "fixed", repro=long, minimized=SCRIPT
    )
    assert "too long" in comment("reproduces", repro=repaired("assert_same", SCRIPT * 3000))


def test_conditions_are_given_only_if_the_thread_lacks_them(comment):
    on = issue(body="Only with Inductor.\n```python\nx = torch.ones(2, dtype=torch.float16)\n```")
    text = comment("reproduces", on, conditions=("only with `inductor`", "only with `float16`"))
    assert "- only with `float16`" in text
    assert "inductor" not in text


def test_a_trivial_fix_is_mentioned(comment):
    assert "\n\nAn `expectedFailure` can go." in comment("fixed", trivial_fix="An `expectedFailure` can go.")


@given(HOSTILE)
def test_a_script_stays_in_its_fence_and_commands_no_bot(script):
    text = f"{fenced(script, bots=())}\n\nafter"
    assert [token.type for token in MarkdownIt().parse(text)] == [
        "fence",
        "paragraph_open",
        "inline",
        "paragraph_close",
    ]
    assert not re.search(r"@pytorchbot|^\s*/rebase(\s|$)", text, re.MULTILINE)
    assert not is_ours(Comment(text))


@given(HOSTILE)
def test_words_from_an_issue_stay_words(words):
    text = prose(words)
    blocks = MarkdownIt().parse(text)
    assert {token.type for token in blocks} <= {"paragraph_open", "inline", "paragraph_close"}
    parts = [child for token in blocks for child in token.children or ()]
    assert {each.type for each in parts} <= {"text", "code_inline"}
    assert not re.search(r"@\w|#\d|://", "".join(each.content for each in parts if each.type == "text"))
    assert not re.search(r"@\w|^/", text)
    assert not is_ours(Comment(text))


def test_a_defused_script_is_the_same_program():
    script = "@torch.compile\n@claude\ndef f(a, robot):\n    return a @robot"
    inside = fenced(script, bots=["claude"]).removeprefix("```python").removesuffix("```")
    assert "@torch.compile\n@ claude" in inside
    assert ast.dump(ast.parse(inside)) == ast.dump(ast.parse(script))


def test_a_reply_that_quotes_our_comment_is_not_ours():
    ours = f"Fixed.\n\n{marker(Verdict.FIXED, 'abc')}"
    assert is_ours(Comment(ours))
    assert not is_ours(Comment("".join(f"> {line}\n" for line in ours.splitlines()) + "\nNo, it is not."))


def test_a_users_template_replaces_ours_and_is_escaped_too(tmp_path):
    (tmp_path / "stale.md.j2").write_text("Old: {{ reasons[0] }}")
    templates = Templates(load_config(actions={"templates": str(tmp_path)}).actions)
    text = templates.analysis(ProposalKind.STALE, finding("not_actionable", reason="<b>"), issue(), "", None)
    assert text == r"Old: \<b\>"


@pytest.mark.parametrize(
    ("text", "message"),
    [("{% if %}", "stale.md.j2, line 1"), ("{{ nothing }}", "'nothing' is undefined"), ("{{ 1 + build }}", "stale.md")],
)
def test_a_broken_template_is_a_clear_error(tmp_path, text, message):
    (tmp_path / "stale.md.j2").write_text(text)
    templates = Templates(load_config(actions={"templates": str(tmp_path)}).actions)
    with pytest.raises(UserError, match=message):
        templates.analysis(ProposalKind.STALE, finding("not_actionable"), issue(), "", None)
