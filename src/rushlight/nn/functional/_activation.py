"""Activation functions."""

from __future__ import annotations

import warnings

from ..._operator import composite
from ..._pointwise import activation, elementary
from ..._typing import DType, Tensor

sigmoid = activation.sigmoid.operator
tanh = elementary.tanh.operator
relu_ = activation.relu.operator.inplace


@composite
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace negative elements by zero."""
    return input.relu_() if inplace else input.relu()


def softmax_dim(input: Tensor, dim: int | None) -> int:
    if dim is not None:
        return dim
    guess = 0 if input.ndim in (0, 1, 3) else 1
    warnings.warn(f"no dim was given to softmax, so it takes dim={guess}", stacklevel=3)
    return guess


@composite
def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None) -> Tensor:
    """Exponentiate, and scale each line along `dim` to sum to 1."""
    return input.softmax(softmax_dim(input, dim), dtype)


@composite
def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return input.log_softmax(softmax_dim(input, dim), dtype)


__all__ = ["log_softmax", "relu", "relu_", "sigmoid", "softmax", "tanh"]
