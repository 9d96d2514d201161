"""Adafactor, from Shazeer and Stern, 2018."""

from __future__ import annotations

from .._base.limits import finfo
from .._core import Tensor
from ._first_order import FirstOrderOptimizer, Group, shrink_and_move
from .optimizer import ParamsT


def _root_mean_square(tensor: Tensor) -> float:
    return float(tensor.to(tensor.dtype._computed_as).norm()) / max(tensor.numel(), 1) ** 0.5


class Adafactor(FirstOrderOptimizer):
    """Scales by running mean squares, of which a matrix keeps only one for each row and one for each column.

    A step is at most `lr * d` of the parameter's own size. `eps` holds the least divisor and the least such size.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        if not (beta2_decay <= 0 <= min(eps[0] or 0, eps[1]) and d >= 1):
            raise ValueError(f"expected beta2_decay <= 0, eps >= 0 and d >= 1, got {beta2_decay}, {eps} and {d}")
        defaults = {
            "lr": lr, "beta2_decay": beta2_decay, "eps": eps, "d": d, "weight_decay": weight_decay, "foreach": foreach,
            "maximize": maximize,
        }  # fmt: skip
        super().__init__(params, defaults)

    def _mean_square(self, param: Tensor, grad: Tensor, rate: float, floor: float) -> Tensor:
        """Move the running means by `rate` towards this gradient's, and estimate one for each element."""
        state, squares = self.state[param], grad.square()

        def blended(name: str, newest: Tensor) -> Tensor:
            if name not in state:
                state[name] = newest.new_zeros(newest.shape)
            return state[name].lerp_(newest, rate)

        if grad.ndim < 2:
            return blended("variance", squares)
        rows, columns = blended("row_var", squares.mean(-1, True)), blended("col_var", squares.mean(-2, True))
        return rows / rows.mean(-2, True).clamp_min(floor) * columns

    def _step_group(self, group: Group) -> None:
        lr, (least_divisor, least_size) = float(group["lr"]), group["eps"]
        for param, grad in self._real_gradients(group):
            count = self._advance(group, param)
            floor = finfo(grad.dtype).eps if least_divisor is None else least_divisor
            direction = grad / self._mean_square(param, grad, count ** group["beta2_decay"], floor).sqrt().clamp_(floor)
            size = max(_root_mean_square(param), least_size) * min(lr, count**-0.5)
            size /= max(_root_mean_square(direction) / group["d"], 1)
            shrink_and_move(param, 1 - lr * group["weight_decay"], direction, size if group["maximize"] else -size)
