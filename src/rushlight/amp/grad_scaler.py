"""Scales a loss up before the backward pass, and its gradients down again before the optimizer's step."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import rushlight

from .._base.typing import Tensor
from .._tensor.wrappers import stored_values

__all__ = ["GradScaler"]


def _single(value: float) -> float:
    """The scale is a float32, so that a saved state means the same to PyTorch."""
    return float(rushlight.tensor(value, dtype=rushlight.float64, device="cpu").float())


class GradScaler:
    """Use it as `scale(loss).backward()`, `step(optimizer)`, `update()`.

    A step whose gradients are not all finite is skipped, and the scale is multiplied by `backoff_factor`. After
    `growth_interval` good steps in a row it is multiplied by `growth_factor`. A disabled scaler only passes calls on.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and rushlight.device(device).type == "cuda" and not rushlight.cuda.is_available():
            warnings.warn("GradScaler is off, since no cuda device is available", stacklevel=2)
            enabled = False
        if enabled and not growth_factor > 1 > backoff_factor:
            raise AssertionError(
                f"expected growth_factor > 1 > backoff_factor, got {growth_factor} and {backoff_factor}"
            )
        self._enabled, self._scale, self._good_steps = enabled, float(init_scale), 0
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval = growth_interval
        self._has_scaled = False
        # Since the last update, by the optimizer's id.
        self._was_finite: dict[int, bool] = {}
        self._stepped: set[int] = set()

    def scale(self, outputs: Any) -> Any:
        """Multiply a tensor, or each of several, by the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            self._has_scaled = True
            return outputs * rushlight.tensor(self._scale, dtype=rushlight.float32, device=outputs.device)
        if not isinstance(outputs, Iterable) or isinstance(outputs, str):
            raise ValueError(f"scale(): expected a tensor or several, got {type(outputs).__name__}")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, list | tuple) else scaled

    def unscale_(self, optimizer: Any) -> None:
        """Divide the gradients by the scale now, to clip or inspect them before `step`."""
        if not self._enabled:
            return
        if not self._has_scaled:
            raise AssertionError("the gradients cannot be unscaled, since no loss has been through scale()")
        if id(optimizer) in self._was_finite:
            raise RuntimeError("this optimizer's gradients were already unscaled; call update() first")
        grads = [each.grad for group in optimizer.param_groups for each in group["params"] if each.grad is not None]
        if any(grad.dtype is rushlight.float16 for grad in grads):
            raise ValueError("float16 gradients would vanish when unscaled; keep the parameters in float32")
        inverse = _single(1 / self._scale) if self._scale else rushlight.inf
        with rushlight.no_grad():
            for grad in grads:
                grad.mul_(inverse)
            self._was_finite[id(optimizer)] = _are_finite([*map(stored_values, grads)])

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients if that is still to do, and take the optimizer's step if they are all finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("step(): a closure would compute gradients that are not unscaled")
        if id(optimizer) in self._stepped:
            raise RuntimeError("step(): this optimizer has already stepped; call update() first")
        if id(optimizer) not in self._was_finite:
            self.unscale_(optimizer)
        self._stepped.add(id(optimizer))
        return optimizer.step(*args, **kwargs) if self._was_finite[id(optimizer)] else None

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End the iteration, and adapt the scale or set it to `new_scale`."""
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = _single(float(new_scale))
        elif not self._was_finite:
            raise AssertionError("update(): there has been no step() or unscale_() since the last update")
        elif not all(self._was_finite.values()):
            self._scale, self._good_steps = _single(self._scale * self._backoff_factor), 0
        elif self._good_steps + 1 < self._growth_interval:
            self._good_steps += 1
        else:
            grown = _single(self._scale * self._growth_factor)
            self._scale, self._good_steps = grown if grown < rushlight.inf else self._scale, 0
        self._was_finite, self._stepped = {}, set()

    def is_enabled(self) -> bool:
        """Whether it scales."""
        return self._enabled

    def get_scale(self) -> float:
        """The current scale."""
        return self._scale if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        """What the scale is multiplied by after a run of good steps."""
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        """Choose what the scale is multiplied by after a run of good steps."""
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        """What the scale is multiplied by after a skipped step."""
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        """Choose what the scale is multiplied by after a skipped step."""
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        """How many good steps in a row make the scale grow."""
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        """Choose how many good steps in a row make the scale grow."""
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        """What `load_state_dict` needs to resume. It is empty for a disabled scaler."""
        return {key: getattr(self, name) for key, name in _STATE.items() if self._enabled}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume from a `state_dict`. A disabled scaler has no state to set."""
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("load_state_dict(): the state is empty, as that of a disabled scaler is")
        vars(self).update({name: state_dict[key] for key, name in _STATE.items()})


_STATE = {
    "scale": "_scale",
    "growth_factor": "_growth_factor",
    "backoff_factor": "_backoff_factor",
    "growth_interval": "_growth_interval",
    "_growth_tracker": "_good_steps",
}


def _are_finite(grads: list[Tensor]) -> bool:
    # A finite sum proves it in one pass, and with one wait for a GPU. An infinite one may only have overflowed.
    sums = [grad.sum().to(grads[0].device) for grad in grads]
    return not sums or bool(rushlight.stack(sums).isfinite().all()) or all(grad.isfinite().all() for grad in grads)
