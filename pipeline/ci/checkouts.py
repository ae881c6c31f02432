"""PyTorch checkouts: which release each serves, and where a test's template stands. Nothing here runs their code."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from packaging.version import InvalidVersion

from minimize import parsing
from pipeline.ci import names
from pipeline.ci.command import file_of
from pipeline.ci.names import Free, Template
from pipeline.ci.operators import Catalog
from pipeline.config import Config
from pipeline.environments.versions import series
from pipeline.errors import UserError
from store.ci import CiTest, SampleDatabase
from store.issues import digest

MACHINERY = "torch/testing/_internal"
_EXPANDERS = {"ops": SampleDatabase.OPERATORS, "modules": SampleDatabase.MODULES, "optims": SampleDatabase.OPTIMIZERS}
_CLASS = re.compile(r"^[ \t]*class (\w+)", re.MULTILINE)
_MOST_FILES = 8  # that are parsed for one name. A few class names, such as TestCommon, stand in several.


@dataclass(frozen=True)
class Checkout:
    root: Path
    series: tuple[int, int]
    digest: str  # changes with any test, or any part of the test machinery

    def read(self, file: str) -> str:
        """With its own line ends, so that a patch fits it."""
        return (self.root / file).read_bytes().decode("utf-8", "replace")

    def has(self, file: str) -> bool:
        return (self.root / file).is_file()

    def files(self) -> list[str]:
        return [str(path.relative_to(self.root)) for path in _files(self.root)]


def _files(root: Path) -> list[Path]:
    """Sources, expected outputs, and the files by whose names tests are marked as failing."""
    patterns = ("test/**/*.py", "test/expect/*", "test/*_expected_failures/*", "test/*_skips/*", f"{MACHINERY}/**/*.py")
    return sorted({path for pattern in patterns for path in root.glob(pattern) if path.is_file()})


def open_checkout(folder: str | Path) -> Checkout:
    root = Path(folder).expanduser().resolve()
    if not (root / "test").is_dir() or not (root / "version.txt").is_file():
        raise UserError(f"{folder} is not a PyTorch checkout: it needs a test folder and a version.txt.")
    try:
        release = series((root / "version.txt").read_text("utf-8-sig", "replace").strip())
    except InvalidVersion as error:
        raise UserError(f"{root / 'version.txt'} does not hold a version, such as 2.8.0a0.") from error
    stamps = [(str(path), (status := path.stat()).st_size, status.st_mtime_ns) for path in _files(root)]
    return Checkout(root, release, digest(release, stamps))


def configured(config: Config) -> list[Checkout]:
    return [open_checkout(folder) for folder in config.ci.checkouts]


@lru_cache(maxsize=8)
def _class_index(checkout: Checkout) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for file in checkout.files():
        for name in set(_CLASS.findall(checkout.read(file))) if file.endswith(".py") else ():
            index.setdefault(name, []).append(file)
    return index


def parse(source: str) -> ast.Module:
    """An empty module for a file that this Python cannot read."""
    try:
        return parsing.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def called(node: ast.AST) -> str:
    """The last name in ``a.b``, ``b`` or ``a.b(...)``."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _parts(decorator: ast.expr) -> list[SampleDatabase | Free | str]:
    name = called(decorator)
    if not isinstance(decorator, ast.Call):
        return []
    if name in _EXPANDERS or name.endswith("_ops"):  # files make their own with functools.partial(ops, ...)
        return [_EXPANDERS.get(name, SampleDatabase.OPERATORS)]
    first = decorator.args[0] if decorator.args else None
    if "parametrize" not in name or not isinstance(first, ast.Constant) or not isinstance(first.value, str):
        return []
    arguments = [part.strip() for part in first.value.split(",") if part.strip()]
    renamed = len(decorator.args) > 2 or any(
        isinstance(node, ast.keyword) and node.arg in ("name", "name_fn") for node in ast.walk(decorator)
    )
    return [Free(", ".join(arguments))] if renamed else list(arguments)


@dataclass(frozen=True)
class _Class:
    name: str
    bases: tuple[str, ...]
    templates: tuple[Template, ...]


@lru_cache(maxsize=256)
def _classes(checkout: Checkout, file: str) -> list[_Class]:
    def templates(owner: ast.ClassDef) -> Iterator[Template]:
        for node in ast.walk(owner):  # some stand under an `if`
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                parts = tuple(part for decorator in node.decorator_list for part in _parts(decorator))
                yield Template(owner.name, node.name, file, node.lineno, parts)

    found = [node for node in ast.walk(parse(checkout.read(file))) if isinstance(node, ast.ClassDef)]
    return [_Class(node.name, tuple(map(called, node.bases)), tuple(templates(node))) for node in found]


def _inherited(checkout: Checkout, file: str, name: str, seen: frozenset[str] = frozenset()) -> list[Template]:
    """The templates of the class that ``file`` knows as ``name``, and of its bases."""
    homes = _class_index(checkout).get(name, [])
    home = file if file in homes else homes[0] if len(homes) == 1 else None
    if home is None or name in seen or name == "TestCase":
        return []
    found = [environment for environment in _classes(checkout, home) if environment.name == name]
    bases = [base for definition in found for base in definition.bases]
    own = [template for definition in found for template in definition.templates]
    return own + [template for base in bases for template in _inherited(checkout, home, base, seen | {name})]


def _likely_files(checkout: Checkout, test: CiTest, owners: Sequence[str]) -> list[str]:
    stated = [file for file in (test.file, file_of(test)) if file and checkout.has(file)]
    if owners:
        others = [file for owner in reversed(owners) for file in _class_index(checkout).get(owner, [])]
    elif stated:
        others = []
    else:
        wanted = f"def {test.template_method}("
        others = [file for file in checkout.files() if file.endswith(".py") and wanted in checkout.read(file)]
    return list(dict.fromkeys(file for file in (*stated, *others) if file.startswith("test/")))[:_MOST_FILES]


def locate(checkout: Checkout, test: CiTest, catalog: Catalog) -> CiTest | None:
    """``test`` as the checkout's source reads it, with its file. None if no file could hold it."""
    owners = names.template_classes(test)
    guessed = names.split(test, catalog)
    files = _likely_files(checkout, guessed, owners)
    for file in files:
        classes = owners or [environment.name for environment in _classes(checkout, file)]
        templates = [template for owner in classes for template in _inherited(checkout, file, owner)]
        if (reading := names.split(test, catalog, templates)).template_at:
            return replace(reading, file=file)
    # Tests are also made with setattr, and only importing the file shows those.
    return replace(guessed, file=files[0]) if files else None
