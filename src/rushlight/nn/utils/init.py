"""Builds a module without paying for its initialisation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ..modules.module import Module

Built = TypeVar("Built", bound=Module)


def skip_init(module_cls: Callable[..., Built], *args: Any, **kwargs: Any) -> Built:
    """A module whose tensors hold arbitrary values. Its class must take a `device`."""
    from inspect import signature

    if not (
        isinstance(module_cls, type) and issubclass(module_cls, Module) and "device" in signature(module_cls).parameters
    ):
        raise RuntimeError(f"skip_init(): expected a class of modules that takes a device, got {module_cls!r}")
    built: Any = module_cls(*args, **{**kwargs, "device": "meta"})
    return built.to_empty(device=kwargs.get("device") or "cpu")
