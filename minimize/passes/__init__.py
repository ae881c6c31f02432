"""The passes, and the order in which they are tried.

A pass is a function from a `Script` to edits, the most promising first. Each edit should leave valid Python by
itself. It need not be right, or even simpler: the search screens it, and the oracle decides. A pass runs nothing,
is deterministic, and never invents a name where the author gave one.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from minimize.edits import Edit
from minimize.passes import classes, control, expressions, functions, model, options, sizes, tensors, unused, variables
from minimize.script import ParsedScript

Pass = Callable[[ParsedScript], Iterable[Edit]]


@dataclass(frozen=True)
class Stage:
    """Passes whose edits are tried side by side on one version of the script."""

    name: str
    passes: tuple[Pass, ...]
    together: bool = False  # nearly all edits are expected to hold, so one run tries them all
    sweeps: bool = False  # whatever an edit leaves unused goes with it, even a computation
    repeats: bool = False  # one edit makes way for the next
    least_gain: int | None = None  # try only edits that remove this much weight, and the largest first


_UNEXECUTED = Stage("drop what never ran", (unused.drop_unexecuted,), together=True)
_ISOLATE = Stage("isolate the failing operation", (tensors.isolate_failure,))
_UNUSED = Stage("drop what is unused", (unused.drop_noise, unused.drop_unused), together=True, sweeps=True)
_FLATTENING = (
    control.take_branches,
    functions.inline_functions,
    model.skip_wrappers,
    classes.dissolve_classes,
    classes.unwrap_tests,
    functions.drop_parameters,
    functions.drop_results,
    variables.split_assignments,
    variables.open_containers,
    variables.inline_aliases,
)
_POLISH = Stage(
    "inline what is used once",
    (variables.inline_single_uses, variables.inline_stray_self, variables.restore_names),
    together=True,
    repeats=True,
)

_OPENING = (
    _UNEXECUTED,
    _ISOLATE,
    # Early, because every run after them is then several times cheaper.
    Stage("move to the CPU", (options.move_to_cpu,)),
    Stage("step down the backend", (options.step_down_backend,), repeats=True),
    _UNUSED,
    Stage("write out constants", (expressions.fold_constants, unused.drop_annotations), together=True, sweeps=True),
)
_FLATTEN = Stage("flatten", _FLATTENING, together=True, repeats=True)
_CUTS = (
    model.bypass_layers,
    model.shorten_sequences,
    model.replace_modules,
    tensors.replace_with_tensors,
    expressions.simplify_operations,
)
_CUT = Stage("cut out parts", (*_CUTS, expressions.pick_recorded_values), sweeps=True, repeats=True, least_gain=0)
_MUCH = 20  # in the weights of `order`: about two statements

# Most of a long script goes in the end, so a run that is spent on one of its details is nearly always wasted.
COARSE_STAGES = (
    *_OPENING,
    Stage("cut out large parts", _CUTS, sweeps=True, least_gain=_MUCH),
    Stage("drop large statements", (unused.drop_statements,), least_gain=_MUCH),
    Stage("unwrap blocks", (control.unwrap_blocks, control.unroll_loops)),
    _FLATTEN,
)
STAGES = (
    *_OPENING,
    _CUT,
    _FLATTEN,
    _CUT,
    Stage("drop statements", (unused.drop_statements, control.unwrap_blocks, control.unroll_loops), least_gain=0),
    Stage("drop options", (options.use_float32, options.drop_keywords, options.drop_decorators)),
    Stage("shrink sizes", (sizes.shrink_sizes, sizes.drop_dimensions), repeats=True),
    _POLISH,
)

# For a search that stops early: a round leaves code after the failure that nothing has checked.
CLOSING_STAGES = (
    _UNEXECUTED,
    _ISOLATE,
    Stage("trim functions", (functions.inline_functions, functions.drop_parameters), together=True, repeats=True),
    _UNUSED,
    _POLISH,
)
# These keep what the script computes.
CAREFUL_STAGES = (
    _UNEXECUTED,
    Stage("drop what is unrelated", (unused.drop_unrelated,), together=True),
    Stage(
        "drop what is unused",
        (unused.drop_output, unused.drop_unused, unused.drop_annotations),
        together=True,
        sweeps=True,
    ),
    _FLATTEN,
    _POLISH,
)
