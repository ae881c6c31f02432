"""A remark in a finding. Code looks at its `code`, and only people read its `text`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    code: str
    values: tuple[tuple[str, str], ...] = ()  # the code's parameters, by name
    text: str = ""  # empty until it is worded
