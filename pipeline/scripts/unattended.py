"""Lets a script run with nobody at the keyboard: no prompt waits, and its command line is complete."""

import ast
import shlex
from collections.abc import Iterator

from pipeline.scripts import source
from store.repros import Repro

_DEBUGGERS = ("breakpoint", "pdb.set_trace", "ipdb.set_trace", "IPython.embed")
_LONGEST_COMMAND = 400


def _perhaps_compiled(script: str) -> set[ast.AST]:
    if not any(word in script for word in ("compile", "jit", "dynamo", "export", "fx")):
        return set()
    functions = [node for node in source.nodes(script) if isinstance(node, ast.FunctionDef) and node.name != "main"]
    return {node for function in functions for node in ast.walk(function)}


def answer_prompts(repro: Repro) -> Repro:
    """The sandbox has no keyboard, so ``input()`` and a debugger would end the script before its bug."""
    script = repro.script
    if not any(word in script for word in ("input(", "breakpoint(", "set_trace(", "embed(")):
        return repro
    calls = list(source.calls(script))
    numbers = {call.args[0] for name, call in calls if name in ("int", "float") and call.args}
    is_builtin = not source.binds(script, "input")
    in_f_strings = {part.value for part in source.nodes(script) if isinstance(part, ast.FormattedValue)}
    compiled = _perhaps_compiled(script)
    edits: list[tuple[ast.expr, str]] = []
    for name, call in calls:
        if call in compiled:
            continue  # what a compiler makes of it may be the bug
        if name == "input" and is_builtin and len(call.args) <= 1:
            nothing = "str()" if call in in_f_strings else '""'
            edits.append((call, "1" if call in numbers else nothing))
        elif name in _DEBUGGERS:
            edits.append((call, "None"))
    changed = source.replace_expressions(script, edits)
    if source.syntax_error(changed):
        return repro
    return repro.repaired(changed, "answer_prompts", "Took out what waits for the keyboard.")


def _flags(option: ast.Call) -> list[str]:
    return [name.value for name in option.args if isinstance(name, ast.Constant) and isinstance(name.value, str)]


def _posted_arguments(text: str) -> Iterator[tuple[str, ...]]:
    """The arguments of each ``python file.py ...`` in the text."""
    for line in text.replace("`", "\n").split("\n"):
        command, found, rest = line.partition(".py ")
        if found and len(line) < _LONGEST_COMMAND and ("python" in command or "torchrun" in command):
            try:
                yield tuple(shlex.split(rest, comments=True))
            except ValueError:
                continue


def _required_arguments(option: ast.Call) -> list[str]:
    """The least that the parser accepts for one ``add_argument``."""
    settings = {keyword.arg: keyword.value for keyword in option.keywords}
    constants = {name: value.value for name, value in settings.items() if isinstance(value, ast.Constant)}
    flag = _flags(option)[-1]
    is_positional = not flag.startswith("-")
    if not (constants.get("required") or (is_positional and constants.get("nargs") not in ("?", "*"))):
        return []
    if str(constants.get("action")).startswith("store_"):
        return [flag]
    choices = getattr(settings.get("choices"), "elts", [])
    offered = [constants.get("default"), *(choice.value for choice in choices if isinstance(choice, ast.Constant))]
    plain = "cpu" if "device" in flag else "0" if "rank" in flag else "1"
    value = next((str(choice) for choice in offered if choice is not None), plain)
    return [value] if is_positional else [flag, value]


def supply_arguments(repro: Repro, text: str) -> Repro:
    """Gives argparse the command line that ``text`` shows, if it shows just one, or else only what is required."""
    script = repro.script
    if "add_argument" not in script:
        return repro
    options = [call for name, call in source.calls(script) if name.endswith(".add_argument") and _flags(call)]
    known = {flag for option in options for flag in _flags(option)}
    takes_words = any(not flag.startswith("-") for flag in known)

    def fits(words: tuple[str, ...]) -> bool:
        flags = {word.partition("=")[0] for word in words if word.startswith("-")}
        return flags <= known and (bool(flags) or takes_words)

    posted = set(filter(fits, _posted_arguments(text)))
    if len(posted) == 1:
        arguments, note = list(posted.pop()), "Gave it the command line that its author ran."
    else:
        arguments = [word for option in options for word in _required_arguments(option)]
        note = "Made up the arguments that it requires."
    if not arguments:
        return repro
    changed = source.prepend(script, f"import sys\n\nsys.argv[1:] = {arguments!r}\n")
    return repro.repaired(changed, "supply_arguments", note)
