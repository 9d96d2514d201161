"""RMSprop, from Tieleman and Hinton, 2012."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.fused import fused
from .._formula.definition import Value
from .._ops.pointwise.arithmetic import sqrt
from ._elementwise import ElementwiseOptimizer, descent, present
from ._first_order import Group
from .optimizer import ParamsT

__all__ = ["RMSprop"]


@fused
def _update(
    grad: Value, param: Value, square_avg: Value, momentum_buffer: Value | None, grad_avg: Value | None, lr: Value,
    alpha: Value, rate: Value, eps: Value, momentum: Value | None, weight_decay: Value | None, maximize: bool,
) -> tuple[Value, ...]:  # fmt: skip
    grad = descent(param, grad, weight_decay, maximize)
    square = alpha * square_avg + rate * grad * grad
    mean = None if grad_avg is None else grad_avg + rate * (grad - grad_avg)
    scaled = grad / (sqrt(square if mean is None else square - mean * mean) + eps)
    velocity = None if momentum_buffer is None else momentum * momentum_buffer + scaled
    return present(param - lr * (scaled if velocity is None else velocity), square, velocity, mean)


class RMSprop(ElementwiseOptimizer):
    """Divides the gradient by the root of its running mean square, or if `centered` of its running variance."""

    _formula = _update

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "momentum": momentum, "alpha": alpha, "eps": eps, "centered": centered,
            "weight_decay": weight_decay, "capturable": capturable, "foreach": foreach, "maximize": maximize,
            "differentiable": differentiable,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _buffers(self, group: Group) -> dict[str, float]:
        wanted = {"square_avg": True, "momentum_buffer": group["momentum"], "grad_avg": group["centered"]}
        return {name: 0 for name, is_used in wanted.items() if is_used}

    def _terms(self, group: Group, stage: float) -> dict[str, Any]:
        return {"alpha": group["alpha"], "rate": 1 - group["alpha"], "momentum": group["momentum"] or None}
