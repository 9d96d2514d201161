"""Products of vectors and matrices, and the names that `linalg` shares with the top level."""

from __future__ import annotations

from functools import reduce
from itertools import pairwise
from typing import Any

from ..._base.typing import Builder, Sequence, Tensor
from ..._core import wrap_dim
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import ALONG_EXISTING_DIM, MOVES_ELEMENTS, SHORT, STEPWISE, WIDEST_ON_GPU
from ..checks import check_inexact, check_same_dtype
from ..pointwise import complex_numbers
from ..products.contractions import dot_along
from ..products.matrix import vdot
from ..shape.join import cat, stack


@composite(autocast=SHORT)
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """`torch.matmul`."""
    return input @ other


@composite(keywords={"input": "A"}, quantized=MOVES_ELEMENTS)
def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """`torch.diagonal`, of the last two dimensions by default."""
    return A.diagonal(offset, dim1, dim2)


@composite(autocast=SHORT, onnx=lambda g, x, y, dim: (g.call(complex_numbers.conj, x) * y).sum(dim))
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The dot products along `dim`, with `x` conjugated. The two broadcast."""
    check_inexact(x)
    check_same_dtype(x, y)
    if x.ndim == 1 and x.shape == y.shape and dim in (0, -1):
        return vdot(x, y)
    return dot_along(x.conj(), y, dim)


@operator(batching=ALONG_EXISTING_DIM, autocast=WIDEST_ON_GPU)
def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross products of the vectors of three elements along `dim`. The other dimensions broadcast."""
    check_same_dtype(input, other)
    dim = wrap_dim(dim, input.ndim)
    if input.ndim != other.ndim or input.size(dim) != 3 or other.size(dim) != 3:
        raise RuntimeError(
            f"expected equally many dimensions and the size 3 along dimension {dim}, "
            f"got the shapes {list(input.shape)} and {list(other.shape)}"
        )
    a, b = (each.to(each.dtype._computed_as).unbind(dim) for each in (input, other))
    return stack([a[at - 2] * b[at - 1] - a[at - 1] * b[at - 2] for at in range(3)], dim).to(input.dtype).contiguous()


cross.derivatives(
    input=lambda grad, other, dim: cross(other.conj(), grad, dim=dim),
    other=lambda grad, input, dim: cross(grad, input.conj(), dim=dim),
)


@cross.rule("onnx")
def _(g: Builder, input: Tensor, other: Tensor, dim: int) -> Any:
    (a, b), (c, d) = (
        [g.Gather(each, order, axis=dim) for order in ([1, 2, 0], [2, 0, 1])] for each in g.widened(input, other)
    )
    return a * d - b * c


def _cheapest_splits(sizes: list[int]) -> dict[tuple[int, int], int]:
    """Where to split each run of a chain whose matrix `at` has `sizes[at]` rows and `sizes[at + 1]` columns."""
    costs, splits = dict.fromkeys(pairwise(range(len(sizes))), 0), {}
    for length in range(2, len(sizes)):
        for start in range(len(sizes) - length):
            end = start + length
            costs[start, end], splits[start, end] = min(
                (costs[start, cut] + costs[cut, end] + sizes[start] * sizes[cut] * sizes[end], cut)
                for cut in range(start + 1, end)
            )
    return splits


def _chain_product(chain: list[Tensor], splits: dict[tuple[int, int], int], start: int, end: int) -> Tensor:
    if end == start + 1:
        return chain[start]
    cut = splits[start, end]
    return _chain_product(chain, splits, start, cut) @ _chain_product(chain, splits, cut, end)


@composite(autocast=STEPWISE, onnx=lambda g, tensors: reduce(g.MatMul, tensors))
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. The first and the last may be vectors."""
    if len(tensors) < 2:
        raise RuntimeError(f"expected at least two tensors, got {len(tensors)}")
    check_same_dtype(*tensors)
    first, *middle, last = tensors
    chain = [first[None] if first.ndim == 1 else first, *middle, last[:, None] if last.ndim == 1 else last]
    if any(each.ndim != 2 for each in chain) or any(a.size(1) != b.size(0) for a, b in pairwise(chain)):
        raise RuntimeError(f"the shapes {[list(each.shape) for each in tensors]} do not form a chain of matrices")
    splits = _cheapest_splits([*(each.size(0) for each in chain), chain[-1].size(1)])
    return _chain_product(chain, splits, 0, len(chain)).view((*first.shape[:-1], *last.shape[1:]))


@composite
def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """The powers from 0 to `N - 1` of each element, along a new last dimension. N defaults to the vectors' length."""
    x = x if x.ndim else x[None]
    N = x.size(-1) if N is None else N
    if N < 2:
        raise RuntimeError(f"N must be at least 2, not {N}")
    powers = x.unsqueeze(-1).expand(*x.shape, N - 1).cumprod(-1)
    return cat((powers.new_ones(*x.shape, 1), powers), -1)
