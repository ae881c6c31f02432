"""What the common OpInfo tests check, in public APIs. Each family's `check` takes one sample's arguments."""

from dataclasses import dataclass

from store.ci import CiTest, SampleDatabase


@dataclass(frozen=True)
class Family:
    name: str
    templates: tuple[str, ...]  # as method, or as Class.method where two classes share the method's name
    body: str  # of check(*args, **kwargs), with {op}, {method} and {tolerance} to fill in
    imports: tuple[str, ...] = ()
    needs: str = ""  # the attribute that the OpInfo must have set
    differentiates: bool = False


_ASSERT_CLOSE = "from torch.testing import assert_close"
_TREE = (
    "tensors = lambda value: [value] if torch.is_tensor(value) else [each for each in value if torch.is_tensor(each)]"
)
_CLOSE = "assert_close(actual, expected, equal_nan=True{tolerance})"
_EXPECTED = "torch.manual_seed(0)\nexpected = {op}(*args, **kwargs)\ntorch.manual_seed(0)\n"
_GRADIENTS = """\
places = [place for place, each in enumerate(args) if torch.is_tensor(each) and each.requires_grad]

def function(*tensors):
    given = dict(zip(places, tensors))
    torch.manual_seed(0)
    return {{op}}(*[given.get(place, each) for place, each in enumerate(args)], **kwargs)

assert torch.autograd.{check}(function, [args[place] for place in places], nondet_tol=1e-12{options})"""
_ONLY_FORWARD = ", check_forward_ad=True, check_backward_ad=False, check_undefined_grad=False"
_FORWARD_OVER_REVERSE = ", check_fwd_over_rev=True, check_rev_over_rev=False, check_undefined_grad=False"
_OUT = """\
torch.manual_seed(0)
expected = {{op}}(*args, **kwargs)
blank = lambda each: {blank}
actual = blank(expected) if torch.is_tensor(expected) else tuple(map(blank, expected))
torch.manual_seed(0)
{{op}}(*args, **kwargs, out=actual)
{close}"""
_STRIDED = "each.new_zeros((*each.shape, 2))[..., 0]"
_LIKE_EAGER = f"""\
{_TREE}
facts = lambda value: [(tuple(each.shape), each.dtype) for each in tensors(value)]
assert facts(actual) == facts(expected), f"{{{{facts(actual)}}}} is not {{{{facts(expected)}}}}\""""
_META = """\
def to_meta(value):
    if isinstance(value, (list, tuple)):
        return type(value)(map(to_meta, value))
    return value.to("meta") if torch.is_tensor(value) else value

"""
_FAKE = """\
places = [place for place, each in enumerate(args) if torch.is_tensor(each)]
actual = None

def function(*fakes):
    nonlocal actual
    given = dict(zip(places, fakes))
    actual = {{op}}(*[given.get(place, each) for place, each in enumerate(args)], **kwargs)

expected = {{op}}(*args, **kwargs)
make_fx(function, tracing_mode="{mode}")(*[args[place] for place in places])
"""
_MAKE_FX = "from torch.fx.experimental.proxy_tensor import make_fx"
_COMPILED = "torch.compiler.reset()\n{expected}actual = torch.compile(lambda *a: {{op}}(*a, **kwargs), {how})(*args)\n"


def _gradients(name: str, template: str, check: str, options: str, needs: str) -> Family:
    return Family(name, (template,), _GRADIENTS.format(check=check, options=options), (), needs, differentiates=True)


def _compiled(templates: tuple[str, ...], how: str) -> Family:
    body = _COMPILED.format(expected=_EXPECTED, how=how) + _CLOSE
    return Family("compiled against eager", templates, body, (_ASSERT_CLOSE,))


FAMILIES = (
    Family(
        "variant consistency",
        ("test_variant_consistency_eager",),
        _EXPECTED + "{variants}",
        (_ASSERT_CLOSE,),
    ),
    _gradients("gradients", "test_fn_grad", "gradcheck", "", "supports_autograd"),
    _gradients("second gradients", "test_fn_gradgrad", "gradgradcheck", "", "supports_gradgrad"),
    _gradients("forward gradients", "test_forward_mode_AD", "gradcheck", _ONLY_FORWARD, "supports_forward_ad"),
    _gradients(
        "forward over reverse gradients",
        "test_fn_fwgrad_bwgrad",
        "gradgradcheck",
        _FORWARD_OVER_REVERSE,
        "supports_fwgrad_bwgrad",
    ),
    Family(
        "out=", ("TestCommon.test_out",), _OUT.format(blank=_STRIDED, close=_CLOSE), (_ASSERT_CLOSE,), "supports_out"
    ),
    Family(
        "out= that must be resized",
        ("test_out_warning",),
        _OUT.format(blank="each.new_zeros(each.numel() + 1)", close=_CLOSE),
        (_ASSERT_CLOSE,),
        "supports_out",
    ),
    Family(
        "meta tensors",
        (
            "TestMeta.test_meta",
            "test_meta_outplace",
            "test_dispatch_meta_outplace",
            "test_dispatch_symbolic_meta_outplace",
        ),
        _META
        + "expected = {op}(*args, **kwargs)\n"
        + "actual = {op}(*to_meta(args), **{{name: to_meta(each) for name, each in kwargs.items()}})\n"
        + _LIKE_EAGER,
    ),
    Family(
        "fake tensors",
        ("TestFakeTensor.test_fake", "test_make_fx_fake_exhaustive"),
        _FAKE.format(mode="fake") + _LIKE_EAGER,
        (_MAKE_FX,),
    ),
    Family(
        "fake tensors with symbolic sizes",
        ("test_make_fx_symbolic_exhaustive",),
        _FAKE.format(mode="symbolic") + _LIKE_EAGER,
        (_MAKE_FX,),
    ),
    _compiled(("TestInductorOpInfo.test_comprehensive",), 'options={{"fallback_random": True}}'),
    _compiled(("test_aot_autograd_exhaustive",), 'backend="aot_eager"'),
    _compiled(("test_aot_autograd_symbolic_exhaustive",), 'backend="aot_eager", dynamic=True'),
)


def family_of(test: CiTest) -> Family | None:
    if (
        test.database != SampleDatabase.OPERATORS
        or not test.op
        or test.op.startswith(("_refs", "_foreach", "torch.", "ops."))
    ):
        return None
    return next((family for family in FAMILIES if {test.template, test.template_method} & set(family.templates)), None)
