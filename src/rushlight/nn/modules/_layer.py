"""What layers share: printing their settings, and making their tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, TypeAlias

from ..._base.typing import DeviceLike, DType, Tensor
from ..._ops.memory.create import empty
from .. import init
from ..parameter import Parameter
from .module import Module

Sizes: TypeAlias = int | Sequence[int]  # One for all dimensions, or one for each.


class Layer(Module):
    """A module whose settings are attributes, and are printed from a list of their names."""

    # Words to print: `name` gives "name=value", `=name` the value alone, and `name?` nothing unless the value is true.
    _shown: ClassVar[str] = ""

    def _add_parameter(
        self, name: str, shape: Iterable[int], device: DeviceLike | None, dtype: DType | None, is_wanted: bool = True
    ) -> None:
        """Add a parameter that is yet to be filled, or else None under its name."""
        made = Parameter(empty(tuple(shape), device=device, dtype=dtype)) if is_wanted else None
        self.register_parameter(name, made)

    def _add_buffer(
        self, name: str, shape: Iterable[int], device: DeviceLike | None, dtype: DType | None, is_wanted: bool = True
    ) -> None:
        self.register_buffer(name, empty(tuple(shape), device=device, dtype=dtype) if is_wanted else None)

    def _describe(self, words: str, **instead: Any) -> str:
        parts = []
        for word in words.split():
            name = word.strip("=?")
            value = instead[name] if name in instead else getattr(self, name)
            if name == "bias" and isinstance(value, Tensor | None):
                value = value is not None
            if not word.endswith("?") or value:
                parts.append(f"{value}" if word.startswith("=") else f"{name}={value}")
        return ", ".join(parts)

    def _changed(self, **defaults: Any) -> str:
        """The names of the settings that differ from these values, as further words."""
        return "".join(f" {name}" for name, default in defaults.items() if getattr(self, name) != default)

    def extra_repr(self) -> str:
        return self._describe(self._shown)


def repeated(value: Any, count: int) -> tuple[Any, ...]:
    """One value for each of `count` dimensions, from one for all or from several."""
    return tuple(value) if isinstance(value, Iterable) else (value,) * count


def check_ndim(module: Module, input: Tensor, allowed: Sequence[int], error: type[Exception] = ValueError) -> None:
    if input.ndim not in allowed:
        wanted = " or ".join(f"{ndim}D" for ndim in allowed) if len(allowed) < 3 else f"at least {allowed[0]}D"
        raise error(f"{type(module).__name__}: expected {wanted} input, got the shape {list(input.shape)}")


def reset_scale(weight: Tensor | None, bias: Tensor | None) -> None:
    """Make a normalisation's scale and shift do nothing."""
    for fill, tensor in (init.ones_, weight), (init.zeros_, bias):
        if tensor is not None:
            fill(tensor)
