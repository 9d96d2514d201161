"""Joining and splitting along fixed dimensions, under NumPy's names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._base.typing import Sequence, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import JOINS, MOVES_ELEMENTS
from ..checks import check_least_ndim, check_tensors
from .join import cat
from .slices import tensor_split


def as_tensors(given: tuple[Any, ...]) -> tuple[Tensor, ...]:
    """The tensors of a call that takes them one by one or as one list."""
    tensors = tuple(given[0]) if len(given) == 1 and isinstance(given[0], tuple | list) else given
    check_tensors(tensors)
    return tensors


def with_ndim(tensor: Tensor, ndim: int) -> Tensor:
    """A view with at least `ndim` dimensions: a second one goes in front, and a third behind."""
    if not tensor.ndim:
        return tensor.view((1,) * ndim)
    for dim in (0, 2)[tensor.ndim - 1 : ndim - 1]:
        tensor = tensor.unsqueeze(dim)
    return tensor


def _define_atleast(ndim: int) -> None:
    def atleast(*tensors: Any) -> Any:
        raised = tuple(with_ndim(each, ndim) for each in as_tensors(tensors))
        return raised[0] if len(tensors) == 1 and isinstance(tensors[0], Tensor) else raised

    atleast.__name__ = f"atleast_{ndim}d"
    atleast.__doc__ = f"Each tensor, with dimensions of size 1 added until it has {ndim}."
    composite(atleast)


for _ndim in 1, 2, 3:
    _define_atleast(_ndim)


def _joined(tensors: Sequence[Tensor], shaped: Callable[[Tensor], Tensor], dim: int) -> Tensor:
    if not tensors:
        raise RuntimeError("expected at least one tensor")
    return cat([shaped(each) for each in tensors], dim)


@composite(quantized=JOINS)
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, or other tensors along their second dimension."""
    return _joined(tensors, lambda each: with_ndim(each, 1), 1 if tensors and tensors[0].ndim > 1 else 0)


@composite(aliases=("row_stack",), quantized=JOINS)
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their first dimension. A vector counts as a row."""
    return _joined(tensors, lambda each: with_ndim(each, 2), 0)


@composite(quantized=JOINS)
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their third dimension, after `atleast_3d`."""
    return _joined(tensors, lambda each: with_ndim(each, 3), 2)


@composite
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their second dimension. A vector counts as a column."""
    return _joined(tensors, lambda each: each if each.ndim > 1 else each.reshape(each.numel(), 1), 1)


def _define_split(name: str, least_ndim: int, wanted_dim: int, doc: str) -> None:
    def split(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
        check_least_ndim(input, least_ndim)
        dim, cuts = min(wanted_dim, input.ndim - 1), indices_or_sections
        if not isinstance(cuts, tuple | list):
            if not hasattr(cuts, "__index__"):
                raise TypeError(f"expected an integer or a list of positions, got {type(cuts).__name__}")
            if not cuts or input.size(dim) % cuts:
                raise RuntimeError(f"dimension {dim} of the shape {list(input.shape)} has no {cuts} equal parts")
        return tensor_split(input, cuts, dim)

    split.__name__, split.__doc__ = name, f"Split {doc}, into equal parts or at the positions in a list."
    composite(keywords={"sections": "indices_or_sections", "indices": "indices_or_sections"}, quantized=MOVES_ELEMENTS)(
        split
    )


_define_split("hsplit", 1, 1, "a vector, or another tensor along its second dimension")
_define_split("vsplit", 2, 0, "along the first dimension")
_define_split("dsplit", 3, 2, "along the third dimension")
