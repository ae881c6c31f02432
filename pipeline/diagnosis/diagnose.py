"""Makes the diagnosis of a finding, on the reporter's own script."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pipeline.config import Config
from pipeline.diagnosis import bisector
from pipeline.diagnosis.experiments import Experiments
from pipeline.diagnosis.layer import calls_compile, find_layer
from pipeline.diagnosis.numerics import find_numerics
from pipeline.diagnosis.since import with_last_good_release
from pipeline.history.proven import Proven
from pipeline.sandbox.jobs import Runner
from pipeline.symptoms import matching
from pipeline.symptoms.words import Words
from store.diagnoses import Diagnosis, TorchLayer, Variation
from store.findings import Finding
from store.observations import Chain
from store.runs import Capability, Environment
from store.symptoms import SymptomKind

COMPILER_LAYERS = (TorchLayer.DYNAMO, TorchLayer.AOT_AUTOGRAD, TorchLayer.DECOMPOSITION, TorchLayer.INDUCTOR)
_BISECTED_WITH = {TorchLayer.DECOMPOSITION: Variation.DECOMPOSED.value, TorchLayer.INDUCTOR: "inductor"}
_SLOW = (SymptomKind.HANG, SymptomKind.MEMORY)  # each run that shows these goes on to the limit
_OPERATOR = re.compile(r"\b(?:aten|prims)(?:\.|::)(\w{1,60})")


def diagnosed(
    finding: Finding, words: Words, ladder: Sequence[Environment], gpus: int, runner: Runner, config: Config
) -> Finding:
    """A finding whose bug is not there on the current release stays as it is."""
    proven = Proven.of(finding, config.verdict)
    if not proven or not finding.verdict.still_broken:
        return finding
    finding = with_last_good_release(proven, {build.release: build for build in ladder}, runner, words)
    return replace(finding, diagnosis=diagnose(Experiments(proven, ladder[-1], runner), gpus, config))


def diagnose(experiments: Experiments, gpus: int, config: Config) -> Diagnosis:
    """``gpus`` is the most that a run can have."""
    proven, layer = experiments.proven, find_layer(experiments)
    diagnosis = Diagnosis(layer, frame=_frame(proven.symptom.seen), operator=_operator(proven.symptom.seen))
    if proven.symptom.kind == SymptomKind.WRONG_RESULT and layer != TorchLayer.EAGER:
        diagnosis = replace(diagnosis, numerics=find_numerics(experiments, layer))
    is_expected = diagnosis.numerics and diagnosis.numerics.expected
    if layer in COMPILER_LAYERS and calls_compile(proven.script) and proven.symptom.kind not in _SLOW:
        experiments.shows(Variation.STATIC_SHAPES)
        has_triton = gpus and Capability.TRITON in experiments.environment.capabilities
        if layer == TorchLayer.INDUCTOR and has_triton and not proven.finding.measured.gpus:
            experiments.shows(Variation.ON_GPU)
        if not is_expected and (blame := _blame(experiments, layer, config.diagnosis.bisector_seconds)):
            diagnosis = replace(diagnosis, subsystem=blame.subsystem, operator=blame.operator or diagnosis.operator)
    return replace(diagnosis, experiments=tuple(experiments.made.values()))


def _blame(experiments: Experiments, layer: TorchLayer | None, seconds: float) -> bisector.Blame | None:
    """The bisector goes by the exit code, and takes one pass for a cure."""
    proven, environment = experiments.proven, experiments.environment
    is_told_by_exit_code = not proven.observing and not proven.is_flaky
    if not (
        layer in _BISECTED_WITH and seconds and is_told_by_exit_code and bisector.has_bisector(environment.release)
    ):
        return None
    program = bisector.program(proven.script, _BISECTED_WITH[layer])
    job = replace(proven.job(environment), script=program, variant_of=proven.script, seconds=seconds)
    [run] = experiments.runner([job])
    return bisector.blame_in(run)


def _frame(chain: Chain) -> str:
    frame = matching.below_script(matching.unwrapped(chain)) if chain else None
    is_telling = frame and not frame.function.endswith("_wrapper")  # Dynamo raises anew from there, without the frames
    return f"{frame.file}:{frame.line} in {frame.function}" if frame and is_telling else ""


def _operator(chain: Chain) -> str:
    named = next(filter(None, (_OPERATOR.search(error.message[:2000]) for error in chain)), None)
    return named[1] if named else ""
