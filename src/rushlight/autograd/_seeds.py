"""Where a backward pass starts, and with which gradients."""

from __future__ import annotations

from .. import _core
from .._base.errors import refuse_foreign
from .._base.layouts import preserve_format
from .._core import Tensor
from .._ops.memory.create import ones_like
from ._walk import Edge, conform_gradient


def edges_of(tensors: tuple[Tensor, ...], role: str) -> list[Edge]:
    edges = []
    for position, tensor in enumerate(tensors):
        if not isinstance(tensor, Tensor):
            refuse_foreign(tensor)
        node = _core.gradient_target(tensor)
        if node is None:
            raise RuntimeError(
                f"{role} {position} does not require grad and has no grad_fn, so there is nothing to differentiate"
            )
        edges.append((node, tensor.output_nr))
    return edges


def seed_for(output: Tensor, given: Tensor | None) -> Tensor:
    dtype = output.dtype if output.grad_fn else output.grad_dtype
    if given is None:
        if Tensor.numel(output) != 1 or not output.dtype.is_floating_point:
            raise RuntimeError(
                f"a gradient can be implied only for one real number, not for {output.dtype} of shape "
                f"{list(output.shape)}; pass one, or reduce the tensor first"
            )
        if _core.would_dispatch([output]):
            return ones_like(output, dtype=None if dtype is output.dtype else dtype, memory_format=preserve_format)
        one = _core.empty(output.shape, dtype or output.dtype, output.device)
        _core.kernels(one).fill(one, 1)
        return one
    if not isinstance(given, Tensor):
        refuse_foreign(given)
        raise TypeError(f"a gradient must be a tensor or None, not {type(given).__name__}")
    if given.shape != output.shape or given.dtype.is_complex != output.dtype.is_complex:
        raise RuntimeError(
            f"a gradient of shape {list(given.shape)} and {given.dtype} does not suit an output of shape "
            f"{list(output.shape)} and {output.dtype}"
        )
    return conform_gradient(given, output.shape, dtype or given.dtype, output.device)
