"""Finds the scripts in a thread, and orders them by which is most likely the repro."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from pipeline.scripts import entry, examples, imports, intros, joining, source, testcases, unattended
from pipeline.scripts.snippets import Snippet, read_block
from pipeline.scripts.transcripts import Transcript
from pipeline.text.cues import Cue
from pipeline.text.markdown import Block, Post
from store.issues import Author
from store.repros import Repro

_GENERATED = Cue(
    "a graph that torch.fx printed",
    r"^class (GraphModule|<lambda>)\(|^def forward\(self.*\n.*; +\w+ = None",
    matches=("class GraphModule(torch.nn.Module):", "def forward(self, x):\n    neg = -x;  x = None"),
    misses=("def forward(self, x):\n    return -x",),
    verbatim=True,
)
# A thread's work is bounded by these, whatever it holds.
_MOST_BLOCKS, _MOST_NEIGHBOURS, _MOST_COMPARED_LINES = 24, 6, 200
_MOST_ADDED = 20_000  # characters, by joining blocks and by calling further tests
_MOST_MADE_UP = 3  # an excerpt that lacks more names than this is not worth a guess
_IMPORTS = ("import torch", "from torch")
_SHARED_LINES = 0.7  # from this share on, two scripts are variants of one


@dataclass(frozen=True)
class Message:
    """The issue's body or one comment."""

    post: Post
    author: Author
    by_reporter: bool
    name: str  # "the report", "comment 3"


@dataclass(frozen=True)
class Candidate:
    repro: Repro
    authors: tuple[Author, ...]  # of all the blocks that went into it
    by_reporter: bool
    outputs: tuple[Block, ...] = ()  # pasted in it, or after it and before the next script
    undefined: tuple[str, ...] = ()
    contrasted: bool = False  # its output is set against a variant's, and it may be the right one of the two
    idle: bool = False  # it only defines things, so its passing means nothing
    transcript: Transcript = ()  # if it was typed at a prompt
    neighbours: tuple[str, ...] = ()  # the code in the same author's blocks around it, nearest first

    @property
    def code(self) -> str:
        """Its lines as they are run and as they were posted, without the output that was pasted among them."""
        pasted = {line.strip() for block in self.outputs for line in block.text.split("\n")}
        posted = [line for line in self.repro.original.split("\n") if line.strip() not in pasted]
        return "\n".join([self.repro.script, *posted])


@dataclass(frozen=True, eq=False)
class _Found:
    snippet: Snippet
    block: Block
    message: Message
    position: int  # of its message in the thread
    outputs: list[Block]

    @property
    def script(self) -> str:
        return self.snippet.repro.script


def _is_contrasted(this: _Found, neighbours: Sequence[_Found]) -> bool:
    def lines(found: _Found) -> list[str]:
        return [line.strip() for line in found.script.split("\n") if line.strip()][:_MOST_COMPARED_LINES]

    if not this.outputs or intros.names_failure(this.block.intro):
        return False
    return any(
        other.outputs[0].text != this.outputs[0].text
        and SequenceMatcher(None, lines(this), lines(other)).quick_ratio() >= _SHARED_LINES
        for other in neighbours
        if other.position == this.position and other.outputs and not intros.is_control(other.block.intro)
    )


def _find(messages: Sequence[Message]) -> list[_Found]:
    found: list[_Found] = []
    for position, message in enumerate(messages):
        outputs: list[Block] = []
        for number, block in enumerate(message.post.blocks[: 4 * _MOST_BLOCKS], 1):
            if len(found) == _MOST_BLOCKS:
                return found
            snippet = read_block(block, f"block {number} of {message.name}")
            if snippet and not _GENERATED.search(snippet.repro.script):
                earlier = [] if found and found[-1].position == position else outputs
                outputs = [*earlier, *([Block(snippet.output)] if snippet.output else [])]
                found.append(_Found(snippet, block, message, position, outputs))
            else:
                outputs.append(block)
    return found


@dataclass(frozen=True)
class _Reading:
    """A candidate, with what ranks it."""

    candidate: Candidate
    found: _Found
    is_whole: bool  # else it is idle or an excerpt, and only a guess can make it show anything
    drew_on: tuple[_Found, ...]


def _completed(this: _Found, neighbours: Sequence[_Found], room: int) -> tuple[Repro, list[_Found]]:
    """The block with what it needs from its neighbours, and which those are."""
    scripts = [neighbour.script for neighbour in neighbours]
    repro, used = joining.join(this.snippet.repro, scripts, room)
    files = [(neighbour.script, neighbour.block.intro) for neighbour in neighbours]
    for module in sorted(imports.third_party(repro.script))[:_MOST_NEIGHBOURS]:
        if (companion := joining.companion_for(module, repro.script, files)) is not None:
            repro = joining.write_companion(repro, module, scripts[companion])
            used.append(companion)
    post = this.message.post
    text = "\n".join([post.prose, *(block.text for block in post.blocks)])
    repro = unattended.supply_arguments(unattended.answer_prompts(repro), text)
    return repro, [neighbours[index] for index in used]


def _imports_only(script: str) -> bool:
    return all(isinstance(statement, source.Import) for statement in source.tree(script).body)


def _uses_torch(script: str) -> bool:
    return any("torch" in module for module in source.imported_modules(script)) or bool(imports.third_party(script))


def _is_whole(candidate: Candidate, posted: str) -> bool:
    # With names undefined, only an author's own imports tell a script with a slip from an excerpt.
    is_excerpt = candidate.undefined and not source.imported_modules(posted)
    return _uses_torch(candidate.repro.script) and not candidate.idle and not is_excerpt


def _is_worth_a_guess(candidate: Candidate) -> bool:
    script = candidate.repro.script
    if not candidate.by_reporter:
        return False
    if not candidate.idle:
        lacks_little = len(candidate.undefined) <= _MOST_MADE_UP and all(map(examples.is_usual, candidate.undefined))
        return lacks_little and _uses_torch(script)
    definitions = [statement for statement in source.tree(script).body if isinstance(statement, source.Definition)]
    functions = [definition for definition in definitions if isinstance(definition, ast.FunctionDef)]
    lacks_its_class = any(
        entry.is_method(function) and testcases.attributes_of_self(ast.walk(function)) for function in functions
    )
    return bool(definitions) and not candidate.undefined and not lacks_its_class


def _same_author(this: _Found, other: _Found) -> bool:
    return this.position == other.position or (this.message.by_reporter and other.message.by_reporter)


def _read(found: Sequence[_Found]) -> Iterator[_Reading]:
    room = _MOST_ADDED
    for index, this in enumerate(found):
        later = [other for other in found[index + 1 :] if other.position == this.position]
        neighbours = [*reversed(found[:index]), *later][:_MOST_NEIGHBOURS]
        repro, drew_on = _completed(this, neighbours, room)
        authors = tuple(dict.fromkeys(part.message.author for part in (this, *drew_on)))
        contrasted = _is_contrasted(this, neighbours)
        called = entry.with_entry_points(repro, entry.MOST_TESTS if room > 0 else 1)
        room -= sum(len(version.script) for version in called) - len(this.script)
        for complete in map(imports.add_missing, called):
            script = complete.script
            candidate = Candidate(
                complete,
                authors,
                this.message.by_reporter,
                tuple(this.outputs),
                tuple(sorted(source.undefined_names(script))),
                contrasted,
                idle=not entry.does_something(script) and not _imports_only(script),
                transcript=tuple(pair for pair in this.snippet.transcript if pair[0] in script),
                neighbours=tuple(other.script for other in neighbours if _same_author(this, other)),
            )
            is_whole = _is_whole(candidate, this.script)
            if is_whole or _is_worth_a_guess(candidate):
                yield _Reading(candidate, this, is_whole, tuple(drew_on))


def _only_prepares(reading: _Reading, readings: Sequence[_Reading]) -> bool:
    """Whether it is a first step, with no output of its own, all of which a later block's script holds."""
    this = reading.found
    takers = [
        other.candidate
        for other in readings
        if other.is_whole and other.found.position == this.position and this in other.drew_on
        if not other.candidate.undefined and not intros.is_control(other.found.block.intro)
    ]
    if this.outputs or not takers:
        return False
    steps = [statement for statement in source.tree(this.script).body if not isinstance(statement, source.Import)]
    return any(all(source.code_of(this.script, step) in taker.repro.script for step in steps) for taker in takers)


def _rank(reading: _Reading, readings: Sequence[_Reading]) -> tuple[int, ...]:
    """Lowest first. Equals keep the order of the thread."""
    candidate, intro = reading.candidate, reading.found.block.intro
    return (
        intros.is_control(intro),
        bool(candidate.undefined),
        not entry.does_something(candidate.repro.script),
        _only_prepares(reading, readings),
        bool(imports.third_party(candidate.repro.script)),
        not candidate.by_reporter,
        -reading.found.position,
        not intros.is_minimal(intro),
    )


def _without_controls(readings: Sequence[_Reading]) -> list[Candidate]:
    """A control is no variant of the bug, but when it is all there is we may have misread its intro."""
    others = [reading.candidate for reading in readings if not intros.is_control(reading.found.block.intro)]
    candidates = others or [reading.candidate for reading in readings if reading.candidate.by_reporter]
    by_script: dict[str, Candidate] = {}
    for candidate in candidates:
        by_script.setdefault(candidate.repro.script, candidate)  # a commenter's copy is still the reporter's script
    return list(by_script.values())


@dataclass(frozen=True)
class FoundScripts:
    candidates: tuple[Candidate, ...]  # the likeliest repro first
    set_aside: tuple[Candidate, ...]  # the reporter's other whole scripts: presented as working, or past the limit
    unread: tuple[str, ...]  # the places of the reporter's blocks that import torch, and are no script to us


def _unread(messages: Sequence[Message], found: Sequence[_Found]) -> Iterator[str]:
    read = [script.block for script in found]
    for message in messages:
        for number, block in enumerate(message.post.blocks, 1):
            if message.by_reporter and block not in read and block.text.lstrip().startswith(_IMPORTS):
                yield f"block {number} of {message.name}"


def find_scripts(messages: Sequence[Message], most: int) -> FoundScripts:
    """The reporter's latest script first, unless a commenter's is shorter and stands alone. Parts of scripts last."""
    found = _find(messages)
    readings = list(_read(found))
    ranked = sorted(readings, key=lambda reading: _rank(reading, readings))
    candidates = _without_controls([reading for reading in ranked if reading.is_whole])
    shorter = [other for other in candidates if _stands_alone(other) and _size(other) < _size(candidates[0])]
    if shorter:
        candidates.insert(0, candidates.pop(candidates.index(min(shorter, key=_size))))
    # A part that a whole script has taken in is run there.
    taken = {part for reading in readings if reading.candidate in candidates for part in reading.drew_on}
    parts = [reading for reading in ranked if not reading.is_whole and reading.found not in taken]
    if candidates:
        parts = [reading for reading in parts if not intros.is_control(reading.found.block.intro)]
    chosen = [*candidates, *_without_controls(parts)][:most]
    whole = {reading.candidate.repro.script: reading.candidate for reading in ranked if reading.is_whole}
    for candidate in chosen:
        whole.pop(candidate.repro.script, None)
    set_aside = tuple(candidate for candidate in whole.values() if candidate.by_reporter)
    return FoundScripts(tuple(chosen), set_aside, tuple(_unread(messages, found)))


def _size(candidate: Candidate) -> int:
    return source.size(candidate.repro.script)


def _stands_alone(candidate: Candidate) -> bool:
    """A commenter's whole script, as opposed to a few lines that make a point."""
    repro = candidate.repro
    needs_help = any(repair.name in ("join_blocks", "add_imports") for repair in repro.repairs)
    whole = not (needs_help or candidate.undefined or imports.third_party(repro.script))
    return not candidate.by_reporter and whole and entry.does_something(repro.script)
