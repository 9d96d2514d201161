"""Resilient backpropagation, from Riedmiller and Braun, 1993."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._dispatch.fused import fused
from .._formula.definition import Value
from .._ops.pointwise.comparison import clamp
from .._ops.pointwise.logic import where
from ._elementwise import ElementwiseOptimizer, descent
from ._first_order import Group
from .optimizer import ParamsT

__all__ = ["Rprop"]


@fused
def _update(
    grad: Value, param: Value, prev: Value, step_size: Value, shrink: Value, growth: Value, least: Value, most: Value,
    maximize: bool,
) -> tuple[Value, ...]:  # fmt: skip
    grad = descent(param, grad, None, maximize)
    keeps, turns = grad * prev > 0, grad * prev < 0
    size = where(keeps, step_size * growth, where(turns, step_size * shrink, step_size))
    size, grad = clamp(size, least, most), where(turns, 0, grad)
    return where(grad > 0, param - size, where(grad < 0, param + size, param)), grad, size


class Rprop(ElementwiseOptimizer):
    """Gives each element a step size that grows while its gradient keeps its sign, and shrinks when it turns."""

    _formula = _update

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Invalid etas: {etas}; the first must lie between 0 and 1, and the second above 1")
        defaults = {
            "lr": lr, "etas": etas, "step_sizes": step_sizes, "foreach": foreach, "maximize": maximize,
            "differentiable": differentiable, "capturable": capturable,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _buffers(self, group: Group) -> dict[str, float]:
        return {"prev": 0, "step_size": float(group["lr"])}

    def _terms(self, group: Group, stage: float) -> dict[str, Any]:
        return dict(zip(("shrink", "growth", "least", "most"), (*group["etas"], *group["step_sizes"]), strict=True))
