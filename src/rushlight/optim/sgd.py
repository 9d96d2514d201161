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
    """Steps against the gradient, or with `momentum` against a decaying sum of the gradients so far.

    It takes sparse gradients too, and their sum is then sparse.
    """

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

    def _check_sparse(self, group: Group, param: Tensor) -> None:
        if group["weight_decay"] and not param._is_sparse_layout:
            raise RuntimeError("weight_decay is not compatible with sparse gradients, since it changes every element")

    def _step_sparsely(self, group: Group, param: Tensor, grad: Tensor) -> None:
        """Momentum also moves elements that this gradient lacks, so the step is arithmetic on whole sparse tensors."""
        grad = -grad if group["maximize"] else grad
        if group["weight_decay"]:
            grad = grad + param * group["weight_decay"]
        if momentum := group["momentum"]:
            state, grad = self.state[param], grad.to(grad.dtype._computed_as)
            earlier = state.get("momentum_buffer")
            velocity = grad.clone() if earlier is None else (earlier * momentum).add(grad, alpha=1 - group["dampening"])
            state["momentum_buffer"] = velocity = velocity.coalesce() if velocity.is_sparse else velocity
            grad = (velocity * momentum).add(grad) if group["nesterov"] else velocity
        if isinstance(lr := group["lr"], Tensor):
            grad, lr = grad * lr.squeeze(), 1
        param.add_(grad, alpha=-lr)
