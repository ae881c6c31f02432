"""Lists a shard's files in the form that PyTorch's runner does."""

import argparse
import sys
from importlib.metadata import version

for plugin in ("pytest-rerunfailures", "pytest-flakefinder", "pytest-xdist"):
    version(plugin)

parser = argparse.ArgumentParser()
parser.add_argument("--shard", nargs=2, type=int)
parser.add_argument("--dry-run", action="store_true", required=True)
which, of = parser.parse_args().shard
files = ["test_locks", "test_kernels", "test_state 1/2", "test_ops"][which - 1 :: of]
lines = ["Name: tests to run", f"  Serial tests ({len(files)}):", *(f"    {each}" for each in files)]
print(*lines, "Name: excluded", "  Serial tests (1):", "    test_templates", sep="\n", file=sys.stderr)
