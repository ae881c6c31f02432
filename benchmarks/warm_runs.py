"""What one small script costs as a fork of a warm server, and as a new process. Both are fully isolated."""

import argparse
import statistics
import time

from pipeline.config import load_config
from pipeline.execution.environments import Environments
from pipeline.sandbox.check import working_sandbox
from pipeline.sandbox.jobs import Job
from store.runs import Mode

_COMPILED = "import torch\ntorch.compile(lambda x: x.cos() * 3, backend={!r})(torch.ones(8))\n"
_SCRIPTS = {
    "eager": "import torch\nprint(torch.ones(8).cos() * 3)\n",
    "aot_eager": _COMPILED.format("aot_eager"),
    "Inductor": _COMPILED.format("inductor"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", default="2.13.0")
    parser.add_argument("--repeats", type=int, default=5)
    given, config = parser.parse_args(), load_config()
    [environment] = Environments(config).ladder([given.release])
    print("| Script | Cold | Warm | Ratio |\n| --- | --- | --- | --- |")
    with working_sandbox(config) as sandbox:

        def median(job: Job) -> float:
            seconds = []
            for _ in range(given.repeats + 1):
                started = time.monotonic()
                assert (run := sandbox.run(job)).succeeded, run.stderr
                seconds.append(time.monotonic() - started)
            return statistics.median(seconds[1:])  # the first starts the server

        for name, script in _SCRIPTS.items():
            cold, warm = (median(Job(script, environment, mode)) for mode in (Mode.COLD, Mode.WARM))
            print(f"| {name} | {cold:.2f} s | {warm:.3f} s | {cold / warm:.1f} |")


if __name__ == "__main__":
    main()
