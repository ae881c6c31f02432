"""Rates the history of a row against the report. Phrases feed only the last and weakest element of the rating."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from pipeline.scripts import judging
from pipeline.symptoms import failures, matching
from pipeline.symptoms.claims import ASKS_FOR_ERROR, COMPILER, DEVICE, FAILURE, KIND_CUES, WORDING, Claims
from pipeline.symptoms.matching import Likeness, likeness
from pipeline.symptoms.obstacles import obstacle_in
from pipeline.symptoms.recognising import is_asked_for
from pipeline.symptoms.rows import IN_DETAIL, RowKind
from pipeline.symptoms.words import rare_words
from pipeline.verdict.histories import History, Nearness, Showing
from pipeline.verdict.printed import Printed
from store.observations import Difference, Raised
from store.symptoms import SymptomKind

RECOMPILE_LIMIT = 8  # after which Dynamo gives up on a function
# Compilers are mostly free to differ in these, so each is the bug only in a report that speaks of it.
_DETAILS = {
    Difference.GRADIENTS: ("gradient", " grad ", "grads", ".grad", "backward"),
    Difference.ALIASING: ("alias", "view", "same tensor", "same object", "storage"),
    Difference.STRIDES: ("stride", "contiguous", "memory format", "memory_format", "channels_last"),
}
_KINDS_OF_ERRORS = frozenset({SymptomKind.EXCEPTION, SymptomKind.GRAPH_BREAK, SymptomKind.RECOMPILE})


class Naming(IntEnum):
    """Whether the report names a row's kind of symptom."""

    ANOTHER = 0  # its title, or the error that it quotes, is about something else
    SILENT = 1
    IN_TEXT = 2
    IN_TITLE = 3


class Support(NamedTuple):
    """The greater one is better supported."""

    is_quoted: bool  # the report has its rare words or its values
    nearness: Nearness
    is_suspect: bool  # in itself: an internal error, a crash, NaN, a difference from eager mode, a failed check
    naming: Naming

    @property
    def suffices(self) -> bool:
        """Without a quote it takes the reporter's release and one more element, or else both of the others."""
        if self.is_quoted or self.naming == Naming.ANOTHER:
            return self.is_quoted
        is_named, in_title = self.naming >= Naming.IN_TEXT, self.naming == Naming.IN_TITLE
        return {
            Nearness.NEAREST: self.is_suspect or is_named,
            Nearness.NEXT: in_title or (self.is_suspect and is_named),
            Nearness.FAR: self.is_suspect and in_title,
        }[self.nearness]


@dataclass(frozen=True, eq=False)
class Rated:
    """A history beside its report."""

    history: History
    claims: Claims
    printed: Printed
    text_match: float

    @cached_property
    def support(self) -> Support:
        return Support(self.quoted_showing is not None, self.history.nearness, self._is_suspect(), self._naming())

    @cached_property
    def counts(self) -> bool:
        """Whether it may be the reported bug. A script that is not the reporter's own needs more than their words."""
        support, script = self.support, self.history.script
        if not support.suffices or self.is_control:
            return False
        if script.is_guess:
            return support.is_quoted and self.history.kind == RowKind.ERROR
        repairs = {repair.name for repair in script.repro.repairs}
        if "shrink_tensors" in repairs or ("move_to_cpu" in repairs and self.claims.title_says(DEVICE)):
            return support.is_quoted and support.naming != Naming.ANOTHER  # it has lost what the report is about
        if support.is_quoted or script.is_the_reporters:
            return True
        if not self.is_described:
            return False
        # Cutting out a package may take the very statement that should raise.
        is_titled = support.naming == Naming.IN_TITLE and support.nearness == Nearness.NEAREST
        return support.is_suspect or (is_titled and "cut_package" not in repairs and self._is_on_topic())

    def _is_on_topic(self) -> bool:
        """Whether its statements, or its own words, have a rare word of the title."""
        row = self.history.last.row
        return bool(rare_words(f"{self.printed.code_of(row)} {row.text}") & rare_words(self.claims.title))

    @property
    def is_described(self) -> bool:
        """Whether the report quotes or names it. That something fails does not name an error."""
        is_error = self.history.symptom.kind == SymptomKind.EXCEPTION
        return self.support.is_quoted or self.support.naming >= (Naming.IN_TITLE if is_error else Naming.IN_TEXT)

    @cached_property
    def quoted_showing(self) -> Showing | None:
        return next(filter(self._is_quoted, self.history.showings), None)

    def quotes_of(self, chain: tuple[Raised, ...]) -> tuple[Raised, ...]:
        """The report's errors that are this one. It may also stand in a sentence, a table or a comment."""
        is_exact = self.claims.says(WORDING)
        least = Likeness.SAME if is_exact else Likeness.QUOTED
        quoted = [error for error in self.claims.telling_errors if likeness(error, chain, self.text_match) >= least]
        firsts = [Raised(error.type, line) for error in chain for line in matching.lines_of(error.message)[:1]]
        return tuple(quoted or (first for first in firsts if not is_exact and self.claims.words.quotes(first.message)))

    def _is_quoted(self, showing: Showing) -> bool:
        row, claims = showing.row, self.claims
        if row.kind == RowKind.ERROR:
            return bool(self.quotes_of(row.chain))
        if row.kind == RowKind.CHECK:
            is_bare = not row.chain[0].message and any(error.type == "AssertionError" for error in claims.errors)
            return is_bare or bool(self.quotes_of(row.chain))
        if row.twin and row.twin.eager_error:
            return bool(self.quotes_of((row.twin.eager_error,)))
        if self._naming() == Naming.ANOTHER:
            return False  # logs are full of warnings, graph breaks and numbers that have nothing to do with the bug
        match row.kind:
            case RowKind.CRASH:
                said = [line for line in showing.run.stderr.split("\n")[:20] if "what()" in line]
                return claims.names_signal(failures.crash_signal(showing.run)) or any(map(claims.words.quotes, said))
            case RowKind.DIFFERENCE if row.twin and row.twin.difference not in IN_DETAIL:
                return claims.words.quotes_values(row.twin.compiled)
            case RowKind.GRAPH_BREAK | RowKind.WARNING:
                message, known = row.chain[0].message, claims.warnings + claims.telling_errors
                is_pasted = any(matching.says_same(error.message, message, self.text_match) for error in known)
                return is_pasted or any(map(claims.words.quotes, matching.lines_of(message)[:2]))
            case RowKind.RECOMPILE:
                return any(guard in claims.text for guard in failures.failed_guards(showing.run))
            case RowKind.PRINTED:
                stands_out = not self.history.stays or self._is_suspect()
                is_mentioned = stands_out and self.printed.is_mentioned(row)
                return is_mentioned or row.text in self.printed.as_reported(showing.run)
        return False

    def _is_suspect(self) -> bool:
        row, run = self.history.last.row, self.history.last.run
        match row.kind:
            case RowKind.ERROR:
                only_compiled = (
                    twin for twin in failures.twins(run) if twin.difference == Difference.ONLY_COMPILED_RAISED
                )
                return any(map(failures.is_internal, row.chain)) or any(
                    twin.line in row.lines for twin in only_compiled
                )
            case RowKind.DIFFERENCE:
                return bool(row.twin and row.twin.difference not in IN_DETAIL)
            case RowKind.RECOMPILE:
                return row.count >= RECOMPILE_LIMIT and not self.history.stays
            case RowKind.PRINTED:
                return self.printed.is_suspect(row, run) or (not self.history.stays and self.printed.seems_mended(run))
        return row.kind in (RowKind.CRASH, RowKind.CHECK)

    def _naming(self) -> Naming:
        claims, row, kind = self.claims, self.history.last.row, self.history.symptom.kind
        match row.kind:
            case RowKind.ERROR:
                return self._naming_of_error()
            case RowKind.CHECK if not claims.quotes_exception:  # the script is a part of the report
                return max(naming_of(kind, claims), Naming.IN_TEXT)
            case RowKind.CRASH if kind in claims.named or ("crash" in claims.title and not claims.quotes_exception):
                return Naming.IN_TITLE
            case RowKind.LIMIT if kind not in claims.in_title:  # it can have other causes
                return Naming.ANOTHER
            case RowKind.DIFFERENCE if row.twin and row.twin.difference in IN_DETAIL:
                is_about_gradients = row.twin.difference == Difference.GRADIENTS and claims.is_about(kind)
                said = claims.title + claims.prose if is_about_gradients else claims.title
                is_named = any(word in said for word in _DETAILS[row.twin.difference])
                naming = naming_of(kind, claims)
                return max(naming, Naming.IN_TEXT) if is_named and naming else Naming.ANOTHER
            case RowKind.DIFFERENCE if kind == SymptomKind.MISSING_ERROR:
                return max(naming_of(kind, claims), naming_of(SymptomKind.WRONG_RESULT, claims))
            case RowKind.FINISHED:
                return self._naming_of_finished()
            case RowKind.GRAPH_BREAK | RowKind.RECOMPILE if claims.telling_errors and naming_of(kind, claims):
                return Naming.SILENT  # only the quoted one will do
            case RowKind.GRAPH_BREAK if naming_of(kind, claims) == Naming.IN_TEXT:
                shared = claims.words.shared(row.chain[0].message) & rare_words(self.history.script.repro.script)
                return Naming.IN_TEXT if shared else Naming.SILENT
            case RowKind.RECOMPILE if self.history.stays and naming_of(kind, claims) == Naming.IN_TEXT:
                return Naming.SILENT  # the text may as well ask for it
            case RowKind.WARNING:
                return Naming.SILENT if claims.is_about(kind) else Naming.ANOTHER
            case RowKind.PRINTED:
                return self._naming_of_output()
        return naming_of(kind, claims)

    def _naming_of_error(self) -> Naming:
        claims, chain, script = self.claims, self.history.last.row.chain, self.history.script
        raised = " ".join(f"{error.type} {error.message[:500]}" for error in chain).lower()
        has_its_class = any(name in raised for name in claims.classes_in_title)
        is_about_another = claims.wants_error(script.repro.script) or (
            not has_its_class and (claims.in_title - _KINDS_OF_ERRORS or claims.classes_in_title)
        )
        is_unquotable = obstacle_in(chain) or not failures.is_inside_torch(chain) or script.candidate.undefined
        # The title's class, with a name from the quoted message, is that error as another Python words it.
        names = {word for error in claims.telling_errors for word in rare_words(error.message) if not word.isalpha()}
        is_reworded = has_its_class and bool(names & rare_words(raised))
        quotes_another = (any(error.type for error in claims.telling_errors) and not is_reworded) or claims.says(
            WORDING
        )
        if self.quoted_showing:
            return Naming.ANOTHER if is_about_another and not claims.title_says(FAILURE) else Naming.IN_TEXT
        if is_about_another or is_unquotable or quotes_another:
            return Naming.ANOTHER
        is_a_break = SymptomKind.GRAPH_BREAK in claims.in_title and chain[0].type in matching.GRAPH_BREAKS
        is_rare_class = has_its_class and "runtimeerror" not in claims.classes_in_title
        if is_a_break or is_rare_class or any(KIND_CUES[kind].search(raised) for kind in claims.in_title):
            return Naming.IN_TITLE
        # That something fails is said of nearly every issue, so an error that never changed takes more.
        is_tied = not self.history.stays or self._is_suspect() or len(claims.words.shared(raised)) > 1
        return Naming.IN_TEXT if is_tied and (claims.says(FAILURE) or claims.classes_in_title) else Naming.SILENT

    def _naming_of_finished(self) -> Naming:
        """Nearly every statement finishes. The bug is the one that the script points to, or that raises by now."""
        claims, script, [line] = self.claims, self.history.script, self.history.last.row.lines
        wants_error = claims.wants_error(script.repro.script)
        if failures.eager_errors(self.history.last.run):
            return Naming.ANOTHER  # eager mode tells which call should raise
        if wants_error and line == judging.line_that_should_raise(script.repro.script):
            return Naming.IN_TITLE if self.history.nearness == Nearness.NEAREST else Naming.IN_TEXT
        is_asked = wants_error or (claims.says(ASKS_FOR_ERROR) and not claims.telling_errors)
        raises_now = any(
            failures.first_statement(script.now, chain) == line and failures.is_clear(chain) and not obstacle_in(chain)
            for chain in failures.all_errors(script.now)
        )
        return Naming.IN_TEXT if is_asked and raises_now and not self.history.stays else Naming.ANOTHER

    def _naming_of_output(self) -> Naming:
        """Any line may be printed for its own sake, so a word for a wrong result names only a suspect one."""
        claims, run = self.claims, self.history.last.run
        naming = naming_of(SymptomKind.WRONG_RESULT, claims)
        if naming == Naming.SILENT and (claims.telling_errors or claims.title_says(FAILURE)):
            naming = Naming.ANOTHER
        if naming == Naming.ANOTHER:
            # Unless the report shows all of the output, in which the script itself tells of its errors.
            tells_of_errors = failures.caught(run) or any(
                error.message.strip() in run.stdout for error in claims.errors
            )
            is_whole = len(self.printed.as_reported(run)) == len(self.history.script.steady_lines(run))
            return Naming.SILENT if tells_of_errors and is_whole else naming
        return naming if self._is_suspect() else Naming.SILENT

    @cached_property
    def is_control(self) -> bool:
        """Whether the report holds it up as correct, or eager mode gives it too."""
        history, claims = self.history, self.claims
        script, row, run = history.script, history.last.row, history.last.run
        eager = script.eager.get(run.release)
        match row.kind:
            case RowKind.ERROR if row.eager_error and not claims.says(WORDING):
                # A wrapper around eager's error is itself what some reports are about.
                is_wrapper = row.eager_error.type != row.chain[0].type and not failures.is_from_interpreter(row.chain)
                is_quoted = is_wrapper and any(error.type == row.chain[0].type for error in claims.errors)
                return not is_quoted and (row.is_caught or claims.says(COMPILER) or not self.support.is_quoted)
            case RowKind.ERROR:
                # A report that asks for an error often shows, in a script of its own, a call that does raise one.
                is_the_model = history.stays and claims.says(ASKS_FOR_ERROR) and bool(script.candidate.neighbours)
                is_unnamed = row.is_caught and not self.support.naming
                is_shown_beside = (is_the_model or is_unnamed) and not self.support.is_suspect
                in_eager = [twin.eager_error for twin in failures.twins(run) if twin.line in row.lines]
                eager_fails = any(in_eager) or bool(eager and not failures.twins(run) and failures.failure(eager))
                return is_shown_beside or self._is_the_cpus_side() or (eager_fails and not self.support.is_quoted)
            case RowKind.CHECK:
                # One that holds on the release of the report says what the bug does, and not what is right.
                holds = script.nearest and script.nearest.succeeded and history.nearness < Nearness.NEAREST
                is_sure = script.ladder.reported or self.support.naming < Naming.IN_TITLE
                states_the_bug = holds and is_sure and not self.support.is_quoted
                uncompiled = failures.failure(eager) if eager and claims.title_says(COMPILER) else ()
                is_unfair = bool(uncompiled) and matching.script_line(uncompiled) == matching.script_line(row.chain)
                return bool(states_the_bug or row.eager_error or is_unfair)
            case RowKind.DIFFERENCE:  # TorchScript resolves some names that Python does not
                return bool(row.twin and row.twin.eager_error and row.twin.eager_error.type == "NameError")
            case RowKind.GRAPH_BREAK:
                return is_asked_for(row, claims.breaks_on_purpose(script.repro.script))
            case RowKind.PRINTED:
                is_eagers = history.stays and self.printed.differs_from_eager(row, run) is False
                is_set = self.printed.is_heading(row) or self.printed.is_called_right(row)
                return is_eagers or is_set or not script.candidate.by_reporter
        return False

    @property
    def may_be_a_control(self) -> bool:
        """Whether it is an error that torch raises on purpose, in a report whose title is about something else."""
        claims, history = self.claims, self.history
        if history.kind != RowKind.ERROR:
            return False
        if claims.wants_error(history.script.repro.script):
            return True
        is_only_printed = history.last.row.is_caught and not claims.title_says(FAILURE)
        is_beside_the_point = bool(claims.in_title - _KINDS_OF_ERRORS) or is_only_printed
        return is_beside_the_point and history.stays and not self.support.is_suspect

    def _is_the_cpus_side(self) -> bool:
        """Whether the script compares devices, and its report quotes the CPU's error beside another one."""
        repro, now = self.history.script.repro, self.history.script.now
        if not any(repair.name == "move_to_cpu" for repair in repro.repairs) or "cpu" not in repro.original.lower():
            return False
        shown = {quoted for chain in failures.caught(now) for quoted in self.quotes_of(chain)}
        return bool(shown) and not shown >= set(self.claims.telling_errors)


def naming_of(kind: SymptomKind, claims: Claims) -> Naming:
    if kind in claims.in_title:
        return Naming.IN_TITLE
    if claims.in_title or claims.quotes_exception:
        return Naming.ANOTHER
    return Naming.IN_TEXT if kind in claims.named else Naming.SILENT
