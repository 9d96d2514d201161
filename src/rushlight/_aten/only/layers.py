"""The steps of layers, forward and backward."""

from __future__ import annotations

from ..._dtypes import float32
from ..._typing import Tensor
from ..kernels import implements


@implements("_softmax")
def _softmax(input: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return input.softmax(dim, float32 if half_to_float else None)


@implements("_log_softmax")
def _log_softmax(input: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return input.log_softmax(dim, float32 if half_to_float else None)
