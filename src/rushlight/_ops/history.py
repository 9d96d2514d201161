"""Cutting a tensor off from its history, and starting one."""

from __future__ import annotations

from .. import _core
from .._operator import composite
from .._typing import Tensor


@composite(differentiable=False)
def detach(input: Tensor) -> Tensor:
    """The same memory, with no history."""
    return _core.detach(input)


@composite(function=True, aten=False)
def detach_(input: Tensor) -> Tensor:
    """Drop the history, which makes the tensor a leaf."""
    _core.forget_history(input)
    return input


@composite
def requires_grad_(input: Tensor, requires_grad: bool = True) -> Tensor:
    """Set whether gradients flow to this leaf."""
    input.requires_grad = requires_grad
    return input
