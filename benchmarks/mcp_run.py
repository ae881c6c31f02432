"""How long an MCP client waits for a `run` of an eager script on three releases, once the server has them warm."""

import argparse
import asyncio
import os
import statistics
import sys
import tempfile
import time

from mcp import Client, StdioServerParameters

from store.store import Store


async def _timed(folder: str, releases: str, repeats: int) -> list[float]:
    arguments = ["-m", "pipeline.cli", "mcp", "--store", folder, "--releases", releases]
    seconds = []
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        for size in range(repeats + 1):
            started = time.monotonic()
            result = await client.call_tool("run", {"script": f"import torch\nprint(torch.ones({size}).cos() * 3)\n"})
            seconds.append(time.monotonic() - started)
            assert all(run["outcome"] == "passed" for run in result.structured_content["runs"]), result.content
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", default="2.4.1,2.8.0,2.13.0")
    parser.add_argument("--repeats", type=int, default=20)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Store(folder)
        first, *warm = asyncio.run(_timed(folder, given.releases, given.repeats))
    print(f"First call {first:.1f} s. Then median {statistics.median(warm):.2f} s, slowest {max(warm):.2f} s.")
    print(f"Target: under 1 s. Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
