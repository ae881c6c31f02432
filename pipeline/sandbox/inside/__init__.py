"""The code that runs inside an environment. It may use Python 3.7's standard library, and torch, and nothing else."""
