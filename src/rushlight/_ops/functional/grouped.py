"""Many matrix products of differing sizes in one call, as a mixture of experts needs."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from ..._base.typing import DType, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import SAMPLE_BY_SAMPLE
from ..shape.join import cat, stack


def _groups(tensor: Tensor, ends: list[int], dim: int) -> tuple[Tensor, ...]:
    """The slices of a stack, or the parts of a matrix that end at these places, and then what is left of it."""
    if tensor.ndim == 3:
        if len(tensor) != len(ends):
            raise RuntimeError(f"offs names {len(ends)} groups, but a factor has {len(tensor)}")
        return tensor.unbind()
    sizes = [end - start for start, end in pairwise([0, *ends, tensor.size(dim)])]
    if min(sizes) < 0:
        raise RuntimeError(f"offs must rise from 0 to at most {tensor.size(dim)}, but is {ends}")
    return tensor.split(sizes, dim)


@composite(batching=SAMPLE_BY_SAMPLE)
def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: DType | None = None,
) -> Tensor:
    """One product for each group. A factor is either a stack of matrices, or a matrix that `offs` cuts into groups.

    Beside a stack, `mat_a` is cut into rows and `mat_b` into columns, and the results are joined in the same way, with
    zeros past the last offset. Two matrices are cut along their shared dimension, and give a stack.
    """
    if not {mat_a.ndim, mat_b.ndim} <= {2, 3} or mat_a.size(-1) != mat_b.size(-2):
        raise RuntimeError(f"cannot multiply groups of the shapes {list(mat_a.shape)} and {list(mat_b.shape)}")
    if bias is not None or out_dtype not in (None, mat_a.dtype):
        raise RuntimeError("a bias, or an out_dtype other than that of the factors, is not supported")
    if (offs is None) != (mat_a.ndim == mat_b.ndim == 3):
        raise RuntimeError("offs is needed if a factor has 2 dimensions, and is not allowed otherwise")
    if offs is None:
        return mat_a.bmm(mat_b)
    if offs.ndim != 1 or offs.dtype._category != 1:
        raise RuntimeError(f"offs must be a vector of integers, got {offs.dtype} of the shape {list(offs.shape)}")
    ends = offs.tolist()
    if mat_a.ndim == mat_b.ndim:
        pairs = zip(_groups(mat_a, ends, 1)[:-1], _groups(mat_b, ends, 0)[:-1], strict=True)
        return stack([a @ b for a, b in pairs])
    lefts, rights = _groups(mat_a, ends, 0), _groups(mat_b, ends, 1)
    products, rest = [a @ b for a, b in zip(lefts, rights, strict=False)], (len(lefts[-1]), rights[-1].size(1))
    return cat([*products, mat_a.new_zeros(rest)], 0 if mat_a.ndim == 2 else 1)


@grouped_mm.rule("graph")
def _(aten: Any, *values: Any) -> Tensor:
    return aten._grouped_mm.default(*values)


__all__ = ["grouped_mm"]
