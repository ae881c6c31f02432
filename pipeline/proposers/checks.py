"""What speaks against the bug that a submitted script shows being the reported one."""

import ast
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from pipeline.notes import Code
from pipeline.proposers import oracles, slices
from pipeline.proposers.brief import Brief
from pipeline.scripts import demands, source
from pipeline.symptoms import failures, matching, outcomes
from pipeline.symptoms.claims import Claims
from pipeline.symptoms.matching import Likeness, likeness
from pipeline.symptoms.rows import Row, RowKind
from pipeline.text.cues import Cue
from pipeline.verdict.evidence import SubmissionChecks
from pipeline.verdict.trial import Trial
from store.findings import Outcome
from store.notes import Note
from store.observations import Chain, Difference, Raised
from store.runs import Run
from store.symptoms import SymptomKind

_NAMES_COMPILER = Cue(
    "a compiler is named outright",
    r"torch\.(compile|export)|dynamo|inductor|\bjit\b|torchscript",
    ("[dynamo] sets fail", "jit.script rejects a loop"),
    ("The autograd graph is freed twice",),
)
_RAISING_ON_REQUEST = ("_check", "_assert")  # such as torch._check, whose message is its caller's
_NUMBERED_WORD = re.compile(r"\b[a-z_]+\d\w*")  # such as uint16, which `matching` takes for uint32
# An error shares a few words with any script that meets it: the operator, a dtype, an argument.
_ECHOED_SHARE, _FEWEST_ECHOED = 0.6, 3


def _first_lines(error: Raised) -> str:
    lines = matching.lines_of(error.message)
    is_heading = lines and (lines[0].endswith(":") or len(matching.words_of(lines[0])) < _FEWEST_ECHOED)
    return " ".join(lines[: 2 if is_heading else 1])


def echoes(script: str, errors: Iterable[Raised]) -> bool:
    """Whether the script's own names and strings make up one of these errors."""
    names = [
        value for node in source.nodes(script) for _, value in ast.iter_fields(node) if isinstance(value, str | bytes)
    ]
    types = [line.partition("#")[2] for line in script.split("\n")]
    supplied = matching.words_of(" ".join(map(str, (*names, *types))))
    for error in errors:
        wanted = matching.words_of(_first_lines(error))
        if len(wanted & supplied) >= max(_FEWEST_ECHOED, _ECHOED_SHARE * len(wanted)):
            return True
    return False


def is_quoted(chain: Chain, claims: Claims) -> bool:
    """Whether it is the reporter's very error, with every word of it."""
    if not chain:
        return False
    said = " ".join(error.message for error in chain).lower()
    for quoted in claims.telling_errors:
        numbered = _NUMBERED_WORD.findall(_first_lines(quoted).lower())
        if likeness(quoted, chain) >= Likeness.QUOTED and all(word in said for word in numbered):
            return True
    return not claims.quotes_exception and any(claims.words.quotes(_first_lines(error)) for error in chain)


def _case(trial: Trial, release: str) -> Row:
    """The row by which the release shows the bug."""
    return outcomes.cases(trial.run(release), trial.hypothesis.symptom, trial.config.text_match)[0]


def _is_torchs(chain: Chain, run: Run) -> bool:
    is_printed = chain not in (run.errors, *failures.caught(run)) and "Traceback" not in run.stderr
    called = list(takewhile(lambda frame: frame.file != matching.SCRIPT, reversed(chain[0].frames)))
    is_asked_for = bool(called) and called[-1].function.startswith(_RAISING_ON_REQUEST)
    return failures.is_inside_torch(chain) and not is_printed and not is_asked_for


def objection(trial: Trial, release: str, brief: Brief) -> Note | None:
    """Why what the release shows could never count, as far as that one run tells."""
    script, row, why = trial.hypothesis.repro.script, _case(trial, release), ""
    is_raised_by_script = row.kind == RowKind.CHECK and row.chain[0].type != "AssertionError"
    if is_raised_by_script or (row.kind == RowKind.ERROR and not _is_torchs(row.chain, trial.run(release))):
        return Code.NOT_TORCHS_ERROR(release=release, ending=matching.headline(row.chain))
    if row.kind == RowKind.CHECK:
        why = oracles.why_check_is_unfair(script, row.lines, brief.text)
    elif row.kind in (RowKind.DIFFERENCE, RowKind.PRINTED):
        printed = slices.behind(script, slices.statements_at(script, row.lines))
        why = oracles.why_twin_is_unfair(script) if slices.computes(script, printed) else "has no result of torch's"
    return Code.NO_ORACLE(line=next(iter(row.lines), 1), why=why) if why else None


def is_on_topic(script: str, lines: Sequence[int], brief: Brief) -> bool:
    """Whether what goes wrong at ``lines`` is the reporter's own code, or uses something that the report names."""
    statements = slices.statements_at(script, lines) or source.tree(script).body
    posted = {ast.dump(node) for text in brief.scripts for node in source.simple_statements(text)}
    if any(ast.dump(statement) in posted and slices.computes(script, ast.walk(statement)) for statement in statements):
        return True
    used = slices.names_used(script, slices.behind(script, statements))
    return bool(brief.words.shared(" ".join(used)) - slices.PLAIN)


def _cannot_be_a_mistake(run: Run, chain: Chain) -> bool:
    """No call, however wrong, should crash, trip an internal assertion, or work only in eager mode."""
    differs = any(twin.difference not in (Difference.NONE, Difference.BOTH_RAISED) for twin in failures.twins(run))
    return differs or bool(failures.crash_signal(run)) or any(map(failures.is_internal_assert, chain))


def check_submission(trial: Trial, brief: Brief) -> SubmissionChecks:
    """For a trial that has been measured."""
    script, symptom, claims = trial.hypothesis.repro.script, trial.hypothesis.symptom, brief.case.claims
    last_bad = [release for release, outcome in trial.measured.items() if outcome == Outcome.BUG][-1]
    row = _case(trial, last_bad)
    chain = row.chain if row.kind == RowKind.ERROR else ()
    quoted, on_topic = is_quoted(chain, claims), is_on_topic(script, symptom.lines, brief)
    has_control = Outcome.PASS in trial.measured.values() or symptom.kind == SymptomKind.WRONG_RESULT
    controlled = has_control or _cannot_be_a_mistake(trial.run(last_bad), chain)
    ending = matching.headline(chain) if chain else symptom.description
    shares_words = bool(chain) and len(claims.words.shared(_first_lines(chain[0]))) > 1
    is_arbitrary = row.kind == RowKind.LIMIT or not on_topic or (bool(chain) and not quoted and not shares_words)
    fails_uncompiled = bool(chain) and (bool(row.eager_error) or not demands.compiles(script))
    refusals = (
        (
            not controlled and fails_uncompiled and claims.title_says(_NAMES_COMPILER),
            Code.FAILS_UNCOMPILED(ending=ending),
        ),
        (not controlled and is_arbitrary, Code.FAILS_WHATEVER(ending=ending)),
        (not quoted and not on_topic, Code.OFF_TOPIC()),
    )
    return SubmissionChecks(next((note for applies, note in refusals if applies), None), quoted, on_topic, controlled)
