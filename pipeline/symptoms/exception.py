"""The bug is an error out of torch, whether or not the script catches it."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.scripts import repairs
from pipeline.symptoms import failures, matching
from pipeline.symptoms.claims import COMPILER, FAILURE
from pipeline.symptoms.missing_error import wants_error
from pipeline.symptoms.obstacles import may_be_bug, obstacle_in
from pipeline.symptoms.way import Basis, Hypothesis, View, Way, quote
from pipeline.text.cues import Cue
from store.findings import Contrast
from store.observations import Chain, Difference, Raised
from store.repros import Repro
from store.runs import Run
from store.symptoms import Symptom, SymptomKind

WORDING = Cue(
    "an error is right, and its message is what the report is about",
    r"(error|exception) (message|msg|text)s? (\w+ ){0,3}(should|could|confus|mislead|unclear|unhelpful|wrong|not help)"
    r"|(better|clearer|improve\w*|fix|confusing|misleading|unclear|unhelpful|cryptic|bad|poor|incorrect|wrong|nicer)"
    r" (the |an? )?error( messages?| msg|$| when| for)|(nice|helpful|better) if (we|it|the \w+) (show|sa[iy]|mention)",
    ("Confusing error for an empty list", "The error message should give the size"),
    ("The error message is below", "An error for sparse inputs"),
)
# A title that names one of these is not about an error.
_OTHER_KINDS = frozenset(SymptomKind) - {SymptomKind.EXCEPTION, SymptomKind.GRAPH_BREAK, SymptomKind.RECOMPILE}


def may_learn(view: View) -> bool:
    """Whether the report leaves open how the script fails."""
    claims = view.claims
    says_how = any(error.type for error in claims.telling_errors) or claims.says(WORDING) or wants_error(view)
    return view.speaks_for_itself and not (says_how or claims.in_title & _OTHER_KINDS or view.candidate.undefined)


def is_control(chain: Chain, run: Run) -> bool:
    """Whether it is what eager mode raises, either in the script's own comparison or through the compiled call."""
    eager = failures.eager_errors(run)
    # TorchScript's interpreter raises all of eager's errors as RuntimeError.
    eager += [replace(error, type="RuntimeError") for error in eager if _is_from_interpreter(chain)]
    return any(matching.matches(error, chain, 1.0) for error in eager)


def _is_from_interpreter(chain: Chain) -> bool:
    return "TorchScript interpreter" in chain[0].message[:200]


def _compares_devices(view: View) -> bool:
    """Whether the script catches the CPU's error, which its report quotes beside another one from the device."""
    was_moved = any(repair.name == "move_to_cpu" for repair in view.repro.repairs)
    if not was_moved or "cpu" not in view.repro.original.lower():
        return False
    caught = failures.caught(view.on(view.runs.current).run)  # an older release may raise a class that gets out
    shown = [
        any(matching.matches(error, chain, view.text_match) for chain in caught) for error in view.claims.telling_errors
    ]
    return any(shown) and not all(shown)


def _fails_in_eager_too(chain: Chain, run: Run) -> bool:
    both = (twin for twin in failures.twins(run) if twin.difference == Difference.BOTH_RAISED)
    return any(twin.compiled_error and matching.same_error(twin.compiled_error, chain[0]) for twin in both)


def _only_compiled_raised(run: Run) -> bool:
    return any(twin.difference == Difference.ONLY_COMPILED_RAISED for twin in failures.twins(run))


class Error(Way):
    name, kind = "exception", SymptomKind.EXCEPTION
    is_easily_faked = False

    def shown_by(self, chain: Chain) -> Symptom:
        kind = SymptomKind.GRAPH_BREAK if chain[0].type == "Unsupported" else self.kind
        return Symptom(kind, matching.headline(chain), way=self.name, lines=failures.script_lines(chain), seen=chain)

    def hypotheses(self, view: View) -> Iterator[Hypothesis]:
        if wants_error(view):
            return  # then a quoted error is the correct behaviour
        for chain in failures.all_errors(view.run):
            if may_be_bug(chain) and not failures.is_own_assertion(chain) and not self._is_correct(chain, view):
                yield from self._quoted(chain, view) or self._unquoted(chain, view)

    def _is_correct(self, chain: Chain, view: View) -> bool:
        """An error that eager raises too is not a compiler's bug, unless the report is about its wording."""
        if _compares_devices(view):
            return True
        is_about_more = view.claims.in_title & _OTHER_KINDS and not view.claims.title_says(FAILURE)
        if is_about_more and chain in failures.caught(view.run) and not _only_compiled_raised(view.run):
            return True  # the script shows it beside the bug, for comparison
        if view.claims.says(WORDING) or not is_control(chain, view.run):
            return False
        if any(twin.difference == Difference.ONLY_EAGER_RAISED for twin in failures.twins(view.run)):
            return True
        # A wrapper around eager's error is itself what some reports are about.
        is_wrapped = all(error.type != chain[0].type for error in failures.eager_errors(view.run))
        if (
            is_wrapped
            and not _is_from_interpreter(chain)
            and any(error.type == chain[0].type for error in view.claims.errors)
        ):
            return False
        return view.claims.says(COMPILER) or chain in failures.caught(view.run)

    def _quoted(self, chain: Chain, view: View) -> list[Hypothesis]:
        claims, exact = view.claims, view.claims.says(WORDING)
        quoted = [error for error in claims.telling_errors if matching.matches(error, chain, view.text_match, exact)]
        if not quoted and not exact:
            lines = ((error, line) for error in chain for line in matching.lines_of(error.message)[:1])
            quoted = [Raised(error.type, line) for error, line in lines if claims.words.quotes(line)]
        if not quoted:
            return []
        symptom = self.shown_by(chain)
        symptom = replace(symptom, errors=tuple(quoted), exact=exact, seen=() if exact else chain)
        hypothesis = view.hypothesis(symptom, Basis.QUOTED, chain[0].message[:1000])
        # The report's other errors are cases of the bug too, unless they are eager's answer.
        eager = failures.eager_errors(view.run)
        others = [error for error in claims.telling_errors if not matching.matches(error, eager, view.text_match)]
        return [replace(hypothesis, symptom=replace(hypothesis.symptom, errors=tuple(dict.fromkeys(quoted + others))))]

    def _unquoted(self, chain: Chain, view: View) -> list[Hypothesis]:
        """A failure inside torch, for a report that says only that the script fails."""
        if obstacle_in(chain) or not failures.is_inside_torch(chain) or not view.speaks_for_itself:
            return []
        symptom, claims = self.shown_by(chain), view.claims
        text = " ".join(line for error in chain for line in matching.lines_of(error.message)[:3])
        names_break = SymptomKind.GRAPH_BREAK in claims.in_title and chain[0].type in matching.GRAPH_BREAKS
        if names_break and not claims.telling_errors and not _fails_in_eager_too(chain, view.run):
            return [view.hypothesis(symptom, Basis.NAMED, text)]
        if not view.is_near or not may_learn(view) or _fails_in_eager_too(chain, view.run):
            return []
        # What also fails with nothing compiled is a mistake in the script.
        if not failures.twins(view.run) and (eager := view.uncompiled()) and not eager.succeeded:
            return []
        raised = " ".join(f"{error.type} {error.message[:500]}" for error in chain).lower()
        if claims.classes_in_title and not any(name in raised for name in claims.classes_in_title):
            return []
        says_it_fails = claims.says(FAILURE) or bool(claims.classes_in_title)
        shares_words = len(claims.words.shared(text)) > 1
        is_suspect = any(map(failures.is_internal, chain))
        is_suspect = is_suspect or (_only_compiled_raised(view.run) and claims.title_says(COMPILER))
        if self.cases(view.on(view.runs.current).run, symptom, view.text_match):
            is_the_bug = says_it_fails and (is_suspect or shares_words)  # it has not changed, so that takes more
        else:
            is_the_bug = says_it_fails or is_suspect or shares_words
        return [view.hypothesis(symptom, Basis.LEARNED, text)] if is_the_bug else []

    def expected(self, view: View) -> Symptom | None:
        errors = () if wants_error(view) else view.claims.telling_errors
        if errors:
            kind = SymptomKind.GRAPH_BREAK if errors[-1].type == "Unsupported" else self.kind
            description = matching.headline(errors[-1:]).removeprefix(": ")
            return Symptom(kind, description, way=self.name, errors=errors, exact=view.claims.says(WORDING))
        if may_learn(view) and (view.claims.title_says(FAILURE) or view.claims.classes_in_title):
            return replace(self.symptom("it fails"), reported=False)
        return None

    def cases(self, run: Run, symptom: Symptom, text_match: float) -> list[str]:
        found = []
        for chain in failures.all_errors(run):
            if symptom.correct_error and matching.same_error(symptom.correct_error, chain[0]):
                continue
            quoted = any(matching.matches(error, chain, text_match, symptom.exact) for error in symptom.errors)
            reworded = matching.same_failure(symptom.seen, chain) and not _fails_in_eager_too(chain, run)
            if (quoted or reworded) and may_be_bug(chain) and not self._has_become_correct(chain, run, symptom):
                found.append(matching.headline(chain))
        return found

    def contrast(self, run: Run, symptom: Symptom, case: str) -> Contrast:
        return Contrast(f"it raises {quote(case)}", "a clearer error" if symptom.exact else "no error")

    def _has_become_correct(self, chain: Chain, run: Run, symptom: Symptom) -> bool:
        """Whether it is now plainly eager's error, where the bug was another error or a wrapper around it."""
        is_eagers = any(matching.same_error(error, chain[0]) for error in failures.eager_errors(run))
        is_eagers = is_eagers or (_is_from_interpreter(chain) and is_control(chain, run))
        return is_eagers and bool(symptom.seen) and not matching.same_error(symptom.seen[0], chain[0])

    def exposed(self, repro: Repro, symptom: Symptom, run: Run) -> Iterator[tuple[Repro, Symptom]]:
        if not run.succeeded or not failures.caught(run):
            yield repro, symptom
        for surfaced in repairs.surface_errors(repro) if failures.caught(run) else ():
            yield surfaced, replace(symptom, lines=())
