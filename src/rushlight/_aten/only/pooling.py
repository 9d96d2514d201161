"""Pooling, forward and backward."""

from __future__ import annotations

import math
from typing import Any

from ..._base.typing import Builder, Ints, Tensor
from ..._ops.functional.pooling import _unpool
from ..._ops.layers.pooling_windows import place
from ...nn import functional as F
from ..kernels import REGISTERED, implements, translates
from .gradients import transposed


def _define(dims: int) -> None:
    def public(name: str) -> Any:
        return getattr(F, name.format(f"{dims}d"))

    implements(f"_adaptive_avg_pool{dims}d")(public("adaptive_avg_pool{}"))
    implements(f"adaptive_max_pool{dims}d")(public("adaptive_max_pool{}_with_indices"))

    @implements(f"fractional_max_pool{dims}d")
    def fractional(input: Tensor, kernel: Ints, size: Ints, samples: Tensor) -> Any:
        return public("fractional_max_pool{}_with_indices")(input, kernel, size, _random_samples=samples)

    @implements(f"max_unpool{dims}d")
    def unpool(input: Tensor, indices: Tensor, size: Ints, *stride_and_padding: Ints) -> Tensor:
        if len(size) != dims or input.ndim - dims not in (1, 2) or indices.shape != input.shape:
            raise RuntimeError(
                f"max_unpool{dims}d(): cannot place the shape {list(input.shape)} at indices of the shape "
                f"{list(indices.shape)} in planes of the size {size}"
            )
        return _unpool(input, indices, size)

    @implements(f"max_pool{dims}d_with_indices_backward adaptive_max_pool{dims}d_backward")
    @implements(f"fractional_max_pool{dims}d_backward")
    def maxima_backward(grad: Tensor, input: Tensor, *settings_and_indices: Any) -> Tensor:
        return place(grad, settings_and_indices[-1], input.shape[-dims:], True)

    @implements(f"avg_pool{dims}d_backward")
    def average_backward(grad: Tensor, input: Tensor, *settings: Any) -> Tensor:
        return transposed(lambda input: public("avg_pool{}")(input, *settings), grad, input.shape)

    @implements(f"_adaptive_avg_pool{dims}d_backward")
    def adaptive_backward(grad: Tensor, input: Tensor) -> Tensor:
        return transposed(lambda input: public("adaptive_avg_pool{}")(input, grad.shape[-dims:]), grad, input.shape)


_define(2)
_define(3)
implements("adaptive_avg_pool3d_backward")(REGISTERED["_adaptive_avg_pool3d_backward"])


@translates("max_unpool2d max_unpool3d")
def _(g: Builder, input: Tensor, indices: Tensor, size: Ints, *stride_and_padding: Ints) -> Any:
    planes, dims = input.shape[: -len(size)], -len(size)
    blank = g.full((*planes, math.prod(size)), 0, input.dtype)
    return g.scatter(blank, -1, indices.flatten(dims), input.flatten(dims)).reshape((*planes, *size))
