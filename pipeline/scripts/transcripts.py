"""Turns what was typed at a Python or IPython prompt into a script, and keeps each input paired with its output."""

import ast
import re
import textwrap
from dataclasses import dataclass, field

from pipeline.scripts import source

Transcript = tuple[tuple[str, str], ...]  # each statement as it stands in the script, and what was pasted after it

_PROMPT = re.compile(r"\s{0,12}(?:>>> ?|In ?\[\d*\]: ?)(.*)")
_CONTINUATION = re.compile(r"\s{0,12}\.\.\.:?(?: (.*))?$")
_MOST_LINES_OF_AN_INPUT = 50
_CARRY_ON = 'except Exception as raised:\n    print(f"{type(raised).__name__}: {raised}")'
_MAGICS_THAT_RUN = ("%time", "%timeit", "%prun", "%memit")
_MAGICS_TO_DROP = ("%matplotlib", "%load_ext", "%autoreload", "%pip", "%conda", "%cd", "%debug", "%pdb", "%reset")


@dataclass
class _Input:
    code: list[str]
    output: list[str] = field(default_factory=list)

    def takes_unmarked(self, line: str) -> bool:
        """Whether an indented line without dots goes on with this input."""
        is_open = self.code[-1].rstrip().endswith((":", ",", "(", "["))
        return line.startswith((" ", "\t")) and is_open and len(self.code) < _MOST_LINES_OF_AN_INPUT

    @property
    def raised(self) -> bool:
        heads = (line.strip().partition(":")[0] for line in self.output)
        return any(
            "Traceback (most" in head or (head.endswith(("Error", "Exception")) and " " not in head) for head in heads
        )


def has_prompts(text: str) -> bool:
    return any(_PROMPT.match(line) for line in text.split("\n"))


def without_magic(line: str) -> str:
    """The Python that a notebook's line stands for: ``%time f()`` runs ``f()``. Any other line stays."""
    code = line.lstrip()
    indent = line[: len(line) - len(code)]
    magic, _, rest = code.partition(" ")
    if magic in _MAGICS_THAT_RUN:
        words = rest.strip().split(" ")
        while words and (words[0].startswith("-") or words[0].isdigit()):  # options, such as -n 10
            words.pop(0)
        return indent + " ".join(words)
    if magic == "%env" and rest.strip():
        name, _, value = rest.strip().replace("=", " ", 1).partition(" ")
        return f"{indent}os.environ[{name!r}] = {value.strip()!r}" if value else ""
    if indent and (magic in _MAGICS_TO_DROP or (magic.startswith("!") and magic[1:2].isalpha())):
        return f"{indent}pass"
    return line


def _inputs(text: str) -> list[_Input]:
    lines = text.split("\n")
    first = next(index for index, line in enumerate(lines) if _PROMPT.match(line))
    inputs = [_Input(["\n".join(lines[:first])])]  # code before the first prompt, or the interpreter's banner
    for line in lines[first:]:
        current = inputs[-1]
        if prompt := _PROMPT.match(line):
            inputs.append(_Input([prompt[1]]))
        elif not current.output and (more := _CONTINUATION.match(line)):
            current.code.append(more[1] or "")
        elif not current.output and current.takes_unmarked(line):
            current.code.append(line)
        elif line.strip():
            is_marked = line.lstrip().startswith("Out[")
            current.output.append(line.partition("]:")[2].removeprefix(" ") if is_marked else line)
    return inputs[1:] if source.syntax_error(inputs[0].code[0]) else inputs


def _echoed(code: str) -> str:
    """A prompt shows the value of a last expression, and a script must print it."""
    body = source.tree(code).body
    if not body or not isinstance(body[-1], ast.Expr) or source.code_of(code, body[-1]).startswith("print("):
        return code
    value = body[-1].value
    shown = ast.unparse(value) if isinstance(value, ast.Tuple) else source.code_of(code, value)
    echo = f"print(repr({shown}))"
    return echo if len(body) == 1 else source.replace_expressions(code, [(value, echo)])


def _survived(code: str) -> tuple[str, str]:
    """The code in a ``try``, as the prompt went on after its error, and its last statement as it then stands."""
    spans_lines = any(isinstance(node, ast.Constant) and node.end_lineno != node.lineno for node in source.nodes(code))
    plain = ast.unparse(source.tree(code)) if spans_lines else code  # indenting would change such a string
    wrapped = f"try:\n{textwrap.indent(plain.rstrip(), '    ')}\n{_CARRY_ON}"
    for statement in source.tree(wrapped).body:
        if isinstance(statement, ast.Try):
            return wrapped, source.code_of(wrapped, statement.body[-1])
    return code, code


def read(text: str) -> tuple[list[str], list[str], Transcript]:
    """The script's lines, the pasted output's lines, and their pairs. ``text`` must have a prompt."""
    inputs = _inputs(text)
    codes = ["\n".join(map(without_magic, typed.code)) for typed in inputs]
    last = next((index for index in reversed(range(len(codes))) if source.tree(codes[index]).body), 0)
    script: list[str] = []
    pasted: list[str] = []
    pairs = []
    for index, (typed, code) in enumerate(zip(inputs, codes, strict=True)):
        if source.syntax_error(code) and (typed.raised or code.rstrip().endswith("?")):
            continue  # a typing mistake, or a call for help: it did nothing at the prompt either
        is_timed = code != "\n".join(typed.code)
        output = [] if is_timed and not typed.raised else typed.output
        code = _echoed(code) if output else code
        if body := source.tree(code).body:
            statement = source.code_of(code, body[-1])
            if typed.raised and index < last:
                code, statement = _survived(code)
            pairs.append((statement, "\n".join(output)))
        script.append(code)
        pasted += output
    return script, pasted, tuple(pairs)
