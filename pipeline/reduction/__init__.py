"""Joins the reducer to the sandbox: what counts as the same bug, and what a bug needs in order to show."""
