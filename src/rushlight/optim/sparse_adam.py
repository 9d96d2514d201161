"""Adam for sparse gradients, also known as lazy Adam."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from ._elementwise import ElementwiseOptimizer, adam_terms
from ._first_order import Group
from .adam import Adam
from .optimizer import ParamsT

__all__ = ["SparseAdam"]


class SparseAdam(ElementwiseOptimizer):
    """Adam on the elements that a sparse gradient stores. The others keep their values and their running means."""

    _formula = Adam._formula
    _counters = ()  # Its `step` is a plain integer, as in PyTorch's checkpoints.

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "maximize": maximize})
        if not (lr > 0 and eps > 0):
            raise ValueError(f"Invalid learning rate or eps: {lr} and {eps}; both must be above 0")

    def _check_new(self, params: list[Any]) -> None:
        super()._check_new(params)
        for param in params:
            if param._is_sparse_layout or param.is_complex():
                raise ValueError(f"SparseAdam needs dense, real parameters, but one is {param.layout} of {param.dtype}")

    def _check_layouts(self, group: Group) -> None:
        if any(param.grad is not None and not param.grad._is_sparse_layout for param in group["params"]):
            raise RuntimeError("SparseAdam does not support dense gradients; give those parameters to Adam")

    def _advance(self, group: Group, param: Tensor) -> int:
        state = self.state[param]
        state["step"] = count = int(state.get("step", 0)) + 1
        return count

    def _buffers(self, group: Group) -> dict[str, float]:
        return {"exp_avg": 0, "exp_avg_sq": 0}

    def _terms(self, group: Group, stage: int) -> dict[str, Any]:
        beta1, beta2 = group["betas"]
        step_size = group["lr"] * (1 - beta2**stage) ** 0.5 / (1 - beta1**stage)
        return adam_terms({**group, "weight_decay": 0}) | {"step_size": step_size}
