"""The command by which a person runs a test in a checkout."""

import re
import shlex

from pipeline.ci import suite
from pipeline.ci.ci_jobs import SAMPLE
from store.ci import CiTest

_OPERATORS = ("and", "or", "not")


def variables_of(test: CiTest) -> dict[str, str]:
    return dict(test.variables) | ({} if test.sample is None else {SAMPLE: str(test.sample)})


def file_of(test: CiTest) -> str | None:
    return test.file or suite.usual_file(test.template_class, test.template_method, test.op is not None)


def command(test: CiTest) -> str:
    """It selects by -k, since the template's own id collects nothing: torch deletes the template once expanded."""
    # -k reads brackets, commas, = and spaces as syntax, so a name that has any is given as its pieces.
    pieces = [word for word in re.findall(r"[\w.:+-]+", test.name) if word not in _OPERATORS]
    if file := file_of(test):
        where = shlex.quote(file)
    else:
        owner = test.template_class if test.template_class != "CommonTemplate" else test.test_class
        wanted = rf"class {owner}\b" if owner else f"def {test.template_method}"
        where = f"$(grep -rl --include='test_*.py' {shlex.quote(wanted)} test)"
    settings = [f"{name}={shlex.quote(value)}" for name, value in variables_of(test).items()]
    return " ".join([*settings, "pytest", where, "-k", shlex.quote(" and ".join(pieces)), "-x"])
