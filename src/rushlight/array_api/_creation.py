"""Functions that make arrays."""

from __future__ import annotations

from typing import Any

import numpy

import rushlight as torch

from .._base.typing import DeviceLike, DType, Tensor
from .._tensor.arrays import NUMPY_CODES
from ._array import Array, Function, standard, usual_errors
from ._promotion import Scalar, common_dtype

Shape = int | tuple[int, ...]


def _sizes(shape: Shape) -> tuple[int, ...]:
    return shape if isinstance(shape, tuple) else (shape,)


def asarray(
    obj: Any, /, *, dtype: DType | None = None, device: DeviceLike | None = None, copy: bool | None = None
) -> Array:
    """`obj` as an array. Arrays, tensors and buffers are shared, unless they are copied or converted."""
    if isinstance(obj, Array):
        obj = obj.tensor
    elif not isinstance(obj, Tensor):
        code = NUMPY_CODES.get(dtype) if dtype and isinstance(obj, list | tuple | Scalar) else None
        obj = numpy.asarray(obj, code, copy=False if copy is False else None)
        device = torch.get_default_device() if device is None else device
    with usual_errors:
        return Array(torch.asarray(obj, dtype=dtype, device=device, copy=copy))


def from_dlpack(x: Any, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Array:
    """An array that shares the memory of another library's."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack(): a {type(x).__name__} has no __dlpack__; use asarray()")
    return Array(torch.from_dlpack(x, device=device, copy=copy))


def _filled(make: Function, make_like: Function, content: str) -> tuple[Function, Function]:
    def new(shape: Shape, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
        return make(_sizes(shape), dtype=dtype or torch.float64, device=device)

    def like(x: Tensor, /, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
        return make_like(x, dtype=dtype, device=device)

    return standard(new, f"An array of {content}."), standard(like, f"An array of {content}, with the shape of `x`.")


empty, empty_like = _filled(torch.empty, torch.empty_like, "unset elements")
zeros, zeros_like = _filled(torch.zeros, torch.zeros_like, "zeros")
ones, ones_like = _filled(torch.ones, torch.ones_like, "ones")


@standard
def full(shape: Shape, fill_value: Scalar, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """An array whose every element is `fill_value`."""
    return asarray(fill_value, dtype=dtype, device=device).tensor.expand(_sizes(shape)).clone()


@standard
def full_like(
    x: Tensor, /, fill_value: Scalar, *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Array:
    """`full`, with the shape of `x`."""
    return full(x.shape, fill_value, dtype=dtype or x.dtype, device=x.device if device is None else device)


@standard
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """The numbers from `start` up to `stop` in steps of `step`. One number alone is the stop."""
    start, stop = (0, start) if stop is None else (start, stop)
    dtype = dtype or common_dtype((torch.int64, start, stop, step))
    is_empty = stop < start if step > 0 else stop > start
    return torch.arange(start, start if is_empty else stop, step, dtype=dtype, device=device)


@standard
def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`, which is left out without `endpoint`."""
    if num < 0:
        raise ValueError(f"linspace(): num must be 0 or more, not {num}")
    dtype = dtype or common_dtype((torch.float64, start, stop))
    return torch.linspace(start, stop, num + (not endpoint), dtype=dtype, device=device)[:num]


@standard
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """A matrix of zeros, with ones on the diagonal that is `k` above the main one."""
    made = torch.zeros(n_rows, n_rows if n_cols is None else n_cols, dtype=dtype or torch.float64, device=device)
    made.diagonal(k).fill_(1)
    return made


@standard
def meshgrid(*arrays: Tensor, indexing: str = "xy") -> tuple[Tensor, ...]:
    """The coordinates of each point of the grid that the vectors span."""
    return tuple(each.clone() for each in torch.meshgrid(*arrays, indexing=indexing)) if arrays else ()


@standard
def tril(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Each matrix with zeros above the diagonal `k`."""
    return x.tril(k)


@standard
def triu(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Each matrix with zeros below the diagonal `k`."""
    return x.triu(k)
