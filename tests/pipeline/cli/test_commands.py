import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from pipeline.cli.main import app, main

ROOT = Path(__file__).parents[3]


def commands(group=None, prefix=""):
    for name, command in (group or get_command(app)).commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [(prefix + name, command)]


@pytest.mark.parametrize(("name", "command"), dict(commands()).items(), ids=dict(commands()))
def test_every_command_takes_store_and_config_and_is_in_the_manual_with_its_options(name, command):
    options = {option for each in command.params for option in each.opts if option.startswith("--")}
    assert {"--store", "--config"} <= options
    [row] = re.findall(rf"^\| `{name}[ `].*", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
    assert options - set(re.findall(r"--[\w-]+", row)) == {"--store", "--config"}


def test_the_help_lists_every_command_once_with_a_whole_sentence(torchscrub):
    rows = re.findall(r"(?m)^  ([a-z][a-z-]+)  +[A-Z]", help_text := torchscrub("--help").stdout)
    assert (sorted(rows), "..." in help_text.partition("\n")[2]) == (sorted(get_command(app).commands), False)


def test_help_imports_nothing_heavy():
    code = "import sys, pipeline.cli.main; print({'ray', 'duckdb', 'pydantic', 'libcst', 'github'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sweep", "Say where the issues are"),
        ("sweep --from absent.json", "Cannot read absent.json"),
        ("sweep --from one.json --repo a/b", "not both"),
        ("sweep --from one.json --no-run --issue 2 --store kept", "There is no issue 2"),
        ("sweep --from one.json --budget soon", "a length of time"),
        ("sweep --from one.json --as-of 01/02/2026", "a date such as"),
        ("sweep --from one.json --releases two", "is not a torch release"),
        ("sweep --from one.json --assist", "--assist needs a model"),
        ("sweep --from one.json --assist --no-run", "does not go with --no-run"),
        ("scrub 1 --from one.json --dry-run", "goes with --assist"),
        ("scrub 1 --assist --dry-run --json", "does not go with --json"),
        ("report", "There is no store"),
        ("report --config absent.toml", "Cannot read absent.toml"),
        ("envs add 0.4", "too old"),
        ("envs add", "Name the releases"),
        ("envs add 2.6 --for-backlog", "chooses the releases itself"),
        ("envs add 2.6 --disk 5GB", "goes with --for-backlog"),
        ("envs add --for-backlog --disk plenty", "a size such as"),
        ("envs add --for-backlog", "There is no store"),
        ("minimize one.json.txt", "Cannot read"),
        ("minimize prose.py", "this is not Python"),
        ("minimize risky.py --release 2.13", "line 2: os.system runs a shell command"),
        ("run risky.py", "add --allow"),
        ("run prose.py", "is not Python"),
        ("dashboard --read-only", "There is no store"),
        ("bisect risky.py", "add --allow"),
        ("run risky.py", "add --allow"),
        ("run prose.py", "is not Python"),
        ("submit 1 risky.py --by <b>", "The author needs a name"),
        ("submit 1 risky.py --by ann", "There is no store"),
        ("mcp", "There is no store"),
        ("decode hello", "names no test"),
    ],
)
def test_a_mistake_gets_one_message_and_exit_code_2(line, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "one.json": '{"number": 1}',
        "prose.py": "It fails.",
        "risky.py": "import os\nos.system('ls')",
    }.items():
        Path(name).write_text(text)
    monkeypatch.setattr(sys, "argv", ["torchscrub", *line.split()])
    with pytest.raises(SystemExit) as ended:
        main()
    output = capsys.readouterr()
    assert (ended.value.code, output.out, cause in output.err) == (2, "", True), output.err
    assert not Path("torchscrub-store").exists()
