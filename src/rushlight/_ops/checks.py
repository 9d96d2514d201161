"""Argument checks that several families of operators share."""

from __future__ import annotations

from .. import _core
from .._base import dtypes as _dtypes
from .._base.typing import DType, Sequence, Tensor
from .._dispatch.shown import aten_namespace


def check_tensors(values: Sequence[object]) -> None:
    """For `*tensors`, which the binder leaves unchecked."""
    if not all(isinstance(each, Tensor) for each in values):
        raise TypeError(f"expected tensors, got {', '.join(type(each).__name__ for each in values)}")


def check_same_dtype(first: Tensor, *others: Tensor) -> None:
    for other in others:
        if other.dtype is not first.dtype:
            raise RuntimeError(f"expected tensors of one dtype, got {first.dtype} and {other.dtype}")


def check_ndim(name: str, tensor: Tensor, ndim: int) -> None:
    if tensor.ndim != ndim:
        raise RuntimeError(f"{name} must have {ndim} dimensions, but its shape is {list(tensor.shape)}")


def check_least_ndim(tensor: Tensor, ndim: int) -> None:
    if tensor.ndim < ndim:
        raise RuntimeError(f"expected at least {ndim} dimensions, got the shape {list(tensor.shape)}")


def check_matrices(tensor: Tensor, square: bool = False) -> None:
    if tensor.ndim < 2 or (square and tensor.shape[-1] != tensor.shape[-2]):
        raise RuntimeError(f"expected {'square ' if square else ''}matrices, got the shape {list(tensor.shape)}")


def check_inexact(tensor: Tensor) -> None:
    if not tensor.dtype._is_inexact:
        raise RuntimeError(f"expected a floating-point or complex tensor, got {tensor.dtype}")


def check_floating(tensor: Tensor) -> None:
    if not tensor.dtype.is_floating_point:
        raise NotImplementedError(f"expected a floating-point tensor, got {tensor.dtype}")


def check_mask(mask: Tensor) -> None:
    if mask.dtype is not _dtypes.bool:
        raise RuntimeError(f"the mask must be a bool tensor, not {mask.dtype}")


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise RuntimeError(f"the probability must be from 0 to 1, got {p}")


def happens(condition: Tensor) -> bool:
    """Whether any element is true, for checks of values. Under `vmap` all samples count, and on `meta` none do.

    A captured graph asserts that none is.
    """
    if _core.thread_state.capture and _core.thread_state.modes:
        with _core.thread_state.capture.paused():
            if happens(condition):
                return True
        aten_namespace()._assert_async.msg(~condition.any(), "an operator has been given a value that it refuses")
        return False
    return not condition.is_meta and bool(condition._all_samples.any())


def as_indices(index: Tensor) -> Tensor:
    """`index` as the int64 that kernels take."""
    if index.dtype is _dtypes.int64:
        return index
    if index.dtype is not _dtypes.int32 and index.numel():
        raise RuntimeError(f"indices must be int64 or int32, not {index.dtype}")
    return index.to(_dtypes.int64)


def check_index_dtype(dtype: DType) -> None:
    if dtype is not _dtypes.int64 and dtype is not _dtypes.int32:
        raise NotImplementedError(f"expected int64 or int32, got {dtype}")
