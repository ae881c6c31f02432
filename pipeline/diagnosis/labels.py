"""Which labels a diagnosis calls for. The settings name a label for each fact, and this says which facts hold."""

from pipeline.config.github import LabelsConfig
from pipeline.diagnosis.diagnose import COMPILER_LAYERS
from pipeline.symptoms import failures
from store.diagnoses import Fact, TorchLayer, Variation
from store.findings import Finding
from store.issues import Issue
from store.symptoms import SymptomKind


def facts_of(finding: Finding) -> list[Fact]:
    diagnosis, symptom = finding.diagnosis, finding.symptom
    if not diagnosis or not symptom:
        return []
    is_expected = bool(diagnosis.numerics and diagnosis.numerics.expected)
    serious = {
        Fact.REGRESSION: bool(finding.span.introduced_in) and not is_expected,
        Fact.CRASH: symptom.kind == SymptomKind.CRASH,
        Fact.SILENT: symptom.kind == SymptomKind.WRONG_RESULT and not is_expected,
    }
    holding = {
        Fact.COMPILER: diagnosis.layer in COMPILER_LAYERS,
        Fact.DYNAMO: diagnosis.layer == TorchLayer.DYNAMO,
        Fact.AOT_AUTOGRAD: diagnosis.layer == TorchLayer.AOT_AUTOGRAD,
        Fact.DECOMPOSITION: diagnosis.layer == TorchLayer.DECOMPOSITION,
        Fact.INDUCTOR: diagnosis.layer == TorchLayer.INDUCTOR,
        Fact.CPU_INDUCTOR: diagnosis.shows(Variation.ON_GPU) is False,
        Fact.DYNAMIC_SHAPES: diagnosis.shows(Variation.STATIC_SHAPES) is False,
        **serious,
        Fact.SERIOUS: any(serious.values()) or any(map(failures.is_internal_assert, symptom.seen)),
    }
    return [fact for fact, holds in holding.items() if holds]


def labels_to_add(finding: Finding, issue: Issue, names: LabelsConfig) -> list[str]:
    """None for an issue that is triaged, or that somebody has given to another module or oncall than the runs would."""
    labels = [names.diagnosis[fact] for fact in facts_of(finding) if names.diagnosis.get(fact)]
    others = {label.casefold() for label in issue.labels} - {label.casefold() for label in labels}
    prefixes = names.module_prefix.casefold(), names.oncall_prefix.casefold()
    if issue.has_label(names.triaged) or any(label.startswith(prefixes) for label in others):
        return []
    return [label for label in dict.fromkeys(labels) if not issue.has_label(label)]
