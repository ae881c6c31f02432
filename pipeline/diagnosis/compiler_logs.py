"""Runs a script with the compiler's logs and trace switched on, and brings them out of the sandbox."""

import re
import tempfile
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from pipeline.sandbox.gpus import visible_gpus
from pipeline.sandbox.inside.script import EXPORT
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.recording import without_paths
from pipeline.sandbox.sandbox import Sandbox
from store.runs import Mode

_LARGEST = 64 << 20  # bytes, of the log and the trace together
_FILES = {"graph_code": "dynamo_graphs.txt", "aot_graphs": "aot_graphs.txt", "output_code": "output_code.txt"}
_TRACE_FILE = "trace.log"
# torch starts each line of a log with its level, time and place, and then the name of the artifact.
_LOGGED = re.compile(rf"^.{{0,300}}?\[__({'|'.join(_FILES)})\] ?(.*)$", re.MULTILINE)
# The script has a process of its own, since torch reads these variables at import, and since it may crash.
_PROGRAM = """\
import json
import os
import pathlib
import subprocess
import sys

pathlib.Path("subject.py").write_text({script!r}, "utf-8")
variables = dict(os.environ, TORCH_LOGS={logs!r}, TORCH_TRACE="trace")
log = subprocess.run([sys.executable, "subject.py"], env=variables, capture_output=True, errors="replace").stderr
trace = "".join(file.read_text("utf-8", "replace") for file in sorted(pathlib.Path("trace").glob("*.log")))
with open({descriptor}, "w", encoding="utf-8") as export:
    json.dump([log, trace], export)
"""


def compiler_logs(job: Job, sandbox: Sandbox) -> dict[str, str]:
    """Text by file name, of whatever the release writes. Empty past the limit of size, or if the run was stopped."""
    program = _PROGRAM.format(script=job.script, logs=",".join(_FILES), descriptor=EXPORT)
    with tempfile.TemporaryFile() as export:
        sandbox.run(replace(job, script=program, mode=Mode.COLD, observing=False), visible_gpus()[: job.gpus], export)
        export.seek(0)
        try:
            texts = TypeAdapter(tuple[str, str]).validate_json(export.read(_LARGEST))
        except ValidationError:
            return {}
    log, trace = (without_paths(text, job.environment) for text in texts)
    lines = _LOGGED.findall(log)
    files = {name: "".join(f"{text}\n" for of, text in lines if of == artifact) for artifact, name in _FILES.items()}
    return {name: text for name, text in (files | {_TRACE_FILE: trace}).items() if text}
