"""Scripting."""

from __future__ import annotations

from typing import Any

from .._graph.torchscript.modules import RecursiveScriptModule as RecursiveScriptModule
from .._graph.torchscript.modules import ScriptFunction as ScriptFunction
from .._graph.torchscript.modules import ScriptModule as ScriptModule


def script(obj: Any, *arguments: Any, **keywords: Any) -> Any:
    """Return the function, class or module."""
    return obj
