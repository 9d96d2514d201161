"""Adagrad, from Duchi, Hazan and Singer, 2011."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.fused import fused
from .._formula.definition import Value
from .._ops.pointwise.arithmetic import sqrt
from ._elementwise import ElementwiseOptimizer, descent
from ._first_order import Group, new_counter
from .optimizer import ParamsT

__all__ = ["Adagrad"]


@fused
def _update(
    grad: Value, param: Value, sum: Value, lr: Value, eps: Value, weight_decay: Value | None, maximize: bool,
) -> tuple[Value, ...]:  # fmt: skip
    grad = descent(param, grad, weight_decay, maximize)
    total = sum + grad * grad
    return param - lr * grad / (sqrt(total) + eps), total


class Adagrad(ElementwiseOptimizer):
    """Divides the gradient by the root of the sum of all its squares so far. It takes sparse gradients too."""

    _formula = _update

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr, "lr_decay": lr_decay, "eps": eps, "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value, "foreach": foreach, "maximize": maximize,
            "differentiable": differentiable, "fused": fused,
        }  # fmt: skip
        super().__init__(params, defaults)
        for group in self.param_groups:
            for param in dict.fromkeys(group["params"]):
                self.state[param]["step"] = new_counter(0)
                self._start_buffer(param, "sum", group["initial_accumulator_value"])

    def share_memory(self) -> None:
        """Move the sums to memory that other processes can share."""
        for state in self.state.values():
            state["sum"].share_memory_()

    def _check_sparse(self, group: Group, param: Tensor) -> None:
        if group["weight_decay"]:
            raise RuntimeError("weight_decay is not compatible with sparse gradients, since it changes every element")

    def _buffers(self, group: Group) -> dict[str, float]:
        return {"sum": group["initial_accumulator_value"]}

    def _terms(self, group: Group, stage: float) -> dict[str, Any]:
        return {"lr": group["lr"] / (1 + (stage - 1) * group["lr_decay"])}
