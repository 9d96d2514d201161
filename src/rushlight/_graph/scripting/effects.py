"""Notices what a captured program changes beside tensors. Its script would do none of that."""

from __future__ import annotations

import inspect
import random
import sys
from collections import deque
from contextlib import suppress
from logging import Logger
from typing import Any

from ..._core import Tensor
from ...nn.modules.module import Module
from .values import is_unknown

DEPTH = 4


def _fingerprint(value: Any, depth: int = DEPTH) -> Any:
    if type(value) in (bool, int, float, str):
        return repr(value)
    if (
        not depth
        or is_unknown(value)
        or isinstance(value, Tensor | Module)
        or callable(value)
        or inspect.ismodule(value)
    ):
        return id(value)
    if isinstance(value, dict):
        return [_fingerprint(each, depth - 1) for pair in value.items() for each in pair]
    if isinstance(value, (list, tuple, set, deque)):
        return [_fingerprint(each, depth - 1) for each in value]
    return (
        _fingerprint(vars(value), depth) if hasattr(value, "__dict__") and not isinstance(value, Logger) else id(value)
    )


class Effects:
    """On the attributes of `root`'s modules, on the variables that their code names, and on Python's generators."""

    def __init__(self, root: Module, function: Any) -> None:
        self._modules = list(root.named_modules())
        functions = [function, *(getattr(type(module), "forward", None) for _, module in self._modules)]
        self._functions = {
            each for each in (getattr(at, "__func__", at) for at in functions) if inspect.isfunction(each)
        }
        self._before = self._observe()

    def _observe(self) -> dict[str, Any]:
        numpy = sys.modules.get("numpy.random")
        found = {
            "the state of `random`": random.getstate(),
            "the state of `numpy.random`": numpy and repr(numpy.get_state()),
        }
        for path, module in self._modules:
            found |= {f"{path}.{name}".removeprefix("."): _fingerprint(each) for name, each in vars(module).items()}
        for function in self._functions:
            code, namespace = function.__code__, function.__globals__
            named = {name: namespace[name] for name in code.co_names if name in namespace}
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                with suppress(ValueError):  # It is not set.
                    named[name] = cell.cell_contents
            found |= {
                f"the variable {name} of {code.co_qualname}": _fingerprint(each, 2) for name, each in named.items()
            }
        return found

    def first_change(self) -> str | None:
        return next((name for name, each in self._observe().items() if each != self._before.get(name)), None)
