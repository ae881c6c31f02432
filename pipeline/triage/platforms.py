"""Reads which device or system a bug is tied to. Only a label, the title or an "only on" says that it matters."""

import re

from pipeline.config.sweeping import TriageConfig
from pipeline.text.cues import Cue, normalise
from store.issues import Issue

_PLATFORMS = {
    "CUDA": r"cuda|cudnn|cublas|nccl|gpus?|[ahv]100|triton",
    "ROCm": r"rocm|hip|radeon|mi\d{3}x?",
    "MPS": r"mps|metal",
    "XPU": r"xpu",
    "HPU": r"hpu|gaudi",
    "Windows": r"windows|msvc|win1[01]",
    "macOS": r"mac ?os|osx|macbook|apple silicon",
    "ARM": r"aarch64|arm64|raspberry pi|jetson",
    "mobile": r"ios|android",
}
_ANY = "|".join(_PLATFORMS.values())
_CODE = re.compile(r"`[^`\n]{1,200}`|\b[a-z_]\w{0,60}(?:\.[a-z_]\w{0,60}){1,12}")

_PLATFORM = Cue(
    "the name of a platform",
    r"\b(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _PLATFORMS.items()) + r")\b",
    matches=("[MPS] fold is wrong", "Crash on Windows 11", "Slow on an A100"),
    misses=("Two chips", "fold_cuda_kernel", "Bad ratios"),
)
_DEVICE_IN_CODE = Cue(
    "code that uses a device: its module, or its name as a string",
    r"(?:\btorch\.(?:backends\.)?|[`'\"])(cuda|cudnn|mps|xpu|hpu)\b",
    matches=("torch.mps.synchronize", "`x.to('xpu')`", "`cuda`"),
    misses=("torch.signal.windows.hann", "`std::ios`"),
)
_OTHER_WINDOWS = Cue(
    "windows over a signal or a tensor",
    r"\b(?:sliding|rolling|moving|(?:overlapp|pool)ing|shifted|local|attention|context|signal|s?t?fft|stft|periodic"
    r"|symmetric|hann(?:ing)?|hamming|blackman|bartlett|kaiser|gaussian|cosine)[ -]windows\b"
    r"|\bwindows (?:of|\w+er than|that|whose|overlap)\b",
    matches=("Hann windows are off by one", "unfold drops windows of size 1", "with sliding windows"),
    misses=("hann_window crashes on Windows",),
)
_ALSO_ON_A_WORKER = Cue(
    "a platform beside one that every worker has",
    rf"\b(?:both|on|for) (?:(?:cpu|linux)(?: and | or | & |, ?|/)(?:on )?(?:{_ANY})"
    rf"|(?:{_ANY})(?: and | or | & |, ?|/)(?:on )?(?:cpu|linux))\b",
    matches=("Wrong on both CPU and CUDA", "Hangs on Windows and Linux", "NaN on cpu/mps"),
    misses=("Mismatch between CPU and MPS", "Fails on CUDA and ROCm"),
)
_CONTRAST = Cue(
    "two platforms are set against each other",
    r"\b(?:differ|mismatch|inconsisten|disagree|not (?:match|agree))",
    matches=("Results differ on CPU and MPS", "Sums don't match"),
    misses=("Wrong on CPU and MPS",),
)
_ONLY_ON = Cue(
    "it happens only somewhere",
    r"(?<!not )\bonly (?:happens |occurs |fails |reproduces )?(?:on|with|in) ([\w .`]{1,30})",
    matches=("It only happens on ROCm.", "Only with MSVC"),
    misses=("It isn't only on CUDA.", "The only way on Windows"),
)
_LONGEST_TITLE = 300


def _named_in(text: str) -> set[str]:
    """A word in code or in a dotted name is an identifier, unless it is how code asks for a device."""
    devices = _DEVICE_IN_CODE.regex.findall(text)
    words = _OTHER_WINDOWS.regex.sub(" ", _CODE.sub(" ", text))
    return {found.lastgroup or "" for found in _PLATFORM.regex.finditer(" ".join([words, *devices]))}


def read_platform(issue: Issue, prose: str, config: TriageConfig) -> str | None:
    title = normalise(issue.title[:_LONGEST_TITLE])
    named = _named_in(title)
    if (pair := _ALSO_ON_A_WORKER.search(title)) and not _CONTRAST.search(title):
        named -= _named_in(pair[0])
    for where in _ONLY_ON.regex.findall(normalise(prose)):
        named |= _named_in(where.partition(". ")[0])

    platforms = [name for name, labels in config.platform_labels.items() if any(map(issue.has_label, labels))]
    platforms += [name for name in _PLATFORMS if name in named]
    # "GPU" and "CUDA" are also said of other makers' devices, and of the device that the CPU is compared with.
    if others := [name for name in platforms if name != "CUDA"]:
        return others[0]
    return "CUDA" if platforms and "cpu" not in title else None
