"""Finds the user's line, and the modules that are running, on Python's stack."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

PACKAGE = os.path.dirname(sys.modules["rushlight"].__file__ or "") + os.sep
_GRAPH = os.path.dirname(os.path.dirname(__file__)) + os.sep


def frames() -> Iterator[FrameType]:
    """From the innermost out."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(PACKAGE)


def users_frame() -> FrameType:
    return next((frame for frame in frames() if not is_ours(frame)), sys._getframe())


def describe(frame: FrameType, line: int | None = None) -> str:
    """As a traceback shows it."""
    file, line = frame.f_code.co_filename, line or frame.f_lineno
    return (
        f'File "{file}", line {line}, in {frame.f_code.co_name}\n    {linecache.getline(file, line).strip()}'.rstrip()
    )


def users_line() -> str:
    return describe(users_frame())


def is_asked_by_user() -> bool:
    """Whether it is the user's own code, rather than a layer or an operator, that wants a number's value."""
    passing = ("__bool__", "__int__", "__float__", "__index__", "__iter__", "tensor_to_float", "_assert")
    for frame in frames():
        code = frame.f_code
        if code.co_name == "_handle" and code.co_filename.startswith(_GRAPH):
            return False
        if not is_ours(frame) or not (code.co_filename.startswith(_GRAPH) or code.co_name in passing):
            return not is_ours(frame)
    return False


class ModuleStack:
    """Calling it gives the path and the class of each of `root`'s modules that is running, outermost first."""

    def __init__(self, root: Any) -> None:
        self._paths = {id(module): path for path, module in root.named_modules()} if root is not None else {}
        self._known: dict[FrameType, dict[str, Any]] = {}

    def __call__(self) -> dict[str, Any]:
        new, stack = [], {}
        for frame in frames() if self._paths else ():
            if (known := self._known.get(frame)) is not None:
                stack = known
                break
            if frame.f_code.co_varnames[:1] == ("self",) and not frame.f_code.co_filename.startswith(_GRAPH):
                new.append(frame)
        for frame in reversed(new):
            owner = frame.f_locals.get("self")
            if (path := self._paths.get(id(owner))) is not None and path not in stack:
                stack = {**stack, path: (path, f"{type(owner).__module__}.{type(owner).__qualname__}")}
            self._known[frame] = stack
        return stack
