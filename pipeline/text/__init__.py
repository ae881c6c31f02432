"""Reads what people wrote and what programs printed: Markdown, tracebacks, and cues in prose."""
