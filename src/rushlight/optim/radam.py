"""Rectified Adam, from Liu and others, 2019."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.fused import fused
from .._formula.definition import Value
from .._ops.pointwise.arithmetic import sqrt
from ._elementwise import ElementwiseOptimizer, adam_terms, descent, moments
from ._first_order import Group
from .optimizer import ParamsT

__all__ = ["RAdam"]


@fused
def _update(
    grad: Value, param: Value, exp_avg: Value, exp_avg_sq: Value, step_size: Value, rate1: Value, beta2: Value,
    rate2: Value, eps: Value, weight_decay: Value | None, shrink: Value | None, is_scaled: bool, maximize: bool,
) -> tuple[Value, ...]:  # fmt: skip
    grad = descent(param, grad, weight_decay, maximize)
    mean, square = moments(grad, exp_avg, exp_avg_sq, rate1, beta2, rate2)
    kept = param if shrink is None else param * shrink
    return kept - step_size * (mean / (sqrt(square) + eps) if is_scaled else mean), mean, square


class RAdam(ElementwiseOptimizer):
    """Adam that uses plain momentum until the gradient's variance can be estimated, and then phases the scaling in."""

    _formula = _update

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "maximize": maximize,
            "foreach": foreach, "capturable": capturable, "decoupled_weight_decay": decoupled_weight_decay,
            "differentiable": differentiable,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _buffers(self, group: Group) -> dict[str, float]:
        return {"exp_avg": 0, "exp_avg_sq": 0}

    def _terms(self, group: Group, stage: float) -> dict[str, Any]:
        beta1, beta2 = group["betas"]
        step_size, filled = group["lr"] / (1 - beta1**stage), 1 - beta2**stage
        # How many samples the mean square is worth: in the end, and now.
        limit = 2 / (1 - beta2) - 1
        samples = limit - 2 * stage * beta2**stage / filled
        if is_scaled := bool(samples > 5):
            trust = filled * (samples - 4) * (samples - 2) * limit / ((limit - 4) * (limit - 2) * samples)
            step_size = step_size * trust**0.5
        return adam_terms(group) | {"step_size": step_size, "is_scaled": is_scaled}
