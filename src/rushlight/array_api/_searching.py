"""Sorting, searching and sets."""

from __future__ import annotations

from collections import namedtuple

import rushlight as torch

from .._base.typing import Tensor
from ._array import standard
from ._promotion import Operand, promoted

UniqueAll = namedtuple("UniqueAll", "values indices inverse_indices counts")
UniqueCounts = namedtuple("UniqueCounts", "values counts")
UniqueInverse = namedtuple("UniqueInverse", "values inverse_indices")


@standard
def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The elements in order along `axis`."""
    return x.sort(dim=axis, descending=descending, stable=stable)[0]


@standard
def argsort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The indices that would sort the elements along `axis`."""
    return x.argsort(dim=axis, descending=descending, stable=stable)


@standard
def searchsorted(x1: Tensor, x2: Operand, /, *, side: str = "left", sorter: Tensor | None = None) -> Tensor:
    """Where each of `x2` would go in the sorted vector `x1`."""
    return torch.searchsorted(*promoted(x1 if sorter is None else x1[sorter.long()], x2), side=side)


@standard
def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero."""
    if not x.ndim:
        raise ValueError("nonzero(): expected an array with at least one dimension")
    return x.nonzero(as_tuple=True)


def _distinct(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct elements, the place of each original among them, and their counts."""
    if not x.is_complex():
        return x.unique(return_inverse=True, return_counts=True)
    pairs, inverse, counts = torch.view_as_real(x.reshape(-1)).unique(return_inverse=True, return_counts=True, dim=0)
    return torch.view_as_complex(pairs), inverse.view(x.shape), counts


@standard
def unique_values(x: Tensor, /) -> Tensor:
    """The distinct elements, sorted. Every NaN is distinct."""
    return _distinct(x)[0] if x.is_complex() else x.unique()


@standard
def unique_counts(x: Tensor, /) -> UniqueCounts:
    """The distinct elements, and how often each occurs."""
    values, _, counts = _distinct(x)
    return UniqueCounts(values, counts)


@standard
def unique_inverse(x: Tensor, /) -> UniqueInverse:
    """The distinct elements, and the place of each original among them."""
    return UniqueInverse(*_distinct(x)[:2])


@standard
def unique_all(x: Tensor, /) -> UniqueAll:
    """The distinct elements, where each first occurs, the place of each original among them, and their counts."""
    values, inverse, counts = _distinct(x)
    places = torch.arange(x.numel(), device=x.device)
    firsts = torch.empty_like(counts).scatter_reduce_(0, inverse.reshape(-1), places, "amin", include_self=False)
    return UniqueAll(values, firsts, inverse, counts)


@standard
def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Tensor:
    """Whether each of `x1` is among `x2`, or with `invert`, is not."""
    wanted, known = promoted(x1, x2)
    if not wanted.is_complex():
        return torch.isin(wanted, known, invert=invert)
    # Complex numbers have no order to search by, but their places among the distinct ones have.
    places = _distinct(torch.cat((wanted.reshape(-1), known.reshape(-1))))[1]
    return torch.isin(places[: wanted.numel()], places[wanted.numel() :], invert=invert).view(wanted.shape)
