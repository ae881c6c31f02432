"""Which build and platform a report is about, and how that build stands to a release."""

import time
from datetime import datetime

import pytest

from pipeline.config import load_config
from pipeline.text.markdown import split
from pipeline.triage.setting import Setting, read_setting
from store.issues import Issue

CONFIG = load_config().triage


def setting_of(body="", title="fold fails", filed=None, number=9, labels=()):
    created_at = datetime.fromisoformat(f"{filed}T12:00Z") if filed else None
    issue = Issue("pytorch/pytorch", number, title, body, labels=labels, created_at=created_at)
    return read_setting(issue, split(body), CONFIG)


def dump(version):
    return f"\n### Versions\nPyTorch version: {version}\n" if version else ""


# 2.8 was cut late in June 2025 and came out on 6 August. 2.9 came out on 15 October.
@pytest.mark.parametrize(
    ("version", "filed", "may_include", "is_newer"),
    [
        ("2.7.1", "2026-01-01", False, False),
        ("2.8.0+cpu", None, True, False),
        ("2.8.1", None, True, False),
        ("2.8.0rc1", None, True, False),
        ("2.9.0.dev20250701", None, True, True),
        ("2.13.0.dev20260520+cpu", None, True, True),
        ("2.8.0.dev20250401", "2025-09-01", False, False),
        ("2.8.0.dev20250627", None, True, False),
        ("2.8.0.dev20259999", None, True, False),
        ("2.8.0a0+git1234abc", "2025-04-01", False, False),
        ("2.8.0a0+git1234abc", "2025-07-10", True, False),
        ("2.8.0a0+git1234abc", "2026-02-01", True, False),
        ("2.8.0a0+git1234abc", None, True, False),
        ("2.1.0a0+fe05266", "2025-09-01", False, False),
        ("main", "2025-04-01", False, False),
        ("main", "2025-07-10", True, True),
        ("main", None, True, False),
        (None, "2025-07-10", False, False),
        (None, "2025-08-06", True, False),
        (None, "2025-10-15", True, True),
        (None, None, False, False),
    ],
)
def test_a_build_is_ordered_against_a_release(version, filed, may_include, is_newer):
    setting = setting_of(dump(version), filed=filed)
    assert (setting.may_include("2.8.0"), setting.is_newer_than("2.8.0")) == (may_include, is_newer)


def test_an_empty_setting_rules_nothing_out():
    assert not Setting().may_include("2.8.0") and not Setting().is_newer_than("2.8.0")


def test_the_number_dates_an_issue_that_has_no_date():
    assert not setting_of(dump("2.8.0a0"), number=152_000).may_include("2.8.0")
    assert setting_of(number=162_000).may_include("2.8.0")


def test_a_series_may_be_any_of_its_patches():
    assert setting_of(dump("2.7")).may_include("2.7.1")
    assert not setting_of(dump("2.7.0")).may_include("2.7.1")


def test_since_a_release_reaches_up_to_the_day_of_the_report():
    setting = setting_of("Broken since 2.4.", filed="2025-09-01")
    assert (setting.release, setting.may_include("2.8.0"), setting.may_include("2.9.0")) == ("2.4.0", True, False)


@pytest.mark.parametrize(
    ("body", "release"),
    [
        ("It works on 2.3, broken on 2.4.", "2.4.0"),
        ("It works on torch 2.3 but not on 2.4.", "2.4.0"),
        ("It fails on 2.4 but not on torch 2.5.", "2.4.0"),
        ("On 2.3, it works, on 2.4, it doesn't work.", "2.4.0"),
        ("2.3 is fine, 2.4.1 crashes", "2.4.1"),
        ("It fails with PyTorch 2.2, 2.3 and 2.5.1.", "2.5.1"),
        ("The error doesn't appear with torch 2.5. It fails on 2.4.", "2.4.0"),
        ("It works with torch 2.3.", None),
        ("It also fails on 2.6." + dump("2.4.1"), "2.6.0"),
        ("It also fails on 2.2." + dump("2.4.1"), "2.4.1"),
        ("It works on 2.6." + dump("2.4.1"), "2.4.1"),
        ("It works on 2.6 and fails on 2.5." + dump("2.6.0"), "2.5.0"),
        ("It fails on main too." + dump("2.4.1"), "2.9.0.dev20250801"),
        ("It works on nightly." + dump("2.4.1"), "2.4.1"),
        ("It fails in the main process." + dump("2.4.1"), "2.4.1"),
        ("It fails with numpy 2.6, in 2.5 seconds." + dump("2.4.1"), "2.4.1"),
        ("It fails with 2.15 as the exponent." + dump("2.4.1"), "2.4.1"),
        ("### Versions\n2.4.1", "2.4.1"),
    ],
)
def test_the_release_is_the_newest_that_is_said_to_fail(body, release):
    assert setting_of(body, filed="2025-08-01").release == release


@pytest.mark.parametrize(
    ("title", "body", "platform"),
    [
        ("fold crashes on Windows", "", "Windows"),
        ("torch.signal.windows.hann is off by one", "", None),
        ("`windows` has the wrong shape", "", None),
        ("Hann windows are not symmetric", "", None),
        ("Sliding windows skip a row", "", None),
        ("torch.signal.windows.hann crashes on Windows", "", "Windows"),
        ("torch.mps.synchronize hangs", "", "MPS"),
        ("fold is wrong on `mps`", "", "MPS"),
        ("fold is wrong on CUDA", "", "CUDA"),
        ("fold is wrong on both CPU and CUDA", "", None),
        ("fold is wrong on both MPS and CPU", "", None),
        ("fold hangs on Linux and Windows", "", None),
        ("fold differs on CPU and MPS", "", "MPS"),
        ("fold is wrong on a ROCm GPU", "", "ROCm"),
        ("fold is wrong", "I use Windows.", None),
        ("fold is wrong", "Only happens on Windows.", "Windows"),
        ("fold is wrong", "It isn't only on Windows.", None),
        ("fold is wrong", "It only fails with overlapping windows.", None),
    ],
)
def test_a_platform_counts_only_where_the_bug_is_tied_to_it(title, body, platform):
    assert setting_of(body, title).platform == platform


def test_a_label_ties_a_bug_to_a_platform():
    assert setting_of(labels=("module: mps",)).platform == "MPS"


@pytest.mark.parametrize("piece", ["torch ", "torch version", "fails on 2.4, ", "2.4/", "only on ", "a.", "a", " "])
def test_a_long_report_is_read_quickly(piece):
    text = (piece * 65_536)[:65_536]
    started = time.process_time()
    setting_of(text, text, "2025-08-01")
    assert time.process_time() - started < 2
