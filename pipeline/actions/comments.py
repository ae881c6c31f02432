"""Writes comments from the templates. Whatever a template inserts is escaped, unless it is marked as Markdown."""

import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import jinja2

from pipeline.actions.escaping import Markdown, code, fenced, prose
from pipeline.actions.novelty import is_much_shorter
from pipeline.actions.spans import change_of, last_before
from pipeline.bundled import bundled
from pipeline.config.github import ActionsConfig
from pipeline.diagnosis import wording
from pipeline.environments.history import REPOSITORY
from pipeline.errors import UserError
from pipeline.history.wording import headline
from pipeline.notes import Code
from pipeline.text import markdown
from pipeline.textfiles import read_text
from store.diagnoses import TorchLayer
from store.findings import Finding, Kind, Outcome
from store.issues import Issue
from store.notes import Note
from store.proposals import Proposal, ProposalKind
from store.repros import Source

LONGEST_COMMENT = 65_536  # GitHub refuses more
# The notes of a finding that a reader of its comment needs too.
_OF_NUMERICS = (Code.ONLY_ROUNDING, Code.ONLY_RANDOM_NUMBERS)  # unless a diagnosis says it with figures
_FOR_READERS = (Code.UNTESTED_WITH, Code.OTHER_GPU, Code.NEIGHBOUR)
_FOR_MAINTAINERS = (Code.HAS_SUBSTANCE, Code.WORDS_MAY_DO, Code.KIND_IS_A_GUESS)  # about labels, not the issue
_FILLER = frozenset({"the", "and", "needs", "only", "with", "without", "must", "when", "than", "not", "least", "for"})


class Templates:
    def __init__(self, config: ActionsConfig) -> None:
        self._config = config
        folders = [bundled("configs/templates"), *([Path(config.templates).expanduser()] if config.templates else [])]
        if not folders[-1].is_dir():
            raise UserError(f"actions.templates: there is no folder {folders[-1]}.")
        self.sources = {file.name: read_text(file) for folder in folders for file in sorted(folder.glob("*.j2"))}
        self._environment = _environment(tuple(self.sources.items()), config.bots)

    def analysis(
        self,
        kind: ProposalKind,
        finding: Finding,
        issue: Issue,
        build: str,
        fixed_by: str | None,
        torch_repo: str = REPOSITORY,
    ) -> str:
        """What the sweep found, in the words of the template for ``kind``. ``build`` is torch's exact version."""
        prefix = "" if issue.repo == torch_repo else torch_repo
        culprits = [headline(culprit, torch_repo, prefix) for culprit in finding.culprits]
        script, is_minimized = self._script(finding)
        original = finding.diagnosis and finding.diagnosis.duplicate_of
        for_readers = _FOR_READERS + (() if finding.diagnosis and wording.numerics(finding.diagnosis) else _OF_NUMERICS)
        fits = len(script or "") <= self._config.script_characters
        analysis = self._render(
            f"{kind}.md.j2",
            build=build,
            feature=finding.kind == Kind.FEATURE,
            reported=not finding.symptom or finding.symptom.reported,
            releases=finding.measured.releases,
            seen=finding.contrast.seen,
            expected=finding.contrast.expected,
            output=finding.contrast.output,
            right_output=finding.contrast.right_output,
            changes=_changes(finding, self._config),
            exits_anyway=Code.ONLY_OBSERVED.is_in(finding.notes) and not is_minimized,
            doubts=[note.text for note in finding.notes if _is_among(note, for_readers)],
            change=change.words if (change := change_of(finding)) else None,
            ratio=finding.measured.ratio,
            regressed=finding.span.regressed,
            introduced_in=finding.span.introduced_in,
            last_good=last_before(finding, Outcome.PASS, finding.span.introduced_in),
            fixed_in=finding.span.fixed_in,
            last_bad=last_before(finding, Outcome.BUG, finding.span.fixed_in),
            fixed_by=fixed_by and Markdown(fixed_by),
            bisected=any(culprit.commit and not culprit.began for culprit in finding.culprits),
            culprits=[Markdown(sentence) for sentence in culprits if sentence],
            untried=_untried(finding),
            device=None if (finding.reported.device or "").lower() == "cpu" else finding.reported.device,
            reasons=[note.text for note in (finding.reason, *finding.notes) if not _is_among(note, _FOR_MAINTAINERS)],
            conditions=_not_yet_said(finding.reduced.conditions, issue),
            diagnosis=_news_of_diagnosis(finding, issue),
            original=original,
            original_reference=original and Markdown(f"#{original.number}"),
            shared=original and original.shared,
            symptom=finding.symptom and finding.symptom.description,
            trivial_fix=finding.ci.trivial_fix,
            script=script if fits else None,
            script_left_out=not fits and changed_materially(finding, self._config),
            minimized=is_minimized,
        )
        if not finding.repro or finding.repro.origin.source != Source.SUBMITTED:
            return analysis
        # A template of its own, so that it is said also where a user has replaced the others.
        origin = finding.repro.origin
        return f"{analysis}\n\n{self._render('submitted.md.j2', author=origin.author, model=origin.model)}"

    def whole(self, proposal: Proposal, approver: str) -> str:
        """The comment as GitHub will show it."""
        return self._render(
            "comment.md.j2",
            analysis=Markdown(proposal.actions.comment or ""),
            note=Markdown(proposal.note),
            approver=approver,
            edited=proposal.edited,
            close=proposal.actions.close,
        )

    def _script(self, finding: Finding) -> tuple[str | None, bool]:
        """The script to show, and whether it is the minimized one."""
        if not finding.repro or finding.blocked.stale:
            return None, False
        minimized, changed = finding.reduced.minimized, changed_materially(finding, self._config)
        if minimized and (changed or is_much_shorter(finding, self._config.minimized_share)):
            return minimized, True
        return finding.contrast.script or finding.repro.script, False

    def _render(self, name: str, **values: object) -> str:
        try:
            return self._environment.get_template(name).render(values).strip()
        except jinja2.TemplateSyntaxError as error:
            raise UserError(f"The template {error.name}, line {error.lineno}: {error.message}") from error
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise UserError(f"The template {name} cannot be filled in: {error}") from error


@cache
def _environment(sources: tuple[tuple[str, str], ...], bots: tuple[str, ...]) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(dict(sources)),
        undefined=jinja2.StrictUndefined,
        finalize=_inserted,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(code=code, fenced=partial(fenced, bots=bots))
    return environment


def _inserted(value: object) -> str:
    # prose() would trim the spaces with which a template's own phrases begin.
    return " " + prose(value) if type(value) is str and value.startswith(" ") else prose(value)


def _is_among(note: Note, codes: tuple[Code, ...]) -> bool:
    return any(code.is_of(note) for code in codes)


def changed_materially(finding: Finding, config: ActionsConfig) -> bool:
    """Whether a reader of the thread would not know the script that was run."""
    if not finding.repro:
        return False
    from_thread = finding.repro.origin.source == Source.THREAD
    return not from_thread or any(repair.name not in config.cosmetic_repairs for repair in finding.repro.repairs)


def _changes(finding: Finding, config: ActionsConfig) -> list[str]:
    """What we did to the script that could matter, a sentence each."""
    repairs = finding.repro.repairs if finding.repro else ()
    return [repair.note for repair in repairs if repair.name not in config.cosmetic_repairs]


def _untried(finding: Finding) -> str | None:
    """The reported release, if no run was made on it. A report may name a whole series, as in 2.6."""
    reported = finding.reported.release
    return None if any(f"{name}.".startswith(f"{reported}.") for name, _ in finding.measured.releases) else reported


def _news_of_diagnosis(finding: Finding, issue: Issue) -> list[str]:
    """That a bug of eager mode is in eager mode is no news. Figures always are."""
    if not (diagnosis := finding.diagnosis):
        return []
    of_compilers = [wording.layer(diagnosis), wording.frame(diagnosis)] if diagnosis.layer != TorchLayer.EAGER else []
    sentences = list(filter(None, [*of_compilers, *wording.triggers(diagnosis), wording.blame(diagnosis)]))
    return [*_not_yet_said(sentences, issue), *filter(None, [wording.numerics(diagnosis)])]


def _not_yet_said(conditions: Sequence[str], issue: Issue) -> list[str]:
    """The conditions that nobody has put into words yet. That a script meets one does not say that it matters."""
    if not conditions:
        return []
    posts = (issue.body, *(comment.body for comment in issue.comments))
    said = _words(" ".join([issue.title, *(markdown.split(post).prose for post in posts)]))
    telling = {condition: _words(" ".join(re.findall("`([^`]+)`", condition)) or condition) for condition in conditions}
    return [condition for condition, words in telling.items() if not words or not words <= said]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z_][a-z\d_]{2,}|\d+", text.lower())) - _FILLER
