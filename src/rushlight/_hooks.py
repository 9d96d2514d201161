"""Hands the native core the Python objects that it calls back."""

from __future__ import annotations

from typing import TypeVar

from ._core import hooks

Named = TypeVar("Named")


def hook(target: Named) -> Named:
    """Install a function, class or operator under its own name."""
    hooks[target.__name__.lstrip("_")] = target  # type: ignore[attr-defined]
    return target
