"""NAdam, from Dozat, 2016."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.fused import fused
from .._formula.definition import Value
from .._ops.pointwise.arithmetic import sqrt
from ._elementwise import ElementwiseOptimizer, adam_terms, descent, moments
from ._first_order import Group, new_counter
from .optimizer import ParamsT

__all__ = ["NAdam"]


@fused
def _update(
    grad: Value, param: Value, exp_avg: Value, exp_avg_sq: Value, grad_step: Value, mean_step: Value, rate1: Value,
    beta2: Value, rate2: Value, eps: Value, weight_decay: Value | None, shrink: Value | None, maximize: bool,
) -> tuple[Value, ...]:  # fmt: skip
    grad = descent(param, grad, weight_decay, maximize)
    mean, square = moments(grad, exp_avg, exp_avg_sq, rate1, beta2, rate2)
    kept = param if shrink is None else param * shrink
    return kept - (grad_step * grad + mean_step * mean) / (sqrt(square) + eps), mean, square


def _momentum(group: Group, step: float) -> float:
    return group["betas"][0] * (1 - 0.5 * 0.96 ** (step * group["momentum_decay"]))


class NAdam(ElementwiseOptimizer):
    """Adam with Nesterov's momentum, which grows on a schedule that `momentum_decay` sets."""

    _formula = _update
    _counters = ("step", "mu_product")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "momentum_decay": momentum_decay,
            "decoupled_weight_decay": decoupled_weight_decay, "maximize": maximize, "foreach": foreach,
            "capturable": capturable, "differentiable": differentiable,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _buffers(self, group: Group) -> dict[str, float]:
        return {"exp_avg": 0, "exp_avg_sq": 0}

    def _advance(self, group: Group, param: Tensor) -> tuple[float, float]:
        step, state = super()._advance(group, param), self.state[param]
        if "mu_product" not in state:
            state["mu_product"] = new_counter(1)
        return step, state["mu_product"].mul_(_momentum(group, step)).item()

    def _terms(self, group: Group, stage: tuple[float, float]) -> dict[str, Any]:
        beta2, (step, product) = group["betas"][1], stage
        root, coming = (1 - beta2**step) ** 0.5, _momentum(group, step + 1)
        corrected = {
            "grad_step": group["lr"] * root * (1 - _momentum(group, step)) / (1 - product),
            "mean_step": group["lr"] * root * coming / (1 - product * coming),
            "eps": group["eps"] * root,
        }
        return adam_terms(group) | corrected
