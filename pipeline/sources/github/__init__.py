"""Reads issues from GitHub, and holds the one client through which anything reaches it."""
