"""torch's own machinery expands test_templates.py, and each name must decode to its test's arguments."""

import inspect
import json
from pathlib import Path
from tempfile import TemporaryFile

import pytest

from pipeline.ci import checkouts, names
from pipeline.ci.operators import read_catalog
from pipeline.sandbox.jobs import Job
from store.ci import CiTest

TEMPLATES = (Path(__file__).parent / "checkout/test/test_templates.py").read_text()


def write_what_made_each_test(scope):
    """Runs in the sandbox. It reads each test's keyword arguments, and parses no name."""
    import json

    def spelled(value):
        return str(value).removeprefix("torch.")

    rows = []
    for owner in [each for each in scope.values() if isinstance(each, type) and each.__module__ == "__main__"]:
        for name in [each for each in dir(owner) if each.startswith("test_") and callable(getattr(owner, each))]:
            function = getattr(owner, name)
            given = dict(function.__defaults__[0]) if function.__defaults__ else {}
            entry = given.pop("op", None) or given.pop("module_info", None) or given.pop("optim_info", None)
            dtypes = given.pop("dtypes", None) or ([given.pop("dtype")] if "dtype" in given else [])
            given.pop("device", None)
            if not getattr(entry, "train_and_eval_differ", False):
                given.pop("training", None)
            if "shape" in given:
                given["shape"] = "#0" if given["shape"] else "#1"
            made_from = {
                "template": function.__qualname__,
                "device": getattr(owner, "device_type", None),
                "dtypes": list(map(spelled, dtypes)),
                "op": entry and entry.name,
                "variant": getattr(entry, "variant_test_name", "") or None,
                "parameters": {key: spelled(value) for key, value in given.items()},
            }
            rows.append([owner.__name__, name, made_from])
    with open(201, "w") as exported:
        json.dump(rows, exported)


# The other devices' classes need no hardware until a test runs.
MORE_DEVICES = """
import torch.testing._internal.common_device_type as machinery
class Other(machinery.DeviceTypeTestBase):
    get_primary_device = classmethod(lambda cls: cls.device_type)
machinery.device_type_test_bases += [type("Base", (Other,), {"device_type": each}) for each in ("cuda", "meta")]
"""


@pytest.fixture(scope="module", params=[0, -1], ids=["oldest", "current"])
def generated(request, ladder, sandbox):
    environment = ladder[request.param]
    script = (
        MORE_DEVICES + TEMPLATES + inspect.getsource(write_what_made_each_test) + "write_what_made_each_test(globals())"
    )
    with TemporaryFile() as exported:
        run = sandbox.run(Job(script, environment), export=exported)
        assert run.succeeded, run.stderr
        exported.seek(0)
        return json.load(exported), read_catalog(environment, sandbox)


def parts(test):
    return {
        "template": test.template,
        "device": test.device,
        "dtypes": list(test.dtypes),
        "op": test.op,
        "variant": test.variant,
        "parameters": dict(test.parameters),
    }


def misread(rows, decode):
    decoded = ((name, parts(decode(CiTest(name, owner))), made_from) for owner, name, made_from in rows)
    return [each for each in decoded if each[1] != each[2]]


def test_names_decode_to_the_parts_that_made_them_without_a_checkout(generated):
    rows, catalog = generated
    rows = [row for row in rows if not row[0].startswith("TestOnlySourceTells")]
    assert len(rows) > 5000
    assert misread(rows, lambda test: names.split(test, catalog)) == []


@pytest.mark.slow
def test_the_source_also_settles_the_names_that_convention_cannot(generated, shared_checkout):
    rows, catalog = generated
    checkout = checkouts.open_checkout(shared_checkout)
    assert misread(rows, lambda test: checkouts.locate(checkout, test, catalog)) == []
