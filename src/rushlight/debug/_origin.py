"""Where in a program something happened: in which module, and on which of the user's lines."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

from .._dispatch.watching import frames, is_users


def _source(code: CodeType, line: int) -> str:
    text = linecache.getline(code.co_filename, line).strip()
    return f'File "{code.co_filename}", line {line}, in {code.co_name}' + (f"\n    {text}" if text else "")


class Origin:
    """The calls in progress when it was made, innermost first. It keeps no frame, and so no local variable."""

    def __init__(self, action: str) -> None:
        self.action = action
        self.lines: list[tuple[CodeType, int]] = []
        self.modules: list[Any] = []
        self.is_in_scaler = self.is_in_forward = False
        for frame in frames():
            code = frame.f_code
            if is_users(frame):
                self.lines.append((code, frame.f_lineno))
            elif code.co_qualname.startswith("GradScaler.") and not self.lines:
                self.is_in_scaler = True
            if code.co_argcount and code.co_varnames[0] == "self":
                owner = frame.f_locals.get("self")
                if hasattr(type(owner), "named_modules") and "_modules" in vars(owner):
                    self.modules.append(owner)
                    self.is_in_forward |= code.co_name == "forward"

    def module(self, models: Iterable[Any]) -> str:
        """As " in module layers.2 (Linear)", by the longest path from a running module or one of `models`."""
        if not self.modules:
            return ""
        own = self.modules[0]
        paths = [path for root in (*self.modules, *models) for path, each in root.named_modules() if each is own]
        path = max(paths, key=len)
        return f" in module {path} ({type(own).__name__})" if path else f" in {type(own).__name__}"

    def sources(self, label: str) -> Iterator[str]:
        """The innermost line. If an installed library has that, also the line that called into the library."""
        outside = [each for each in self.lines if "-packages" not in each[0].co_filename]
        for at, line in enumerate(dict.fromkeys(self.lines[:1] + outside[:1])):
            yield f"  {'called from' if at else label}: {_source(*line)}"


def name_in(models: Iterable[Any], tensor: object) -> str:
    """The tensor's longest name as a parameter or buffer of one of the models, or ""."""
    members = (member for model in models for member in (*model.named_parameters(), *model.named_buffers()))
    return max((name for name, each in members if each is tensor), key=len, default="")
