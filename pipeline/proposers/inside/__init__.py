"""Runs in an environment, with only Python 3.8's standard library."""
