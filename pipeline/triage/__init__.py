"""Reads an issue without running anything: its kind, what it claims, and whether it is worth a run."""
