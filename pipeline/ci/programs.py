"""Turns the programs in inside/ into scripts for the sandbox, and reads their answers."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from store.runs import Run

_MARK = "torchscrub-answer:"
_ENDING = """

def answer(value):
    print("\\n{mark}" + json.dumps(value, separators=(",", ":")), file=sys.__stdout__, flush=True)


main(json.loads({request!r}), answer)
"""


@cache
def _source(program: str) -> str:
    return (Path(__file__).parent / "inside" / f"{program}.py").read_text("utf-8")


def script(program: str, request: Mapping[str, object]) -> str:
    """The request travels as one string literal, so nothing in it can become code."""
    return _source(program) + "\nimport json, sys\n" + _ENDING.format(mark=_MARK, request=json.dumps(request))


def answer(run: Run) -> Any:
    """The last answer that the program gave, or None."""
    _, mark, rest = run.stdout.rpartition("\n" + _MARK)
    try:
        return json.loads(rest.partition("\n")[0]) if mark else None
    except ValueError:  # cut short, by a limit or by the cap on stored output
        return None
