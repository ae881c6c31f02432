"""Prints 30 made-up reports about Inductor, as JSON Lines, in the style of recent issues.

A few meet bugs of real releases. Most show on none, as is usual for a report about a nightly, and so cost a search of
the whole ladder.
"""

import json

_COMPARES = "torch.testing.assert_close(torch.compile(f)(*inputs), f(*inputs))"
_PRINTS = """for name, function in (("eager", f), ("inductor", torch.compile(f))):
    try:
        print(name, function(*inputs))
    except Exception as error:
        print(name, "raised", error)"""
_INTS, _FLOATS = "torch.arange(12, dtype=torch.int32).reshape(3, 4)", "torch.randn(4, 16)"

# What it is about, the function's result, and its input.
_CASES = (
    ("cumsum with a dtype", "x.cumsum(1, dtype=torch.int32)", _INTS),
    ("cumsum of ones", "torch.ones_like(x).cumsum(0, dtype=torch.int32) + x", _INTS),
    ("argmax after a transpose", "(x.t() + 1).argmax()", _FLOATS),
    ("argmin after a permute", "x.reshape(2, 2, 16).permute(2, 0, 1).relu().neg().argmin()", _FLOATS),
    ("complex addition after a transpose", "x.t() + x.t()", "torch.randn(4, 6, dtype=torch.complex64)"),
    ("complex addition of a slice", "x[:, ::2] + x[:, 1::2]", "torch.randn(4, 6, dtype=torch.complex64)"),
    ("floor division of negative integers", "(x - 6) // 4", _INTS),
    ("remainder with a negative divisor", "x % -5", _INTS),
    ("a shift by a tensor", "x << (x % 3)", _INTS),
    ("clamp of integers by floats", "x.clamp(1.5, 7.5)", _INTS),
    ("softmax over the first dimension", "x.softmax(0)", _FLOATS),
    ("logsumexp of a masked row", "x.masked_fill(x > 0, -1e9).logsumexp(1)", _FLOATS),
    ("var without correction", "x.var(1, correction=0)", _FLOATS),
    ("layer_norm without weights", "torch.nn.functional.layer_norm(x, (16,))", _FLOATS),
    ("gelu by tanh", "torch.nn.functional.gelu(x, approximate='tanh')", _FLOATS),
    ("reflection padding", "torch.nn.functional.pad(x[None], (2, 3), mode='reflect')", _FLOATS),
    ("avg_pool2d with ceil_mode", "torch.nn.functional.avg_pool2d(x[None], 3, ceil_mode=True)", _FLOATS),
    ("nearest interpolation", "torch.nn.functional.interpolate(x[None], scale_factor=1.5)", _FLOATS),
    ("roll followed by flip", "x.roll(3, 1).flip(0) * 2", _FLOATS),
    ("triu of a product", "(x @ x.t()).triu(1)", _FLOATS),
    ("gather by a computed index", "x.gather(1, x.argmax(1, keepdim=True))", _FLOATS),
    ("index_add with repeated rows", "x.index_add(0, torch.tensor([0, 0, 1, 1]), x)", _FLOATS),
    ("where with a scalar", "torch.where(x > 0, x, 0.5).sum(1)", _FLOATS),
    ("cat of different dtypes", "torch.cat([x, x.double()]).abs()", _FLOATS),
    ("unfold followed by a mean", "x.unfold(1, 4, 2).mean(-1)", _FLOATS),
    ("diagonal_scatter", "x.diagonal_scatter(x[:, 0] * 2)", _FLOATS),
    ("a cast to bfloat16 and back", "x.to(torch.bfloat16).float().amax(1)", _FLOATS),
    ("repeat_interleave", "x.repeat_interleave(3, 1).sigmoid()", _FLOATS),
    ("any over a comparison", "(x.abs() > 1).any(1)", _FLOATS),
    ("atan2 of a broadcast", "torch.atan2(x[:, :1], x)", _FLOATS),
)


def reports() -> list[dict[str, object]]:
    written: list[dict[str, object]] = []
    for number, (about, result, given) in enumerate(_CASES, 1):
        ending = _PRINTS if number % 2 else _COMPARES
        script = f"import torch\n\ndef f(x):\n    return {result}\n\ninputs = [{given}]\n{ending}\n"
        does = "fails" if "complex" in about else "gives a wrong result"
        body = f"With Inductor, {about} {does}. Eager mode is fine.\n\n```python\n{script}```\n\nPyTorch version: 2.6.0"
        written.append({"number": number, "title": f"[inductor] torch.compile {does} for {about}", "body": body})
    return written


if __name__ == "__main__":
    print("\n".join(map(json.dumps, reports())))
