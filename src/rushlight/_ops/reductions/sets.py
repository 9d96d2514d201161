"""Distinct elements and membership. NaN equals nothing, not even itself."""

from __future__ import annotations

from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Operand, Tensor
from ..._dispatch.definitions import operator
from ..._dispatch.rules import DATA_DEPENDENT_SHAPE, LOOKS_UP
from ..shape.join import cat
from .sorting import comparable_pair, searchsorted


def _run_starts(items: Tensor) -> Tensor:
    """Marks the elements of a vector, or the rows of a matrix, that differ from the one before."""
    starts = items.new_ones(len(items), dtype=_dtypes.bool)
    differs = items[1:] != items[:-1]
    starts[1:] = differs if items.ndim == 1 else differs.any(1)
    return starts


def _dense_ranks(lines: Tensor) -> Tensor:
    """How many distinct elements of its line are below each element."""
    ordered, positions = lines.sort()
    ranks = positions.new_zeros(positions.shape)
    ranks[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]).cumsum(1)
    return ranks.scatter(1, positions, ranks)


def _sort_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The rows in dictionary order, and where each came from. Columns are read only as far as they break ties."""
    width = 1
    while True:
        # Merging the ranks of neighbouring columns halves their number.
        keys = rows[:, :width].T
        while len(keys) > 1:
            ranks = _dense_ranks(keys)
            keys = ranks[::2] * len(rows)
            keys[: len(ranks) // 2] += ranks[1::2]
        ordered_keys, order = keys[0].sort()
        ordered = rows[order]
        if width >= rows.size(1) or _run_starts(ordered_keys).equal(_run_starts(ordered)):
            return ordered, order
        width *= 8


def _distinct(input: Tensor, dim: int | None, sorts: bool, return_inverse: bool, return_counts: bool) -> Any:
    if input.dtype.is_complex:
        raise NotImplementedError(f"not implemented for {input.dtype}")
    if dim is not None and input.shape.count(0) > (input.size(dim) == 0):
        raise RuntimeError(f"only dimension {dim} may be empty, but the shape is {list(input.shape)}")
    if dim is None:
        slices = items = input.reshape(-1)
    else:
        slices = input.movedim(dim, 0)
        items = slices.unsqueeze(-1).flatten(1)
    order = None
    if sorts:
        items, order = items.sort() if dim is None else _sort_rows(items)
    starts = _run_starts(items)
    values = items.masked_select(starts) if dim is None else items[starts]
    results = [values if dim is None else values.view(len(values), *slices.shape[1:]).movedim(0, dim).contiguous()]
    if return_inverse:
        runs = starts.long()
        runs[:1] = 0
        runs = runs.cumsum(0)
        inverse = runs if order is None else runs.new_empty(len(runs)).scatter_(0, order, runs)
        results.append(inverse.view(input.shape) if dim is None else inverse)
    if return_counts:
        results.append(cat([starts, starts.new_ones(1)]).nonzero().view(-1).diff())
    return tuple(results) if len(results) > 1 else results[0]


@operator(batching=DATA_DEPENDENT_SHAPE)
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`. They always come sorted.

    On request there follow the place of each original among them, and how often each occurs.
    """
    return _distinct(input, dim, True, return_inverse, return_counts)


@unique.rule("aten")
def _(aten: Any, input: Tensor, sorted: bool, return_inverse: bool, return_counts: bool, dim: int | None) -> Any:
    flags = sorted, return_inverse, return_counts
    found = aten._unique2.default(input, *flags) if dim is None else aten.unique_dim.default(input, dim, *flags)
    return _asked_for(found, return_inverse, return_counts)


def _asked_for(found: tuple[Tensor, ...], return_inverse: bool, return_counts: bool) -> Any:
    values, inverse, counts = found
    others = [inverse] * return_inverse + [counts] * return_counts
    return (values, *others) if others else values


@operator(batching=DATA_DEPENDENT_SHAPE, graph=False)
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Like `unique`, but merges only equal neighbours, and keeps their order."""
    return _distinct(input, dim, False, return_inverse, return_counts)


@unique_consecutive.rule("aten")
def _(aten: Any, input: Tensor, return_inverse: bool, return_counts: bool, dim: int | None) -> Any:
    flags = return_inverse, return_counts
    return _asked_for(aten.unique_consecutive.default(input, *flags, dim), *flags)


@operator(
    differentiable=False,
    keywords={"element": "elements", "test_element": "test_elements"},
    batching=LOOKS_UP("elements"),
)
def isin(elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False) -> Tensor:
    """Whether each of `elements` is among `test_elements`, or with `invert`, is not."""
    wanted, known = comparable_pair(elements, test_elements)
    known = known.view(-1).sort()[0]
    if not len(known):
        return wanted.new_full(wanted.shape, invert, dtype=_dtypes.bool)
    nearest = known.take(searchsorted(known[:-1], wanted)) if len(known) > 1 else known[0]
    return nearest != wanted if invert else nearest == wanted


@isin.rule("onnx")
def _(g: Builder, elements: Operand, test_elements: Operand, invert: bool) -> Any:
    wanted, known = g.promoted(elements, test_elements)
    return (wanted.unsqueeze(-1) == known.flatten()).any(-1) != invert
