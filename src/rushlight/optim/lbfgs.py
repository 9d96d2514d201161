"""Limited-memory BFGS, from Nocedal, 1980."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core import Tensor
from .._ops.numbers.complex_views import view_as_real
from .._ops.shape.join import cat
from ..autograd.grad_mode import enable_grad, no_grad
from ._line_search import LineSearch, Trial
from .optimizer import Optimizer, ParamsT, _widen

__all__ = ["LBFGS"]

LEAST_CURVATURE = 1e-10


def _real(tensor: Tensor) -> Tensor:
    return view_as_real(tensor) if tensor.is_complex() else tensor


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())


class _Objective:
    """The closure, as a function of all the parameters laid end to end."""

    def __init__(self, params: list[Tensor], closure: Callable[[], Any]) -> None:
        self.params, self.closure, self.calls = params, closure, 0

    def evaluate(self) -> tuple[Any, Tensor]:
        with enable_grad():
            loss = self.closure()
        self.calls += 1
        grads = (param.new_zeros(param.shape) if param.grad is None else param.grad for param in self.params)
        flat = cat([_real(grad.to_dense()).reshape(-1) for grad in grads])
        return loss, flat.to(flat.dtype._computed_as)

    def move(self, direction: Tensor, distance: float) -> None:
        parts = [_real(param) for param in self.params]
        for part, change in zip(parts, direction.split([part.numel() for part in parts]), strict=True):
            part.add_(change.view(part.shape), alpha=distance)

    def search(self, direction: Tensor, origin: Trial, distance: float, budget: int) -> Trial:
        """Find a good distance along `direction`, and leave the parameters where they were."""
        start = [param.clone() for param in self.params]

        def measure(distance: float) -> Trial:
            self.move(direction, distance)
            try:
                loss, grad = self.evaluate()
            finally:
                for param, value in zip(self.params, start, strict=True):
                    param.copy_(value)
            return Trial(distance, float(loss), float(grad.dot(direction)), grad)

        return LineSearch(measure, origin, budget, 1e-9 / _largest(direction)).run(distance)


def _remember(state: dict[str, Any], grad: Tensor, size: int) -> None:
    """Note how the gradient changed over the last step, if that shows the surface curving upward."""
    change, step = grad - state["prev_flat_grad"], state["d"] * state["t"]
    curvature = change.dot(step)
    if curvature > LEAST_CURVATURE:
        for name, newest in ("old_dirs", change), ("old_stps", step), ("ro", 1 / curvature):
            state[name] = [*state[name], newest][-size:]
        state["H_diag"] = curvature / change.dot(change)


def _newton_direction(state: dict[str, Any], grad: Tensor) -> Tensor:
    """Apply the remembered estimate of the inverse Hessian, by the two-loop recursion."""
    history = list(zip(state["old_dirs"], state["old_stps"], state["ro"], strict=True))
    direction, weights = -grad, []
    for change, step, scale in reversed(history):
        weights.append(step.dot(direction) * scale)
        direction.sub_(change, alpha=weights[-1].item())
    direction *= state["H_diag"]
    for (change, step, scale), weight in zip(history, reversed(weights), strict=True):
        direction.add_(step, alpha=(weight - change.dot(direction) * scale).item())
    return direction


class LBFGS(Optimizer):
    """A quasi-Newton method for one group of parameters. A step calls its closure up to about `max_eval` times."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if not lr >= 0:
            raise ValueError(f"Invalid learning rate: {lr}; it must be 0 or more")
        if history_size < 1:
            raise ValueError(f"Invalid history_size: {history_size}; it must be 1 or more")
        defaults = {
            "lr": lr, "max_iter": max_iter, "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change, "history_size": history_size,
            "line_search_fn": line_search_fn,
        }  # fmt: skip
        super().__init__(params, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Set the one group."""
        if self.param_groups:
            raise ValueError("LBFGS treats all its parameters as one vector, so it takes only one group")
        super().add_param_group(param_group)

    @no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Take up to `max_iter` steps, and return the loss from before them."""
        (group,) = self.param_groups
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError(f"line_search_fn must be None or 'strong_wolfe', not {group['line_search_fn']!r}")
        objective, state = _Objective(group["params"], closure), self.state[group["params"][0]]
        first_loss, grad = objective.evaluate()
        if state.get("d", grad).dtype is not grad.dtype:
            _widen(state)
        state.update({"func_evals": 0, "n_iter": 0} | state)
        if not _largest(grad) <= group["tolerance_grad"]:
            self._descend(objective, group, state, float(first_loss), grad)
        state["func_evals"] += objective.calls
        return first_loss

    def _descend(
        self, objective: _Objective, group: dict[str, Any], state: dict[str, Any], loss: float, grad: Tensor
    ) -> None:
        tolerance = group["tolerance_change"]
        for remaining in reversed(range(group["max_iter"])):
            distance = float(group["lr"])
            if state["n_iter"]:
                _remember(state, grad, group["history_size"])
            else:
                state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
                distance *= min(1.0, float(1 / grad.abs().sum()))
            direction = _newton_direction(state, grad)
            state.update(n_iter=state["n_iter"] + 1, d=direction, t=distance, prev_flat_grad=grad, prev_loss=loss)
            slope = float(grad.dot(direction))
            if slope > -tolerance:
                return
            if group["line_search_fn"]:
                budget = group["max_eval"] - objective.calls
                state["t"], loss, _, grad = objective.search(direction, Trial(0, loss, slope, grad), distance, budget)
            objective.move(direction, state["t"])
            if remaining and not group["line_search_fn"]:
                result, grad = objective.evaluate()
                loss = float(result)
            has_stalled = _largest(direction) * state["t"] <= tolerance or abs(loss - state["prev_loss"]) < tolerance
            if has_stalled or objective.calls >= group["max_eval"] or _largest(grad) <= group["tolerance_grad"]:
                return
