"""The review that every script gets before it runs.

It is not the defence, which is the sandbox. It keeps scripts that reach for the outside from running
unseen, and tells the maintainer which lines to read. Each rule is a function in `_RULES`.
"""

import ast
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pipeline.scripts import source
from store.findings import Flag

_NETWORK = "socket ssl requests urllib urllib3 http httpx aiohttp ftplib smtplib telnetlib xmlrpc paramiko websocket \
    websockets boto3 wget gdown wandb webbrowser socketserver"
_MODULES = {
    **dict.fromkeys(_NETWORK.split(), ("network", "reaches the network")),
    **dict.fromkeys(("pip", "ensurepip", "conda"), ("install", "installs packages")),
    **dict.fromkeys(("ctypes", "cffi"), ("execution", "calls native code")),
    **dict.fromkeys(("pty", "pexpect", "sh", "runpy"), ("execution", "runs other programs")),
}
_NAMES = [
    (r"(os|posix)\.(system|popen|exec[lv]\w*|spawn[lv]\w*|posix_spawnp?)|subprocess\.(run|call|check_\w+|Popen|get\w+)"
     r"|asyncio\.create_subprocess_\w+|get_ipython", "execution", "runs a shell command"),
    (r"(builtins\.)?(eval|exec|compile|__import__)", "execution", "runs text as code"),
    (r"torch\.utils\.cpp_extension\.load(_inline)?|torch\.(ops|classes)\.load_library",
     "execution", "loads native code"),
    (r"asyncio\.(open_connection|start_server)", "network", "reaches the network"),
    (r"torch\.hub\.\w+|.*\.(from_pretrained|load_url)|(.*\.)?(load_dataset|hf_hub_download|snapshot_download)"
     r"|transformers\.pipeline", "download", "downloads files"),
    (r"base64\.\w*decode\w*|binascii\.(a2b\w+|unhexlify)|codecs\.decode|(zlib|bz2|lzma|gzip)\.decompress"
     r"|(bytes|bytearray)\.fromhex|marshal\.loads?", "obfuscation", "decodes hidden text"),
    (r"__builtins__|.*\.(__builtins__|__subclasses__)", "obfuscation", "reaches functions without naming them"),
    (r"(pathlib\.)?Path\.home|.*\.expanduser", "files", "looks for the home folder"),
]  # fmt: skip
_NAME_RULES = [(re.compile(pattern), rule, reason) for pattern, rule, reason in _NAMES]
_POWERFUL = ("os", "posix", "subprocess", "builtins", "importlib", "shutil")
_LOADS = re.compile(
    r"(torch|torch\.jit|torch\.export|numpy|joblib|pickle|dill|cloudpickle)\.(loads?|Unpickler)|.*\.read_pickle"
)
_SAVES = re.compile(r"(.*\.)?(save|savez|dumps?|save_to_buffer|to_pickle)")
_HOST_VARIABLE = re.compile(
    r"LD_\w+|DYLD_\w+|PATH|HOME|SHELL|ENV|BASH_ENV|IFS|CC|CXX|PYTHON(PATH|HOME|STARTUP|USERBASE)|\w*_PROXY|SSH_\w+"
    r"|GIT_\w+"
    r"|PIP_\w+|CONDA_\w+|XDG_\w+|AWS_\w+|\w*(TOKEN|SECRET|PASSWORD)",
    re.IGNORECASE,
)
_OUTSIDE_PATH = re.compile(r"(/[\w.]|~[\w]*/|~$|\.\.(/|$)|[A-Za-z]:[\\/])")
_SCRATCH = ("/tmp", "/dev/shm", "/dev/null", "/dev/stdout", "/dev/stderr", "/proc/self")
_LOCAL_URL = re.compile(r"\w+://(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])?(:\d*)?(/|$)")

Found = Iterator[tuple[ast.AST, str, str]]


def is_host_variable(name: str) -> bool:
    return bool(_HOST_VARIABLE.fullmatch(name))


def _text(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


@dataclass(frozen=True)
class _Script:
    text: str

    @cached_property
    def nodes(self) -> tuple[ast.AST, ...]:
        return source.nodes(self.text)

    @cached_property
    def calls(self) -> list[tuple[str, ast.Call]]:
        return [(self.name(node.func), node) for node in self.nodes if isinstance(node, ast.Call)]

    @cached_property
    def values(self) -> dict[str, ast.expr]:
        """What each plain name was last assigned."""
        assignments = (node for node in self.nodes if isinstance(node, ast.Assign))
        return {node.targets[0].id: node.value for node in assignments if isinstance(node.targets[0], ast.Name)}

    def name(self, node: ast.AST) -> str:
        """The qualified name, also through an alias such as ``o = os``."""
        first, dot, rest = source.qualified(self.text, node).partition(".")
        alias = source.qualified(self.text, self.values[first]) if first in self.values else ""
        return (alias if alias.split(".")[0] in _POWERFUL else first) + dot + rest


def _imports(script: _Script) -> Found:
    for node in script.nodes:
        if isinstance(node, source.Import):
            modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [name.name for name in node.names]
            for module in modules:
                if found := _MODULES.get(module.split(".")[0]):
                    yield node, found[0], f"{module} {found[1]}"
                elif module in _POWERFUL and node.names[0].name == "*":
                    yield node, "obfuscation", f"imports all of {module} without naming it"


def _launches_torchrun(call: ast.Call, script: _Script) -> bool:
    command = call.args[0] if call.args else None
    command = script.values.get(command.id) if isinstance(command, ast.Name) else command
    if isinstance(command, ast.List | ast.Tuple):
        words = [
            _text(element) or ("python" if script.name(element) == "sys.executable" else "x")
            for element in command.elts
        ]
    elif isinstance(command, ast.JoinedStr):
        plain = all(
            script.name(value.value) == "__file__" for value in command.values if isinstance(value, ast.FormattedValue)
        )
        words = ["".join(_text(value) or "x" for value in command.values)] if plain else []
    else:
        words = [_text(command) or ""]
    line = " ".join(words)
    launcher = re.fullmatch(r"(torchrun|python3? -m torch\.distributed\.(run|launch))( [\w./:=, -]*)?", line)
    return bool(launcher) and not re.search(r"no.python", line)


def _flags(script: _Script) -> Iterator[ast.expr]:
    """Each use of a parameter named `compile`, which is a common flag and hides the builtin."""
    for function in (node for node in script.nodes if isinstance(node, ast.FunctionDef)):
        if any(argument.arg == "compile" for argument in (*function.args.args, *function.args.kwonlyargs)):
            inside = [node for statement in function.body for node in ast.walk(statement)]
            if not any(isinstance(node, ast.Global | ast.ClassDef) for node in inside):  # these can reach past it
                yield from (node for node in inside if isinstance(node, ast.Name) and node.id == "compile")


def _names(script: _Script) -> Found:
    allowed = {call.func for _, call in script.calls if call.args and _launches_torchrun(call, script)}
    allowed |= set(_flags(script))
    own = source.shadowed_builtins(script.text)
    for node in script.nodes:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load) and node not in allowed:
            name = script.name(node)
            for pattern, rule, reason in _NAME_RULES:
                if pattern.fullmatch(name) and name not in own:
                    yield node, rule, f"{name.lstrip('.')} {reason}"


def _indirect_calls(script: _Script) -> Found:
    characters = [call for name, call in script.calls if name == "chr"]
    if len(characters) > 2 or any(n == "map" and c.args and script.name(c.args[0]) == "chr" for n, c in script.calls):
        yield (characters or [script.calls[0][1]])[0], "obfuscation", "spells a string out in character codes"
    for name, call in script.calls:
        first = call.args[0] if call.args else None
        if name in ("getattr", "vars") and first and script.name(first) in _POWERFUL:
            yield call, "obfuscation", f"reaches into {script.name(first)} by a string"
        elif name.endswith(".join") and isinstance(first, ast.GeneratorExp | ast.ListComp) and characters:
            yield call, "obfuscation", "spells a string out in character codes"
        elif name == "importlib.import_module" and not (_text(first) or "").startswith("torch"):
            yield call, "obfuscation", "imports a module by a string"
    for node in script.nodes:
        if (
            isinstance(node, ast.Subscript)
            and _text(node.value)
            and isinstance(node.slice, ast.Slice)
            and node.slice.step
        ):
            yield node, "obfuscation", "scrambles a string"
        elif (
            isinstance(node, ast.Subscript)
            and script.name(node.value) == "sys.modules"
            and _text(node.slice) in _POWERFUL
        ):
            yield node, "obfuscation", f"reaches {_text(node.slice)} without importing it"


def _downloads(script: _Script) -> Found:
    for name, call in script.calls:
        for keyword in call.keywords:
            on = isinstance(keyword.value, ast.Constant) and keyword.value.value is True
            weights = _text(keyword.value) or "_Weights." in source.dotted(keyword.value)
            if (keyword.arg in ("download", "pretrained") and on) or (keyword.arg == "weights" and weights):
                yield call, "download", f"{name} downloads files with {keyword.arg}"


def _loads(script: _Script) -> Found:
    """Loading is fine when the script saved the same thing itself."""
    saves = [call for name, call in script.calls if _SAVES.fullmatch(name)]

    def places(node: ast.AST, depth: int = 2) -> set[str]:
        found = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)} - {
            "torch",
            "io",
            "os",
            "open",
            "str",
        }
        texts = {text for part in ast.walk(node) if (text := _text(part)) and not re.fullmatch("[rwb+]+", text)}
        values = [script.values[name] for name in found if depth and name in script.values]
        made = {"saved"} if any(part in saves for part in ast.walk(node)) else set()
        return found.union(texts, made, *(places(value, depth - 1) for value in values))

    loads = [(name, call) for name, call in script.calls if _LOADS.fullmatch(name)]
    targets = [(call.args[1:2] or call.args[:1], call.keywords) for call in saves] if loads else []
    saved = {"saved"}.union(*(places(part) for args, keywords in targets for part in (*args, *keywords)))
    saved |= {text for name, call in script.calls if name.startswith("numpy.save") for text in places(call)}
    for name, call in loads:
        if not any(places(part) & saved for part in [*call.args, *call.keywords][:1]):
            yield call, "load", f"{name} loads a file that the script did not make, and a pickle can run code"


def _strings(script: _Script) -> Found:
    shown = {node for name, call in script.calls if name == "print" for node in call.args}
    shown |= {node.value for node in script.nodes if isinstance(node, ast.Expr)}  # docstrings
    tails = {node.right for node in script.nodes if isinstance(node, ast.BinOp) and not _text(node.left)}
    tails |= {value for node in script.nodes if isinstance(node, ast.JoinedStr) for value in node.values[1:]}
    handled = {
        node for name, call in script.calls if name.startswith(("os.", "shutil.", "pathlib.")) for node in call.args
    }
    for node in script.nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes) and node not in shown:
            text = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
            path = posixpath.normpath(text.removeprefix("file://")) if text else ""
            outside = _OUTSIDE_PATH.match(path) or (path == "/" and node in handled)
            if (
                outside
                and (node not in tails or ".." in text)
                and not f"{path}/".startswith(tuple(f"{s}/" for s in _SCRATCH))
            ):
                yield node, "files", f"{text[:60]!r} is outside the temporary folder"
            elif re.match(r"(https?|ftp|s3|gs|hdfs|tcp)://", text) and not _LOCAL_URL.match(text):
                yield node, "network", f"{text[:60]!r} is on the network"
            elif re.search(r"\b(pip3?|conda|apt|apt-get|mamba) install\b", text):
                yield node, "install", "installs packages"
            elif re.fullmatch(r"[A-Za-z0-9+/=_-]{120,}", text) and len(set(text)) > 12:
                yield node, "obfuscation", "holds a long encoded string"


def _variables(script: _Script) -> Found:
    names: list[ast.AST] = []
    for node in script.nodes:
        if (
            isinstance(node, ast.Subscript)
            and isinstance(node.ctx, ast.Store)
            and script.name(node.value) == "os.environ"
        ):
            names.append(node.slice)
    for name, call in script.calls:
        if name in ("os.putenv", "os.environ.setdefault"):
            names += call.args[:1]
        elif name == "os.environ.update":
            names += [ast.copy_location(ast.Constant(keyword.arg), call) for keyword in call.keywords]
            for given in (
                script.values.get(node.id, node) if isinstance(node, ast.Name) else node for node in call.args
            ):
                names += [key or given for key in given.keys] if isinstance(given, ast.Dict) else [given]
    for node in names:
        variable = _text(node)
        if variable is None or is_host_variable(variable):
            yield (
                node,
                "variables",
                f"sets {variable or 'a variable whose name is computed'}, which could affect the host",
            )


def _written_modules(script: _Script) -> Found:
    """Code that the script writes to a file is reviewed as its own is."""
    for name, call in script.calls:
        target = [text for node in ast.walk(call) if (text := _text(node)) and re.fullmatch(r"\S+\.(py|pth|so)", text)]
        writes = name == "open" and any((_text(node) or "").startswith(("w", "a")) for node in call.args[1:])
        if name.endswith(".write_text") and target and (code := _text(call.args[0] if call.args else None)) is not None:
            for flag in review(code) if target[0].endswith(".py") else ():
                yield call, flag.rule, f"{target[0]}, line {flag.line}: {flag.reason}"
        elif (writes or name.endswith((".write_text", ".write_bytes"))) and any(
            t.endswith((".py", ".so")) for t in target
        ):
            yield call, "execution", f"writes code to {target[0]}"


_RULES: tuple[Callable[[_Script], Found], ...] = (
    _imports, _names, _indirect_calls, _downloads, _loads, _strings, _variables, _written_modules,
)  # fmt: skip


def _hidden_text(script: str) -> Iterator[Flag]:
    """Ways in which the interpreter would read something else than a reader sees."""
    for number, line in enumerate(script.split("\n"), 1):
        coding = re.match(r"\s*#.*coding[:=]\s*([-\w.]+)", line[:200]) if number <= 2 else None
        if coding and not re.fullmatch(r"utf-?_?8|ascii|latin-?1", coding[1], re.IGNORECASE):
            yield Flag(number, "obfuscation", f"declares the encoding {coding[1]}")
        elif re.search("[\u202a-\u202e\u2066-\u2069]", line):
            yield Flag(number, "obfuscation", "has characters that reorder the line")
        elif re.search(r"(?<!b)[\"'](\\x[2-7][0-9a-fA-F]){4}", line):
            yield Flag(number, "obfuscation", "spells a string out in escapes")


def review(script: str) -> tuple[Flag, ...]:
    """What a maintainer should read before ``script`` runs, by line. Empty if there is nothing."""
    if error := source.syntax_error(script):
        return (Flag(error.lineno or 0, "syntax", f"cannot be reviewed: {error.msg}"),)
    parsed = _Script(script)
    flags = {
        Flag(getattr(node, "lineno", 0), rule, reason) for finder in _RULES for node, rule, reason in finder(parsed)
    }
    return tuple(sorted({*flags, *_hidden_text(script)}, key=lambda flag: (flag.line, flag.reason)))
