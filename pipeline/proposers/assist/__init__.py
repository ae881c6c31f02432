"""Asks a language model for a repro. Its scripts are submissions like any other, and only runs decide."""
