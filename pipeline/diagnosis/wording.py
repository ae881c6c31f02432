"""A diagnosis in sentences, for the card and for comments. Backticks set off names."""

from collections.abc import Iterator

from pipeline.diagnosis.variations import BACKENDS
from store.diagnoses import Diagnosis, NumericCause, TorchLayer, Variation
from store.findings import Finding, Outcome

LAYER_NAMES = {
    TorchLayer.EAGER: "eager mode",
    TorchLayer.DYNAMO: "Dynamo",
    TorchLayer.AOT_AUTOGRAD: "AOTAutograd",
    TorchLayer.DECOMPOSITION: "the decompositions or the partitioner",
    TorchLayer.INDUCTOR: "Inductor",
    TorchLayer.EXPORT: "torch.export",
    TorchLayer.TORCHSCRIPT: "TorchScript",
    TorchLayer.FX: "torch.fx",
}
# Each goes on from "It passes" or "It shows".
VARIATIONS = {
    Variation.NO_COMPILE: "without `torch.compile`",
    Variation.NO_EXPORT: "without `torch.export`",
    Variation.NO_TORCHSCRIPT: "without TorchScript",
    **{backend: f"with the backend `{backend}`" for backend in BACKENDS},
    Variation.STATIC_SHAPES: "with `dynamic=False`",
    Variation.EAGER_RANDOM_NUMBERS: "with `fallback_random`",
    Variation.OTHER_RANDOM_NUMBERS: "in eager mode with other random numbers",
    Variation.EAGER_ROUNDING: "with `emulate_precision_casts`",
    Variation.ON_GPU: "on a GPU",
}
_FOR_THE_LAYER = (Variation.NO_EXPORT, Variation.NO_TORCHSCRIPT, Variation.NO_COMPILE, *BACKENDS)
_CAUSES = {NumericCause.ROUNDING: "rounding", NumericCause.RANDOM_NUMBERS: "the compiler's own random numbers"}


def since(finding: Finding) -> str:
    releases = [release for release, _ in finding.measured.releases]
    outcomes = dict(finding.measured.releases)
    first_bad = finding.span.introduced_in or next(name for name in releases if outcomes[name] == Outcome.BUG)
    earlier = releases[: releases.index(first_bad)]
    if good := [release for release in earlier if outcomes[release] == Outcome.PASS]:
        return f"A regression: it passes on {good[-1]}, and shows on {first_bad}."
    if not earlier:
        return f"It shows on {first_bad}, the oldest release that was tried."
    why = "fails differently" if outcomes[earlier[-1]] == Outcome.OTHER_FAILURE else "cannot run"
    return f"It shows from {first_bad} on. On {earlier[-1]} the script {why}."


def layer(diagnosis: Diagnosis) -> str:
    """The layer, with the two experiments between which the bug appears."""
    tried = [tried for tried in diagnosis.experiments if tried.variation in _FOR_THE_LAYER]
    sentences = [f"The bug is in {LAYER_NAMES[diagnosis.layer]}." if diagnosis.layer else "It needs its own backend."]
    if below := [experiment for experiment in tried if not experiment.shows]:
        ending = "passes" if below[-1].shows is False else "fails differently"
        sentences.append(f"It {ending} {VARIATIONS[below[-1].variation]}.")
    sentences += [f"It shows {VARIATIONS[experiment.variation]}." for experiment in tried if experiment.shows][-1:]
    return " ".join(sentences)


def triggers(diagnosis: Diagnosis) -> Iterator[str]:
    """What cures it beside a simpler backend."""
    for experiment in diagnosis.experiments:
        if experiment.variation not in _FOR_THE_LAYER and experiment.shows is False:
            yield f"It passes {VARIATIONS[experiment.variation]}."


def blame(diagnosis: Diagnosis) -> str:
    if not diagnosis.subsystem:
        return ""
    at = f", at `{diagnosis.operator}`" if diagnosis.operator else ""
    return f"torch's compiler bisector blames `{diagnosis.subsystem}`{at}."


def frame(diagnosis: Diagnosis) -> str:
    return f"The error is raised at `{diagnosis.frame}`." if diagnosis.frame else ""


def numerics(diagnosis: Diagnosis) -> str:
    found = diagnosis.numerics
    if not found:
        return ""
    if found.expected and found.cause:
        sentences = [f"This is probably expected, and comes from {_CAUSES[found.cause]}."]
    else:
        sentences = [f"The difference comes from {_CAUSES[found.cause]}."] if found.cause else []
    if found.compiled_error is not None:
        sentences.append(
            f"Against float64, the compiled result has an RMSE of {found.compiled_error:.3g} and eager mode's has "
            f"{found.eager_error:.3g}. PyTorch's own measure accepts up to {found.accepted_error:.3g}."
        )
    return " ".join(sentences)
