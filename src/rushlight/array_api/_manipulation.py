"""Functions that rearrange arrays, or pick from them."""

from __future__ import annotations

from collections.abc import Sequence

import rushlight as torch

from .._base.typing import Tensor
from .._core import wrap_dim
from ._array import Axes, standard
from ._promotion import promoted


def axes_of(axis: Axes, ndim: int) -> tuple[int, ...]:
    """The axes that `axis` names, counted from the front. None names them all."""
    given = range(ndim) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if not all(-ndim <= each < ndim for each in given):
        raise IndexError(f"the axis {axis} is out of range for {ndim} dimensions")
    axes = tuple(wrap_dim(each, ndim) for each in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"the axes {axis} are not distinct")
    return axes


def only_axis(axis: int | None, x: Tensor) -> int:
    """An axis that only a vector may leave out."""
    if axis is None and x.ndim != 1:
        raise ValueError(f"an array of shape {tuple(x.shape)} needs an axis")
    return axes_of(axis, x.ndim)[0]


@standard
def broadcast_arrays(*arrays: Tensor) -> tuple[Tensor, ...]:
    """Views of the arrays that have one shape."""
    return tuple(torch.broadcast_tensors(*arrays)) if arrays else ()


@standard
def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that arrays of these shapes broadcast to."""
    return torch.broadcast_shapes(*shapes)


@standard
def broadcast_to(x: Tensor, /, shape: tuple[int, ...]) -> Tensor:
    """A view of `x` that repeats it to fill `shape`."""
    return x.broadcast_to(shape)


@standard
def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """Join arrays along an axis that they have, or flattened if it is None."""
    parts = [each.reshape(-1) if axis is None else each for each in promoted(*arrays)]
    return torch.cat(parts, axis or 0)


@standard
def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Join arrays along a new axis."""
    return torch.stack(promoted(*arrays), axis)


@standard
def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Views of the slices along `axis`."""
    return x.unbind(axis)


@standard
def expand_dims(x: Tensor, /, axis: int | tuple[int, ...] = 0) -> Tensor:
    """A view with new axes of size one, at these places in the result."""
    for each in sorted(axes_of(axis, x.ndim + (len(axis) if isinstance(axis, tuple) else 1))):
        x = x.unsqueeze(each)
    return x


@standard
def squeeze(x: Tensor, /, axis: int | tuple[int, ...]) -> Tensor:
    """A view without these axes, which must have size one."""
    axes = axes_of(axis, x.ndim)
    if any(x.size(each) != 1 for each in axes):
        raise ValueError(f"squeeze(): the shape {tuple(x.shape)} does not have size one along {axis}")
    return x.squeeze(axes)


@standard
def flip(x: Tensor, /, *, axis: Axes = None) -> Tensor:
    """Reverse the order along these axes."""
    return x.flip(axes_of(axis, x.ndim))


@standard
def moveaxis(x: Tensor, source: int | tuple[int, ...], destination: int | tuple[int, ...], /) -> Tensor:
    """A view with some axes in new places."""
    return x.movedim(axes_of(source, x.ndim), axes_of(destination, x.ndim))


@standard
def permute_dims(x: Tensor, /, axes: tuple[int, ...]) -> Tensor:
    """A view with the axes in this order."""
    return x.permute(axes)


@standard
def reshape(x: Tensor, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Tensor:
    """`x` in another shape: a view where possible, unless `copy` demands one or the other."""
    if copy:
        x = x.clone(memory_format=torch.contiguous_format)
    return x.view(shape) if copy is False else x.reshape(shape)


@standard
def repeat(x: Tensor, repeats: int | Tensor, /, *, axis: int | None = None) -> Tensor:
    """Repeat each slice along `axis`, or each element if it is None."""
    return x.repeat_interleave(_positions(repeats) if isinstance(repeats, Tensor) else repeats, axis)


@standard
def roll(x: Tensor, /, shift: int | tuple[int, ...], *, axis: Axes = None) -> Tensor:
    """Shift the elements around along these axes, or in flat order."""
    if axis is None:
        return x.roll(shift)
    return x.roll((shift,) * len(axis) if isinstance(axis, tuple) and isinstance(shift, int) else shift, axis)


@standard
def tile(x: Tensor, repetitions: tuple[int, ...], /) -> Tensor:
    """Repeat the whole array along each axis."""
    return x.tile(repetitions)


def _positions(indices: Tensor) -> Tensor:
    if indices.dtype._category != 1:
        raise TypeError(f"expected an array of integers, got {indices.dtype}")
    return indices.long()


@standard
def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """The slices along `axis` that `indices` names."""
    return x[(slice(None),) * only_axis(axis, x) + (_positions(indices),)]


@standard
def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """The elements that `indices` names within each line along `axis`."""
    return x.take_along_dim(_positions(indices), axis)
