"""Reads where a bug was seen: the torch and Python versions, and the device or platform."""

import re
from dataclasses import dataclass

from packaging.version import InvalidVersion

from pipeline.config.sweeping import TriageConfig
from pipeline.environments import history
from pipeline.environments.versions import plain
from pipeline.text.markdown import Post
from store.issues import Issue

_NUMBER = r"v?([0-2]\.\d{1,2}(?:\.\d{1,2})?(?:a0|rc\d+|\.dev\d{8})?)(?!\.?\d)"
_TORCH = (
    re.compile(rf"(?:py)?torch version[^:\n]{{0,20}}:[ *`]*{_NUMBER}", re.IGNORECASE),
    re.compile(rf"(?<![\w/-])(?:(?:py|lib)?torch(?:\.__version__)?|pt)(?:[ :=`'\"*(-]|version|nightly"
        rf"|is){{0,12}}{_NUMBER}", re.IGNORECASE),
)  # fmt: skip
_BARE = re.compile(rf"(?<![\w.=-]){_NUMBER}")
_PYTHON = re.compile(r"\bpython(?: version)?[ :=*`]{0,6}(3\.\d{1,2})", re.IGNORECASE)
_GPU = re.compile(r"\bGPU (?:0|models and configuration):[^\n]{0,60}?\b([A-Z]{0,2}\d{1,4}[A-Z]?)\b(?!:)")
_MAIN = re.compile(r"\b(main|master|nightl(y|ies)|trunk|viable/strict|[0-9a-f]{9,40})\b", re.IGNORECASE)
# Only in a title, or with "only", do such words say that the platform matters.
_PLATFORMS = {
    "CUDA": r"cuda|cudnn|cublas|nccl|gpus?|[ahv]100|triton",
    "ROCm": r"rocm|hip|radeon|mi\d{3}x?",
    "MPS": r"mps|metal",
    "XPU": r"xpu",
    "HPU": r"hpu|gaudi",
    "Windows": r"(?<!sliding )windows|msvc|win1[01]",
    "macOS": r"mac ?os|osx|macbook|apple silicon",
    "ARM": r"aarch64|arm64|raspberry pi|jetson",
    "mobile": r"ios|android",
}


@dataclass(frozen=True)
class Setting:
    release: str | None = None  # stated, or implied by "main" and a date
    guess: str | None = None  # what was out when it was filed; steers the search and proves nothing
    python: str | None = None
    platform: str | None = None  # that the title or a label ties the bug to
    gpu: str | None = None  # the model in the report's versions, such as "A100"

    @property
    def around(self) -> str | None:
        return self.release or self.guess


def stated_release(text: str) -> str | None:
    for pattern in _TORCH:
        if found := pattern.search(text):
            try:
                return plain(found[1])
            except InvalidVersion:
                continue
    return None


def _platform(issue: Issue, prose: str, config: TriageConfig) -> str | None:
    labelled = [name for name, labels in config.platform_labels.items() if set(labels) & set(issue.labels)]
    title = issue.title.lower()
    only = " ".join(re.findall(r"\bonly (?:happens |occurs |fails |reproduces )?(?:on|with|in) [\w ]{1,30}", prose))
    named = [name for name, words in _PLATFORMS.items() if re.search(rf"\b({words})\b", f"{title} {only.lower()}")]
    found = [name for name in (*labelled, *named) if name != "CUDA" or not re.search(r"\bcpu\b", title)]
    return next((name for name in found if name != "CUDA"), next(iter(found), None))


def read_setting(issue: Issue, body: Post, config: TriageConfig) -> Setting:
    whole = "\n".join([body.versions, issue.title, body.prose, *(block.text for block in body.blocks)])
    bare = _BARE.search(body.versions[:120])
    release = stated_release(body.versions) or (bare and plain(bare[1])) or stated_release(whole)
    numbered = history.filed_on(issue.number) if issue.repo in ("", "pytorch/pytorch") else None
    day = issue.created_at.date() if issue.created_at else numbered
    if not release and day and _MAIN.search(body.versions[:200]):
        release = history.main_on(day)
    python = _PYTHON.search(whole)
    guess = history.main_on(day) if day else None
    gpu, platform = _GPU.search(whole), _platform(issue, body.prose, config)
    return Setting(release or None, guess, python[1] if python else None, platform, gpu[1] if gpu else None)
