"""Finding GPUs and showing them to a script, with a fake NVML in a folder that only LD_LIBRARY_PATH knows of."""

import json
import os
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from pipeline.environments.interpreters import Interpreter
from pipeline.errors import UserError
from pipeline.execution.probe import probe_folder, remembered
from pipeline.sandbox.bubblewrap import gpu_devices
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.gpus import Gpu, describe, device_files, named
from pipeline.sandbox.inside import canaries, linux
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.procfs import is_proc_covered
from pipeline.sandbox.sandbox import limit_value
from store.runs import Capability, Fault, Limit, Mode
from tests.namespaces import in_namespaces

T4 = Gpu("GPU-1-abcd", 0, 7, "Tesla T4", "550.54.15", cuda=12)
PARTS = [Gpu(f"MIG-1{slot}-abcd", 2, 5, "NVIDIA H100", "550.54.15", (slot + 1, 0), 12) for slot in (0, 1)]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lib64")
    folder.chmod(0o755)
    source = Path(__file__).parents[2] / "fake_nvml.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source], check=True)
    (folder / "libcuda.so.1").symlink_to("libnvidia-ml.so.1")
    return folder


def with_driver(driver, code, **variables):
    variables = {**os.environ, "LD_LIBRARY_PATH": str(driver), **variables}
    return subprocess.run(
        [sys.executable, "-c", code], env=variables, capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize(
    ("variables", "expected"),
    [({}, [T4, *PARTS]), ({"CUDA_VISIBLE_DEVICES": "MIG-11-abcd,GPU-1"}, [PARTS[1], T4]), ({"FAKE_MISMATCH": "1"}, [])],
)
def test_nvml_tells_the_cards_that_work_and_the_parts_of_a_split_one(driver, variables, expected):
    code = "from pipeline.sandbox.gpus import local_gpus; print(local_gpus())"
    assert with_driver(driver, code, **variables).strip() == repr(expected)


@pytest.mark.parametrize(
    ("names", "expected"),
    [("0", [T4]), ("GPU-1-abcd", [T4]), ("MIG-10,0", [PARTS[0], T4]), ("0,-1,2", [T4]), ("", []), ("none", [])],
)
def test_an_id_is_a_number_or_a_uuid_and_never_a_minor_number(names, expected):
    assert named(names.split(","), [T4, *PARTS]) == expected


def test_a_part_of_a_card_gets_its_own_device_files(tmp_path):
    rows = ["config 1", "gpu5/gi1/access 12", "gpu5/gi1/ci0/access 13", "gpu5/gi1/ci1/access 14", "gpu5/gi2/access 21"]
    (tmp_path / "minors").write_text("\n".join(rows))
    own = device_files(PARTS[:1], tmp_path / "minors")[3:]
    assert own == ["/dev/nvidia5", "/dev/nvidia-caps/nvidia-cap12", "/dev/nvidia-caps/nvidia-cap13"]
    assert describe([T4, *PARTS]) == "Tesla T4, NVIDIA H100, driver 550.54.15"


def test_a_probe_holds_only_for_its_driver(driver, current):
    code = f"""
from pathlib import Path
from pipeline.execution.probe import Interpreter, describe
print(describe(Interpreter("", Path({current.python!r}), "")).id)"""
    identities = {with_driver(driver, code, FAKE_DRIVER=version).strip() for version in ("550.54.15", "570.1")}
    assert len({*identities, current.id}) == 3


@pytest.mark.parametrize(
    ("problem", "is_kept"),
    [
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", False),
        ("CUDA error: no kernel image is available for execution on the device", True),
    ],
)
def test_a_probe_that_met_a_passing_fault_is_not_remembered(current, tmp_path, problem, is_kept):
    interpreter = Interpreter(current.name, Path(current.python), current.source)
    problems = dict(current.problems) | {Capability.CUDA: problem}
    folder = probe_folder(tmp_path, interpreter.python)
    folder.mkdir(parents=True)
    record = replace(current, id=current.base_id, problems=tuple(problems.items()))
    (folder / "environment.json").write_text(json.dumps(asdict(record)))
    assert bool(remembered(interpreter, tmp_path)) == is_kept


def test_a_script_on_a_gpu_finds_the_drivers_libraries_and_no_other_does(driver, config, current, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/absent:{driver}")
    script = """import ctypes, json, os
ctypes.CDLL("libcuda.so.1")
print(json.dumps([os.environ.get(name) for name in ("TRITON_LIBCUDA_PATH", "CUDA_VISIBLE_DEVICES")]))"""
    # The sandbox covers /tmp, where this folder is and no real driver.
    job = Job(script, replace(current, folders=(*current.folders, str(driver))), Mode.COLD)
    with working_sandbox(config) as sandbox:
        whole, part, without = (sandbox.run(job, gpus) for gpus in ([T4], PARTS[:1], []))
    assert json.loads(whole.stdout) == ["/env", None]
    assert (json.loads(part.stdout)[1], part.devices, part.gpus) == ("MIG-10-abcd", ("MIG-10-abcd",), (5,))
    assert without.errors[0].type == "OSError"


@pytest.mark.parametrize(
    ("works", "gpus", "script", "fault"),
    [
        ((), [T4], "pass", Fault.NO_CUDA),
        ((Capability.CUDA,), [], "pass", Fault.TOO_FEW),
        ((Capability.CUDA,), [T4], "torch.compile(f)", Fault.NO_TRITON),
    ],
)
def test_a_script_that_needs_a_gpu_is_not_run_without_one(sandbox, current, works, gpus, script, fault):
    run = sandbox.run(Job(script, replace(current, capabilities=works), gpus=1), gpus)
    assert (run.fault, run.exit_code, run.succeeded) == (fault, None, False)


def test_a_wrong_result_on_a_gpu_is_seen_by_a_second_run(sandbox, current):
    works = replace(current, capabilities=(*current.capabilities, Capability.CUDA), problems=())
    run = sandbox.run(Job(canaries.WRONG_VALUE.script("cpu"), works, Mode.COLD, gpus=1, observing=True), [T4])
    assert [(twin.difference, twin.compiled) for twin in run.observed.twins] == [("values", "tensor([3., 3., 3.])")]


def test_a_run_with_gpus_has_more_time_and_memory(config, current):
    limits = {
        gpus: [limit_value(limit, Job("", current, gpus=gpus), config.sandbox) for limit in (Limit.TIME, Limit.MEMORY)]
        for gpus in (0, 1, 2)
    }
    assert limits == {0: [120, 4096], 1: [360, 3 * 4096], 2: [360, 4 * 4096]}


def test_cuda_is_started_outside_the_sandbox_so_that_its_device_files_are_made(tmp_path, monkeypatch):
    (tmp_path / "cuda.c").write_text(f'#include <stdio.h>\nint cuInit(int f) {{ fopen("{tmp_path}/started", "w"); }}')
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", tmp_path / "libcuda.so.1", tmp_path / "cuda.c"], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    gpu_devices([])
    assert not (tmp_path / "started").exists()
    gpu_devices([T4])
    assert (tmp_path / "started").exists() != os.path.exists("/dev/nvidia-uvm")


@in_namespaces
def test_the_sandbox_starts_where_a_part_of_proc_is_covered(config):
    linux.mount("none", "/", flags=linux.RECURSIVE | linux.PRIVATE)
    linux.mount("tmpfs", "/proc/driver", "tmpfs")
    assert is_proc_covered()
    if os.geteuid():  # only root can mount a second one
        with pytest.raises(UserError, match="whole-proc"), working_sandbox(config):
            pass
    else:
        with working_sandbox(config) as sandbox:
            assert sandbox.servers.program


def test_a_second_procfs_counts_only_if_nothing_in_it_is_covered(tmp_path):
    (tmp_path / "self").symlink_to("1")
    rows = ["proc /proc proc", "tmpfs /proc/driver/nvidia tmpfs"]
    second = [f"proc {tmp_path} proc", f"binfmt_misc {tmp_path}/sys/fs/binfmt_misc binfmt_misc"]
    for more, is_covered in (([], True), (second, False), ([*second, f"tmpfs {tmp_path}/kcore tmpfs"], True)):
        (tmp_path / "mounts").write_text("\n".join(rows + more))
        assert is_proc_covered(tmp_path / "mounts") == is_covered


@pytest.mark.parametrize(("cuda", "advice"), [("12040", "stop at 12"), ("13000", "envs add --cuda 2.13.0")])
def test_doctors_advice_follows_the_drivers_cuda_version(driver, cuda, advice):
    code = """
from pipeline.doctor import _gpu
from store.runs import Environment
print(_gpu([Environment("id", "2.13.0", "2.13.0", "", "", "", "", ())]).remedy)"""
    assert advice in with_driver(driver, code, FAKE_CUDA=cuda)
