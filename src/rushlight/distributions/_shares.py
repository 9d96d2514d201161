"""Draws Dirichlet samples, and differentiates them at a fixed quantile."""

from __future__ import annotations

import math
from typing import Any

import rushlight as rl
from rushlight import Tensor

from .._dispatch.fused import fused
from .._formula.definition import Value
from .._ops.pointwise.activation import logsigmoid
from .._ops.pointwise.elementary import exp


@fused
def _tail_score(node: Value, step: Value, logit: Value, log: Value, mean_log: Value, total: Value, b: Value) -> Value:
    """A beta's score at `node` steps from a sample's logit, times the density there relative to the sample's."""
    moved = logsigmoid(logit + node * step)
    return (moved - mean_log) * exp(total * (moved - log) - b * node * step)


def _logit_velocity(x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """How fast the logit of a Beta(a, b) sample moves with `a`, at a fixed quantile, as a flat tensor.

    That is an integral over the tail beyond `x`, where the logit's density only falls, summed by the exp-sinh rule.
    """
    x, a, b = (value.double().flatten() for value in (x, a, b))
    grid = rl.arange(-24, 25, dtype=x.dtype, device=x.device) / 8
    nodes = (math.pi / 2 * grid.sinh()).exp()
    weights = nodes * grid.cosh() * (math.pi / 16)
    slope = a - (a + b) * x
    step = rl.where(slope > 0, -1, 1) / (slope.abs() + ((a + b) * x * (1 - x)).sqrt())
    terms = _tail_score(nodes[:, None], step, x.logit(), x.log(), a.digamma() - (a + b).digamma(), a + b, b)
    return weights @ terms * step


class _Dirichlet(rl.autograd.Function):
    """Each share is a beta variable, and the others shrink in proportion as it grows."""

    @staticmethod
    def forward(ctx: Any, concentration: Tensor) -> Tensor:
        shares = rl._sample_dirichlet(concentration)
        ctx.save_for_backward(concentration, shares)
        return shares

    @staticmethod
    @rl.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        own, shares = ctx.saved_tensors
        others = own.double().sum(-1, keepdim=True) - own
        velocity = _logit_velocity(shares, own, others).view_as(own).where(others > 0, 0).to(grad.dtype)
        return velocity * shares * (grad - (grad * shares).sum(-1, keepdim=True))
