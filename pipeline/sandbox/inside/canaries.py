"""Small scripts with known answers, which show whether the observer sees what it should on a build of torch.

The probe runs them as it would an issue's script. This file needs only the standard library.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, NamedTuple

Observed = Dict[str, Any]  # the fields of `store.observations.Observations`


class Canary(NamedTuple):
    finds: str  # what it must be seen to have
    template: str
    is_seen: Callable[[Observed], bool]

    def script(self, device: str) -> str:
        return f"import torch\ntorch_device = {device!r}\n{self.template}"


def _differences(observed: Observed) -> list[str]:
    return [twin["difference"] for twin in observed["twins"]]


GRADIENT = Canary(
    "a gradient after compiling",
    """
def f(x):
    return (x * 2).sum()
x = torch.ones(3, device=torch_device, requires_grad=True)
g = torch.compile(f, backend="aot_eager") if hasattr(torch, "compile") else torch.jit.script(f)
for _ in range(2):
    g(x).backward()
assert x.grad.tolist() == [4, 4, 4]
""",
    lambda observed: _differences(observed) == ["none", "none"],
)
WRONG_VALUE = Canary(
    "a wrong value",
    """
def f(x):
    return x * 2 if x.shape[0] > 1 else x
def adds_one(graph, example_inputs):
    return lambda *inputs: [output + 1 for output in graph(*inputs)]
x = torch.ones(3, device=torch_device)
g = torch.compile(f, backend=adds_one) if hasattr(torch, "compile") else torch.jit.trace(f, x[:1])
g(x)
""",
    lambda observed: _differences(observed) == ["values"],
)
GRAPH_BREAK = Canary(
    "a graph break",
    """
def f(x):
    x = x + 1
    print("between")
    return x * 2
torch.compile(f, backend="eager")(torch.ones(3, device=torch_device))
""",
    lambda observed: bool(observed["graph_breaks"]),
)
RECOMPILE = Canary(
    "two recompiles",
    """
def f(x, name):
    return x + len(name)
g = torch.compile(f, backend="eager")
for name in ("a", "bb", "ccc"):
    g(torch.ones(3, device=torch_device), name)
""",
    lambda observed: observed["times_recompiled"] == 2,
)
