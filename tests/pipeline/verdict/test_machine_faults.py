"""A fault of a GPU or its driver is never the bug. The errors are worded as CUDA and torch word them."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from pipeline.execution.issue_runs import IssueRuns
from pipeline.sandbox.faults import fault_of, lack_for, refused
from pipeline.scripts.gpu_count import gpus_wanted
from pipeline.sources.records import issue_from
from pipeline.triage.triage import Context, triage
from pipeline.verdict.scripted import investigate_scripts
from store.findings import Guidance
from store.observations import Frame, Observations, Raised
from store.runs import Capability, Environment, Fault, Limit, Mode, Run, RunKey

BUG = "CUDA error: an illegal memory access was encountered"
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
ORDINAL = "CUDA error: invalid device ordinal"
FULL = (
    "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.15 GiB of which 1.20 GiB is "
    "free. Of the allocated memory {} is allocated by PyTorch, and 20.00 MiB is reserved by PyTorch but unallocated."
)
OLD_FULL = (
    "CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 15.78 GiB total capacity; {0} already allocated; "
    "8.44 MiB free; {0} reserved in total by PyTorch)"
)
PASSED = Run(RunKey("s", "e", Mode.COLD, 0, 0), "", "", 0)
SCRIPT = "import torch\nx = torch.ones(3, device='cuda' if torch.cuda.is_available() else 'cpu')\nx.cumsum(0)\n"


def raised(message):
    frames = (Frame("repro.py", 3, "<module>", "x.cumsum(0)"), Frame("torch/_tensor.py", 9, "cumsum"))
    return (Raised("RuntimeError", message, frames),)


@pytest.mark.parametrize(
    ("seen", "fault"),
    [
        ({"errors": raised(BUG)}, None),
        ({"errors": raised(FULL.format("77.00 GiB"))}, Fault.OUT_OF_MEMORY),
        ({"errors": raised(FULL.format("3.00 GiB"))}, Fault.CROWDED),
        ({"errors": raised(OLD_FULL.format("14.80 GiB"))}, Fault.OUT_OF_MEMORY),
        ({"errors": raised(OLD_FULL.format("512.00 MiB"))}, Fault.CROWDED),
        ({"errors": raised("CUDA error: out of memory")}, Fault.CROWDED),
        ({"observed": Observations(caught=(raised(NO_KERNEL),))}, Fault.NO_KERNELS),
        ({"warnings": ("UserWarning: CUDA initialization: Error 803: system has",)}, Fault.DRIVER_MISMATCH),
        ({"stderr": "Duplicate GPU detected : rank 1 and rank 0 both on CUDA device"}, Fault.TOO_FEW),
        ({"stderr": "NCCL WARN Multiple Ranks are using the same GPU/Partition."}, Fault.TOO_FEW),
        ({"errors": raised("CUDA out of memory. Tried to allocate more than 1EB memory.")}, None),
        ({"errors": raised("CUDA driver initialization failed, you might not have a CUDA gpu.")}, Fault.BROKEN_DEVICE),
        ({"warnings": ("UserWarning: T4 does not support bfloat16 compilation natively, skipping",)}, Fault.OLD_GPU),
    ],
)
def test_a_fault_is_found_wherever_the_run_shows_it(seen, fault):
    assert fault_of(replace(PASSED, **seen), SCRIPT) == fault


def test_a_script_that_chooses_another_card_needs_more_and_does_not_break_this_one():
    script = f"import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '2'\n{SCRIPT}"
    run = replace(PASSED, errors=raised("No CUDA GPUs are available"))
    assert (fault_of(run, script), gpus_wanted(script)) == (Fault.TOO_FEW, 3)
    assert fault_of(run, SCRIPT) == Fault.BROKEN_DEVICE


def investigated(config, quoted, endings, gpus=1, script=SCRIPT, budget=900, on_cpu="", author="MEMBER"):
    """``endings`` has for each release "cpu" for a CPU build, its error or "", or a function from a job to that."""

    def run(job):
        if lack := lack_for(job, job.gpus):
            return refused(job, lack)
        ending = endings[job.environment.release] if job.gpus else on_cpu
        message = ending(job) if callable(ending) else ending
        made = Run(job.key, job.environment.release, "", int(bool(message)), gpus=tuple(range(job.gpus)), seconds=1)
        if message == "hangs":
            return replace(made, exit_code=None, limit=Limit.TIME, seconds=120)
        made = replace(
            made, errors=raised(message) if message else (), observed=Observations() if job.observing else None
        )
        return replace(made, fault=fault_of(made, job.script))

    ladder = [
        Environment(release, release, release, release, "", "", "", (), () if ending == "cpu" else (Capability.CUDA,))
        for release, ending in endings.items()
    ]
    body = f"```python\n{script}```\n```\n{quoted and f'RuntimeError: {quoted}'}\n```\ntorch 2.6.0"
    issue = issue_from({"number": 1, "title": "cumsum fails", "body": body, "author_association": author}, "a/b")
    case = triage(issue, Context(datetime.now(UTC), Guidance(), False, None, True, False, ()), config)
    runs = IssueRuns(ladder, lambda jobs: list(map(run, jobs)), "2.6.0", gpus, budget)
    return investigate_scripts(case, runs, config.verdict)


@pytest.mark.parametrize(
    ("quoted", "old", "new", "verdict"),
    [
        (BUG, BUG, "", "fixed"),
        (BUG, "cpu", BUG, "reproduces"),
        (BUG, BUG, "cpu", "needs_hardware"),
        (BUG, BUG, NO_KERNEL, "needs_hardware"),
        ("", NO_KERNEL, "", "no_baseline"),
        ("", NO_KERNEL, NO_KERNEL, "needs_hardware"),
        (NO_KERNEL, NO_KERNEL, NO_KERNEL, "reproduces"),
        (FULL.format("77.00 GiB"), "", FULL.format("77.00 GiB"), "reproduces"),
        (FULL.format("77.00 GiB"), "", FULL.format("3.00 GiB"), "needs_hardware"),
    ],
)
def test_the_machine_is_the_bug_only_if_the_report_is_about_it(config, quoted, old, new, verdict):
    finding = investigated(config, quoted, {"2.6.0": old, "2.8.0": new})
    assert finding.verdict == verdict, finding.reason.text
    assert old != "cpu" or (finding.span.introduced_in, finding.measured.gpus) == (None, 1)


@pytest.mark.parametrize(
    ("on_gpu", "author"), [("cpu", "MEMBER"), (NO_KERNEL, "MEMBER"), ("", "MEMBER"), (BUG, "NONE")]
)
def test_a_machine_with_a_gpu_decides_what_one_without_would(config, on_gpu, author):
    error = "cumsum is not implemented for this layout"
    finding = investigated(config, error, {"2.6.0": on_gpu, "2.8.0": on_gpu}, on_cpu=error, author=author)
    assert (finding.verdict, finding.measured.gpus) == ("reproduces", 0)


@pytest.mark.parametrize(("present", "verdict", "used"), [(8, "reproduces", 4), (2, "needs_hardware", 0)])
def test_a_failed_run_corrects_the_count_of_gpus(config, present, verdict, used):
    finding = investigated(config, BUG, {"2.8.0": lambda job: BUG if job.gpus >= 3 else ORDINAL}, present)
    assert (finding.verdict, finding.measured.gpus) == (verdict, used)


def test_an_issue_whose_time_runs_out_says_so_and_is_never_fixed(config):
    hanging = {f"2.{minor}.0": "hangs" for minor in range(7, 12)}
    finding = investigated(config, BUG, {"2.6.0": BUG, **hanging, "2.12.0": ""}, budget=200)
    assert (finding.verdict, finding.reason.code) == ("inconclusive", "out_of_time")
    finding = investigated(config, BUG, {"2.5.0": BUG, "2.6.0": BUG, **hanging, "2.12.0": BUG}, budget=200)
    assert (finding.verdict, finding.notes[-1].code) == ("reproduces", "out_of_time")
