"""Findings for people and programs to read: reports in four formats, and the summary of a sweep."""
