"""The rulings that a maintainer can give on an issue's runs, with no script of their own."""

from pipeline.reports.side_by_side import ReleaseOutput, SideBySide
from pipeline.verdict.overruled import symptom_beside_right, symptom_of_bug
from store.findings import Finding, Outcome
from store.overrulings import Judgement, Overruling
from store.repros import Source


def on_offer(finding: Finding, shown: SideBySide | None, by: str, text_match: float) -> list[Overruling]:
    """Each that would change something. A named test and a submitted script have proofs of their own."""
    if not shown or not shown.sides or finding.ci.test:
        return []
    offers = [Overruling(Judgement.EXPECTED, by)]
    if shown.repro.origin.source not in (Source.THREAD, Source.MAINTAINER):
        return offers
    for side in shown.sides:
        other = next((other for other in shown.sides if other is not side), None)
        script = side.runs[0].key.script
        if other and _may_be_right(finding, side, other):
            symptom = symptom_beside_right(other.runs, side.runs, shown.symptom, text_match)
            offers += [Overruling(Judgement.RIGHT, by, side.release, script, symptom)] if symptom else []
        if side.outcome != Outcome.BUG:
            symptom = symptom_of_bug(side.runs, other.runs if other else (), text_match)
            offers += [Overruling(Judgement.BUG, by, side.release, script, symptom)] if symptom else []
    return offers


def _may_be_right(finding: Finding, side: ReleaseOutput, other: ReleaseOutput) -> bool:
    """Not if it is taken for right beyond doubt. Of two that show the bug, only the newer can have mended it."""
    if side.outcome == other.outcome == Outcome.BUG:
        return side.release == finding.measured.current
    return side.outcome != Outcome.PASS or not (finding.trust.strong or finding.verdict.still_broken)
