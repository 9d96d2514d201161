"""Adadelta, from Zeiler, 2012."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.fused import fused
from .._formula.definition import Value
from .._ops.pointwise.arithmetic import sqrt
from ._elementwise import ElementwiseOptimizer, descent
from ._first_order import Group
from .optimizer import ParamsT

__all__ = ["Adadelta"]


@fused
def _update(
    grad: Value, param: Value, square_avg: Value, acc_delta: Value, lr: Value, rho: Value, rate: Value, eps: Value,
    weight_decay: Value | None, maximize: bool,
) -> tuple[Value, ...]:  # fmt: skip
    grad = descent(param, grad, weight_decay, maximize)
    square = rho * square_avg + rate * grad * grad
    delta = sqrt((acc_delta + eps) / (square + eps)) * grad
    return param - lr * delta, square, rho * acc_delta + rate * delta * delta


class Adadelta(ElementwiseOptimizer):
    """Scales the gradient by the size of recent steps over the size of recent gradients."""

    _formula = _update

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 <= rho <= 1:
            raise ValueError(f"Invalid rho: {rho}; it must lie between 0 and 1")
        defaults = {
            "lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay, "maximize": maximize,
            "capturable": capturable, "foreach": foreach, "differentiable": differentiable,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _buffers(self, group: Group) -> dict[str, float]:
        return {"square_avg": 0, "acc_delta": 0}

    def _terms(self, group: Group, stage: float) -> dict[str, Any]:
        return {"rho": group["rho"], "rate": 1 - group["rho"]}
