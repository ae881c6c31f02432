"""Guesses at what an author left out.

Any of them could invent a failure, so one counts only where the report's own error then appears. A guess is new text,
and needs a safety review of its own.
"""

import ast
from collections.abc import Iterator
from itertools import islice

from pipeline.scripts import compilers, entry, examples, imports, source
from pipeline.scripts.candidates import Candidate
from pipeline.scripts.subjects import Callee, find_subjects, top_level
from pipeline.scripts.variants import with_variant
from pipeline.text.cues import Cue, normalise
from store.repros import Repro

MOST_ATTEMPTS = 6  # each costs a run on every release that is searched
_MOST_VARIANTS, _MOST_SUBJECTS = 2, 2
_OUTPUT_READ = 3000  # characters of each pasted output; a traceback names the compiler early on

_BACKWARD = Cue(
    "the report is about the backward pass",
    r"\bbackwards?\b(?![ -]compat)|\bgrad(s|ients?)?\b|\bback-?prop|\bderivative",
    matches=("The gradient is NaN", "Fails in backward()", "x.grad is None"),
    misses=("This breaks backward compatibility", "After an upgrade", "under no_grad"),
)
_FLOAT_FACTORIES = ("torch.randn", "torch.rand", "torch.ones", "torch.zeros")
_NO_RESULT = ("print", "repr", "str", "len", "type")


def attempts(candidate: Candidate, words: str) -> Iterator[Repro]:
    """A few guesses, the most likely first. ``words`` is the issue's title and then its prose, from `normalise`."""
    pasted = "\n".join(normalise(block.text[:_OUTPUT_READ]) for block in candidate.outputs)
    return islice(_new_and_runnable(candidate, _guesses(candidate, f"{words}\n{pasted}")), MOST_ATTEMPTS)


def _new_and_runnable(candidate: Candidate, guesses: Iterator[Repro]) -> Iterator[Repro]:
    seen = {candidate.repro.script}
    for guess in guesses:
        if guess.script in seen or source.syntax_error(guess.script):
            continue
        seen.add(guess.script)
        complete = imports.add_missing(guess)
        # A name that the author left undefined may come after the bug. One that we brought in is our mistake.
        if entry.does_something(complete.script) and source.undefined_names(complete.script) <= {*candidate.undefined}:
            yield complete


def _guesses(candidate: Candidate, words: str) -> Iterator[Repro]:
    repro = _define_inputs(candidate.repro)
    yield repro
    yield from islice(_variants(repro, candidate), _MOST_VARIANTS)
    wants_backward = bool(_BACKWARD.search(words))
    if wants_backward:
        yield _add_backward(repro)
    for place, driven in enumerate(_driven(repro, words, candidate.idle)):
        yield driven
        if wants_backward and place == 0:
            yield _add_backward(driven)


def _define_inputs(repro: Repro) -> Repro:
    """Gives a value to each name that is undefined, or that is assigned ``...``."""
    script = repro.script
    tensor = examples.input_for([source.tree(script)], examples.known_sizes(script, None, {}))
    left_out = {
        node.value: source.dotted(node.targets[0])
        for node in source.nodes(script)
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant) and node.value.value is Ellipsis
    }
    called = {name for name, _ in source.calls(script)}
    names = {name for name in source.undefined_names(script) if name not in called or examples.is_model(name)}
    names -= {"self"}
    if "input" in source.names_read(source.tree(script)) - called and not source.binds(script, "input"):
        names.add("input")  # a built-in, so nothing reports it as undefined
    script = source.replace_expressions(
        script, [(dots, examples.by_name(name, tensor)) for dots, name in left_out.items()]
    )
    if names:
        lines = "\n".join(f"{name} = {examples.by_name(name, tensor)}" for name in sorted(names))
        lacks_torch = "torch" in lines and not script.startswith("import torch\n")
        script = source.after_imports(script, f"import torch\n{lines}" if lacks_torch else lines)
    return repro.repaired(script, "define_inputs", f"Made up {', '.join(sorted({*names, *left_out.values()}))}.")


def _variants(repro: Repro, candidate: Candidate) -> Iterator[Repro]:
    """If this is only definitions, these in a neighbour's script. Else a neighbour's definitions in this one."""
    for neighbour in candidate.neighbours:
        if found := with_variant(neighbour, repro.script) or with_variant(repro.script, neighbour):
            script, names = found
            yield repro.repaired(script, "use_variant", f"Put the other version of {', '.join(names)} in its place.")


def _driven(repro: Repro, words: str, is_idle: bool) -> Iterator[Repro]:
    """Each subject under the compilers that the report names, and called plainly if the script never calls it."""
    unused = [compiler for compiler in compilers.COMPILERS if not any(mark in repro.script for mark in compiler.marks)]
    named = compilers.named_in(words)
    subjects = find_subjects(repro.script)[:_MOST_SUBJECTS]
    plain_calls = [_called(repro, subject) for subject in subjects if not subject.is_called]

    def under(compiler: compilers.Compiler) -> Iterator[Repro]:
        for subject in subjects if compiler in unused else ():
            script = source.append(repro.script, compiler.write(subject, words))
            yield repro.repaired(script, compiler.repair, f"{compiler.verb}: {subject.name}.")

    for compiler in named[:1]:
        yield from under(compiler)
    yield from plain_calls
    for compiler in named[1:]:
        yield from under(compiler)
    for compiler in compilers.FALLBACKS if is_idle and not named else ():
        yield from under(compiler)


def _called(repro: Repro, subject: Callee) -> Repro:
    script = source.append(repro.script, compilers.call(subject.code, subject))
    return repro.repaired(script, "try_call", f"Called {subject.name} with made-up inputs.")


def _last_result(script: str) -> str | None:
    """The code for the last thing that the script computes."""
    callables = {subject.code for subject in find_subjects(script)}
    for statement in reversed(list(top_level(script))):
        if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call | ast.BinOp | ast.Subscript):
            target = statement.targets[0]
            first = target.elts[0] if isinstance(target, ast.Tuple) and target.elts else target
            if isinstance(first, ast.Name):
                return None if first.id in callables else first.id
        elif isinstance(statement, ast.Expr):
            value = statement.value
            while isinstance(value, ast.Call) and source.dotted(value.func) in _NO_RESULT and value.args:
                value = value.args[-1]
            name = source.dotted(value.func) if isinstance(value, ast.Call) else None
            if isinstance(value, ast.BinOp) or (name is not None and name not in _NO_RESULT and "assert" not in name):
                return source.code_of(script, value)
    return None


def _requiring_grad(script: str) -> str:
    """If nothing asks for a gradient, the floating-point inputs must."""
    if "requires_grad" in script:
        return script
    outside = [statement for statement in top_level(script) if not isinstance(statement, source.Definition)]
    edits: list[tuple[ast.expr, str]] = []
    for call in (node for statement in outside for node in ast.walk(statement) if isinstance(node, ast.Call)):
        dtypes = [source.dotted(keyword.value) for keyword in call.keywords if keyword.arg == "dtype"]
        is_float = not any(word in dtype for dtype in dtypes for word in ("int", "long", "bool"))
        if source.qualified(script, call.func) in _FLOAT_FACTORIES and is_float:
            edits.append((call, f"{source.code_of(script, call)}.requires_grad_()"))
    return source.replace_expressions(script, edits)


def _add_backward(repro: Repro) -> Repro:
    if any(name.endswith((".backward", ".grad", "gradcheck")) for name, _ in source.calls(repro.script)):
        return repro
    script = _requiring_grad(repro.script)
    if not (result := _last_result(script)):
        return repro
    code = (
        f"last_result = {result}\n"
        "last_result = last_result[0] if isinstance(last_result, (list, tuple)) else last_result\n"
        "last_result.backward(torch.ones_like(last_result))"
    )
    return repro.repaired(source.append(script, code), "add_backward", "Ran the backward pass of its last result.")
