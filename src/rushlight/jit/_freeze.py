"""Freezing."""

from __future__ import annotations

from typing import Any


def freeze(mod: Any, *arguments: Any, **keywords: Any) -> Any:
    """Return the module."""
    return mod


def optimize_for_inference(mod: Any, *arguments: Any, **keywords: Any) -> Any:
    """Return the module."""
    return mod
