"""Names as people paste them, read with no release installed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.ci import names
from pipeline.ci.command import command
from pipeline.ci.mentions import find_tests

NAME = "test_out_nn_functional_relu_cuda_float32"
JOB = "pull / linux-jammy-cuda12.8-py3.10-gcc11 / test (default, 2, 5, linux.g5.4xlarge.nvidia.gpu)"


@pytest.mark.parametrize(
    "text",
    [
        f"DISABLED {NAME} (__main__.TestCommonCUDA)",
        f"FAILED test/test_ops.py::TestCommonCUDA::{NAME} - RuntimeError",
        f"ERROR: {NAME} (__main__.TestCommonCUDA.{NAME})",
        f"To execute this test, run:\n    python test/test_ops.py TestCommonCUDA.{NAME}",
        f"https://hud.pytorch.org/flakytest?name={NAME}&suite=TestCommonCUDA",
    ],
)
def test_a_name_is_found_and_split_wherever_it_stands(text):
    [test] = [names.split(each, {}) for each in find_tests(text)]
    parts = (test.template_class, test.template_method, test.op, test.device, test.dtypes)
    assert parts == ("TestCommon", "test_out", "nn.functional.relu", "cuda", ("float32",))
    assert command(test).endswith(f"pytest test/test_ops.py -k {NAME} -x")


def test_a_summary_gives_the_job_its_shard_and_the_sample():
    line = f"PYTORCH_OPINFO_SAMPLE_INPUT_INDEX=3 python test/test_ops.py TestCommonCUDA.{NAME}"
    [test] = find_tests(f"* {JOB}\n    {line}")
    assert (test.job.shard, test.sample) == ((2, 5), 3)


def test_a_test_that_passed_is_not_taken():
    assert find_tests(f"test/test_ops.py::TestCommonCUDA::{NAME} PASSED") == []


def test_a_name_that_is_not_generated_stays_whole():
    [test] = find_tests("DISABLED test_pickle_a_module (__main__.TestSerialization)")
    assert names.split(test, {}).template_method == "test_pickle_a_module"


@given(
    st.lists(st.sampled_from(["test_", "cpu", "_", "float32", "Test", "CUDA", " (", ".", "::", ")", "add"])).map(
        "".join
    )
)
def test_any_name_that_is_found_can_be_split(text):
    assert all(names.split(each, {}).name == each.name for each in find_tests(text, text))


def test_the_command_reads_a_log_and_prints_json(torchscrub, tmp_path, ladder):
    done = torchscrub(
        "decode", "-", "--json", "--release", "2.13.0", input=f"FAILED test/test_ops.py::TestCommonCUDA::{NAME}"
    )
    found = json.loads(done.stdout)
    assert [found[key] for key in ("template_class", "op", "dtypes")] == [
        "TestCommon",
        "nn.functional.relu",
        ["float32"],
    ]
