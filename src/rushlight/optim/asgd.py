"""Averaged stochastic gradient descent, from Polyak and Juditsky, 1992."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.fused import fused
from .._formula.definition import Value
from ._elementwise import ElementwiseOptimizer, descent
from ._first_order import Group, new_counter
from .optimizer import ParamsT

__all__ = ["ASGD"]


@fused
def _update(
    grad: Value, param: Value, ax: Value, eta: Value, shrink: Value, mu: Value | None, weight_decay: Value | None,
    maximize: bool,
) -> tuple[Value, ...]:  # fmt: skip
    moved = param * shrink - eta * descent(param, grad, weight_decay, maximize)
    return moved, moved if mu is None else ax + mu * (moved - ax)


class ASGD(ElementwiseOptimizer):
    """Gradient descent at a falling rate. From step `t0` on, the state's "ax" averages the parameter's values."""

    _formula = _update
    _counters = ("step", "eta", "mu")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr, "lambd": lambd, "alpha": alpha, "t0": t0, "weight_decay": weight_decay, "foreach": foreach,
            "maximize": maximize, "differentiable": differentiable, "capturable": capturable,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _buffers(self, group: Group) -> dict[str, float]:
        return {"ax": 0}

    def _advance(self, group: Group, param: Tensor) -> tuple[float, float]:
        step, state, lr = super()._advance(group, param), self.state[param], float(group["lr"])
        if "eta" not in state:
            state.update(eta=new_counter(lr), mu=new_counter(1))
        stage = state["eta"].item(), state["mu"].item()
        state["eta"].fill_(lr / (1 + group["lambd"] * lr * step) ** group["alpha"])
        state["mu"].fill_(1 / max(1, step - group["t0"]))
        return stage

    def _terms(self, group: Group, stage: tuple[float, float]) -> dict[str, Any]:
        eta, mu = stage
        return {"eta": eta, "shrink": 1 - group["lambd"] * eta, "mu": None if mu == 1 else mu}
