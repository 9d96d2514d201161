"""Repeating a tensor or its elements, and the runs of integers that are built from that."""

from __future__ import annotations

import math
from typing import Any

from ..._base.dtypes import int64
from ..._base.layouts import contiguous_format
from ..._base.typing import Builder, Call, Ints, Operand, Sequence, Size, Tensor
from ..._core import wrap_dim
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import MOVES_ELEMENTS
from ..checks import check_index_dtype
from ..memory.ranges import arange
from .join import stack


def run_numbers(ends: Tensor, total: int) -> Tensor:
    """For each position below `total`, which of the consecutive runs that stop at `ends` holds it."""
    return ends.new_zeros(total + 1).index_add_(0, ends, ends.new_ones(()).expand(ends.shape))[:total].cumsum(0)


def _ranges(firsts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Runs of consecutive integers, end to end: the number of each one's run, and the integer."""
    ends, total = counts.cumsum(0), int(counts.sum())
    runs = run_numbers(ends, total)
    return runs, (firsts + counts - ends).index_select(0, runs).add_(arange(total, device=runs.device))


def _check_output_size(output_size: int | None, total: int) -> None:
    if output_size is not None and output_size != total:
        raise RuntimeError(f"output_size is {output_size}, but the repeats add up to {total}")


def _repeated_positions(repeats: Tensor, output_size: int | None) -> Tensor:
    check_index_dtype(repeats.dtype)
    if repeats.ndim != 1:
        raise RuntimeError(f"the repeats must be a vector, but their shape is {list(repeats.shape)}")
    if repeats.is_meta and output_size is not None:
        return repeats.new_empty(output_size)
    if len(repeats) and (least := int(repeats.min())) < 0:
        raise RuntimeError(f"the repeats must not be negative, got {least}")
    ends = repeats.cumsum(0)
    total = int(ends[-1]) if len(ends) else 0
    _check_output_size(output_size, total)
    return run_numbers(ends, total)


@composite
def repeat_interleave(
    input: Tensor | None = None,
    repeats: Operand | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `dim`, or each element, so many times in a row.

    Given only the counts, it repeats their positions.
    """
    if input is None or repeats is None:
        counts = repeats if input is None else input
        if not isinstance(counts, Tensor) or dim is not None:
            raise TypeError("expected a tensor and its repeats, or only a tensor of repeats")
        return _repeated_positions(counts, output_size).to(counts.dtype)
    if dim is None:
        input, dim = input.reshape(-1), 0
    length, dim = input.size(dim), wrap_dim(dim, input.ndim)
    if isinstance(repeats, Tensor):
        if repeats.ndim > 1 or repeats.numel() not in (1, length):
            raise RuntimeError(f"repeats of shape {list(repeats.shape)} do not suit a dimension of size {length}")
        return input.index_select(dim, _repeated_positions(repeats.expand(length), output_size))
    if type(repeats) is not int:
        raise TypeError(f"the repeats must be an integer or a tensor, not {type(repeats).__name__}")
    if repeats < 0:
        raise RuntimeError(f"the repeats must not be negative, got {repeats}")
    _check_output_size(output_size, length * repeats)
    spread = input.unsqueeze(dim + 1).expand(*input.shape[: dim + 1], repeats, *input.shape[dim + 1 :])
    return spread.clone(memory_format=contiguous_format).flatten(dim, dim + 1)


@repeat_interleave.rule("graph")
def _(aten: Any, input: Tensor | None, repeats: Any, dim: int | None, output_size: int | None) -> Tensor:
    if input is not None and repeats is not None:
        overload = (
            aten.repeat_interleave.self_Tensor if isinstance(repeats, Tensor) else aten.repeat_interleave.self_int
        )
        return overload(input, repeats, dim, output_size=output_size)
    return aten.repeat_interleave.Tensor(repeats if input is None else input, output_size=output_size)


@repeat_interleave.rule("onnx")
def _(g: Builder, input: Any, repeats: Operand | None, dim: int | None) -> Any:
    if repeats is not None and g.is_number(repeats):
        input, dim = (input.flatten(), 0) if dim is None else (input, wrap_dim(dim, input.ndim))
        sizes = [repeats if at == dim + 1 else -1 for at in range(input.ndim + 1)]
        return g.expand(input.unsqueeze(dim + 1), sizes).flatten(dim, dim + 1)
    if input is not None and repeats is not None:
        input, dim = (input.flatten(), 0) if dim is None else (input, dim)
        return input.index_select(dim, g.call(repeat_interleave, None, g.expand(repeats, [input.size(dim)])))
    counts: Any = repeats if input is None else input
    marks = g.scatter(g.full([counts.sum() + 1], 0, int64), 0, counts.cumsum(0), 1, "add")
    return g.slice(marks, 0, 0, -1).cumsum(0)


@composite(method=False)
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Every choice of `r` elements of a vector, one row each, in the order of `itertools`."""
    if input.ndim != 1 or r < 0:
        raise RuntimeError(f"cannot choose {r} elements from the shape {list(input.shape)}")
    if not r:
        return input.new_empty(0)
    gap = int(not with_replacement)
    pool = len(input) + (r - 1) * with_replacement
    if min(r, pool - r) > 64:
        raise RuntimeError(f"there are too many ways to choose {r} of {len(input)} elements")
    if input.is_meta:
        return input[input.new_empty((math.comb(pool, r), r), dtype=int64)]
    columns: list[Tensor] = []
    firsts = arange(1, device="cpu")
    for left in reversed(range(r)):
        runs, chosen = _ranges(firsts, (len(input) - left * gap - firsts).clamp_(min=0))
        columns, firsts = [*(column.index_select(0, runs) for column in columns), chosen], chosen + gap
    return stack([input[column] for column in columns], 1)


def _with_copy_dims(shape: Sequence[int], repeats: Ints) -> list[int]:
    """The shape in which each dimension follows one that counts its copies."""
    padded = (1,) * (len(repeats) - len(shape)) + tuple(shape)
    return [size for pair in zip(repeats, padded, strict=True) for size in pair]


@operator(function=False, quantized=MOVES_ELEMENTS, linear="input")
def repeat(input: Tensor, repeats: Ints) -> Tensor:
    """Lay copies of the whole tensor side by side, so many along each dimension."""
    if len(repeats) < input.ndim or min(repeats, default=0) < 0:
        raise RuntimeError(f"the counts {list(repeats)} must cover the shape {list(input.shape)} and not be negative")
    spread = _with_copy_dims(input.shape, repeats)
    copies = input.reshape(_with_copy_dims(input.shape, (1,) * len(repeats))).expand(spread)
    out = input.new_empty(spread).copy_(copies)
    return out.view([count * size for count, size in zip(spread[::2], spread[1::2], strict=True)])


def _repeat_gradient(grad: Tensor, input_shape: Size, repeats: Ints) -> Tensor:
    spread = grad.reshape(_with_copy_dims(input_shape, repeats))
    return spread.sum(tuple(range(0, spread.ndim, 2))).reshape(input_shape)


repeat.derivatives(input=_repeat_gradient)


@repeat.rule("batching")
def _(call: Call, input: Tensor, repeats: Ints) -> Any:
    return NotImplemented if len(repeats) < input.ndim else call.rows(input, len(repeats)).repeat(1, *repeats)


@repeat.rule("onnx")
def _(g: Builder, input: Tensor, repeats: Ints) -> Any:
    return g.Tile(input.reshape((*[1] * (len(repeats) - input.ndim), *input.shape)), repeats) if repeats else input


@composite(quantized=MOVES_ELEMENTS)
def tile(input: Tensor, dims: Ints) -> Tensor:
    """`repeat`, where missing leading counts are 1."""
    return repeat(input, (1,) * (input.ndim - len(dims)) + dims)
