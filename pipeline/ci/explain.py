"""A decoded test, for programs and for people."""

from pipeline.ci.command import command, file_of, variables_of
from store.ci import CiTest, SampleDatabase

_ENTRY = {
    SampleDatabase.OPERATORS: "operator",
    SampleDatabase.MODULES: "module",
    SampleDatabase.OPTIMIZERS: "optimizer",
}


def as_record(test: CiTest) -> dict[str, object]:
    return {
        "name": test.name,
        "class": test.test_class,
        "template_class": test.template_class,
        "template_method": test.template_method,
        "device": test.device,
        "dtypes": test.dtypes,
        "op": test.op,
        "variant": test.variant,
        "database": test.database,
        "parameters": [{"name": name or None, "value": value} for name, value in test.parameters],
        "sample": test.sample,
        "file": file_of(test),
        "source": _source(test),
        "platforms": test.platforms,
        "job": test.job.name if test.job else None,
        "shard": test.job.shard if test.job else None,
        "variables": variables_of(test),
        "command": command(test),
    }


def _source(test: CiTest) -> str | None:
    return ":".join(map(str, test.template_at)) if test.template_at else None


def as_rows(test: CiTest) -> list[tuple[str, str]]:
    """A label and a value for each part that the test has."""
    shard = test.job.shard if test.job else None
    whole = test.template_method == test.name
    rows = [
        ("template", "none; this is not a generated name" if whole else test.template),
        ("source", _source(test)),
        (_ENTRY[test.database or SampleDatabase.OPERATORS], test.op),
        ("variant", test.variant),
        ("device", test.device),
        ("dtypes", ", ".join(test.dtypes)),
        ("parameters", ", ".join(f"{name}={value}".removeprefix("=") for name, value in test.parameters)),
        ("sample", None if test.sample is None else str(test.sample)),
        ("platforms", ", ".join(test.platforms)),
        ("job", test.job.name if test.job else None),
        ("shard", f"{shard[0]} of {shard[1]}" if shard else None),
        ("command", command(test)),
    ]
    return [(label, value) for label, value in rows if value]
