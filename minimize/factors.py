"""Variants of a script that each differ from it in one factor, to learn what a bug needs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import libcst as cst

from minimize import tidy
from minimize.calls import compiler_calls
from minimize.edits import Change, Edit, apply
from minimize.names import names_of
from minimize.passes import options, sizes
from minimize.script import ParsedScript, callee, dotted, keyword, positional, simple
from minimize.values import FACTORIES

_VIEWS = ("t", "transpose", "permute", "expand", "expand_as", "movedim", "swapaxes", "as_strided", "unfold", "diagonal")
_GRAD_OFF = ("no_grad", "inference_mode")
_MODAL = re.compile(r"Dropout|BatchNorm|InstanceNorm|RReLU|Attention|Transformer|\.training\b")
OWN_BACKEND = "its own backend"
_SMALL, _LARGE = 4, 32


@dataclass(frozen=True)
class Flip:
    factor: str
    needs: str  # what the bug needs, if it is gone from the variant
    how: str  # the variant, as in "passes ..."
    script: str


_Found = Iterator[tuple[str, str, Edit]]


def _backend(script: ParsedScript) -> _Found:
    used = {options.backend_of(script, each) for each in options.compile_calls(script)}
    if len(used) == 1 and (backend := used.pop()) != options.BACKENDS[0]:
        lower = options.BACKENDS[options.BACKENDS.index(backend) - 1] if backend in options.BACKENDS else "eager"
        needs = f"the {backend} backend" if backend in options.BACKENDS else OWN_BACKEND
        yield needs, f'with backend="{lower}"', options.use_backend(script, lower)


def _dynamic_shapes(script: ParsedScript) -> _Found:
    compiled = options.compile_calls(script)
    given = [keyword(each, "dynamic") for each in compiled if isinstance(each, cst.Call)]
    marks = [script.statement_of(each) for each in script.find(cst.Call) if callee(each).endswith("mark_dynamic")]
    static = (*(options.with_option(script, each, "dynamic", "False") for each in compiled), *map(script.delete, marks))
    values = {dotted(each.value) for each in given if each}
    # Left to itself, Dynamo turns to dynamic shapes only when a second call differs from the first.
    if marks or "True" in values or (not values and len(_tensors(script)) > 1):
        yield "dynamic shapes", "with dynamic=False", static
    if not marks and "True" not in values:
        dynamic = tuple(options.with_option(script, each, "dynamic", "True") for each in compiled)
        yield "static shapes", "with dynamic=True", dynamic


def _tensors(script: ParsedScript) -> list[cst.Call]:
    return [
        each for each in script.find(cst.Call) if callee(each) in FACTORIES and dotted(each.func).startswith("torch.")
    ]


def _set_first(script: ParsedScript, code: str) -> Edit:
    """Puts a global setting after the imports."""
    rest = (each for each in script.module.body if not isinstance(simple(each), cst.Import | cst.ImportFrom))
    first = next(rest, None)
    return (script.insert_before(first, code),) if first and "torch" in names_of(script).imported else ()


def _dtype(script: ParsedScript) -> _Found:
    floats = options.OTHER_FLOATS.findall(script.text) + re.findall(r"\.(half|bfloat16|double)\(\)", script.text)
    narrow = [each for each in script.find(cst.Attribute) if re.fullmatch(r"torch\.u?int(8|16|32)", dotted(each))]
    if floats:
        yield " and ".join(sorted(set(floats))), "in float32", next(options.use_float32(script))
    elif any(callee(each) in ("randn", "rand") for each in _tensors(script)):
        yield "float32", "in float64", _set_first(script, "torch.set_default_dtype(torch.float64)")
    if narrow:
        needs = " and ".join(sorted({each.attr.value for each in narrow}))
        yield needs, "in int64", tuple(script.replace(each, "torch.int64") for each in narrow)


def _device(script: ParsedScript) -> _Found:
    yield "a GPU", "on the CPU", next(options.move_to_cpu(script))


def _grad(script: ParsedScript) -> _Found:
    found = script.find(cst.Call)
    off = [each.func for each in found if callee(each) in _GRAD_OFF]
    asked = [each for call in found if (each := keyword(call, "requires_grad")) and dotted(each.value) == "True"]
    if off:
        yield "grad mode off", "with grad enabled", tuple(script.replace(each, "torch.enable_grad") for each in off)
    elif asked or re.search(r"requires_grad_\(|\bnn\.(?!Module|functional)", script.text):
        yield "grad", "with grad disabled", _set_first(script, "torch.set_grad_enabled(False)")
    else:
        floats = [each for each in _tensors(script) if callee(each) in ("randn", "rand")]
        edit = tuple(options.with_option(script, each, "requires_grad", "True") for each in floats)
        yield "inputs without grad", "with requires_grad=True", edit


def _size(script: ParsedScript) -> _Found:
    found = sizes.integers(script)
    shaped = [each for each in _tensors(script) if callee(each) in ("randn", "rand", "ones", "zeros", "empty")]
    dimensions = [node for call in shaped for each in positional(call) for node in script.find(cst.Integer, each)]
    values = {each.evaluated_value for each in dimensions}
    for value in sorted(values):
        if value <= 1:
            nodes = [each for each in dimensions if each.evaluated_value == value]
            yield f"a dimension of size {value}", "with 2", tuple(script.replace(each, "2") for each in nodes)
        elif value > 2 * _SMALL:
            smaller = tuple(script.replace(each, str(_SMALL)) for each in found[value])
            yield f"a size such as {value}", f"with {_SMALL}", smaller
    if values and max(values) <= 2 * _SMALL and max(values) > 2:
        larger = tuple(script.replace(each, str(_LARGE)) for each in found[max(values)])
        yield f"a size such as {max(values)}", f"with {_LARGE}", larger


def _contiguity(script: ParsedScript) -> _Found:
    views: list[cst.CSTNode] = [each for each in script.find(cst.Call) if callee(each) in _VIEWS]
    views += [each for each in script.find(cst.Attribute) if each.attr.value in ("T", "mT")]
    views += [script.parent(script.parent(each)) for each in script.find(cst.Slice) if each.step]
    copies = tuple(Change(end, end, ".contiguous()") for end in {script.span(each)[1] for each in views})
    yield "a non-contiguous tensor", "with .contiguous()", copies
    formats = [each for each in script.find(cst.Attribute) if dotted(each).startswith("torch.channels_last")]
    yield (
        "channels last",
        "in the contiguous format",
        tuple(script.replace(each, "torch.contiguous_format") for each in formats),
    )


def _training(script: ParsedScript) -> _Found:
    evals = [each.func for each in script.find(cst.Call) if callee(each) == "eval" and not each.args]
    if evals:
        edit = tuple(script.replace(each.attr, "train") for each in evals if isinstance(each, cst.Attribute))
        yield "eval mode", "in train mode", edit
    elif _MODAL.search(script.text):
        own = {
            each.name.value
            for each in script.find(cst.ClassDef)
            if any("Module" in dotted(base.value) for base in each.bases)
        }
        made = [
            each
            for each in script.find(cst.Call)
            if callee(each) in own or re.search(r"\bnn\.[A-Z]", dotted(each.func))
        ]
        ends = {script.span(each)[1] for each in made if callee(each) != "Parameter"}
        yield "train mode", "in eval mode", tuple(Change(end, end, ".eval()") for end in ends)


_FACTORS: dict[str, Callable[[ParsedScript], _Found]] = {
    "backend": _backend,
    "dynamic shapes": _dynamic_shapes,
    "dtype": _dtype,
    "device": _device,
    "grad": _grad,
    "size": _size,
    "contiguity": _contiguity,
    "train or eval": _training,
}


def _parsed(text: str) -> ParsedScript | None:
    normal = tidy.normalize(text)
    try:
        return ParsedScript(normal) if normal else None
    except (cst.ParserSyntaxError, RecursionError):
        return None


def flips(text: str) -> list[Flip]:
    script = _parsed(text)
    return [
        Flip(factor, needs, how, variant)
        for factor, find in _FACTORS.items()
        for needs, how, edit in (find(script) if script else ())
        if script and edit and (variant := tidy.normalize(apply(script.text, edit)))
    ]


def compiler_of(text: str) -> str | None:
    """The first compiler that the script calls, as it is written there."""
    script = _parsed(text)
    found = compiler_calls(script) if script else []
    return dotted(found[0].func if isinstance(found[0], cst.Call) else found[0]) if found else None


def uses_inductor(text: str) -> bool:
    script = _parsed(text)
    return bool(
        script and any(options.backend_of(script, each) == "inductor" for each in options.compile_calls(script))
    )
