"""Schedulers whose rate rises as well as falls."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from ..optimizer import Optimizer
from ._base import LRScheduler, callable_state, check_choice, per_group, restore_callable, set_option


def _check_positive_integer(name: str, value: object) -> None:
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{name} must be a positive integer, not {value!r}")


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rate along a cosine and starts again: after `T_0` epochs, and then `T_mult` times later each time."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        _check_positive_integer("T_0", T_0)
        _check_positive_integer("T_mult", T_mult)
        if not isinstance(eta_min, int | float):
            raise ValueError(f"eta_min must be a number, not {eta_min!r}")
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self._locate(last_epoch)
        super().__init__(optimizer, last_epoch)

    def _locate(self, epoch: float) -> None:
        """Find the length of the cycle that holds `epoch`, and the position in it."""
        self.T_i = self.T_0
        self.T_cur = epoch % self.T_0 if self.T_mult == 1 and epoch > 0 else epoch
        while self.T_cur >= self.T_i:
            self.T_i, self.T_cur = self.T_i * self.T_mult, self.T_cur - self.T_i

    def get_lr(self) -> list[Any]:
        height = 1 + math.cos(math.pi * self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * height / 2 for base in self.base_lrs]

    def _go_to(self, epoch: float | None) -> None:
        if epoch is None:
            epoch = self.last_epoch + 1
            self.T_cur = self.T_cur + 1 if epoch > 0 else 0
            if self.T_cur >= self.T_i:
                self.T_i, self.T_cur = self.T_i * self.T_mult, self.T_cur % self.T_i
        elif epoch < 0:
            raise ValueError(f"the epoch must be 0 or more, not {epoch}")
        else:
            self._locate(epoch)
        self.last_epoch, self._get_lr_called_within_step = math.floor(epoch), False
        self._set_rates(self.get_lr())

    def step(self, epoch: float | None = None) -> None:
        """Set the rates of the next epoch, or of `epoch`, which may be a fraction."""
        self._go_to(epoch)


class MomentumScheduler(LRScheduler):
    """A scheduler that can move the momentum, or the first beta, against the rate."""

    cycle_momentum: bool

    def _prepare_momentum(self, optimizer: Optimizer, low: Any, high: Any, is_new: bool) -> list[list[float]]:
        if not optimizer.defaults.keys() & {"momentum", "betas"}:
            raise ValueError(f"{type(optimizer).__name__} has no momentum or betas to cycle; pass cycle_momentum=False")
        self.use_beta1 = "betas" in optimizer.defaults
        bounds = [per_group(optimizer, "base_momentum", low), per_group(optimizer, "max_momentum", high)]
        for group, least, most in zip(optimizer.param_groups, *bounds, strict=True):
            if is_new:
                group.update(max_momentum=most, base_momentum=least)
        return bounds

    def _momentums(self) -> list[float]:
        raise NotImplementedError

    def _set_rates(self, rates: Any) -> None:
        super()._set_rates(rates)
        momentums = self._momentums() if self.cycle_momentum else []
        for group, momentum in zip(self.optimizer.param_groups, momentums, strict=False):
            group.update({"betas": (momentum, *group["betas"][1:])} if self.use_beta1 else {"momentum": momentum})


class CyclicLR(MomentumScheduler):
    """Moves the rate up from `base_lr` to `max_lr` and down again, over and over. Step it after every batch."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.8,
        max_momentum: float | Sequence[float] = 0.9,
        last_epoch: int = -1,
    ) -> None:
        if scale_fn is None:
            check_choice("mode", mode, "triangular", "triangular2", "exp_range")
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        starts, self.max_lrs = per_group(optimizer, "base_lr", base_lr), per_group(optimizer, "max_lr", max_lr)
        self.total_size = float(step_size_up + (step_size_up if step_size_down is None else step_size_down))
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.scale_mode, self.cycle_momentum = mode, gamma, scale_mode, cycle_momentum
        self._scale_fn_custom = scale_fn
        if cycle_momentum:
            self.base_momentums, self.max_momentums = self._prepare_momentum(
                optimizer, base_momentum, max_momentum, True
            )
        for group, start in zip(optimizer.param_groups, starts, strict=True):
            if last_epoch == -1:
                set_option(group, "lr", start)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = starts

    def scale_fn(self, x: float) -> float:
        """The share of the full swing that is used in a cycle, or at an iteration."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return self.gamma**x
        return 0.5 ** (x - 1) if self.mode == "triangular2" else 1.0

    def _swings(self, lows: list[Any], highs: list[Any]) -> list[Any]:
        cycle = math.floor(1 + self.last_epoch / self.total_size)
        phase = 1 + self.last_epoch / self.total_size - cycle
        height = phase / self.step_ratio if phase <= self.step_ratio else (phase - 1) / (self.step_ratio - 1)
        scale = self.scale_fn(cycle if self.scale_mode == "cycle" else self.last_epoch)
        return [(high - low) * height * scale for low, high in zip(lows, highs, strict=True)]

    def get_lr(self) -> list[Any]:
        swings = self._swings(self.base_lrs, self.max_lrs)
        return [low + swing for low, swing in zip(self.base_lrs, swings, strict=True)]

    def _momentums(self) -> list[float]:
        swings = self._swings(self.base_momentums, self.max_momentums)
        return [high - swing for high, swing in zip(self.max_momentums, swings, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        """The attributes, including those of a callable `scale_fn` object, but no functions."""
        return super().state_dict() | {"_scale_fn_custom": callable_state(self._scale_fn_custom)}

    def _load(self, state: dict[str, Any]) -> None:
        restore_callable(self._scale_fn_custom, state.get("_scale_fn_custom"))
        super()._load(state | {"_scale_fn_custom": self._scale_fn_custom})


def _phases(total_steps: int, share: float, is_symmetric: bool) -> list[dict[str, Any]]:
    """For each phase, its last step and the options of a group that it runs between."""
    peak = float(share * total_steps)
    corners = [(0.0, "initial_lr", "max_momentum"), (peak - 1, "max_lr", "base_momentum")]
    if is_symmetric:
        corners.append((2 * peak - 2, "initial_lr", "max_momentum"))
    corners.append((total_steps - 1, "min_lr", "max_momentum"))
    return [
        {"end_step": end[0], "start_lr": start[1], "end_lr": end[1], "start_momentum": start[2], "end_momentum": end[2]}
        for start, end in pairwise(corners)
    ]


class OneCycleLR(MomentumScheduler):
    """Raises the rate to `max_lr` and then lowers it far below its start, in `total_steps` batches."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        peaks = per_group(optimizer, "max_lr", max_lr)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR needs total_steps, or both epochs and steps_per_epoch")
            _check_positive_integer("epochs", epochs)
            total_steps = epochs * steps_per_epoch
        _check_positive_integer("the number of steps", total_steps)
        check_choice("anneal_strategy", anneal_strategy, "cos", "linear")
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start must lie between 0 and 1, not {pct_start}")
        self.total_steps, self._anneal_func_type, self.cycle_momentum = total_steps, anneal_strategy, cycle_momentum
        self._schedule_phases = _phases(total_steps, pct_start, three_phase)
        if cycle_momentum:
            self._prepare_momentum(optimizer, base_momentum, max_momentum, last_epoch == -1)
        for group, peak in zip(optimizer.param_groups, peaks, strict=True):
            if last_epoch == -1:
                group.update(initial_lr=peak / div_factor, max_lr=peak, min_lr=peak / div_factor / final_div_factor)
        super().__init__(optimizer, last_epoch)

    def _values(self, quantity: str) -> list[Any]:
        begin = 0.0
        for phase in self._schedule_phases:
            if self.last_epoch <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            begin = phase["end_step"]
        done = (self.last_epoch - begin) / length if (length := phase["end_step"] - begin) else 1.0
        ends = [
            (group[phase[f"start_{quantity}"]], group[phase[f"end_{quantity}"]])
            for group in self.optimizer.param_groups
        ]
        if self._anneal_func_type == "linear":
            return [(last - first) * done + first for first, last in ends]
        return [last + (first - last) / 2 * (math.cos(math.pi * done) + 1) for first, last in ends]

    def get_lr(self) -> list[Any]:
        if self.last_epoch > self.total_steps:
            raise ValueError(f"Tried to step {self.last_epoch} times, but the cycle has {self.total_steps} steps")
        return self._values("lr")

    def _momentums(self) -> list[float]:
        return self._values("momentum")
