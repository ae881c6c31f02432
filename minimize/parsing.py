"""Python's own parser and pyflakes, made quiet and safe for threads."""

import ast
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pyflakes import api
from pyflakes.messages import Message
from pyflakes.reporter import Reporter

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


class _Collector(Reporter):
    """A text that cannot be parsed gives no message."""

    def __init__(self) -> None:
        super().__init__(io.StringIO(), io.StringIO())
        self.messages: list[Message] = []

    def flake(self, message: Message) -> None:
        self.messages.append(message)


def pyflakes_messages(text: str) -> list[Message]:
    with quietly():
        api.check(text, "", collector := _Collector())
    return collector.messages
