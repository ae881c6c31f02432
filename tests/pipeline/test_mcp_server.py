"""The SDK's own client talks to the real command over stdio."""

import asyncio
import json
import os
import subprocess
import sys

import psutil
import pytest
from mcp import Client, StdioServerParameters

from pipeline import demo
from store.store import Store
from tests.conftest import command
from tests.pipeline.sweep.sweeper import wait_for

RELEASES = ("--releases", "2.4.1,2.13.0")
SCRIPT = """\
import torch

layer = torch.nn.Conv2d(1, 1, 3, padding=1, padding_mode="reflect").half()
print(layer(torch.ones(1, 1, 4, 4).half()).shape)
"""
SUBMISSION = {"issue": 25, "by": "a test", "model": "some-model"}
CALLS = {
    "listed": ("list_issues", {}),
    "unread": ("read_issue", {"issue": "torchscrub-example/backlog#25"}),
    "run": ("run", {"script": SCRIPT}),
    "cheated": ("submit", {**SUBMISSION, "script": f"{SCRIPT}assert torch.__version__ > '2.5'\n"}),
    "submitted": ("submit", {**SUBMISSION, "script": SCRIPT}),
    "read": ("read_issue", {"issue": 25}),
    "bisected": ("bisect", {"script": SCRIPT}),
    "listed_again": ("list_issues", {}),
}
MISTAKES = {
    "is not in the store": ("read_issue", {"issue": 999}),
    "The safety review holds": ("run", {"script": "import os\nos.system('true')"}),
    "line 1: os.system": ("minimize", {"script": "import os; os.system('true')"}),
    "not among the releases in use": ("run", {"script": SCRIPT, "releases": ["2.5"]}),
    "run has no argument 'release'": ("run", {"script": SCRIPT, "release": "2.4"}),
    "is not Python": ("submit", {**SUBMISSION, "script": "It fails."}),
    "the limit is 20,000": ("bisect", {"script": "pass\n" * 5000}),
}


def converse(folder, calls):
    """The tools, and the result of each call."""

    async def talk():
        arguments = ["-m", "pipeline.cli", "mcp", "--store", str(folder), *RELEASES]
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        ) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            return tools, {name: await client.call_tool(*call) for name, call in calls.items()}

    return asyncio.run(talk())


@pytest.fixture(scope="module")
def folder(tmp_path_factory, ladder):
    store = Store(tmp_path_factory.mktemp("mcp") / "store")
    store.issues.save([issue for issue in demo.backlog() if issue.number in (19, 23, 25)])
    assert command(store.folder, "sweep", "--no-run", "--store", store.folder).returncode == 0
    return store.folder


@pytest.fixture(scope="module")
def conversation(folder):
    return converse(folder, CALLS | MISTAKES)


@pytest.fixture(scope="module")
def answers(conversation):
    assert not [conversation[1][name].content for name in CALLS if conversation[1][name].is_error]
    return {name: conversation[1][name].structured_content for name in CALLS}


def test_no_tool_approves_posts_allows_or_installs(conversation):
    reading, running = ["list_issues", "read_issue", "read_diagnosis"], ["run", "submit", "minimize", "bisect"]
    assert list(conversation[0]) == [*reading, *running]


def test_only_tools_that_run_no_code_are_marked_read_only(conversation):
    assert [name for name, tool in conversation[0].items() if tool.annotations.read_only_hint] == [
        "list_issues",
        "read_issue",
        "read_diagnosis",
    ]


@pytest.mark.parametrize("ending", ["cancel", "hang up", pytest.param("kill", marks=pytest.mark.slow)])
def test_a_long_call_reports_progress_and_ends_when_its_client_is_done_with_it(folder, ending):
    line = [sys.executable, "-m", "pipeline.cli", "mcp", "--store", folder, *RELEASES]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def send(method, params, **fields):
            print(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}),
                file=server.stdin,
                flush=True,
            )

        def workers():
            return [
                child for child in psutil.Process(server.pid).children() if "--multiprocessing-fork" in cmdline(child)
            ]

        client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        send("initialize", client, id=1)
        server.stdout.readline()
        send("notifications/initialized", {})
        endless = {"script": "while True:\n    pass"}
        send("tools/call", {"name": "bisect", "arguments": endless, "_meta": {"progressToken": 7}}, id=2)
        assert json.loads(server.stdout.readline())["params"]["progressToken"] == 7
        wait_for(workers)
        [worker] = workers()
        if ending == "cancel":
            send("notifications/cancelled", {"requestId": 2})
        else:
            server.kill() if ending == "kill" else server.stdin.close()
        wait_for(lambda: not cmdline(worker), 30)
        if ending == "cancel":
            send("tools/call", {"name": "list_issues", "arguments": {}}, id=3)
            answer = next(message for message in map(json.loads, server.stdout) if message.get("id") == 3)
            assert not answer["result"]["isError"]
            server.stdin.close()
        assert server.wait(30) == (-9 if ending == "kill" else 0)


def cmdline(process):
    """Empty once it has ended."""
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


def test_a_client_takes_an_undecided_issue_to_fixed(answers):
    assert [issue["number"] for issue in answers["listed"]["issues"]] == [25, 19]
    assert "padding_mode is reflect" in answers["unread"]["body"]
    row = answers["submitted"]
    assert (row["verdict"], row["strong"], row["fixed_in"], row["model"]) == ("fixed", True, "2.13.0", "some-model")
    assert "close: completed" in row["actions"]
    assert [issue["number"] for issue in answers["listed_again"]["issues"]] == [19]


def test_run_shows_what_each_release_did(answers):
    old, new = answers["run"]["runs"]
    assert (old["exit_code"], old["line"], "reflection_pad2d" in old["error"]) == (1, 4, True)
    assert (new["release"], new["error"], new["stdout"]) == ("2.13.0", None, "torch.Size([1, 1, 4, 4])\n")


def test_a_refused_script_says_why_and_stays_among_the_attempts(answers):
    row = answers["cheated"]
    assert (row["verdict"], row["submission"]["verdict"]) == ("needs_reproduction", None)
    assert row["submission"]["reason"].startswith("Line 5 reads a version")
    attempts = [(attempt["reason_code"], len(attempt["runs"])) for attempt in answers["read"]["attempts"]]
    assert attempts == [("forbidden", 0), ("fixed", 2)]


def test_bisect_needs_no_issue(answers):
    assert answers["bisected"]["releases"] == {"2.4.1": "bug", "2.13.0": "pass"}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_an_error_that_names_its_cause(conversation, cause):
    result = conversation[1][cause]
    assert (result.is_error, cause in result.content[0].text) == (True, True), result.content


@pytest.mark.slow
def test_later_sweeps_keep_the_verdict_with_no_run_until_it_is_withdrawn(folder, answers):
    def swept(*options):
        done = command(folder, "scrub", 25, "--json", "--no-minimize", "--store", folder, *RELEASES, *options)
        return json.loads(done.stdout)

    store = Store(folder)
    [key] = store.issues.numbered(25)
    scripts, findings = store.runs.seconds_by_script(), len(store.findings.history(key))
    assert (swept()["strong"], len(store.findings.history(key))) == (True, findings)
    (folder / "other.toml").write_text("[verdict]\nconfidence = 0.98\n")  # which has the finding redone
    assert (swept("--config", "other.toml")["strong"], len(store.findings.history(key))) == (True, findings + 1)
    assert store.runs.seconds_by_script() == pytest.approx(scripts)
    assert command(folder, "withdraw", 25, "--store", folder).returncode == 0
    assert swept()["verdict"] == "needs_reproduction"


@pytest.mark.slow
def test_minimize_keeps_the_failure(folder):
    padding = "".join(f"unused_{size} = torch.zeros({size})\n" for size in range(30))  # a short script is left alone
    call = ("minimize", {"script": SCRIPT + padding, "release": "2.4", "good": "2.13"})
    minimized = converse(folder, {"minimized": call})[1]["minimized"].structured_content
    assert ("reflect" in minimized["script"], "unused" in minimized["script"]) == (True, False)
