"""Bounds the work that a file's `__setstate__` methods may do, since they run while it is loaded."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..._core import Tensor
from ..._devices.device import device
from ..._tensor.nested import tensors_in
from .compiler import Compiler
from .errors import InvalidScriptError

if TYPE_CHECKING:
    from .functions import Function

# A step is a statement, or an element of a container. Tensors and text are far cheaper.
FREE_STEPS, BYTES_PER_STEP, ELEMENTS_PER_STEP = 1 << 19, 4, 256
STEPS_PER_KERNEL = 16


class Meter:
    def __init__(self, file_size: int) -> None:
        self.steps = FREE_STEPS + file_size // BYTES_PER_STEP
        self._compiled: dict[Function, Callable[[list[Any]], Any]] = {}

    def spend(self, steps: int = 1) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise InvalidScriptError("its __setstate__ does far more work than a file of this size has reason to")

    def call(self, function: Function, arguments: list[Any]) -> Any:
        if function not in self._compiled:
            compiler = Compiler(function.unit, function.source, self)
            self._compiled[function] = compiler.function(function.node, function.parameters)
        return self._compiled[function](arguments)

    def _pay_for(self, values: Any) -> None:
        """For every part, as often as it occurs: an operator may compare, print or copy them all."""
        for value in values:
            if isinstance(value, Tensor):
                self.spend(STEPS_PER_KERNEL + value.numel() // ELEMENTS_PER_STEP)
            elif isinstance(value, str):
                self.spend(len(value) // BYTES_PER_STEP)
            elif isinstance(value, (list, tuple, dict)):
                self.spend(len(value))
                self._pay_for(value.items() if isinstance(value, dict) else value)

    def operator(self, function: Callable[..., Any], is_shallow: bool) -> Callable[..., Any]:
        """One that `is_shallow` takes the same time whatever its containers hold."""

        def call(*arguments: Any, **keywords: Any) -> Any:
            self._pay_for(arguments)
            self._pay_for(tensors_in(_rehearsed(function, arguments, keywords)))
            self._pay_for([result := function(*arguments, **keywords)])
            return result

        return function if is_shallow else call


def _on_meta(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_on_meta, value))
    if isinstance(value, dict):
        return {key: _on_meta(each) for key, each in value.items()}
    return value.to("meta") if isinstance(value, Tensor) else device("meta") if isinstance(value, device) else value


def _rehearsed(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """The result as tensors without memory, which tells its size beforehand unless that depends on the data."""
    with suppress(Exception), device("meta"):
        return function(*_on_meta(arguments), **_on_meta(keywords))
