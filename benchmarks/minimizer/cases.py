"""The benchmark's scripts. Each is an ordinary program that meets a real bug of the release named here."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.config import Config
from pipeline.execution.environments import Environments
from pipeline.reduction.calibration import Original

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    bad: str
    good: str | None  # None while the bug is not fixed
    core: str  # a pattern that the result must match, so that slippage is judged by more than the oracle

    def subject(self, config: Config) -> Original:
        bad, *good = (Environments(config).ladder([each])[0] for each in (self.bad, self.good) if each)
        return Original((HERE / "scripts" / f"{self.name}.py").read_text(), bad, *good)


CASES = (
    Case("hashed_embedding", "crash", "2.4.1", "2.13.0", r"remainder\(.*-1"),
    Case("shuffle_net", "crash", "2.4.1", "2.13.0", r"native_channel_shuffle\("),
    Case("weight_averaging", "exception", "2.4.1", "2.13.0", r"bfloat16.*lerp\("),
    Case("kronecker_curvature", "exception", "2.13.0", None, r"\.t\(\).*kron\(|kron\(.*\.t\(\)"),
    Case("feature_pyramid", "exception", "2.4.1", "2.13.0", r"antialias=True.*dynamic=True"),
    Case("padded_attention", "wrong result", "2.4.1", "2.13.0", r"scaled_dot_product_attention\(.*mask.*isnan"),
    Case("quantization_scheme", "wrong result", "2.4.1", "2.13.0", r"__eq__.* != .*assert_close"),
    Case("tagged_tensors", "graph break", "2.4.1", "2.13.0", r"hasattr\(.*fullgraph=True"),
    Case("spectral_mixer", "Inductor exception", "2.4.1", "2.13.0", r"transpose.* \+ .*compile"),
    Case("packed_sequences", "Inductor wrong result", "2.13.0", None, r"cumsum\(.*int32.*assert_close"),
    Case(
        "keypoint_decoder",
        "Inductor wrong result",
        "2.13.0",
        None,
        r"^(?!.*(randn.*randn|torch\.full)).*argmax\(.*assert_close",  # both sides come from one image
    ),
)
