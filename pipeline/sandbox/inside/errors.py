"""Describes an exception and its causes for the report of a run."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any

NAME = "repro.py"
LONGEST_MESSAGE = 8000
_MOST_FRAMES, _LONGEST_CHAIN, _LONGEST_LINE = 60, 8, 500
_OUR_FOLDER = os.path.dirname(__file__) + os.sep


def chain(error: BaseException | None, script: str) -> list[dict[str, Any]]:
    """``script`` is the path of the file that was run."""
    errors: list[BaseException] = []
    while error is not None and len(errors) < _LONGEST_CHAIN and not any(error is earlier for earlier in errors):
        errors.append(error)
        # Dynamo hides causes with `from None`, and they are what identifies a bug.
        error = error.__cause__ or error.__context__
    return [_describe(link, script) for link in errors]


def summary(error: BaseException) -> dict[str, Any]:
    """Its class and its message."""
    try:
        message = str(error)
    except Exception as failure:  # noqa: BLE001 (the script's own __str__ may raise anything)
        message = f"<str() raised {type(failure).__name__}>"
    return {"type": type(error).__name__, "message": message[:LONGEST_MESSAGE]}


def _describe(error: BaseException, script: str) -> dict[str, Any]:
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_OUR_FOLDER)
    ]
    if len(frames) > _MOST_FRAMES:
        frames = frames[: _MOST_FRAMES // 3] + frames[-2 * _MOST_FRAMES // 3 :]
    described = [
        {
            "file": NAME if frame.filename == script else _short(frame.filename),
            "line": frame.lineno or 0,
            "function": frame.name,
            "code": (frame.line or "")[:_LONGEST_LINE],
        }
        for frame in frames
    ]
    return {**summary(error), "frames": described}


def _short(path: str) -> str:
    """A frame's file without the folders that differ between machines."""
    torch_folder = os.path.dirname(getattr(sys.modules.get("torch"), "__file__", None) or "/nowhere/")
    if path.startswith(torch_folder + "/"):
        return "torch" + path[len(torch_folder) :]
    return path.split("-packages/")[-1]
