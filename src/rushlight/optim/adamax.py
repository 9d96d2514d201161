"""Adamax, from Kingma and Ba, 2014."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.fused import fused
from .._formula.definition import Value
from .._ops.pointwise.comparison import maximum
from .._ops.pointwise.complex_numbers import abs
from ._elementwise import ElementwiseOptimizer, descent
from ._first_order import Group
from .optimizer import ParamsT

__all__ = ["Adamax"]


@fused
def _update(
    grad: Value, param: Value, exp_avg: Value, exp_inf: Value, lr: Value, rate1: Value, beta2: Value, eps: Value,
    weight_decay: Value | None, maximize: bool,
) -> tuple[Value, ...]:  # fmt: skip
    grad = descent(param, grad, weight_decay, maximize)
    mean, peak = exp_avg + rate1 * (grad - exp_avg), maximum(beta2 * exp_inf, abs(grad) + eps)
    return param - lr * mean / peak, mean, peak


class Adamax(ElementwiseOptimizer):
    """Adam with a decaying maximum of the gradient's size in place of its root mean square."""

    _formula = _update

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "foreach": foreach,
            "maximize": maximize, "differentiable": differentiable, "capturable": capturable,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _buffers(self, group: Group) -> dict[str, float]:
        return {"exp_avg": 0, "exp_inf": 0}

    def _terms(self, group: Group, stage: float) -> dict[str, Any]:
        beta1, beta2 = group["betas"]
        return {"lr": group["lr"] / (1 - beta1**stage), "rate1": 1 - beta1, "beta2": beta2}
