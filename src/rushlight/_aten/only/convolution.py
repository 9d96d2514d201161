"""Convolution and its windows, forward and backward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight as torch

from ..._core import thread_state
from ..._ops.checks import check_same_dtype
from ..._ops.convolution import convolution_gradients
from ..._ops.images import per_dimension
from ..._scopes import Setting
from ..._typing import Ints, Tensor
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
    if not input.is_complex():
        check_same_dtype(grad, input, weight)
        stride, padding, dilation, is_transposed, _, groups = settings
        # Only for its checks and its shape, so no mode is to see it.
        with Setting(thread_state, dispatch_enabled=False):
            forms = (torch.empty(each.shape, device="meta") for each in (input, weight))
            grad_shape = torch.convolution(*forms, None, *settings).shape
        if grad.shape == grad_shape:
            steps = (per_dimension("a setting", each, input.ndim - 2, 0) for each in (stride, padding, dilation))
            return convolution_gradients(grad, needs, input, weight, (*steps, groups), is_transposed)
    found = gradients(lambda *factors: torch.convolution(*factors, None, *settings), grad, (input, weight), needs)
    return *found, grad.sum((0, *range(2, grad.ndim))) if needs[2] else None
