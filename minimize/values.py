"""The values that a run recorded, and the code that makes others like them."""

from dataclasses import dataclass, field

# Calls that make a tensor from nothing.
RANDOM_FACTORIES = frozenset({"randn", "rand", "randint", "randperm"})
FACTORIES = RANDOM_FACTORIES | {"zeros", "ones", "empty", "full", "arange", "tensor", "eye", "linspace"}
_LARGEST_RANGE = 2**31


@dataclass(frozen=True)
class Literal:
    code: str


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    dtype: str
    requires_grad: bool = False
    device: str = "cpu"
    extremes: tuple[int, ...] = ()  # the least and the greatest, if it holds integers
    unusual: str = ""  # "nan", "inf" or "-inf", if it holds one

    def forms(self) -> list[str]:
        """Ways to make such a tensor, the most natural first. A bug may hinge on one extreme value."""
        sizes = ", ".join(map(str, self.shape)) or "()"
        if self.dtype == "bool":
            return [self._call("ones", sizes, "float32"), self._call("zeros", sizes, "float32")]
        if "int" not in self.dtype:
            unusual = [self._call("full", f"{self.shape}, float({self.unusual!r})", "float32")] if self.unusual else []
            return [self._call("randn", sizes, "float32"), *unusual]
        low, high = self.extremes or (0, 0)
        spread = 0 < high - low < _LARGEST_RANGE
        random = [self._call("randint", f"{low}, {high + 1}, {self.shape}", "int64")] if spread else []
        return random + [self._call("full", f"{self.shape}, {bound}", "int64") for bound in dict.fromkeys((low, high))]

    def _call(self, factory: str, arguments: str, default_dtype: str) -> str:
        options = [
            f"dtype=torch.{self.dtype}" * (self.dtype != default_dtype),
            f"device={self.device!r}" * (self.device != "cpu"),
            "requires_grad=True" * self.requires_grad,
        ]
        return f"torch.{factory}({', '.join(filter(None, [arguments, *options]))})"


@dataclass(frozen=True)
class Other:
    kind: str  # "module", "sequence" or "object"


Value = Literal | Tensor | Other


@dataclass(frozen=True)
class Trace:
    """By `Script.number`. It only guides the passes: the oracle has the last word, so it may be incomplete."""

    values: dict[int, list[Value]] = field(default_factory=dict)  # of an expression, each time that it changed
    executed: tuple[int, ...] = ()  # statements, in the order in which each was last begun
