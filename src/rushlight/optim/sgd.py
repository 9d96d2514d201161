"""Stochastic gradient descent."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.fused import fused
from .._formula.definition import Value
from ._elementwise import ElementwiseOptimizer, descent
from ._first_order import Group
from .optimizer import ParamsT

__all__ = ["SGD"]


@fused
def _update(
    grad: Value, param: Value, momentum_buffer: Value | None, lr: Value, weight_decay: Value | None,
    momentum: Value | None, share: Value | None, nesterov: bool, maximize: bool,
) -> tuple[Value, ...]:  # fmt: skip
    grad = descent(param, grad, weight_decay, maximize)
    if momentum_buffer is None:
        return (param - lr * grad,)
    velocity = momentum * momentum_buffer + (grad if share is None else share * grad)
    return param - lr * (grad + momentum * velocity if nesterov else velocity), velocity


class SGD(ElementwiseOptimizer):
    """Steps against the gradient, or with `momentum` against a decaying sum of the gradients so far."""

    _formula = _update

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float | Tensor = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening):
            raise ValueError(f"nesterov=True needs a momentum and no dampening, got {momentum} and {dampening}")
        defaults = {
            "lr": lr, "momentum": momentum, "dampening": dampening, "weight_decay": weight_decay, "nesterov": nesterov,
            "maximize": maximize, "foreach": foreach, "differentiable": differentiable, "fused": fused,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _buffers(self, group: Group) -> dict[str, float]:
        return {"momentum_buffer": 0} if group["momentum"] else {}

    def _advance(self, group: Group, param: Tensor) -> bool:
        """Whether the gradient is dampened, which the first one never is."""
        return bool(group["dampening"]) and self.state.get(param, {}).get("momentum_buffer") is not None

    def _terms(self, group: Group, stage: bool) -> dict[str, Any]:
        share = 1 - group["dampening"] if stage else None
        return {"momentum": group["momentum"] or None, "share": share, "nesterov": bool(group["nesterov"])}
