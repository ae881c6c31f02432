"""Finds the scripts in a thread, and orders them by which is most likely the repro."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from pipeline.scripts import entry, imports, joining, leads, source
from pipeline.scripts.snippets import Snippet, read_block
from pipeline.text.cues import Cue
from pipeline.text.markdown import Block, Post
from store.findings import Repro
from store.issues import Author

_GENERATED = Cue(
    "a graph that torch.fx printed",
    r"^class (GraphModule|<lambda>)\(|^def forward\(self.*\n.*; +\w+ = None",
    matches=("class GraphModule(torch.nn.Module):", "def forward(self, x):\n    neg = -x;  x = None"),
    misses=("def forward(self, x):\n    return -x",),
    verbatim=True,
)
# A thread's work is bounded by these, whatever it holds.
_MOST_BLOCKS, _MOST_NEIGHBOURS, _MOST_COMPARED_LINES = 24, 6, 200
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


@dataclass(frozen=True)
class _Found:
    snippet: Snippet
    block: Block
    message: Message
    position: int  # of its message in the thread
    outputs: list[Block]


def _is_contrasted(this: _Found, neighbours: Sequence[_Found]) -> bool:
    def lines(found: _Found) -> list[str]:
        return list(filter(None, map(str.strip, found.snippet.repro.script.split("\n"))))[:_MOST_COMPARED_LINES]

    if not this.outputs or leads.names_failure(this.block.lead):
        return False
    return any(
        other.outputs[0].text != this.outputs[0].text
        and SequenceMatcher(None, lines(this), lines(other)).quick_ratio() >= _SHARED_LINES
        for other in neighbours
        if other.position == this.position and other.outputs and not leads.is_control(other.block.lead)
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


def _assemble(index: int, found: Sequence[_Found]) -> Iterator[Candidate]:
    this = found[index]
    later = [each for each in found[index + 1 :] if each.position == this.position]
    neighbours = [*reversed(found[:index]), *later][:_MOST_NEIGHBOURS]
    repro, used = joining.join(this.snippet.repro, [each.snippet.repro.script for each in neighbours])
    files = [(each.snippet.repro.script, each.block.lead) for each in neighbours]
    for module in sorted(imports.third_party(repro.script))[:_MOST_NEIGHBOURS]:
        if (companion := joining.companion_for(module, repro.script, files)) is not None:
            repro = joining.write_companion(repro, module, files[companion][0])
            used.append(companion)
    authors = tuple({each.message.author: None for each in (this, *(neighbours[other] for other in used))})
    contrasted = _is_contrasted(this, neighbours)
    for called in entry.with_entry_points(repro):
        complete = imports.add_missing(called)
        script = complete.script
        uses_torch = any("torch" in module for module in source.imported_modules(script)) or imports.third_party(script)
        undefined = tuple(sorted(source.undefined_names(script)))
        # With names undefined, only an author's own imports tell a script with a slip from an excerpt.
        whole = not undefined or source.imported_modules(this.snippet.repro.script)
        imports_only = all(isinstance(each, source.Import) for each in source.tree(script).body)
        if uses_torch and whole and (entry.does_something(script) or imports_only):
            yield Candidate(complete, authors, this.message.by_reporter, tuple(this.outputs), undefined, contrasted)


def find_candidates(messages: Sequence[Message], most: int) -> list[Candidate]:
    """The reporter's latest script first, unless a commenter's is shorter and stands alone."""
    found = _find(messages)
    ranked = []
    for index, each in enumerate(found):
        for candidate in _assemble(index, found):
            script = candidate.repro.script
            rank = (
                leads.is_control(each.block.lead),
                bool(candidate.undefined),
                not entry.does_something(script),
                bool(imports.third_party(script)),
                not candidate.by_reporter,
                -each.position,
                not leads.is_minimal(each.block.lead),
                index,
            )
            ranked.append((rank, candidate))
    ranked.sort(key=lambda pair: pair[0])
    # A control is no variant of the bug, but when it is all there is we may have misread its lead.
    ranked = [pair for pair in ranked if not pair[0][0]] or [pair for pair in ranked if pair[1].by_reporter]
    candidates = list({candidate.repro.script: candidate for _, candidate in ranked}.values())
    shorter = [each for each in candidates if _stands_alone(each) and _size(each) < _size(candidates[0])]
    if shorter:
        candidates.insert(0, candidates.pop(candidates.index(min(shorter, key=_size))))
    return candidates[:most]


def _size(candidate: Candidate) -> int:
    return source.size(candidate.repro.script)


def _stands_alone(candidate: Candidate) -> bool:
    """A commenter's whole script, as opposed to a few lines that make a point."""
    repro = candidate.repro
    needs_help = any(repair.name in ("join_blocks", "add_imports") for repair in repro.repairs)
    whole = not (needs_help or candidate.undefined or imports.third_party(repro.script))
    return not candidate.by_reporter and whole and entry.does_something(repro.script)
