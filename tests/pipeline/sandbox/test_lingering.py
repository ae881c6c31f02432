import psutil

from pipeline.config import load_config
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import open_sandbox
from pipeline.sandbox.servers import Server
from tests.pipeline.sweep.sweeper import wait_for

# In a fork, the address of a module is that in its server.
WHICH_SERVER = "import torch; print(id(torch))"


def test_servers_stay_for_the_next_command_and_end_once_nobody_has_used_them(current, tmp_path):
    config, seen = load_config(sandbox={"linger_seconds": 3}), []
    for _ in range(2):
        with open_sandbox(config, [tmp_path], lingers=True) as sandbox:
            seen.append((sandbox.servers.folder, sandbox.run(Job(WHICH_SERVER, current)).stdout))
            [launcher] = (alive.read_text() for alive in sandbox.servers.folder.glob("servers/*.alive"))
    assert seen[0] == seen[1] and seen[0][1]
    wait_for(lambda: not seen[0][0].exists() and not _is_alive(int(launcher)), 30)
    with open_sandbox(config, [tmp_path], lingers=True) as sandbox:
        assert sandbox.servers.folder != seen[0][0]


def _is_alive(process):
    return psutil.pid_exists(process) and psutil.Process(process).status() != psutil.STATUS_ZOMBIE


def test_a_script_that_does_not_use_inductor_waits_for_no_warm_up_of_it(config, current):
    with open_sandbox(config) as sandbox:
        assert sandbox.run(Job("import torch; torch.compile(abs, backend='eager')(-1)", current)).succeeded
        assert sandbox.servers.has_started(Server(current, ("aot_eager",)))
        assert not sandbox.servers.has_started(Server(current, ("aot_eager", "inductor")))
