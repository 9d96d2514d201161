"""Convolution and its windows, forward and backward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight as torch

from ..._base.scopes import Setting
from ..._base.typing import Ints, Tensor
from ..._core import thread_state
from ..._ops.checks import check_same_dtype
from ..._ops.layers.convolution import convolution_gradients
from ..._ops.layers.images import per_dimension
from ...nn import functional as F
from ..kernels import implements
from .gradients import gradients

implements("im2col")(F.unfold)
implements("col2im")(F.fold)


@implements("_convolution")
def _convolution(*values: Any) -> Tensor:
    """The last values only choose among cuDNN's methods."""
    return torch.convolution(*values[:9])


@implements("_convolution_mode")
def _convolution_by_padding_name(input: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    if weight.ndim not in (3, 4, 5):
        raise RuntimeError(f"_convolution_mode(): the weight needs 3 to 5 dimensions, not {weight.ndim}")
    return getattr(torch, f"conv{weight.ndim - 2}d")(input, weight, *rest)


@implements("convolution_backward")
def _convolution_backward(
    grad: Tensor, input: Tensor, weight: Tensor, bias_shape: Ints | None, *rest: Any
) -> Sequence[Tensor | None]:
    *settings, needs = rest

    def forward(input: Tensor, weight: Tensor) -> Tensor:
        return torch.convolution(input, weight, None, *settings)

    check_same_dtype(grad, input, weight)
    # Only for its checks and its shape, so no mode is to see it.
    with Setting(thread_state, dispatch_enabled=False):
        shape = forward(torch.empty(input.shape, device="meta"), torch.empty(weight.shape, device="meta")).shape
    if grad.shape == shape and not input.is_complex():
        stride, padding, dilation = (per_dimension("a setting", each, input.ndim - 2, 0) for each in settings[:3])
        return convolution_gradients(grad, needs, input, weight, (stride, padding, dilation, settings[5]), settings[3])
    found = gradients(forward, grad, (input, weight), needs)
    return *found, grad.sum((0, *range(2, grad.ndim))) if needs[2] else None
