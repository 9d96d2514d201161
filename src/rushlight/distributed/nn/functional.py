"""Collectives that return new tensors and are differentiable. The loss is taken to be the sum of all ranks' losses.

Each is linear, and its gradient is another of them, which every rank must reach in its backward pass.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..._core import Tensor
from ..._ops.shape.join import stack
from ...autograd import Function
from .. import _collectives as plain
from .._collectives import Group
from .._groups import get_rank, get_world_size
from .._reductions import ReduceOp

__all__ = ["all_gather", "all_reduce", "all_to_all_single", "broadcast", "reduce_scatter"]

Map = Callable[[Tensor], Tensor]


class _Collective(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, apply: Map, transpose: Map) -> Tensor:
        ctx.maps = transpose, apply
        return apply(tensor)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return _Collective.apply(grad, *ctx.maps), None, None


def _check_is_linear(op: ReduceOp) -> None:
    if op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise NotImplementedError(f"only SUM and AVG are differentiable across ranks, not {op}")


def _on_copy(collective: Callable[..., Any], tensor: Tensor, **options: Any) -> Tensor:
    collective(copy := tensor.clone(), **options)
    return copy


def _summed_at(root: int, group: Group, tensor: Tensor) -> Tensor:
    total = _on_copy(plain.all_reduce, tensor, group=group)
    return total if get_rank() == root else total.zero_()


def _gathered(group: Group, tensor: Tensor) -> Tensor:
    plain.all_gather_single(out := tensor.new_empty((get_world_size(group), *tensor.shape)), tensor, group)
    return out


def _scattered(group: Group, stacked: Tensor) -> Tensor:
    plain.reduce_scatter_single(out := stacked.new_empty(stacked.shape[1:]), stacked, group=group)
    return out


def _traded(shape: Sequence[int], received: Any, sent: Any, group: Group, tensor: Tensor) -> Tensor:
    plain.all_to_all_single(out := tensor.new_empty(shape), tensor, received, sent, group)
    return out


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None) -> Tensor:
    """The sum or average of every rank's `tensor`."""
    _check_is_linear(op)
    combine = partial(_on_copy, plain.all_reduce, op=op, group=group)
    return _Collective.apply(tensor, combine, combine)


def broadcast(tensor: Tensor, src: int, group: Group = None) -> Tensor:
    """The `tensor` of the rank `src`."""
    copy = partial(_on_copy, plain.broadcast, src=src, group=group)
    return _Collective.apply(tensor, copy, partial(_summed_at, src, group))


def all_gather(tensor: Tensor, group: Group = None) -> tuple[Tensor, ...]:
    """Every rank's `tensor`."""
    return _Collective.apply(tensor, partial(_gathered, group), partial(_scattered, group)).unbind()


def reduce_scatter(
    output: Tensor, input_list: Sequence[Tensor], op: ReduceOp = ReduceOp.SUM, group: Group = None
) -> Tensor:
    """`output`, filled with the sum or average of what all ranks have at this one's place in `input_list`."""
    _check_is_linear(op)
    total = _Collective.apply(stack(input_list), partial(_scattered, group), partial(_gathered, group))
    return output.copy_(total / len(input_list) if op is ReduceOp.AVG else total)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Group = None,
) -> Tensor:
    """`output`, filled with one part of every rank's `input`."""
    there = partial(_traded, output.shape, output_split_sizes, input_split_sizes, group)
    back = partial(_traded, input.shape, input_split_sizes, output_split_sizes, group)
    return output.copy_(_Collective.apply(input, there, back))
