"""Cutting a tensor off from its history, and starting one."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.typing import Call, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import AS_IT_IS, DETACHES, KEEPS_INTEGERS


@composite(differentiable=False, quantized=KEEPS_INTEGERS, sparse=DETACHES, onnx=lambda g, input: input)
def detach(input: Tensor) -> Tensor:
    """The same memory, with no history."""
    return _core.detach(input)


@detach.rule("batching")
def _(call: Call, input: Tensor) -> Any:
    return call.rows(input).detach()


@composite(function=True, aten=False, takes_subclasses=True, sparse=AS_IT_IS, onnx=lambda g, input: input)
def detach_(input: Tensor) -> Tensor:
    """Drop the history, which makes the tensor a leaf."""
    _core.forget_history(input)
    return input


@detach_.rule("batching")
def _(call: Call, input: Any) -> Any:
    input._rows = input._rows.detach()
    return input


@composite(quantized=AS_IT_IS, takes_subclasses=True)
def requires_grad_(input: Tensor, requires_grad: bool = True) -> Tensor:
    """Set whether gradients flow to this leaf."""
    input.requires_grad = requires_grad
    return input
