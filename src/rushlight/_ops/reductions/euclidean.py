"""Euclidean distances between two sets of points by a matrix product, and their gradient.

The product cancels for points that are much nearer to each other than to the origin. So the origin is moved among the
points, and the pairs that still cancel, or whose squares leave the range, are taken by differences.
"""

from __future__ import annotations

import math

from ..._base.limits import finfo
from ..._base.typing import Tensor
from ..._core import kernels
from ..._dispatch.definitions import operator
from ..._dispatch.fused import fused
from ..._dispatch.rules import STACKED
from ..pointwise.arithmetic import sqrt
from ..pointwise.comparison import maximum, minimum
from ..pointwise.logic import where
from .lengths import marked_power
from .reduce import sum_of

# A squared distance below this share of the points' squared lengths has lost five bits in the product.
NEAR = 1 / 32

_median = fused(lambda a, b, c: maximum(minimum(a, b), minimum(maximum(a, b), c)))
# Only between `shortest` and its reciprocal can a gradient be divided by a distance.
_near_reach = fused(
    lambda square, shortest: where(sqrt(square) < 1 / shortest, sqrt(square * (NEAR / 2)) + shortest, math.inf)
)
_far_weight = fused(lambda grad, distance, a_reach, b_reach: where(a_reach + b_reach < distance, grad / distance, 0))
_near_pull = fused(lambda grad, weight: where(weight == 0, grad, 0))


def _centred(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The median of three points heeds no outlier, and leaves whole numbers whole, so their distances stay exact."""
    points = b.detach()
    centre = _median(*(points.narrow(-2, at, 1) for at in (0, b.size(-2) // 2, -1))) if b.numel() else 0
    return a - centre, b - centre


def _squared_lengths(points: Tensor) -> Tensor:
    return sum_of(marked_power(points.dtype, True), (points,), (-1,), True, points.dtype)


def euclidean_distances(a: Tensor, b: Tensor) -> Tensor:
    """From each row to each row of two contiguous batches of matrices."""
    near_a, near_b = _centred(a, b)
    table = near_a @ near_b.mT
    kernels(a).finish_distances(table, a, b, _squared_lengths(near_a), _squared_lengths(near_b), NEAR)
    return table


@operator(public=False, batching=STACKED(2, 2, 2, 2))
def euclidean_pulls(incoming: Tensor, distances: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """The gradient of `b`, given that of the distances. All four have the same leading dimensions."""
    shape, count = b.shape, math.prod(b.shape[:-2])
    grad, distances, a, b = (each.reshape(count, *each.shape[-2:]) for each in (incoming, distances, a, b))
    a, b = a.contiguous(), b.contiguous()
    near_a, near_b = _centred(a, b)
    a_reach, b_reach = (_near_reach(_squared_lengths(each), finfo(a.dtype).tiny ** 0.4) for each in (near_a, near_b))
    weights = _far_weight(grad, distances, a_reach, b_reach.mT)
    # A point too far away to be centred has no weights, and must not turn those zeros into NaN.
    near_a, near_b = near_a.nan_to_num_(0, 0, 0), near_b.nan_to_num_(0, 0, 0)
    out = (near_b * weights.sum(1).unsqueeze(-1)).baddbmm_(weights.mT, near_a, alpha=-1)
    rest = _near_pull(grad, weights)
    kernels(out).add_near_pulls(out, rest if rest.mT.is_contiguous() else rest.contiguous(), a, b)
    return out.view(shape)


def _pull_gradients(
    grad: Tensor, needs: tuple[bool, ...], incoming: Tensor, distances: Tensor, a: Tensor, b: Tensor
) -> tuple[Tensor, ...]:
    (a, b), coincide = _centred(a, b), distances == 0
    distances = where(coincide, 1, distances)
    weights = where(coincide, 0, incoming) / distances
    slopes = where(coincide, 0, (grad * b).sum(-1).unsqueeze(-2) - a @ grad.mT) / distances
    return slopes, -slopes * weights, -(weights @ grad), grad * weights.sum(-2).unsqueeze(-1)


euclidean_pulls.derivatives(incoming=_pull_gradients, distances=_pull_gradients, a=_pull_gradients, b=_pull_gradients)
