"""What speaks against the bug that a submitted script shows being the reported one."""

import ast
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from pipeline.notes import Code
from pipeline.proposers import oracles, slices
from pipeline.proposers.audit import Audit, audit
from pipeline.proposers.brief import Brief
from pipeline.scripts import source
from pipeline.symptoms import failures, matching
from pipeline.symptoms.assertion import OwnAssertion
from pipeline.symptoms.claims import Claims
from pipeline.symptoms.exception import Error
from pipeline.symptoms.printed import Printed
from pipeline.symptoms.twin import EagerTwin
from pipeline.symptoms.unequal import UnequalNames
from pipeline.symptoms.way import Hypothesis
from pipeline.text.cues import Cue
from pipeline.verdict.evidence import Scrutiny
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


def echoes(script: str, errors: Iterable[Raised], computed: str = "") -> bool:
    """Whether the script's own names and strings, with those that it ``computed``, make up one of these errors."""
    names = [
        value for node in source.nodes(script) for _, value in ast.iter_fields(node) if isinstance(value, str | bytes)
    ]
    types = [line.partition("#")[2] for line in script.split("\n")]
    supplied = matching.words_of(" ".join(map(str, (*names, *types, computed))))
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
        if matching.matches(quoted, chain, 1.0) and all(word in said for word in numbered):
            return True
    return not claims.quotes_exception and any(claims.words.quotes(_first_lines(error)) for error in chain)


def objection(hypothesis: Hypothesis, run: Run, script: str, brief: Brief) -> Note | None:
    """Why what ``run`` shows could never count, as far as that one run tells. ``script`` is as it was submitted."""
    symptom, checked = hypothesis.symptom, hypothesis.repro.script
    why = ""
    if symptom.way == Error.name:
        innermost = symptom.seen[0].frames[-1:] if symptom.seen else ()
        lines = [frame.line for frame in innermost if frame.file == matching.SCRIPT]
        if any(isinstance(statement, ast.Raise | ast.Assert) for statement in slices.statements_at(checked, lines)):
            return Code.NOT_TORCHS_ERROR(release=run.release, ending=symptom.description)
    elif symptom.way in (OwnAssertion.name, UnequalNames.name):
        if (chain := failures.failure(run)) and chain[0].type != "AssertionError":
            return Code.NOT_TORCHS_ERROR(release=run.release, ending=matching.headline(chain))
        why = oracles.why_check_is_unfair(checked, symptom.lines, brief.text)
    elif symptom.way in (EagerTwin.name, Printed.name):
        printed = slices.behind(script, slices.statements_at(script, symptom.lines))
        why = oracles.why_twin_is_unfair(script) if slices.computes(script, printed) else "has no result of torch's"
    return Code.NO_ORACLE(line=next(iter(symptom.lines), 1), why=why) if why else None


def is_on_topic(script: str, lines: Sequence[int], brief: Brief) -> bool:
    """Whether what goes wrong at ``lines`` is the reporter's own code, or uses something that the report names."""
    statements = slices.statements_at(script, lines) or source.tree(script).body
    posted = {ast.dump(node) for text in brief.scripts for node in source.simple_statements(text)}
    if any(ast.dump(statement) in posted and slices.computes(script, ast.walk(statement)) for statement in statements):
        return True
    used = slices.names_used(script, slices.behind(script, statements))
    return bool(brief.words.shared(" ".join(used)) - slices.PLAIN)


def _shown_chain(run: Run, trial: Trial) -> Chain:
    """The error by which the run shows the bug."""
    symptom = trial.hypothesis.symptom
    cases = Error().cases(run, symptom, trial.config.text_match) if symptom.way == Error.name else []
    return next((chain for chain in failures.all_errors(run) if matching.headline(chain) in cases), ())


def _cannot_be_a_mistake(run: Run, chain: Chain) -> bool:
    """No call, however wrong, should crash, trip an internal assertion, or work only in eager mode."""
    differs = any(twin.difference not in (Difference.NONE, Difference.BOTH_RAISED) for twin in failures.twins(run))
    return differs or bool(failures.crash_signal(run)) or any(map(failures.is_internal_assert, chain))


def _is_torchs(chain: Chain, run: Run, audited: Audit) -> bool:
    if chain not in (run.errors, *failures.caught(run)):
        return bool(audited.gap)  # it was read from the output, where only a thread or a worker has reason to put one
    called = list(takewhile(lambda frame: frame.file != matching.SCRIPT, reversed(chain[0].frames)))
    if called:
        return failures.is_inside_torch(chain) and not called[-1].function.startswith(_RAISING_ON_REQUEST)
    # C++ leaves no frame, so the audit tells whose call it was.
    return audited.called_torch or (bool(audited.gap) and failures.is_inside_torch(chain))


def scrutinize(trial: Trial, script: str, brief: Brief) -> Scrutiny:
    """For a trial that has been measured. It makes the runs of the audit."""
    symptom, claims, outcomes = trial.hypothesis.symptom, brief.case.claims, trial.measured
    failing = trial.run([release for release in outcomes if outcomes[release] == Outcome.BUG][-1])
    passes = [trial.run(release) for release in outcomes if outcomes[release] == Outcome.PASS]
    chain = _shown_chain(failing, trial)
    audited = audit(
        script,
        failing,
        passes[-1] if passes else None,
        trial.runs,
        compares=bool(chain),
        may_raise=bool(trial.rightness),
    )
    quoted = bool(chain) and is_quoted(chain, claims)
    on_topic = is_on_topic(trial.hypothesis.repro.script, symptom.lines, brief)
    is_wrong_result = symptom.kind == SymptomKind.WRONG_RESULT  # its oracle is its control
    controlled = bool(passes) or is_wrong_result or _cannot_be_a_mistake(failing, chain)
    ending = matching.headline(chain) if chain else symptom.description
    shares_words = bool(chain) and len(claims.words.shared(_first_lines(chain[0]))) > 1
    is_at_limit = symptom.kind in (SymptomKind.HANG, SymptomKind.MEMORY)
    is_arbitrary = is_at_limit or not on_topic or (bool(chain) and not quoted and not shares_words)
    is_no_compilers = audited.fails_uncompiled and claims.title_says(_NAMES_COMPILER)
    has_message = bool(chain) or symptom.kind == SymptomKind.WARNING
    refusals = (
        (has_message and echoes(script, symptom.errors, audited.texts), Code.ECHOES_ERROR()),
        (
            bool(chain) and not _is_torchs(chain, failing, audited),
            Code.NOT_TORCHS_ERROR(release=failing.release, ending=ending),
        ),
        (bool(audited.refusal), audited.refusal),
        (not controlled and bool(chain) and is_no_compilers, Code.FAILS_UNCOMPILED(ending=ending)),
        (not controlled and is_arbitrary, Code.FAILS_WHATEVER(ending=ending)),
        (not quoted and not on_topic, Code.OFF_TOPIC()),
    )
    refusal = next((note for applies, note in refusals if applies), None)
    return Scrutiny(refusal, quoted, on_topic, controlled, audited.differs_at, audited.gap if chain else "")
