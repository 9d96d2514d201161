"""Views, copies and reads of one element."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._typing import Ints, Tensor
from ..kernels import implements


@implements("_local_scalar_dense")
def _item(input: Tensor) -> Any:
    return input.item()


@implements("alias")
def _alias(input: Tensor) -> Tensor:
    return input[...]


@implements("slice.Tensor")
def _slice(input: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    return input[(*[slice(None)] * _core.wrap_dim(dim, input.ndim), slice(start, end, step))]


@implements("_unsafe_view")
def _unsafe_view(input: Tensor, size: Ints) -> Tensor:
    return input.view(size)
