"""Bounds the work that a file's `__setstate__` methods may do, since they run while it is loaded."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..._aten.listing import lines
from ..._core import Tensor
from ..._devices.device import device
from ..._tensor.nested import tensors_in
from .compiler import Compiler
from .errors import InvalidScriptError

if TYPE_CHECKING:
    from .functions import Function

# A step is a statement, or an element of a container. Tensors and text are far cheaper.
FREE_STEPS, BYTES_PER_STEP, ELEMENTS_PER_STEP = 1 << 19, 4, 64
STEPS_PER_KERNEL = 32
# These take the same time whatever their arguments hold.
SHALLOW = "__getitem__", "__is__", "__isnot__", "_set_item", "append", "dim", "get", "len", "setdefault", "size"
SHALLOW_ON_DICTS = "Delete", "__contains__", "pop"
# The data of a small tensor can ask these for a result of any size.
UNBOUNDED = "_pad_packed_sequence", "bincount", "one_hot", "repeat_interleave"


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

    def pay_for(self, values: Any) -> None:
        """For every part, as often as it occurs: an operator may compare, print or copy them all."""
        for value in values:
            if isinstance(value, Tensor):
                self.spend(STEPS_PER_KERNEL + value.numel() // ELEMENTS_PER_STEP)
            elif isinstance(value, str):
                self.spend(len(value) // BYTES_PER_STEP)
            elif isinstance(value, (list, tuple, dict)):
                self.spend(len(value))
                self.pay_for(value.items() if isinstance(value, dict) else value)

    def operator(self, function: Callable[..., Any], qualified: str) -> Callable[..., Any]:
        name = qualified.removeprefix("aten::")
        makes_tensors = name in lines() or name.startswith(("__interpolate", "__upsample"))

        def call(*arguments: Any, **keywords: Any) -> Any:
            if name in SHALLOW_ON_DICTS and arguments and isinstance(arguments[0], dict):
                return function(*arguments, **keywords)
            self.pay_for((*arguments, *keywords.values()))
            if makes_tensors:
                if (foreseen := _rehearsed(function, arguments, keywords)) is None and name in UNBOUNDED:
                    raise InvalidScriptError(f"its __setstate__ calls {qualified}, whose cost cannot be foreseen")
                self.pay_for(tensors_in(foreseen))
            self.pay_for([result := function(*arguments, **keywords)])
            return result

        return function if name in SHALLOW else call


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
