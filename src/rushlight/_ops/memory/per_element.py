"""Methods that call a Python function on each element. They are slow by nature."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import _core
from ..._base.typing import Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.shown import note_escape


def _overwrite(input: Tensor, others: tuple[Tensor, ...], function: Callable[..., Any]) -> Tensor:
    for tensor in (input, *others):
        if tensor.requires_grad or tensor._is_differentiated:
            raise RuntimeError("a Python function has no derivative; use detach() first")
        if tensor.dtype is not input.dtype or not tensor.is_cpu:
            raise TypeError(f"expected tensors of {input.dtype} on the cpu, got {tensor.dtype} on {tensor.device}")
        note_escape(tensor, "apply_")
    columns = [tensor.expand(input.shape).reshape(-1).tolist() for tensor in (input, *others)]
    return input.copy_(_core.from_data(list(map(function, *columns)), input.dtype).view(input.shape))


@composite
def apply_(input: Tensor, callable: Callable[..., Any]) -> Tensor:
    """Replace each element by `callable(element)`."""
    return _overwrite(input, (), callable)


@composite(keywords={"tensor": "other"})
def map_(input: Tensor, other: Tensor, callable: Callable[..., Any]) -> Tensor:
    """Replace each element by `callable(element, other's element)`. `other` is broadcast."""
    return _overwrite(input, (other,), callable)


@composite
def map2_(input: Tensor, x: Tensor, y: Tensor, callable: Callable[..., Any]) -> Tensor:
    """`map_` with two further tensors."""
    return _overwrite(input, (x, y), callable)
