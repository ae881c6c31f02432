"""Tests of the small checkout, on torch's real test machinery, in the sandbox."""

import pytest

from pipeline.ci import patches, stage
from store.ci import CiResult
from store.findings import Outcome, Verdict

FLIP = "```\nNotImplementedError: \"flip_cpu\" not implemented for 'UInt16'\n```"
BESSEL = "```\nRuntimeError: \"i1_cpu\" not implemented for 'Half'\n```\nPyTorch version: 2.4.1"


@pytest.fixture
def investigate(shared_checkout, settings_for, case_of, ladder, runner):
    def run(test, body="", number=1, releases=1, checkout=shared_checkout, **ci):
        config = settings_for(checkout, **{"pollution": False, **ci})
        owner, _, name = test.partition(".")
        case = case_of(config, f"DISABLED {name} (__main__.{owner})", body, number)
        chosen = [ladder[0], ladder[-1]][-releases:]
        return stage.with_trivial_fix(stage.investigate_test(case, chosen, runner, config), chosen, runner, config)

    return run


def test_a_failing_test_reproduces_and_its_template_is_found(investigate, shared_checkout):
    finding = investigate("TestKernelsCPU.test_reverses_cpu_uint16", FLIP)
    assert (finding.verdict, finding.ci.test_result) == (Verdict.REPRODUCES, CiResult.FAILING)
    assert "flip_cpu" in finding.measured.observed_error
    file, line = finding.ci.test.template_at
    assert "def test_reverses(" in (shared_checkout / file).read_text().split("\n")[line - 1]


def test_another_error_than_the_quoted_one_is_not_the_bug(investigate):
    finding = investigate("TestKernelsCPU.test_reverses_cpu_uint16", BESSEL)
    assert finding.verdict == Verdict.DIFFERENT_ERROR


def test_a_skipped_test_is_no_pass(investigate):
    finding = investigate("TestKernelsCPU.test_reuses_memory_cpu")
    assert (finding.verdict, finding.ci.test_result) == (Verdict.INCONCLUSIVE, CiResult.SKIPPED)
    assert "needs a fix in the allocator" in finding.reason.text
    assert finding.measured.releases == (("2.13.0", Outcome.CANNOT_RUN),)


def test_collecting_nothing_is_no_pass(investigate):
    finding = investigate("TestKernelsCPU.test_reverses_cpu_int8")
    assert (finding.verdict, finding.ci.test_result) == (Verdict.INCONCLUSIVE, CiResult.NOT_COLLECTED)


def test_a_class_that_the_checkout_lacks_is_left_to_the_scripts(shared_checkout, settings_for, case_of, ladder, runner):
    config = settings_for(shared_checkout)
    case = case_of(config, "DISABLED test_anything (__main__.TestElsewhere)")
    assert stage.investigate_test(case, ladder, runner, config) is None
    assert stage.with_standalone_script(case, ladder, runner, config).finding.verdict == Verdict.NEEDS_FILES


def test_a_checkout_of_another_release_is_not_used(shared_checkout, settings_for, case_of, ladder, runner):
    config = settings_for(shared_checkout)
    case = case_of(config, "DISABLED test_formats (__main__.TestLater)")
    assert stage.investigate_test(case, ladder[:-1], runner, config) is None


@pytest.mark.slow
def test_a_fixed_test_has_a_baseline_and_its_stale_marker_is_patched_on_request(investigate, own_checkout):
    source = own_checkout / "test/test_kernels.py"
    before = source.read_text()
    finding = investigate("TestKernelsCPU.test_bessel_is_odd_cpu_float16", BESSEL, 4001, 2, own_checkout)
    assert (finding.verdict, finding.trust.strong, finding.ci.test_result) == (Verdict.FIXED, True, CiResult.PASSING)
    assert finding.measured.releases == (("2.4.1", Outcome.BUG), ("2.13.0", Outcome.PASS))
    assert "expectedFailure marker at test/test_kernels.py:" in finding.ci.trivial_fix
    assert source.read_text() == before
    patches.apply(finding.ci.patch)
    marker = "    # https://github.com/pytorch/pytorch/issues/4001\n    @unittest.expectedFailure\n"
    assert source.read_text() == before.replace(marker, "")


@pytest.mark.slow
def test_a_fix_is_weak_when_the_report_quotes_nothing_or_names_another_device(investigate):
    unquoted = investigate("TestKernelsCPU.test_bessel_cpu_float16", releases=2)
    assert (unquoted.verdict, unquoted.trust.strong) == (Verdict.FIXED, False)
    job = "pull / linux-jammy-cuda12.8-py3.10-gcc11 / test (default, 1, 5, linux.g5.4xlarge.nvidia.gpu)"
    twin = investigate("TestKernelsCUDA.test_bessel_cuda_float16", f"{job}\n{BESSEL}", releases=2)
    assert (twin.verdict, twin.trust.strong) == (Verdict.FIXED, False)
    assert {
        "CI ran it on cuda, and it was run here on the CPU.",
        "The CI job had CUDA 12.8, and this build has none.",
        "The CI job's GPU was A10G, and this run had none.",
    } <= {note.text for note in twin.notes}


@pytest.mark.slow
def test_a_pass_with_no_baseline_proves_nothing(investigate):
    assert investigate("TestKernelsCPU.test_bessel_cpu_float16").verdict == Verdict.NO_BASELINE
    elsewhere = investigate("TestKernelsCPU.test_bessel_cpu_float16", "Platforms: rocm")
    assert (elsewhere.verdict, elsewhere.blocked.needs) == (Verdict.NEEDS_HARDWARE, ("ROCm",))


@pytest.mark.slow
def test_a_flaky_test_gets_its_ratio(investigate):
    finding = investigate("TestKernelsCPU.test_depends_on_chance_cpu")
    assert (finding.verdict, finding.ci.test_result) == (Verdict.FLAKY, CiResult.FLAKY)
    assert finding.measured.ratio == (2, 6)


@pytest.mark.slow
def test_a_snapshot_mismatch_is_reported_and_never_accepted(investigate, shared_checkout):
    before = (shared_checkout / "test/test_kernels.py").read_text()
    command = "EXPECTTEST_ACCEPT=1 python test/test_kernels.py TestKernelsCPU.test_prints_cpu"
    finding = investigate("TestKernelsCPU.test_prints_cpu", command)
    assert (finding.verdict, finding.ci.test_result) == (Verdict.REPRODUCES, CiResult.SNAPSHOT_MISMATCH)
    assert (shared_checkout / "test/test_kernels.py").read_text() == before


@pytest.mark.slow
def test_pollution_is_traced_to_a_test_of_the_same_file(investigate):
    finding = investigate("TestLater.test_formats", pollution=True)
    assert (finding.verdict, finding.ci.test_result) == (Verdict.REPRODUCES, CiResult.POLLUTED)
    assert finding.ci.polluters == ("TestEarlier.test_changes_print_options",)


@pytest.mark.slow
def test_pollution_is_traced_to_another_file_of_the_shard(investigate):
    job = "pull / linux-jammy-py3.11-gcc11 / test (default, 1, 2, linux.2xlarge)"
    finding = investigate("TestLater.test_finds_no_stale_file", job, pollution=True)
    assert finding.ci.polluters == ("test/test_locks.py::TestLocks.test_leaves_a_lock",)
    assert "a lock was left behind" in finding.reason.text


@pytest.mark.slow
def test_a_shard_that_cannot_be_listed_leaves_pollution_unruled(investigate, own_checkout):
    (own_checkout / "test/run_test.py").write_text("import tools.stats")
    job = "pull / linux-jammy-py3.11-gcc11 / test (default, 1, 2, linux.2xlarge)"
    finding = investigate("TestLater.test_finds_no_stale_file", job, checkout=own_checkout, pollution=True)
    notes = {note.code: note.text for note in finding.notes}
    assert "No module named 'tools'" in notes["pollution_unruled"] and "not_in_shard" not in notes


@pytest.mark.slow
def test_a_slow_test_is_let_run_and_only_on_its_device(investigate):
    finding = investigate("TestKernelsCPU.test_takes_long_cpu")
    assert "['PYTORCH_TESTING_DEVICE_ONLY_FOR', 'PYTORCH_TEST_WITH_SLOW']" in finding.measured.observed_error


@pytest.mark.slow
def test_a_marker_that_swallows_the_failure_does_not_make_a_pass(investigate):
    assert investigate("TestKernelsCPU.test_hides_its_failure_cpu").verdict == Verdict.REPRODUCES


@pytest.mark.slow
def test_a_test_that_kills_its_process_fails(investigate):
    finding = investigate("TestKernelsCPU.test_dies_cpu")
    assert (finding.verdict, finding.measured.observed_error) == (Verdict.REPRODUCES, "killed by SIGABRT")
