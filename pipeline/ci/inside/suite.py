"""Runs chosen tests of a checkout, perhaps after others, or asks run_test.py for the files of a shard.

The first failure among the chosen tests is raised at the end, so that the run has its exception chain.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import unittest
from typing import Any, Callable, Iterator

_MACHINERY = "torch.testing._internal."
_SHADOWING = ("torch", "torchgen", "functorch")  # the environment's own must be the ones that are imported
_MOST_NAMES = 10
# run_test.py exits at once unless these are installed, though a dry run loads none of them.
_PLUGINS = ("pytest-rerunfailures", "pytest-flakefinder", "pytest-xdist", "pytest-shard")


def _mirror(request: dict[str, Any]) -> str:
    """A checkout that tests can write to, with the requested edits. The real one is read-only."""
    source, mirror = request["root"], os.path.abspath("pytorch")

    def copy_or_link(path: str, target: str) -> None:
        shutil.copyfile(path, target) if path.endswith(".py") else os.symlink(path, target)

    shutil.copytree(f"{source}/test", f"{mirror}/test", symlinks=True, copy_function=copy_or_link)
    for name in set(request["folders"]) - {"test", *_SHADOWING}:
        os.symlink(f"{source}/{name}", f"{mirror}/{name}")
    for file, edits in request["edits"].items():
        target = f"{mirror}/{file}"
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(target)
        if edits is not None:
            with open(f"{source}/{file}", "rb") as original, open(target, "wb") as edited:
                lines = original.read().splitlines(keepends=True)
                for start, stop, text in reversed(edits):
                    lines[start:stop] = [text.encode()]
                edited.writelines(lines)
    return mirror


class _Machinery:
    """Takes OpInfo entries and the like from the checkout, where they differ from the installed ones."""

    def __init__(self, roots: list[str]) -> None:
        self.roots = roots

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name.startswith(_MACHINERY) else None
        files = [os.path.join(root, *name.split(".")) + ".py" for root in self.roots]
        file = next(filter(os.path.exists, files), None)
        if spec and file:
            with open(file, "rb") as ours, open(spec.origin, "rb") as installed:
                if ours.read() != installed.read():
                    spec.loader = importlib.machinery.SourceFileLoader(name, file)
        return spec


def _collect(mirror: str, file: str) -> list[unittest.TestCase]:
    """In the order in which pytest, and so CI, runs them: classes as defined, and methods by name."""
    path, name = f"{mirror}/{file}", os.path.basename(file)[:-3]
    sys.path[:0] = [os.path.dirname(path), f"{mirror}/test"]
    sys.argv = [path]
    sys.modules["__main__"].__file__ = path  # torch finds the lists of expected failures by this, and spawn its code
    os.chdir(f"{mirror}/test")
    machinery = importlib.import_module(_MACHINERY + "common_utils")
    getattr(machinery, "parse_cmd_line_args", lambda: None)()
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    owners = [var for var in vars(module).values() if isinstance(var, type) and issubclass(var, unittest.TestCase)]
    names = unittest.TestLoader().getTestCaseNames
    return [owner(method) for owner in dict.fromkeys(owners) for method in names(owner)]


def _id(test: unittest.TestCase) -> str:
    return f"{type(test).__name__}.{test._testMethodName}"


def _choose(tests: list[unittest.TestCase], request: dict[str, Any]) -> list[unittest.TestCase]:
    """Those that the first pattern with any match selects."""

    def inherits(test: unittest.TestCase) -> bool:
        return not request["base"] or any(base.__name__ == request["base"] for base in type(test).__mro__)

    matching = (
        [test for test in tests if re.fullmatch(pattern, _id(test)) and inherits(test)]
        for pattern in request["patterns"]
    )
    return next(filter(None, matching), [])


def _within(tests: list[unittest.TestCase], ranges: list[list[int]] | None) -> list[unittest.TestCase]:
    return tests if ranges is None else [test for start, stop in ranges for test in tests[start:stop]]


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """A whole file's output would pass the limit, and bury that of the test in question."""
    kept = [os.dup(1), os.dup(2)]
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept[0], 1)
        os.dup2(kept[1], 2)


def _run_other_file(mirror: str, file: str, ranges: list[list[int]] | None) -> list[Any]:
    """In a process of its own, as in CI. Returns how many tests it has, and the names of the first that ran."""
    report = f"{mirror}/other.json"
    with open(report, "w") as empty:
        json.dump([0, []], empty)
    child = os.fork()
    if child == 0:
        try:
            with _silence():
                tests = _collect(mirror, file)
                chosen = _within(tests, ranges)
                with open(report, "w") as written:
                    json.dump([len(tests), [f"{file}::{_id(case)}" for case in chosen[:_MOST_NAMES]]], written)
                unittest.TestSuite(chosen).run(unittest.TestResult())
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    with open(report) as read:
        return list(json.load(read))


class _Result(unittest.TestResult):
    """A letter for each chosen test: passed, failed, skipped, x if it failed as expected, u if it did not."""

    def __init__(self, chosen: list[unittest.TestCase], on_start: Callable[[], None]) -> None:
        super().__init__()
        self.letters = dict.fromkeys(map(_id, chosen), "-")
        self.on_start = on_start
        self.error: BaseException | None = None
        self.reason = ""

    def _note(self, test: Any, letter: str, raised: Any = None, reason: str = "") -> None:
        test = getattr(test, "test_case", test)  # of a subtest
        if isinstance(test, unittest.TestCase):
            concerned = [_id(test)] if _id(test) in self.letters else []
        else:  # setUpClass or setUpModule
            step, _, owner = str(test).rstrip(")").partition(" (")
            prefix = owner.rpartition(".")[2] + "." if step == "setUpClass" else ""
            concerned = [test_id for test_id in self.letters if step.startswith("setUp") and test_id.startswith(prefix)]
        for test_id in concerned:
            self.letters[test_id] = "f" if self.letters[test_id] == "f" else letter
            self.reason = self.reason or reason
            if raised and not self.error:
                self.error = raised[1].with_traceback(raised[2])

    def startTest(self, test: Any) -> None:
        super().startTest(test)
        if _id(test) in self.letters:
            self.on_start()

    def addSuccess(self, test: Any) -> None:
        self._note(test, "p")

    def addError(self, test: Any, err: Any) -> None:
        self._note(test, "f", err)

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self._note(test, "f", err)

    def addSkip(self, test: Any, reason: Any) -> None:
        self._note(test, "s", reason=str(reason))

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self._note(test, "x", err)

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._note(test, "u")


def _machine() -> dict[str, Any]:
    torch = sys.modules["torch"]
    return {"cuda": torch.version.cuda, "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None}


def _test(mirror: str, request: dict[str, Any], answer: Callable[[Any], None]) -> BaseException | None:
    before = dict(request["before"])
    counts, names = {}, []
    for file in [earlier for earlier in before if earlier != request["file"]]:
        counts[file], ran = _run_other_file(mirror, file, before[file])
        names += ran
    try:
        tests = _collect(mirror, request["file"])
    except (unittest.SkipTest, SystemExit) as stop:  # as files do that need a GPU
        answer({"letters": "s", "reason": f"its file stops on import: {stop}"})
        return None
    chosen = _choose(tests, request)
    earlier = tests[: tests.index(chosen[0])] if chosen else []
    counts[request["file"]] = len(earlier)
    earlier = _within(earlier, before.get(request["file"], []))
    names += map(_id, earlier[:_MOST_NAMES])
    facts = {"counts": counts, "before": names[:_MOST_NAMES]}
    with contextlib.ExitStack() as silence:

        def on_start() -> None:
            silence.close()
            answer({**facts, "running": True})

        silence.enter_context(_silence())
        result = _Result(chosen, on_start)
        unittest.TestSuite(earlier + chosen).run(result)
    answer({**facts, **_machine(), "letters": "".join(result.letters.values()), "reason": result.reason[:300]})
    return result.error


def _list_shard(mirror: str, shard: list[int]) -> int:
    """Returns the exit code of run_test.py. For each plugin it finds a record of installation, with no code."""
    records = os.path.abspath("plugins")
    for plugin in _PLUGINS:
        folder = f"{records}/{plugin.replace('-', '_')}-0.dist-info"
        os.makedirs(folder)
        with open(f"{folder}/METADATA", "w") as metadata:
            metadata.write(f"Metadata-Version: 2.1\nName: {plugin}\nVersion: 0\n")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), records)))
    command = [sys.executable, "test/run_test.py", "--dry-run", "--shard", *map(str, shard)]
    return subprocess.run(command, cwd=mirror, stderr=subprocess.STDOUT, check=False).returncode


def main(request: dict[str, Any], answer: Callable[[Any], None]) -> None:
    mirror, arguments = _mirror(request), sys.argv
    os.environ.update(request["variables"])
    if request["shard"]:
        sys.exit(_list_shard(mirror, request["shard"]))
    if request["machinery"]:
        sys.meta_path.insert(0, _Machinery([mirror, request["root"]]))
    try:
        error = _test(mirror, request, answer)
    finally:
        sys.argv = arguments
    if error:
        raise error
