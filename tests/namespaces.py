"""Runs a test again in network and mount namespaces of its own, where loopback is the only interface."""

import os
import subprocess
import sys

import pytest

from pipeline.sandbox.inside import linux

_INSIDE = "TORCHSCRUB_TEST_IN_NAMESPACES"


def in_namespaces(test):
    """Outside, the test is one that starts pytest on itself. Only inside are its fixtures set up."""
    if os.environ.get(_INSIDE):
        linux.start_loopback()
        return test

    def outside(request, ladder):  # the releases are installed out here, where there is a network
        rights = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
        again = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", request.node.nodeid]
        command, variables = ["unshare", *rights, "--net", "--mount", *again], {**os.environ, _INSIDE: "1"}
        done = subprocess.run(command, cwd=request.config.rootpath, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr

    return pytest.mark.slow(outside)
