"""Offers to remove the markers that a fixed issue has left behind, once their tests are seen to pass without."""

from dataclasses import replace

from pipeline.ci import patches, running
from pipeline.ci.checkouts import Checkout
from pipeline.ci.markers import Marker, find_markers
from pipeline.config import Config
from pipeline.notes import Code, noted
from pipeline.sandbox.jobs import Runner
from store.findings import Finding
from store.runs import Environment, Mode


def _objection(
    marker: Marker, finding: Finding, checkout: Checkout, current: Environment, runner: Runner, config: Config
) -> str | None:
    """Why the marker must stay. Comparing runs with and without it also covers markers for other devices."""
    if not marker.selection:
        return "its tests could not be found"
    edits = patches.removal(checkout, [marker], finding.key)
    marked = running.job_for(marker.selection, checkout, current, config.ci.seconds)
    bare = running.job_for(marker.selection, checkout, current, config.ci.seconds, edits=edits)
    repeats = [replace(bare, seed=attempt, attempt=attempt) for attempt in range(config.verdict.repeats)]
    before, *after = (
        running.report_of(run).letters for run in runner([marked, *repeats, replace(bare, mode=Mode.COLD)])
    )
    if not before or any(not letters or len(letters) != len(before) for letters in after):
        return "its tests could not be run"
    changed = {new for letters in after for old, new in zip(before, letters or "", strict=True) if new != old}
    if changed - {"p"} or len(set(after)) > 1:
        return "not all of its tests pass without it"
    return None if changed else "it has no effect on this machine, so nothing shows that it can go"


def offer(finding: Finding, checkout: Checkout, current: Environment, runner: Runner, config: Config) -> Finding:
    stale = []
    for marker in find_markers(checkout, finding.key, finding.ci.test):
        if objection := _objection(marker, finding, checkout, current, runner, config):
            finding = noted(finding, Code.MARKER_STAYS(marker=marker.name, where=marker.place, why=objection))
        else:
            stale.append(marker)
    if not stale:
        return finding
    listed = " and ".join(f"the {marker.name} marker at {marker.place}" for marker in stale)
    where = f"torch {current.release} ({'CPU and CUDA' if running.has_gpu(current) else 'CPU'})"
    sentence = f"The marked tests pass on {where} without {listed}, which can be removed."
    patch = patches.as_patch(checkout, patches.removal(checkout, stale, finding.key))
    return replace(finding, ci=replace(finding.ci, trivial_fix=sentence, patch=patch))
