"""Tries the cases next to a script that seems fixed, since a release may have mended just the one that was reported."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from pipeline.symptoms import outcomes
from pipeline.symptoms.claims import Claims
from pipeline.symptoms.recognising import row_kind
from pipeline.symptoms.rows import RowKind
from pipeline.verdict.adapting import adds_flags
from pipeline.verdict.trial import Trial

_DTYPE = re.compile(r"\b(b?float(?:16|32|64)|u?int(?:8|16|32|64)|complex(?:64|128))\b")
_NAMED_BACKENDS = ("inductor", "aot_eager")
# A check against fixed values fails for any other input, so only these leave its meaning alone.
_SAME_INPUTS = ("backend", "dynamic shapes")


def _variants(script: str, claims: Claims, any_input: bool) -> Iterator[tuple[str, str]]:
    """How each differs, and its text. What the report names comes first."""
    from minimize import factors  # libcst is slow to import

    words, used = f"{claims.title}\n{claims.prose}", set(_DTYPE.findall(script))
    if any_input and len(used) == 1:
        for dtype in dict.fromkeys(_DTYPE.findall(words)):
            yield f"in {dtype}", _DTYPE.sub(dtype, script)
    for backend in _NAMED_BACKENDS:
        if backend in words:
            yield f'with backend="{backend}"', script.replace("'eager'", '"eager"').replace('"eager"', f'"{backend}"')
    for flip in factors.flips(script):
        # A backend of the script's own is usually what its check reads.
        if any_input or (flip.factor in _SAME_INPUTS and flip.needs != factors.OWN_BACKEND):
            yield flip.how, flip.script


def showing_neighbours(trial: Trial, last_bad: str, claims: Claims) -> tuple[str, ...]:
    """The variants that show the symptom both on ``last_bad`` and on the current release."""
    script, symptom, runs = trial.hypothesis.repro.script, trial.hypothesis.symptom, trial.runs
    kind = row_kind(symptom)
    if kind in (RowKind.LIMIT, RowKind.FINISHED, RowKind.RECOMPILE):  # too costly, or not to be told in a variant
        return ()
    # A variant has other lines, and may fail at the same statement for a reason of its own.
    symptom = replace(symptom, lines=(), seen=() if symptom.errors else symptom.seen)
    variants = (
        (how, variant)
        for how, variant in _variants(script, claims, any_input=kind not in (RowKind.CHECK, RowKind.PRINTED))
        if variant != script and not adds_flags(variant, script)
    )

    def shows(variant: str, release: str) -> bool:
        return bool(outcomes.cases(runs.run(variant, release), symptom, trial.config.text_match))

    tried = islice(variants, trial.config.neighbours)
    return tuple(how for how, variant in tried if shows(variant, runs.current) and shows(variant, last_bad))
