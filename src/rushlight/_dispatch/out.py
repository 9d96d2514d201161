"""Puts a computed result where the caller wants it: in the input of an in-place form, or in `out=`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from .. import _core
from .._base.dtypes import can_cast
from .._core import Tensor
from .callbacks import hook

Factory = TypeVar("Factory")


def store(target: Tensor, result: Tensor) -> Tensor:
    """Write an out-of-place result back to the tensor that it was computed from."""
    if target.shape != result.shape:
        raise RuntimeError(
            f"a result of shape {list(result.shape)} cannot be stored in a tensor of shape {list(target.shape)}"
        )
    if not can_cast(result.dtype, target.dtype):
        raise RuntimeError(f"a result of {result.dtype} cannot be stored in a tensor of {target.dtype}")
    return target.copy_(result)


def fills_any_shape(op: Factory) -> Factory:
    """Let a factory of rows fill an `out=` of any shape that has as many elements, in reading order."""
    vars(op)["_definition"].options["fills_any_shape"] = True
    return op


def _is_one_run(tensor: Tensor) -> bool:
    """Whether its cells follow its first with no gaps, in whatever order."""
    steps = [(size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)]
    return min(steps, default=0) >= 0 and sum(steps) < tensor.numel()


def _place_in(target: Tensor, result: Tensor) -> Tensor:
    """The memory that `target` will show once it holds `result`. It raises if it cannot. At most its storage grows."""
    if result._is_sparse_layout:
        raise RuntimeError(f"a result of the layout {result.layout} cannot be stored in a tensor of {target.layout}")
    if not can_cast(result.dtype, target.dtype) or result.device != target.device:
        raise RuntimeError(
            f"a result of {result.dtype} on {result.device} cannot be stored in a tensor of "
            f"{target.dtype} on {target.device}"
        )
    if target.shape == result.shape:
        if 0 in target.stride() and _core.may_overlap_itself(target.shape, target.stride()):
            raise RuntimeError(f"several elements of out= share one cell, by its strides {list(target.stride())}")
        return target
    shapes = f"out= has the shape {list(target.shape)}, and the result {list(result.shape)}"
    if target.requires_grad:
        raise RuntimeError(f"{shapes}, but a tensor that requires gradients cannot be resized")
    if target.numel():
        if not _is_one_run(target):
            raise RuntimeError(
                f"{shapes}, but resizing a view with gaps would overwrite what lies between its elements"
            )
        import warnings

        warnings.warn(f"{shapes}, so it is resized", stacklevel=3)
    return target.data.resize_(result.shape)


def _may_be_seen(result: Tensor, targets: Sequence[Tensor]) -> bool:
    """A composite may return a view of an input, and so of a target."""
    own = result.untyped_storage()
    return any(
        own is (other := each.untyped_storage()) or not (own.resizable() or other.resizable()) for each in targets
    )


@hook
def write_out(result: Any, out: Any, op: Any = None) -> Any:
    """Serve `out=`: give each tensor in `out` the shape and the elements of its result."""
    several = isinstance(result, tuple)
    results, targets = (result, out) if several else ((result,), (out,))
    if (
        not isinstance(targets, tuple | list)
        or len(targets) != len(results)
        or not all(isinstance(each, Tensor) for each in (*targets, *results))
    ):
        raise TypeError(f"out= must be {f'a tuple of {len(results)} tensors' if several else 'a tensor'}")
    if op and op._definition.options.get("fills_any_shape") and result.numel() == out.numel():
        results = (result.view(out.shape).detach().requires_grad_(result.requires_grad),)
    # Everything that can be refused comes before the first write.
    places = list(map(_place_in, targets, results))
    if len(places) > 1:
        from .overlap import overlap

        if any(overlap(place, other) for at, place in enumerate(places) for other in places[:at]):
            raise RuntimeError("the tensors in out= share memory, so one result would overwrite another")
    sources = [each.detach().clone() if _may_be_seen(each, targets) else each.detach() for each in results]
    for target, each, source in zip(targets, results, sources, strict=True):
        target.resize_(each.shape).copy_(source)
        if each.requires_grad and each.is_leaf:
            target.requires_grad_()
    return tuple(targets) if several else out
