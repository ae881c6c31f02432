"""Runs in an environment, with only Python 3.7's standard library."""
