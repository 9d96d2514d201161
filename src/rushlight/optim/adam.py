"""Adam, from Kingma and Ba, 2014."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.fused import fused
from .._formula.definition import Value
from .._ops.pointwise.arithmetic import sqrt
from .._ops.pointwise.comparison import maximum
from ._elementwise import ElementwiseOptimizer, adam_terms, descent, moments, present
from ._first_order import Group
from .optimizer import ParamsT

__all__ = ["Adam"]


@fused
def _update(
    grad: Value, param: Value, exp_avg: Value, exp_avg_sq: Value, max_exp_avg_sq: Value | None, step_size: Value,
    rate1: Value, beta2: Value, rate2: Value, eps: Value, weight_decay: Value | None, shrink: Value | None,
    maximize: bool,
) -> tuple[Value, ...]:  # fmt: skip
    grad = descent(param, grad, weight_decay, maximize)
    mean, square = moments(grad, exp_avg, exp_avg_sq, rate1, beta2, rate2)
    peak = None if max_exp_avg_sq is None else maximum(max_exp_avg_sq, square)
    kept = param if shrink is None else param * shrink
    return present(kept - step_size * mean / (sqrt(square if peak is None else peak) + eps), mean, square, peak)


class Adam(ElementwiseOptimizer):
    """Steps by the running mean of the gradient over the root of its running mean square."""

    _formula = _update

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad,
            "maximize": maximize, "foreach": foreach, "capturable": capturable, "differentiable": differentiable,
            "fused": fused, "decoupled_weight_decay": decoupled_weight_decay,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _buffers(self, group: Group) -> dict[str, float]:
        return {"exp_avg": 0, "exp_avg_sq": 0} | ({"max_exp_avg_sq": 0} if group["amsgrad"] else {})

    def _terms(self, group: Group, stage: float) -> dict[str, Any]:
        beta1, beta2 = group["betas"]
        # Both corrections for the start from zero fold into the step size and `eps`, which saves a division.
        root = (1 - beta2**stage) ** 0.5
        corrected = {"step_size": group["lr"] * root / (1 - beta1**stage), "eps": group["eps"] * root}
        return adam_terms(group) | corrected
