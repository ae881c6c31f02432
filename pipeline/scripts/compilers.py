"""torch's compilers and exporters: the words by which a report names each, and the code that calls it."""

from collections.abc import Callable
from dataclasses import dataclass

from pipeline.scripts.subjects import Callee
from pipeline.text.cues import Cue


@dataclass(frozen=True)
class Compiler:
    repair: str
    verb: str
    cue: Cue
    marks: tuple[str, ...]  # a script with one of these uses it already
    write: Callable[[Callee, str], str]  # from the subject and the report's words


def call(function: str, subject: Callee) -> str:
    return f"{function}({', '.join(subject.arguments)})"


def _inputs(subject: Callee) -> str:
    return f"({', '.join(subject.arguments)}{',' * (len(subject.arguments) == 1)})"


def _as_module(subject: Callee) -> tuple[str, str]:
    """The code to put first, and the module. The exporters take no function."""
    if subject.is_module:
        return "", subject.code
    wrapper = (
        f"class Exported(torch.nn.Module):\n    def forward(self, *inputs):\n        return {subject.code}(*inputs)"
    )
    return f"{wrapper}\n\n\n", "Exported()"


def _script(subject: Callee, words: str) -> str:
    scripted = f"torch.jit.script({subject.code})"
    if subject.is_module and ("freez" in words or "frozen" in words):
        scripted = f"torch.jit.freeze({scripted}.eval())"
    if "save" in words or "saving" in words or "serializ" in words:
        saving = f"saved = io.BytesIO()\ntorch.jit.save({scripted}, saved)\nsaved.seek(0)\n"
        return saving + call("torch.jit.load(saved)", subject)
    return call(scripted, subject)


def _trace(subject: Callee, words: str) -> str:
    return call(f"torch.jit.trace({subject.code}, {_inputs(subject)})", subject)


def _compile(subject: Callee, words: str) -> str:
    options = ""
    if "inductor" not in words and ("aot" in words or "dynamo" in words):  # far cheaper, and all that they need
        options += ', backend="aot_eager"' if "aot" in words else ', backend="eager"'
    if "fullgraph" in words or "exc.unsupported" in words:
        options += ", fullgraph=True"
    if "dynamic=true" in words or "dynamic shape" in words:
        options += ", dynamic=True"
    return call(f"torch.compile({subject.code}{options})", subject)


def _export(subject: Callee, words: str) -> str:
    first, module = _as_module(subject)
    return first + call(f"torch.export.export({module}, {_inputs(subject)}).module()", subject)


def _onnx(subject: Callee, words: str) -> str:
    first, module = _as_module(subject)
    return f'{first}torch.onnx.export({module}, {_inputs(subject)}, "model.onnx")'


def _fx(subject: Callee, words: str) -> str:
    return "import torch.fx\n\n" + call(f"torch.fx.symbolic_trace({subject.code})", subject)


_NAMES_SCRIPT = Cue(
    "the report is about TorchScript",
    r"\bjit\b(?![./_ ]trac)|torch ?script|\bscript(ed|ing|able|module|_method)\b",
    matches=("[JIT] wrong type for a dict", "It can't be scripted", "TorchScript rejects it"),
    misses=("Run this script", "torch.jit.trace fails", "colour jitter"),
)
_NAMES_TRACE = Cue(
    "the report is about torch.jit.trace",
    r"\bjit[./_ ]+trac|(?<!stack )(?<!symbolic )(?<!dynamo )\btrac(e|ed|er|ing)\b",
    matches=("torch.jit.trace fails", "The traced module is wrong"),
    misses=("The stack trace is below", "Traceback", "symbolic_trace fails"),
)
_NAMES_COMPILE = Cue(
    "the report is about torch.compile",
    r"torch\.compile|dynamo|inductor|graph break|\bpt2\b|\baot_?(eager|autograd)|(?<!i )\bcompil(e|ed|ing)\b(?! from)",
    matches=("[dynamo] crash on a set", "It fails once compiled", "torch._inductor.exc.InductorError"),
    misses=("PyTorch was compiled from source", "My compiler is gcc"),
)
_NAMES_EXPORT = Cue(
    "the report is about torch.export",
    r"(?<!onnx[. ])(?<!jit\.)\bexport(ed|ing|edprogram)?\b(?! \w+=)",
    matches=("[export] fails on a buffer", "torch.export.export raises"),
    misses=("torch.onnx.export raises", "export OMP_NUM_THREADS=1"),
)
_NAMES_ONNX = Cue("the report is about ONNX", r"\bonnx\b", matches=("[ONNX] no such op",), misses=("onnxruntime==1.2",))
_NAMES_FX = Cue(
    "the report is about torch.fx",
    r"\bfx\b|symbolic[_ ]trac",
    matches=("[FX] loses a default", "Symbolic tracing fails"),
    misses=("The sfx layer", "torch.jit.trace fails"),
)

COMPILERS = (
    Compiler("try_onnx", "Exported to ONNX", _NAMES_ONNX, ("onnx.export", "onnx.dynamo_export"), _onnx),
    Compiler("try_fx", "Traced with torch.fx", _NAMES_FX, ("symbolic_trace", "make_fx"), _fx),
    Compiler("try_script", "Scripted", _NAMES_SCRIPT, ("jit.script", "ScriptModule"), _script),
    Compiler("try_trace", "Traced", _NAMES_TRACE, ("jit.trace",), _trace),
    Compiler("try_compile", "Compiled", _NAMES_COMPILE, ("torch.compile", "dynamo.optimize"), _compile),
    Compiler("try_export", "Exported", _NAMES_EXPORT, ("export(",), _export),
)
# For a definition whose report names none: these two find fault with code that eager mode accepts.
FALLBACKS = tuple(compiler for compiler in COMPILERS if compiler.repair in ("try_script", "try_compile"))


def named_in(words: str) -> list[Compiler]:
    """In the order in which the words name them, so the title decides."""
    mentions = [(found.start(), compiler) for compiler in COMPILERS if (found := compiler.cue.search(words))]
    return [compiler for _, compiler in sorted(mentions, key=lambda mention: mention[0])]
