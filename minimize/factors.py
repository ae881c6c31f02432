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
    used = {options.backend_of(script, compile_call) for compile_call in options.compile_calls(script)}
    if len(used) == 1 and (backend := used.pop()) != options.BACKENDS[0]:
        lower = options.BACKENDS[options.BACKENDS.index(backend) - 1] if backend in options.BACKENDS else "eager"
        needs = f"the {backend} backend" if backend in options.BACKENDS else OWN_BACKEND
        yield needs, f'with backend="{lower}"', options.use_backend(script, lower)


def _dynamic_shapes(script: ParsedScript) -> _Found:
    compiled = options.compile_calls(script)
    given = [keyword(node, "dynamic") for node in compiled if isinstance(node, cst.Call)]
    marks = [script.statement_of(call) for call in script.find(cst.Call) if callee(call).endswith("mark_dynamic")]
    static = (*(options.with_option(script, node, "dynamic", "False") for node in compiled), *map(script.delete, marks))
    values = {dotted(argument.value) for argument in given if argument}
    # Left to itself, Dynamo turns to dynamic shapes only when a second call differs from the first.
    if marks or "True" in values or (not values and len(_tensors(script)) > 1):
        yield "dynamic shapes", "with dynamic=False", static
    if not marks and "True" not in values:
        dynamic = tuple(options.with_option(script, node, "dynamic", "True") for node in compiled)
        yield "static shapes", "with dynamic=True", dynamic


def _tensors(script: ParsedScript) -> list[cst.Call]:
    return [
        call for call in script.find(cst.Call) if callee(call) in FACTORIES and dotted(call.func).startswith("torch.")
    ]


def _set_first(script: ParsedScript, code: str) -> Edit:
    """Puts a global setting after the imports."""
    rest = (line for line in script.module.body if not isinstance(simple(line), cst.Import | cst.ImportFrom))
    first = next(rest, None)
    return (script.insert_before(first, code),) if first and "torch" in names_of(script).imported else ()


def _dtype(script: ParsedScript) -> _Found:
    floats = options.OTHER_FLOATS.findall(script.text) + re.findall(r"\.(half|bfloat16|double)\(\)", script.text)
    narrow = [
        attribute
        for attribute in script.find(cst.Attribute)
        if re.fullmatch(r"torch\.u?int(8|16|32)", dotted(attribute))
    ]
    if floats:
        yield " and ".join(sorted(set(floats))), "in float32", next(options.use_float32(script))
    elif any(callee(tensor) in ("randn", "rand") for tensor in _tensors(script)):
        yield "float32", "in float64", _set_first(script, "torch.set_default_dtype(torch.float64)")
    if narrow:
        needs = " and ".join(sorted({attribute.attr.value for attribute in narrow}))
        yield needs, "in int64", tuple(script.replace(attribute, "torch.int64") for attribute in narrow)


def _device(script: ParsedScript) -> _Found:
    yield "a GPU", "on the CPU", next(options.move_to_cpu(script))


def _grad(script: ParsedScript) -> _Found:
    found = script.find(cst.Call)
    off = [call.func for call in found if callee(call) in _GRAD_OFF]
    asked = [
        argument for call in found if (argument := keyword(call, "requires_grad")) and dotted(argument.value) == "True"
    ]
    if off:
        yield (
            "grad mode off",
            "with grad enabled",
            tuple(script.replace(expression, "torch.enable_grad") for expression in off),
        )
    elif asked or re.search(r"requires_grad_\(|\bnn\.(?!Module|functional)", script.text):
        yield "grad", "with grad disabled", _set_first(script, "torch.set_grad_enabled(False)")
    else:
        floats = [tensor for tensor in _tensors(script) if callee(tensor) in ("randn", "rand")]
        edit = tuple(options.with_option(script, call, "requires_grad", "True") for call in floats)
        yield "inputs without grad", "with requires_grad=True", edit


def _size(script: ParsedScript) -> _Found:
    found = sizes.integers(script)
    shaped = [tensor for tensor in _tensors(script) if callee(tensor) in ("randn", "rand", "ones", "zeros", "empty")]
    dimensions = [
        node for call in shaped for argument in positional(call) for node in script.find(cst.Integer, argument)
    ]
    values = {dimension.evaluated_value for dimension in dimensions}
    for value in sorted(values):
        if value <= 1:
            nodes = [dimension for dimension in dimensions if dimension.evaluated_value == value]
            yield f"a dimension of size {value}", "with 2", tuple(script.replace(node, "2") for node in nodes)
        elif value > 2 * _SMALL:
            smaller = tuple(script.replace(integer, str(_SMALL)) for integer in found[value])
            yield f"a size such as {value}", f"with {_SMALL}", smaller
    if values and max(values) <= 2 * _SMALL and max(values) > 2:
        larger = tuple(script.replace(integer, str(_LARGE)) for integer in found[max(values)])
        yield f"a size such as {max(values)}", f"with {_LARGE}", larger


def _contiguity(script: ParsedScript) -> _Found:
    views: list[cst.CSTNode] = [call for call in script.find(cst.Call) if callee(call) in _VIEWS]
    views += [attribute for attribute in script.find(cst.Attribute) if attribute.attr.value in ("T", "mT")]
    views += [script.parent(script.parent(node)) for node in script.find(cst.Slice) if node.step]
    copies = tuple(Change(end, end, ".contiguous()") for end in {script.span(view)[1] for view in views})
    yield "a non-contiguous tensor", "with .contiguous()", copies
    formats = [
        attribute for attribute in script.find(cst.Attribute) if dotted(attribute).startswith("torch.channels_last")
    ]
    yield (
        "channels last",
        "in the contiguous format",
        tuple(script.replace(attribute, "torch.contiguous_format") for attribute in formats),
    )


def _training(script: ParsedScript) -> _Found:
    evals = [call.func for call in script.find(cst.Call) if callee(call) == "eval" and not call.args]
    if evals:
        edit = tuple(script.replace(node.attr, "train") for node in evals if isinstance(node, cst.Attribute))
        yield "eval mode", "in train mode", edit
    elif _MODAL.search(script.text):
        own = {
            definition.name.value
            for definition in script.find(cst.ClassDef)
            if any("Module" in dotted(base.value) for base in definition.bases)
        }
        made = [
            call
            for call in script.find(cst.Call)
            if callee(call) in own or re.search(r"\bnn\.[A-Z]", dotted(call.func))
        ]
        ends = {script.span(call)[1] for call in made if callee(call) != "Parameter"}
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
