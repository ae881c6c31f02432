"""Swaps the careful helpers with which torchscrub compared results for the assertion that a person would write."""

from dataclasses import replace

from minimize import tidy
from pipeline.reduction.oracle import RunSetting, SameBug
from pipeline.scripts import comparisons
from pipeline.symptoms import failures
from store.runs import Mode, Run
from store.symptoms import Symptom


def _fails_by_value(run: Run, mark: str) -> bool:
    chain = failures.failure(run)
    return failures.is_own_assertion(chain) and (
        chain[0].message.startswith(mark) or " are not " in chain[0].message[:40]
    )


def plain_form(script: str, symptom: Symptom, oracle: SameBug) -> tuple[str | None, int]:
    """The script without our helpers, if it still fails cold and passes where it did, and the runs that this took."""
    made: list[Run] = []
    if symptom.check != comparisons.WRONG_RESULT or oracle.bug.seeds > 1:
        return None, 0

    def run(setting: RunSetting, text: str) -> Run:
        made.append(setting.run(text))
        return made[-1]

    bug, controls = oracle.bug.setting, [check.setting for check in (oracle.eager, oracle.good) if check]
    forms = (*comparisons.CLOSE, comparisons.EQUAL) if controls else comparisons.CLOSE
    rewritten = [comparisons.without_helpers(script, form) for form in forms]
    for candidate in dict.fromkeys(rewritten):
        text = tidy.formatted(tidy.normalize(candidate, tidy.unused_keys(script)) or candidate)
        fails = oracle.admits(text) and _fails_by_value(
            run(replace(bug, mode=Mode.COLD, seconds=None), text), symptom.check
        )
        if fails and all(run(control, text).succeeded for control in controls):
            return text, len(made)
    return None, len(made)
