"""Python's own parser, made quiet and safe for threads."""

import ast
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """For one thread at a time, since the warning filters are shared.

    Some releases of Python, such as 3.11.7, also share a counter among parses, and raise `SystemError` if two overlap.
    """
    with _lock, warnings.catch_warnings(action="ignore"):
        yield


def parse(text: str, type_comments: bool = False) -> ast.Module:
    with quietly():
        return ast.parse(text, type_comments=type_comments)


def parse_expression(text: str) -> ast.expr:
    with quietly():
        return ast.parse(text, mode="eval").body
