"""Splits a generated test name into the parts that made it.

torch writes ``{template}_{one part per decorator, outermost first}_{device}_{dtypes}``, in the class
``{template class}{DEVICE}``. Nothing marks where a part ends, so the reading is only as sure as what is known:
the template's source settles it, a release's operator names come close, and the rest is convention.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pipeline.ci import parameters, suite
from pipeline.ci.operators import NAMESPACED, Catalog, Operator, guess_operator
from pipeline.ci.parameters import DTYPE, Parameters
from store.ci import CiTest, SampleDatabase

DEVICES = ("cpu", "cuda", "mps", "xpu", "meta", "hpu", "xla", "lazy", "mtia", "npu", "openreg", "privateuse1")
_DTYPES = re.compile(rf"(?:_{DTYPE}){{1,12}}$")
# Inductor's and Dynamo's tests are copied into other classes under a suffix.
_COPIED_TO_DEVICE = re.compile(r"(Cpu|GPU|Gpu|Cuda)Tests?$")
_DYNAMIC = "DynamicShapes"


@dataclass(frozen=True)
class Free:
    """A part whose spelling the template chooses, with name_fn or subtest(name=...)."""

    name: str


@dataclass(frozen=True)
class Template:
    """A test method as its source has it."""

    template_class: str
    method: str
    file: str
    line: int
    parts: tuple[SampleDatabase | Free | str, ...] = ()  # a string is an argument of @parametrize


def _without_device(test: CiTest) -> CiTest:
    """With the device and dtypes split off, and all else still in ``template_method``."""
    name, owner = test.name, test.test_class
    ending = _DTYPES.search(name)
    front = name[: ending.start()] if ending else name
    stem, _, device = front.rpartition("_")
    in_class = bool(owner and device and owner.endswith(device.upper()) and owner != device.upper())
    if device in DEVICES:
        generated = in_class or owner is None or bool(ending) or bool(_COPIED_TO_DEVICE.search(owner))
    else:  # an out-of-tree backend. Without dtypes, TestONNX.test_to_onnx would look like one.
        generated = in_class and bool(ending) and device.isalpha() and len(device) > 2
    blank = replace(test, device=None, dtypes=(), op=None, variant=None, database=None, parameters=())
    if not generated or "_" not in stem:
        return replace(blank, template_class=owner, template_method=name)
    dtypes = tuple(re.findall(rf"_({DTYPE})(?=_|$)", name[len(front) :]))
    template_class = owner.removesuffix(device.upper()) if owner and in_class else owner
    return replace(blank, template_class=template_class, template_method=stem, device=device, dtypes=dtypes)


def _uncopied(test: CiTest) -> CiTest:
    owner, stem = test.template_class or "", test.template_method
    if owner.startswith(_DYNAMIC) and stem.endswith("_dynamic_shapes"):
        owner, stem = owner.removeprefix(_DYNAMIC), stem.removesuffix("_dynamic_shapes")
    if re.fullmatch(r"(Codegen)?(Cpu|GPU|Cuda)Tests", owner) and test.device:
        owner = "CommonTemplate"
    return replace(test, template_class=owner or None, template_method=stem)


def _with(test: CiTest, method: str, operator: Operator | None, found: Parameters) -> CiTest:
    test = replace(test, template_method=method, parameters=found)
    return replace(test, op=operator.name, variant=operator.variant, database=operator.database) if operator else test


def _cuts(text: str) -> list[int]:
    """Where a part can end, the furthest first."""
    return [len(text), *(at for at in range(len(text) - 1, 0, -1) if text[at] == "_")]


def _listed(text: str, test: CiTest, catalog: Catalog) -> tuple[Operator, Parameters] | None:
    """The operator with which ``text`` starts, if nothing but parameters follows it."""
    for end in _cuts(text):
        if text[:end] in catalog and (found := parameters.trailing(text[end:], test.dtypes)) is not None:
            return catalog[text[:end]], found
    return None


def _guessed(text: str, test: CiTest) -> tuple[Operator, Parameters]:
    if guess_operator(text).variant:
        return guess_operator(text), ()
    if mode := re.search(rf"_({parameters.TRAINING})(?=_|$)", text):
        return guess_operator(text[: mode.start()]), parameters.trailing(text[mode.start() :], test.dtypes) or ()
    spelling, found = parameters.peel("test_" + text, generated=False)
    return guess_operator(spelling.removeprefix("test_")), found


def _readings(test: CiTest, catalog: Catalog) -> Iterator[tuple[str, Operator, Parameters]]:
    """Ways to read an operator into the name, the most trustworthy first, each with what stands before it."""
    stem = test.template_method
    known = suite.expanded_templates(test.template_class, stem)
    for template in known:
        if found := _listed(stem[len(template) + 1 :], test, catalog):
            yield template, *found
    # A template is more than "test". In these classes, an operator's name at the end of another one is chance.
    starts = [at for at in reversed(_cuts(stem)[1:]) if "_" in stem[:at] and stem[at - 1] != "_"]
    by_chance = test.template_class in suite.CLASSES or not _is_expanded(test)
    spaced = [at for at in starts if NAMESPACED.match(stem, at + 1) and (not by_chance or stem[at + 1] == "_")]
    for at in spaced if by_chance else starts:
        found = _listed(stem[at + 1 :], test, catalog)
        # In test_loss_reduction_mean and test_grad_inner_x_y_z_w_True, mean and inner are hardly operators.
        is_value = found and parameters.ends_in_one(f"{stem[:at]}_{found[0].spelling}")
        is_doubtful = found and found[1] and not all(map(parameters.is_plain, found[1]))
        if found and (at in spaced or not (is_value or is_doubtful)):
            yield stem[:at], *found
    if known and (test.dtypes or (test.template_class and not catalog) or NAMESPACED.match(stem, len(known[0]) + 1)):
        yield known[0], *_guessed(stem[len(known[0]) + 1 :], test)
    for at in spaced:
        yield stem[:at], *_guessed(stem[at + 1 :], test)


def _is_expanded(test: CiTest) -> bool:
    return bool(test.device) and not _COPIED_TO_DEVICE.search(test.test_class or "")


def _by_convention(test: CiTest, catalog: Catalog) -> CiTest:
    front, operator, after = next(_readings(test, catalog), (test.template_method, None, ()))
    method, before = parameters.peel(front, _is_expanded(test), test.dtypes)
    return _with(test, method, operator, before + after)


def _by_source(test: CiTest, template: Template, catalog: Catalog, loose: bool) -> CiTest | None:
    """``loose`` allows operators from a list of the test's own, and values that are not spelled as usual."""
    rest = test.template_method.removeprefix(template.method)
    spellings = sorted((operator_name for operator_name in catalog if operator_name in rest), key=len, reverse=True)
    operator = "|".join([*map(re.escape, spellings), *([".+?"] if loose else [])]) or "(?!)"
    parts, pattern = template.parts, ""
    for index, part in enumerate(parts):
        if isinstance(part, SampleDatabase):
            pattern += rf"_({operator})(?:_({parameters.TRAINING}))?"
        elif isinstance(part, str):
            pattern += "_" + parameters.pattern_of(part)
        else:  # where two follow each other, nothing shows where the first ends
            pattern += "()" if index and isinstance(parts[index - 1], Free) else "_(.+?)"
    if not (match := re.fullmatch(pattern, rest)):
        return None
    groups, found, chosen = iter(match.groups()), [], None
    for part in parts:
        if isinstance(part, SampleDatabase):
            spelling, mode = next(groups), next(groups)
            chosen = catalog.get(spelling) or replace(guess_operator(spelling), database=part)
            found += [parameters.is_training(mode)] if mode else []
        elif isinstance(part, str):
            found.append((part, parameters.value_of(next(groups), next(groups), next(groups))))
        elif text := next(groups):
            found.append((part.name, text))
    kept = tuple(parameter for parameter in found if parameter[0] != "dtype" or parameter[1] not in test.dtypes)
    return _with(test, template.method, chosen, kept)


def template_classes(test: CiTest) -> list[str]:
    """The classes in whose source its template may stand."""
    owners = (_uncopied(_without_device(test)).template_class, _without_device(test).template_class, test.test_class)
    return list(dict.fromkeys(filter(None, owners)))


def split(test: CiTest, catalog: Catalog, templates: Sequence[Template] = ()) -> CiTest:
    """``test`` with its parts filled in. ``templates`` are the methods of a checkout that it could come from."""
    start = _uncopied(_without_device(test))
    fitting = [template for template in templates if (test.name + "_").startswith(template.method + "_")]
    fitting.sort(key=lambda template: len(template.method), reverse=True)
    for loose in (False, True):
        for template in fitting:
            if template.method == test.name:
                reading: CiTest | None = replace(start, template_method=test.name, device=None, dtypes=())
            else:
                reading = _by_source(start, template, catalog, loose)
            if reading:
                at = (template.file, template.line)
                return replace(reading, template_class=template.template_class, template_at=at)
    reading = _by_convention(start, catalog)
    # Some decorators are the file's own, so that the source does not tell how they spell their part.
    places = ((template.file, template.line) for template in fitting if template.method == reading.template_method)
    return replace(reading, template_at=next(places, None))
