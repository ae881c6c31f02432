"""On a real repository whose history is made as PyTorch's is: release branches, cherry-picks and reverts."""

import os
import subprocess
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from pipeline.actions.drafting import draft
from pipeline.actions.fixing import find_fix
from pipeline.config import load_config
from pipeline.errors import UserError
from pipeline.history.clone import Clone
from store.issues import LinkedPull
from store.observations import Frame, Raised
from store.symptoms import Symptom, SymptomKind
from tests.pipeline.actions.specimens import NOW, REPO, finding, issue

URL = f"https://github.com/{REPO}"


def failing(function, message):
    return f"def {function}(x):\n    if not x:\n        raise ValueError({message!r})\n    return x\n"


class History:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        isolated = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
        done = subprocess.run(command, cwd=self.folder, env=isolated, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def land(self, pull, body="", **files):
        (self.folder / "torch").mkdir(exist_ok=True)
        for name, text in (files or {f"change{pull}": "pass\n"}).items():
            (self.folder / "torch" / f"{name}.py").write_text(text)
        self.git("add", ".")
        self.git("commit", "-m", f"Change things (#{pull})\n\n{body}\n\nPull Request resolved: {URL}/pull/{pull}")
        return self.git("rev-parse", "HEAD")

    def revert(self, commit):
        self.git("revert", "--no-edit", commit)
        return self.git("rev-parse", "HEAD")

    def pick(self, commit, pull):
        self.git("cherry-pick", commit)
        self.git("commit", "--amend", "-m", f"{self.git('log', '-1', '--format=%s')} (#{pull})")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    history = History(tmp_path_factory.mktemp("pytorch"))
    pool, pad = (
        failing("pool", "the window must not be empty"),
        failing("pad", "negative padding is not supported here"),
    )
    history.land(100, pool=pool, pad=pad, sort=failing("sort", "no"), norm=failing("norm", "no"))
    early = history.land(101, "Fixes #11")
    history.git("branch", "release/2.6")
    history.land(201, "Fixes #1")
    history.land(202, "Fixes #1000")
    history.revert(history.land(203, "Fixes #3"))
    history.revert(history.land(204, "Fixes #4"))
    history.land(204, "Fixes #4")
    history.revert(history.revert(history.land(205, f"Fixes {URL}/issues/5")))
    backported = history.land(206, "Fixes #6")
    history.land(207, "Partially fixes #7")
    history.land(208, "Fixes #8")
    history.land(209, "Fixes #8")
    history.land(210, "Related to #9", sort=failing("sort", "no").replace("not x", "x is None"))
    history.land(211, "Related to #9")
    history.land(212, pool="def pool(x):\n    return x\n")
    history.land(213, pad="def pad(x):\n    return x\n")
    history.land(214, pad="def pad(x):\n    return x\n\n\nLIMIT = 1\n")
    history.land(215, norm=failing("norm", "no").replace("not x", "x is None"))
    history.revert(early)
    history.land(101, "Fixes #11")
    dropped = history.land(216, "Fixes #12")
    history.git("branch", "release/2.8")
    late = history.land(301, "Fixes #13")
    history.land(302, "Fixes #14")
    history.git("checkout", "release/2.6")
    history.pick(backported, 901)
    history.git("tag", "v2.6.0")
    history.git("checkout", "release/2.8")
    history.pick(late, 902)
    history.revert(dropped)
    history.git("tag", "v2.8.0")
    return str(history.folder)


@pytest.fixture(scope="module")
def clone(folder):
    return Clone(folder, 60)


def fix(clone, number, raised=None, pulls=(), **fields):
    symptom = raised and Symptom(SymptomKind.EXCEPTION, "", seen=(raised,))
    return find_fix(finding("fixed", number, symptom=symptom, **fields), issue(number, pulls=pulls), REPO, clone)


def raised_in(function, message):
    frames = (Frame("repro.py", 3, "<module>"), Frame(f"/env/site-packages/torch/{function}.py", 3, function))
    return Raised("ValueError", message, frames)


@pytest.mark.parametrize(
    ("number", "pull"),
    [
        pytest.param(1, 201, id="says that it fixes it"),
        pytest.param(100, None, id="the number only begins another"),
        pytest.param(3, None, id="reverted"),
        pytest.param(4, 204, id="reverted and landed again"),
        pytest.param(5, 205, id="the revert was reverted"),
        pytest.param(6, None, id="cherry-picked into the bad release"),
        pytest.param(7, None, id="a partial fix"),
        pytest.param(8, None, id="two claim it"),
        pytest.param(11, None, id="landed again, but the bad release had it"),
        pytest.param(12, None, id="reverted on the release branch"),
        pytest.param(14, None, id="after the good release"),
    ],
)
def test_a_commit_that_names_the_issue_counts_only_if_it_is_new_and_stayed(clone, number, pull):
    assert fix(clone, number).pull == pull


def test_a_cherry_pick_into_the_good_release_goes_by_the_original_number(clone):
    assert fix(clone, 13, pulls=(LinkedPull(REPO, 301, closes=True),)).pull == 301


def test_blame_tells_which_of_two_mentions_is_the_fix(clone):
    assert fix(clone, 9).pull is None
    assert fix(clone, 9, raised_in("sort", "no")).pull == 210


def test_the_only_change_to_the_failing_file_is_the_fix_if_it_removed_the_error(clone):
    assert fix(clone, 50, raised_in("pool", "the window must not be empty")).pull == 212


@pytest.mark.parametrize(
    ("raised", "likely"),
    [(raised_in("pad", "negative padding is not supported here"), "#213"), (raised_in("norm", "no"), "#215")],
)
def test_weaker_signs_are_only_shown_to_the_maintainer(clone, raised, likely):
    found = fix(clone, 50, raised)
    assert found.pull is None
    assert found.note == f"The fix is not clear. Look at {likely}."


def test_the_history_overrules_the_timeline(clone):
    reverted = (LinkedPull(REPO, 203, True, datetime(2025, 3, 1, tzinfo=UTC)),)
    assert fix(None, 50, pulls=reverted).pull == 203
    assert fix(clone, 50, pulls=reverted).pull is None


@pytest.mark.parametrize(
    ("change", "pull"),
    [
        ({}, 77),
        ({"closes": False}, None),
        ({"landed_at": None}, None),
        ({"repo": "someone/fork"}, None),
        ({"landed_at": datetime(2024, 10, 1, tzinfo=UTC)}, None),
        ({"landed_at": datetime(2025, 6, 22, tzinfo=UTC)}, None),  # about when 2.8 was cut
        ({"landed_at": datetime(2025, 9, 1, tzinfo=UTC)}, None),
    ],
)
def test_without_a_clone_a_closing_pull_request_must_have_landed_between_the_releases(change, pull):
    linked = replace(LinkedPull(REPO, 77, True, datetime(2025, 3, 1, tzinfo=UTC)), **change)
    assert fix(None, 50, pulls=(linked,)).pull == pull


def test_a_missing_tag_falls_back_to_the_timeline(clone):
    linked = (LinkedPull(REPO, 77, True, datetime(2025, 3, 1, tzinfo=UTC)),)
    assert fix(clone, 1, pulls=linked, fixed_in="2.7.0").pull is None  # 2.7 was cut within days of that
    assert fix(clone, 1, pulls=linked, fixed_in="2.9.0").pull == 77


def test_the_comment_names_a_clear_fix_and_otherwise_the_release_alone(store, folder):
    issues = [issue(1), issue(3)]
    store.issues.save(issues)
    store.findings.save([finding("fixed", 1), finding("fixed", 3)])
    draft(store, load_config(github={"clone": folder}), [each.key for each in issues], NOW)
    clear, unclear = (each.actions.comment for each in store.proposals.current())
    assert "The history suggests that #201 fixed it." in clear
    assert "suggests" not in unclear
    assert "between 2.6.0 and 2.8.0" in unclear


def test_a_clone_that_is_none_is_a_clear_error(tmp_path):
    with pytest.raises(UserError, match=r"github\.clone: cannot read"):
        Clone(str(tmp_path / "missing"), 60)
