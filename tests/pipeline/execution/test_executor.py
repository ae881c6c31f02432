from pipeline.config import load_config
from pipeline.execution.executor import open_executor
from pipeline.execution.probe import is_probed
from pipeline.sandbox import bubblewrap
from store.runs import Capability


def test_an_environment_can_be_used_before_its_compiler_is_probed(config, current, tmp_path):
    settings = {"home": str(tmp_path), "discover": False, "interpreters": [current.python]}
    own = load_config(environments=settings, sandbox={"bubblewrap": str(bubblewrap.ensure(config))})
    with open_executor(own) as executor:
        executor.choose([], early=True)
        [early] = executor.ladder
    assert (early.id, Capability.EAGER in early.capabilities, is_probed(early)) == (current.id, True, False)
