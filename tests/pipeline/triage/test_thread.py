"""What comments are taken to say."""

import time
from datetime import UTC, datetime

import pytest

from pipeline.text.markdown import split
from pipeline.triage.thread import Thread, read_thread
from store.issues import Comment, Issue

WRITTEN = datetime(2025, 9, 20, tzinfo=UTC)  # 2.8 is out, and main is 2.10


def thread_of(*texts, repo="pytorch/pytorch"):
    return read_thread(Issue(repo, 9), [(Comment(text, created_at=WRITTEN), split(text)) for text in texts])


@pytest.mark.parametrize(
    "text",
    [
        "This isn't fixed.",
        "It hasn’t been resolved",
        "I don't think this is fixed.",
        "The output still doesn't match.",
        "Still fails on 2.8 when I run it",
        "It still crashes if the batch is empty.",
        "If I compile it still fails.",
        "I think it still happens, please have a look.",
        "Still broken, any news?",
        "Why does this still fail?",
        "I don't know why it still hangs.",
        "It was fixed for floats but **still** fails for ints.",
        "same here",
        "+1, also on 2.7",
        "The problem remains.",
        "Can confirm.",
    ],
)
def test_a_confirmation_counts_and_disputes_a_resolution(text):
    thread = thread_of("This is fixed.", text)
    assert (len(thread.confirmations), thread.resolved) == (1, False)


@pytest.mark.parametrize(
    "text",
    [
        "Is this still happening?",
        "Still an issue?",
        "@someone are you still seeing it on 2.8?",
        "Please reopen if it still fails.",
        "Could you check whether the problem remains?",
        "I can't reproduce it.",
        "I still can't reproduce it.",
        "It isn't reproducible on 2.8.",
        "That isn't the same issue.",
        "> It still fails.\n\nOn which machine?",
        "It should be fixed once that lands.",
        "Is it fixed?",
        "+1 to that design",
    ],
)
def test_a_question_a_condition_a_denial_or_a_quote_says_nothing(text):
    assert thread_of(text) == Thread()


@pytest.mark.parametrize("text", ["It's fixed.", "It doesn't crash anymore.", "This is fixed, please close."])
def test_a_resolution_counts(text):
    assert thread_of(text) == Thread(resolved=True)


@pytest.mark.parametrize(
    ("text", "release", "against_2_8"),
    [
        ("Still fails on 2.8 when I run it", "2.8.0", True),
        ("+1, also on 2.7", "2.7.0", False),
        ("Still fails on 2.6, 2.7 and 2.8.", "2.8.0", True),
        ("Works on torch 2.3 but still fails on 2.8.", "2.8.0", True),
        ("Same here on 2.7.1, but 2.8 is fine.", "2.7.1", False),
        ("Same here on 2.7 and on main.", "2.10.0.dev20250920", True),
        ("Same here.\n```\nPyTorch version: 2.5.1+cpu\n```", "2.5.1", False),
        ("Still broken since 2.3.", None, True),
        ("Same here with numpy 2.1.", None, True),
    ],
)
def test_a_confirmation_is_about_the_newest_build_that_fails(text, release, against_2_8):
    (confirmation,) = thread_of(text).confirmations
    assert (confirmation.release, confirmation.speaks_against("2.8.0")) == (release, against_2_8)


@pytest.mark.parametrize(
    ("texts", "number"),
    [
        (["Duplicate of #4"], 4),
        (["Duplicate of PyTorch/pytorch#4"], 4),
        (["Duplicate of https://github.com/pytorch/pytorch/issues/4"], 4),
        (["Duplicate of pytorch/vision#4"], None),
        (["Duplicate of https://github.com/pytorch/vision/issues/4"], None),
        (["Duplicate of [#4](https://github.com/pytorch/vision/issues/4)"], None),
        (["Duplicate of #9"], None),
        (["Maybe a duplicate of #4"], None),
        (["Duplicate of #4", "It isn't a duplicate."], None),
    ],
)
def test_a_duplicate_is_another_issue_of_the_same_repository(texts, number):
    assert thread_of(*texts).duplicate_of == number


def test_a_link_to_pytorch_is_foreign_in_another_repository():
    assert thread_of("Duplicate of pytorch/pytorch#4", repo="pytorch/vision").duplicate_of is None


@pytest.mark.parametrize("piece", ["still ", "not ", "same here ", "if it still fails ", "dup of a", " ", "a"])
def test_a_long_comment_is_read_quickly(piece):
    started = time.process_time()
    thread_of((piece * 65_536)[:65_536])
    assert time.process_time() - started < 2
