"""Muon, from Jordan and others, 2024."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core import Tensor
from ._first_order import FirstOrderOptimizer, Group, shrink_and_move
from .optimizer import ParamsT

# By `adjust_lr_fn`, the factor on the rate for a matrix of so many rows and columns.
_GAINS: dict[str, Callable[[int, int], float]] = {
    "original": lambda rows, columns: max(rows / columns, 1) ** 0.5,
    "match_rms_adamw": lambda rows, columns: 0.2 * max(rows, columns) ** 0.5,
}


def _orthogonalized(matrix: Tensor, group: Group) -> Tensor:
    """Push every singular value towards 1, by an odd polynomial of degree 5 over and over. bfloat16 is enough."""
    linear, cubic, quintic = group["ns_coefficients"]
    is_tall = matrix.size(0) > matrix.size(1)
    wide = (matrix.T if is_tall else matrix).bfloat16()
    wide = wide / wide.norm().clamp_min(group["eps"])
    for _ in range(group["ns_steps"]):
        square = wide @ wide.T
        wide = wide.addmm(square.addmm(square, square, beta=cubic, alpha=quintic), wide, beta=linear)
    return wide.T if is_tall else wide


class Muon(FirstOrderOptimizer):
    """Steps matrices along their momentum, made nearly orthogonal. Other parameters need another optimizer.

    `adjust_lr_fn="match_rms_adamw"` sizes the steps so that rates which suit `AdamW` carry over.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        if adjust_lr_fn not in (None, *_GAINS):
            raise ValueError(f"adjust_lr_fn must be None or one of {list(_GAINS)}, not {adjust_lr_fn!r}")
        defaults = {
            "lr": lr, "weight_decay": weight_decay, "momentum": momentum, "nesterov": nesterov,
            "ns_coefficients": ns_coefficients, "eps": eps, "ns_steps": ns_steps, "adjust_lr_fn": adjust_lr_fn,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _check_new(self, params: list[Any]) -> None:
        super()._check_new(params)
        for param in params:
            if param.ndim != 2:
                raise ValueError(f"Muon optimizes only matrices, but a parameter has the shape {list(param.shape)}")

    def _step_group(self, group: Group) -> None:
        lr, momentum, gain = float(group["lr"]), group["momentum"], _GAINS[group["adjust_lr_fn"] or "original"]
        for param, grad in self._real_gradients(group):
            state = self.state[param]
            if "momentum_buffer" not in state:
                state["momentum_buffer"] = grad.new_zeros(grad.shape)
            mean = state["momentum_buffer"].lerp_(grad, 1 - momentum)
            direction = _orthogonalized(grad.lerp(mean, momentum) if group["nesterov"] else mean, group)
            shrink_and_move(param, 1 - lr * group["weight_decay"], direction, -lr * gain(*param.shape))
