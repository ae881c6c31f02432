"""Whether a compiled result that differs from eager's is expected, by rounding or by other random numbers."""

from dataclasses import replace

from packaging.version import Version

from pipeline.diagnosis.experiments import Experiments
from pipeline.symptoms import failures
from pipeline.symptoms.rows import IN_DETAIL, IN_RESULT
from pipeline.symptoms.words import values_in
from store.diagnoses import NumericCause, Numerics, TorchLayer, Variation
from store.observations import Difference, Twin

_LOW_PRECISION = ("half", "float16", "autocast")  # only their rounding is what `emulate_precision_casts` keeps
_EMULATES_ON_CPU = Version("2.13")
_IN_NUMBERS = (Difference.ROUNDING, Difference.VALUES, Difference.INPUTS, Difference.GRADIENTS)


def find_numerics(experiments: Experiments, layer: TorchLayer | None) -> Numerics | None:
    """None if no compiled call of the script differs from eager mode in its numbers."""
    job = replace(experiments.proven.job(experiments.environment), observing=True)
    [run] = experiments.runner([job])
    twins = failures.twins(run)
    is_inductor = layer == TorchLayer.INDUCTOR
    if any(twin.difference == Difference.RANDOM_NUMBERS for twin in twins):
        is_cured = is_inductor and experiments.cures(Variation.EAGER_RANDOM_NUMBERS)
        # If any other numbers pass in eager mode, the compiler's own are at fault.
        is_expected = is_cured and not experiments.cures(Variation.OTHER_RANDOM_NUMBERS)
        return Numerics(is_expected, NumericCause.RANDOM_NUMBERS if is_cured else None)
    differing = [twin for twin in twins if twin.difference in _IN_NUMBERS]
    if not differing:
        return None
    worst = max(differing, key=_share_of_accepted)
    differs_otherwise = any(twin.difference in (*IN_RESULT, *IN_DETAIL) for twin in twins)
    prints_nan = "nan" in values_in(run.stdout)  # which no rounding of finite values explains
    is_accepted = _share_of_accepted(worst) <= 1 and not differs_otherwise and not prints_nan
    is_cured = is_inductor and _may_emulate(experiments) and experiments.cures(Variation.EAGER_ROUNDING)
    numerics = Numerics(is_accepted, NumericCause.ROUNDING if is_accepted or is_cured else None)
    if not worst.rmse:
        return numerics
    compiled, eager, accepted = worst.rmse
    return replace(numerics, compiled_error=compiled, eager_error=eager, accepted_error=accepted)


def _share_of_accepted(twin: Twin) -> float:
    return twin.rmse[0] / twin.rmse[2] if twin.rmse else float("inf")


def _may_emulate(experiments: Experiments) -> bool:
    is_heeded = experiments.proven.finding.measured.gpus or Version(experiments.environment.release) >= _EMULATES_ON_CPU
    return bool(is_heeded) and any(word in experiments.proven.script for word in _LOW_PRECISION)
