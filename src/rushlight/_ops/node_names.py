"""Lets a composite's result print the `grad_fn` that PyTorch's does, though it was computed by other steps."""

from __future__ import annotations

from .. import _core
from .._operator import view
from .._typing import Tensor


@view(node=lambda input, node: node)
def _renamed(input: Tensor, node: str) -> Tensor:
    return _core.restride(input, input.shape, input.stride(), input.storage_offset())


_renamed.derivatives(input=lambda grad: grad)


def with_node_name(result: Tensor, node: str) -> Tensor:
    return _renamed(result, node) if result.requires_grad else result
