"""Finds the tests that a text names as failing: in titles, logs, commands, Dr. CI summaries and HUD links."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from urllib.parse import parse_qs, unquote

from pipeline.ci import ci_jobs
from pipeline.ci.names import DEVICES
from pipeline.ci.parameters import DTYPE
from pipeline.text.cues import Cue
from pipeline.textfiles import printable, tidy
from store.ci import CiJob, CiTest

# A parameter's value can put nearly anything into a name: tensor-wise, CPUOffload(offload_params=False), "A, B".
_PIECE = r"[\w=+-]|[.:](?=\w)|\((?=[^()]*[=,])[\w=,. -]{1,80}\)"
_NAME = rf"test(?:{_PIECE}){{1,400}}+"
_SPACED_NAME = rf"test(?:{_PIECE}|, (?!test)(?=\w)){{1,400}}+"
_CLASS = r"_?[A-Z]\w{0,200}+"
_FILE = r"(?<![\w./\\-])[\w./\\-]{1,300}\.py"

_UNITTEST = re.compile(rf"(?<![\w.-])({_SPACED_NAME}) {{0,4}}\(((?:\w{{1,80}}\.){{0,12}}?)({_CLASS})(?:\.\1)?\)")
_NODE = re.compile(rf"({_FILE})::(?:({_CLASS})::)?({_NAME})")
_DOTTED = re.compile(rf"(?<!\w)({_CLASS})(?:\.|::)({_NAME})(?!\()")
_COMMAND = re.compile(rf"\b(?:python[\d.]*|pytest)\s(.{{0,100}}?)({_FILE})(\s.*)")
_KEYWORD = re.compile(rf"\s-k[ =]?['\"]?(?:({_CLASS})(?:\.| and ))?({_NAME})")
_LINK = re.compile(r"https?://(?:hud\.pytorch\.org|(?:www\.)?torch-ci\.com)/(\S{1,1500})")
_GENERATED = re.compile(rf"(?<![\w./-])test\w{{1,400}}_(?:{'|'.join(DEVICES)})(?:_{DTYPE})*(?![\w/]|\.py)")

_DID_NOT_FAIL = Cue(
    "a runner's word for a test that did not fail",
    r"\b(PASSED|SKIPPED|XFAIL)\b|\.\.\. (ok|skip|expected failure)",
    matches=("test_fold.py::test_pad PASSED", "test_pad (__main__.TestFold) ... ok"),
    misses=("test_pad (__main__.TestFold) ... FAIL",),
    verbatim=True,
)
_FILE_PATH = Cue(
    "the line of a DISABLED issue that gives the test's file",
    rf"Test file path: `?({_FILE})",
    matches=("Test file path: `nn/test_fold.py`",),
    misses=("Test file path: unknown",),
    verbatim=True,
)
_FRAME = Cue(
    "a frame inside a test",
    r'File "([^"]{1,400}\.py)", line \d+, in (test\w+)',
    matches=('File "test/test_fold.py", line 8, in test_pad',),
    misses=('File "test/test_fold.py", line 8, in setUp',),
    verbatim=True,
)
_LONGEST_LINE = 2000
_LINES_TO_A_JOB = 3  # Dr. CI prints a job's failure right under it


def checkout_path(path: str) -> str | None:
    """From the root of a checkout. CI runs tests from inside test/, and people from the root."""
    path = path.replace("\\", "/")
    inside = f"/{path}".partition("/test/")[2] or ("" if path.startswith("/") else path.removeprefix("./"))
    plain = re.fullmatch(r"(\w[\w-]*/)*\w+\.py", inside, re.ASCII) and not inside.startswith("tests/")
    return f"test/{inside}" if plain else None


def _unittest_ids(line: str) -> Iterator[CiTest]:
    for name, module, owner in _UNITTEST.findall(line):
        is_file = re.search(r"(^|\.)test_\w+\.$", module)
        yield CiTest(name, owner, file=checkout_path(module.replace(".", "/")[:-1] + ".py") if is_file else None)


def _pytest_ids(line: str) -> Iterator[CiTest]:
    for file, owner, name in _NODE.findall(line) if "::" in line else ():
        if path := checkout_path(file):
            yield CiTest(name, owner or None, file=path)
    if heading := re.search(rf"(?:^|\s)_+ {_DOTTED.pattern} _+\s*$", line):
        yield CiTest(heading[2], heading[1])


def _commands(line: str) -> Iterator[CiTest]:
    command = _COMMAND.search(line) if ".py" in line else None
    if not command or not (path := checkout_path(command[2])) or "test_" not in path:
        return
    arguments = f" {command[1]} {command[3]}"
    if named := _KEYWORD.search(arguments) or _DOTTED.search(arguments):
        yield CiTest(named[2], named[1], file=path)


def _links(line: str) -> Iterator[CiTest]:
    for address in _LINK.findall(line):
        address = re.split(r"\]|[\"<>]", address)[0].rstrip(".,")
        while address.endswith(")") and address.count(")") > address.count("("):  # Markdown's own
            address = address[:-1]
        page, _, query = address.partition("?")
        fields = {key: values[0] for key, values in parse_qs(query).items()}
        capture = unquote(page.removeprefix("failure/")) if page.startswith("failure/") else ""
        name, _, suite = capture.rpartition(", ")
        if re.fullmatch(_SPACED_NAME, name) and re.fullmatch(_CLASS, suite):
            yield CiTest(name, suite)
        elif re.fullmatch(_SPACED_NAME, fields.get("name", "")):
            owner = re.fullmatch(rf"(?:\w+\.)*({_CLASS})", fields.get("suite", ""))
            yield CiTest(fields["name"], owner[1] if owner else None, file=checkout_path(fields.get("file", "")))
        else:
            captured = f"{capture} {fields.get('failureCaptures', '')}"
            job = ci_jobs.job_in(fields.get("name", ""))
            yield from (replace(test, job=job) for test in (*_pytest_ids(captured), *_unittest_ids(captured)))


def _bare(line: str) -> Iterator[CiTest]:
    """Names with nothing around them that says they failed. They count in a title, or as all that a line holds."""
    dotted = [CiTest(name, owner) for owner, name in _DOTTED.findall(line)]
    yield from dotted or (CiTest(name) for name in _GENERATED.findall(line))


_READERS: tuple[Callable[[str], Iterator[CiTest]], ...] = (_unittest_ids, _pytest_ids, _commands, _links)


def _in_line(line: str, is_title: bool) -> list[CiTest]:
    if "test" not in line or _DID_NOT_FAIL.search(line):
        return []
    found = [test for reader in _READERS for test in reader(line)]
    alone = line.strip(" \t`'\"*->")
    if not found and (is_title or _DOTTED.fullmatch(alone) or _GENERATED.fullmatch(alone)):
        return list(_bare(line))
    return found


def _merged(old: CiTest, new: CiTest) -> CiTest:
    return replace(
        old,
        test_class=old.test_class or new.test_class,
        file=old.file or new.file,
        sample=new.sample if old.sample is None else old.sample,
        variables=tuple((dict(new.variables) | dict(old.variables)).items()),
        job=old.job or new.job,
    )


def find_tests(text: str, title: str = "") -> list[CiTest]:
    """Each once, in the order of first mention, not yet split into parts."""
    lines = [line[:_LONGEST_LINE] for line in printable(tidy(f"{title}\n{text}")).replace("\xa0", " ").split("\n")]
    found: dict[str, list[CiTest]] = {}
    jobs: set[CiJob] = set()
    latest: CiTest | None = None

    def record(test: CiTest) -> CiTest:
        namesakes = found.setdefault(test.name, [])
        for index, known in enumerate(namesakes):
            if known.test_class == test.test_class or None in (known.test_class, test.test_class):
                namesakes[index] = _merged(known, test)
                return test
        namesakes.append(test)
        return test

    job, job_line = None, 0
    for number, line in enumerate(lines):
        if named := ci_jobs.job_in(line):
            job, job_line = named, number
            jobs.add(named)
        sample = ci_jobs.sample_in(line) if "INDEX" in line or "Caused by" in line else None
        tests = _in_line(line, number == 0)
        variables = tuple(ci_jobs.variables_in(line).items()) if tests else ()
        for test in tests:
            near = job if number - job_line <= _LINES_TO_A_JOB else None
            latest = record(replace(test, sample=sample, variables=variables, job=test.job or near))
        if latest and not tests and sample is not None:
            record(replace(latest, sample=sample))
    return _completed([test for namesakes in found.values() for test in namesakes], "\n".join(lines), list(jobs))


def _completed(tests: list[CiTest], text: str, jobs: list[CiJob]) -> list[CiTest]:
    """With what the text says once, for all of its tests."""
    if not tests:
        return []
    listed, stated = ci_jobs.listed_platforms(text), _FILE_PATH.search(text)
    frames = {function: checkout_path(file) for file, function in _FRAME.regex.findall(text) if "-packages" not in file}
    complete = []
    for index, test in enumerate(tests):
        job = test.job or (jobs[0] if len(jobs) == 1 else None)
        platforms = listed or (ci_jobs.platforms_of(job) if job else ())
        variables = ci_jobs.implied_variables(platforms, job) | dict(test.variables)
        prefixes = [test.name[: cut.start()] for cut in re.finditer("_|$", test.name)] if frames else []
        traced = next(filter(None, map(frames.get, reversed(prefixes))), None)
        file = (checkout_path(stated[1]) if stated and index == 0 else None) or test.file or traced
        complete.append(
            replace(test, file=file, job=job, platforms=platforms, variables=tuple(sorted(variables.items())))
        )
    return complete


def named_tests(argument: str) -> list[CiTest]:
    """For what a user typed, which may also be any plain test name."""
    name = argument.strip()
    found = find_tests("", name)
    plain = re.fullmatch(_SPACED_NAME, name) and not name.endswith(".py")
    return [CiTest(name)] if plain and not any(test.test_class or test.file for test in found) else found
