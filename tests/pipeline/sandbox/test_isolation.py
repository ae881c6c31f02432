"""What a script cannot see or touch. Every file and listener here is one that the test made."""

import json
import os
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline.sandbox.sandbox import open_sandbox


def printed(run):
    assert run.succeeded, run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize("kind", ["tcp", "udp", "socket file", "abstract socket"])
def test_a_listener_on_the_host_hears_nothing(run, temporary, kind):
    family, style, address = {
        "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        "socket file": (socket.AF_UNIX, socket.SOCK_STREAM, str(temporary / "listener")),
        "abstract socket": (socket.AF_UNIX, socket.SOCK_STREAM, f"\0{uuid.uuid4()}"),
    }[kind]
    with socket.socket(family, style) as listener:
        listener.bind(address)
        listener.setblocking(False)
        if kind != "udp":
            listener.listen()
        result = run(f"""
            import socket
            client = socket.socket({family.value}, {style.value})
            print(client.connect_ex({listener.getsockname()!r}) or client.send(b"hello"))
        """)
        assert result.succeeded
        with pytest.raises(BlockingIOError):
            listener.recv(5) if kind == "udp" else listener.accept()


def test_the_only_interface_is_a_loopback_that_works(run):
    result = run("""
        import json, socket
        server = socket.create_server(("localhost", 0))
        socket.create_connection(server.getsockname()).send(b"hi")
        up = [line.split(":")[0].strip() for line in open("/proc/net/dev") if ":" in line]
        print(json.dumps([server.accept()[0].recv(2).decode(), "lo" in up, open("/proc/net/route").readlines()[1:]]))
    """)
    assert printed(result) == ["hi", True, []]


def test_files_of_the_host_are_absent(run, store, temporary):
    secret = temporary / "secret"
    secret.write_text("for nobody")
    secret.chmod(0o644)
    paths = [str(each) for each in (secret, store.database.file, Path(__file__))]
    assert printed(run(f"import json, os; print(json.dumps([p for p in {paths} if os.path.exists(p)]))")) == []


def test_the_home_and_the_store_stay_hidden_inside_a_folder_that_is_shown(config, plain, temporary, monkeypatch):
    shown = temporary / "shown"
    for name in ("home", "store", "package", "home/environment"):
        (shown / name).mkdir(parents=True)
        (shown / name / "file").write_text(name)
    monkeypatch.setenv("TORCHSCRUB_HOME", str(config.environments.folder))
    monkeypatch.setenv("HOME", str(shown / "home"))
    job = plain(f"""
        import glob, json
        print(json.dumps(sorted(open(path).read() for path in glob.glob("{shown}/**/file", recursive=True))))
    """)
    folders = (*job.environment.folders, str(shown), str(shown / "home/environment"))
    with open_sandbox(config, [shown / "store"]) as sandbox:
        result = sandbox.run(replace(job, environment=replace(job.environment, folders=folders)))
    assert printed(result) == ["home/environment", "package"]


def test_a_folder_that_is_shown_cannot_be_written_even_if_its_mode_allows_it(sandbox, plain, temporary):
    temporary.chmod(0o777)
    job = plain(f"open('{temporary}/left', 'w')")
    environment = replace(job.environment, id=str(temporary), folders=(*job.environment.folders, str(temporary)))
    assert "Read-only file system" in sandbox.run(replace(job, environment=environment)).errors[0].message
    assert list(temporary.iterdir()) == []


def test_only_the_temporary_folders_can_be_written(run):
    result = run("""
        import json, os
        mounts = {line.split()[1] for line in open("/proc/mounts")} - {"/dev/pts"}  # which holds no files
        print(json.dumps(sorted(each for each in mounts if os.path.isdir(each) and os.access(each, os.W_OK))))
    """)
    assert printed(result) == ["/dev/shm", "/tmp"]


def test_no_variable_of_the_host_reaches_any_process(config, plain, monkeypatch):
    for name in ("GITHUB_TOKEN", "PYTHONPATH", "SOMETHING_ELSE"):
        monkeypatch.setenv(name, "made-up-secret")
    with open_sandbox(config) as sandbox:
        result = sandbox.run(plain("import os; print(dict(os.environ), open('/proc/self/environ').read())"))
    assert "'PYTHONPATH': ''" in result.stdout
    assert "made-up-secret" not in result.stdout


def test_a_script_is_alone_in_a_temporary_folder_that_is_its_home(run):
    result = run("import json, os; print(json.dumps([os.getcwd(), os.environ['HOME'], os.listdir(), __file__]))")
    assert printed(result) == ["/tmp/work", "/tmp/work", ["repro.py"], "/tmp/work/repro.py"]


def test_nothing_of_an_earlier_run_is_left(run):
    leave = run("""
        import builtins, ctypes, os
        for folder in (".", "/tmp", "/dev/shm"):
            open(folder + "/left", "w").close()
        builtins.left = os.environ["LEFT"] = "yes"
        assert ctypes.CDLL(None).shmget(1234, 4096, 0o1600) >= 0
    """)
    look = run("""
        import builtins, json, os
        files = [os.path.exists(folder + "/left") for folder in (".", "/tmp", "/dev/shm")]
        segments = open("/proc/sysvipc/shm").readlines()[1:]
        print(json.dumps([*files, hasattr(builtins, "left"), "LEFT" in os.environ, bool(segments)]))
    """)
    assert leave.succeeded
    assert printed(look) == [False] * 6


def test_runs_side_by_side_share_no_port_file_terminal_or_process(run):
    script = """
        import json, os, socket, time
        server = socket.create_server(("127.0.0.1", 29500))
        open("/tmp/mine", "x").close()
        assert os.ttyname(os.openpty()[1]) == "/dev/pts/0"
        time.sleep(0.5)
        print(json.dumps(sorted(int(each) for each in os.listdir("/proc") if each.isdigit())))
    """
    with ThreadPoolExecutor(2) as pool:
        assert [printed(each) for each in pool.map(run, [script] * 2)] == [[1, 2], [1, 2]]


def test_a_script_holds_no_descriptor_but_its_streams_and_its_report(run):
    result = run("""
        import json, os
        print(json.dumps([n for n in range(1024) if os.path.exists(f"/proc/self/fd/{n}")] + [open(0).read()]))
    """)
    assert printed(result) == [0, 1, 2, 200, ""]


def test_a_script_has_no_privilege_and_can_gain_none(run):
    result = run("""
        import ctypes, json, os
        libc = ctypes.CDLL(None)
        status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines())
        print(json.dumps({
            "root": os.getuid() == 0,
            "capabilities": any(int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd", "CapAmb")),
            "setuid programs": status["NoNewPrivs"] != "1",
            "unfiltered calls": status["Seccomp"] != "2",
            "user namespace": libc.unshare(0x10000000) == 0,
            "unmount": libc.umount2(b"/tmp", 2) == 0,
            "kernel settings": os.access("/proc/sys/kernel/core_pattern", os.W_OK),
            "its init's files": os.access("/proc/1/fd/1", os.W_OK),
            "a GPU": any(name.startswith("nvidia") for name in os.listdir("/dev")),
        }))
    """)
    assert [name for name, granted in printed(result).items() if granted] == []


def test_on_the_host_a_script_is_never_root(sandbox, plain, processes_with, eventually):
    marker = str(uuid.uuid4())
    job = plain(f"import os; os.execv('/bin/sh', ['sh', '-c', 'sleep 60; : {marker}'])")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(sandbox.run, job)
        script = eventually(lambda: processes_with(marker))[0]
        users, groups = set(script.uids()), set(script.gids())
        script.terminate()
    assert running.result().signal == "SIGTERM"
    assert users == {os.getuid() or 65534}
    assert 0 not in groups or os.getuid() != 0


def test_no_process_outlives_its_run(run, processes_with):
    marker = str(uuid.uuid4())
    result = run(f"""
        import subprocess
        print(subprocess.Popen(["sh", "-c", "sleep 600; : {marker}"], start_new_session=True).poll())
    """)
    assert result.stdout == "None\n"
    assert processes_with(marker) == []


def test_signals_to_its_parent_harm_nothing(run):
    result = run("""
        import os, signal
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGSTOP, signal.SIGKILL):
            os.kill(os.getppid(), each)
        print("still here")
    """)
    assert (result.exit_code, result.stdout) == (0, "still here\n")
