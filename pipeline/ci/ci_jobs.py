"""Reads how CI ran a test: the job and shard, the platform, and the variables that change what a test does."""

import re
from collections.abc import Iterable

from store.ci import CiJob

SAMPLE = "PYTORCH_OPINFO_SAMPLE_INPUT_INDEX"
SLOW = "PYTORCH_TEST_WITH_SLOW"
DYNAMO = "PYTORCH_TEST_WITH_DYNAMO"
INDUCTOR = "PYTORCH_TEST_WITH_INDUCTOR"

# Only these are ever taken from an issue. EXPECTTEST_ACCEPT above all is not: it would rewrite the expected output.
_VARIABLE = re.compile(
    r"\b(PYTORCH_TEST_WITH_(?:SLOW|SLOW_GRADCHECK|DYNAMO|INDUCTOR|AOT_EAGER|CROSSREF)(?==1)"
    r"|PYTORCH_TEST_CUDA_MEM_LEAK_CHECK(?==1)|BACKEND(?==gloo|=nccl)|WORLD_SIZE)=(\d|gloo|nccl)\b"
)
_BY_CONFIG = {
    "slow": SLOW,
    "dynamo": DYNAMO,
    "dynamo_wrapped": DYNAMO,
    "inductor_wrapped": INDUCTOR,
    "crossref": "PYTORCH_TEST_WITH_CROSSREF",
}
_JOB = re.compile(
    r"(?<![\w.-])(?:[\w.-]{1,100}+ / ){1,3}(?:test|build)(?:-\w{1,20})?(?![\w/])"
    r"(?: \((\w{1,60})(?:, (\d{1,3}), (\d{1,3})(?:, ([\w.-]{1,100}))?)?[^()]{0,120}\))?"
)
_SHARD = re.compile(r"run_test\.py\b.{0,300}?--shard (\d{1,3}) (\d{1,3})\b")
_PLATFORMS = re.compile(r"^\W{0,6}platforms?:\W{0,4}([a-z\d_, ]{2,200})", re.IGNORECASE | re.MULTILINE)
_SYNONYMS = {"mac": "macos", "win": "windows", "dynamo_wrapped": "dynamo"}
_IN_JOB = re.compile(r"(?<![a-z])(linux|win|windows|macos|rocm|xpu|asan|aarch64|s390x)(?![a-z])")
_IN_COMMAND = re.compile(r"\bPYTORCH_TEST_WITH_(ROCM|ASAN)=1")
_GPUS = {"g4dn": "T4", "g5": "A10G", "g6": "L4", "a10g": "A10G", "a100": "A100", "h100": "H100", "b200": "B200"}
# These say how a test was run, as opposed to on what.
_MODES = {"dynamo": DYNAMO, "inductor": INDUCTOR, "slow": SLOW}


def _shard(which: str | None, of: str | None) -> tuple[int, int] | None:
    return (int(which), int(of)) if which and of and 1 <= int(which) <= int(of) else None


def job_in(line: str) -> CiJob | None:
    if " / " in line and (found := _JOB.search(line)):
        return CiJob(found[0], found[1] or "", _shard(found[2], found[3]), found[4] or "")
    if "--shard" in line and (found := _SHARD.search(line)) and (shard := _shard(found[1], found[2])):
        return CiJob(f"shard {shard[0]} of {shard[1]}", shard=shard)
    return None


def variables_in(line: str) -> dict[str, str]:
    return dict(_VARIABLE.findall(line))


def sample_in(line: str) -> int | None:
    found = re.search(rf"(?:{SAMPLE}=|Caused by (?:sample|reference) input at index )(\d{{1,6}})\b", line)
    return int(found[1]) if found else None


def _named(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_SYNONYMS.get(word, word) for word in words))


def listed_platforms(text: str) -> tuple[str, ...]:
    """From the line by which a DISABLED issue tells CI where to skip the test."""
    listed = _PLATFORMS.search(text)
    words = re.findall(r"\w+", listed[1].lower()) if listed else []
    return _named([*words, *map(str.lower, _IN_COMMAND.findall(text))])


def platforms_of(job: CiJob) -> tuple[str, ...]:
    words = _named(_IN_JOB.findall(job.name))
    return tuple(word for word in words if word != "linux") or words  # linux-rocm is one platform, and not ours


def implied_variables(platforms: tuple[str, ...], job: CiJob | None) -> dict[str, str]:
    """A test that also fails on plain Linux needs no special mode, though a slow one still needs to be let run."""
    modes = [
        platform for platform in platforms if platform in _MODES and (platform == "slow" or "linux" not in platforms)
    ]
    names = [_MODES[mode] for mode in modes if mode != "inductor" or "dynamo" not in modes]
    if job and job.config in _BY_CONFIG:
        names.append(_BY_CONFIG[job.config])
    if job and "slow-gradcheck" in job.name:
        names.append("PYTORCH_TEST_WITH_SLOW_GRADCHECK")
    return dict.fromkeys(names, "1")


def foreign_platform(platforms: tuple[str, ...]) -> str | None:
    """One of ``platforms``, if a plain Linux machine is none of them."""
    ours = not platforms or any(platform in (*_MODES, "linux", "all") for platform in platforms)
    names = {"rocm": "ROCm", "macos": "macOS", "windows": "Windows", "aarch64": "ARM"}
    return None if ours else names.get(platforms[0], platforms[0].upper())


def cuda_of(job: CiJob) -> str | None:
    found = re.search(r"cuda(\d+)[._](\d+)", job.name)
    return f"{found[1]}.{found[2]}" if found else None


def gpu_of(job: CiJob) -> str | None:
    named = next((_GPUS[word] for word in re.split(r"\W", job.name) if word in _GPUS), None)
    capability = re.search(r"\bsm\d+", job.name)
    return named or (capability[0] if capability else None)
