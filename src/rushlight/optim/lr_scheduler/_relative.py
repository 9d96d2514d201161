"""Schedulers that work from the current rate, so that several can act on one optimizer."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..optimizer import Optimizer
from ._base import FunctionScheduler, LRScheduler


class RelativeScheduler(LRScheduler):
    """A subclass gives `_factor`, and `_curve` for where its factors lead when nothing else changes the rate."""

    def _curve(self, base: Any, epoch: int) -> Any:
        raise NotImplementedError

    def _factor(self, epoch: int) -> float:
        raise NotImplementedError

    def _next(self, rate: Any, base: Any) -> Any:
        return rate * self._factor(self.last_epoch)

    def _sets_first_rates(self) -> bool:
        return not math.isclose(self._curve(1.0, 0), 1)

    def _resumed(self, rate: Any, base: Any) -> Any:
        """An optimizer may have been saved before or after the schedule's step, which must count once."""
        is_behind = math.isclose(rate, self._curve(base, self.last_epoch - 1), rel_tol=1e-12)
        return self._next(rate, base) if is_behind else rate

    def get_lr(self) -> list[Any]:
        compute = self._resumed if self._is_initial and self.last_epoch > 0 else self._next
        rates = self._rates()
        # A group that was added later starts from the rate that it has.
        return list(map(compute, rates, [*self.base_lrs, *rates[len(self.base_lrs) :]]))

    def _get_closed_form_lr(self) -> list[Any]:
        return [self._curve(base, self.last_epoch) for base in self.base_lrs]


class MultiplicativeLR(FunctionScheduler):
    """Multiplies the rate by `lr_lambda(epoch)` in each epoch after the first."""

    def _sets_first_rates(self) -> bool:
        return False

    def get_lr(self) -> list[Any]:
        if self._is_initial or not self.last_epoch:
            return self._rates()
        return [rate * factor(self.last_epoch) for rate, factor in zip(self._rates(), self.lr_lambdas, strict=True)]


class StepLR(RelativeScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _curve(self, base: Any, epoch: int) -> Any:
        return base * self.gamma ** (epoch // self.step_size)

    def _factor(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1


class MultiStepLR(RelativeScheduler):
    """Multiplies the rate by `gamma` at each of the `milestones`."""

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _curve(self, base: Any, epoch: int) -> Any:
        return base * self.gamma ** sum(times for milestone, times in self.milestones.items() if milestone <= epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** self.milestones[epoch] if epoch in self.milestones else 1


class ConstantLR(RelativeScheduler):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"factor must lie between 0 and 1, not {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _curve(self, base: Any, epoch: int) -> Any:
        return base * (self.factor if epoch < self.total_iters else 1)

    def _next(self, rate: Any, base: Any) -> Any:
        if self.last_epoch == 0:
            return self._curve(rate, 0)
        if self.last_epoch == self.total_iters:
            return rate * (1 / self.factor) if self.factor else base
        return rate


class LinearLR(RelativeScheduler):
    """Scales the rate by a factor that goes evenly from `start_factor` to `end_factor` in `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                f"start_factor must lie in (0, 1] and end_factor in [0, 1], not {start_factor} and {end_factor}"
            )
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _curve(self, base: Any, epoch: int) -> Any:
        rise = self.end_factor - self.start_factor
        return base * (self.start_factor + rise * min(epoch, self.total_iters) / (self.total_iters or 1))

    def _factor(self, epoch: int) -> float:
        if not 0 < epoch <= self.total_iters:
            return 1 if epoch else self.start_factor
        rise = self.end_factor - self.start_factor
        return 1 + rise / (self.total_iters * self.start_factor + (epoch - 1) * rise)


class ExponentialLR(RelativeScheduler):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _curve(self, base: Any, epoch: int) -> Any:
        return base * self.gamma**epoch

    def _factor(self, epoch: int) -> float:
        return self.gamma if epoch else 1


class PolynomialLR(RelativeScheduler):
    """Lowers the rate to zero in `total_iters` epochs, as a `power` of the share that remains."""

    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _remaining(self, epoch: int) -> float:
        return 1 - min(epoch, self.total_iters) / (self.total_iters or 1)

    def _curve(self, base: Any, epoch: int) -> Any:
        return base * self._remaining(epoch) ** self.power

    def _factor(self, epoch: int) -> float:
        if not 0 < epoch <= self.total_iters:
            return 1
        return (self._remaining(epoch) / self._remaining(epoch - 1)) ** self.power


class CosineAnnealingLR(RelativeScheduler):
    """Lowers the rate to `eta_min` along half a cosine wave of `T_max` epochs, and then follows the wave on."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _height(self, epoch: int) -> float:
        return 1 + math.cos(math.pi * epoch / self.T_max)

    def _curve(self, base: Any, epoch: int) -> Any:
        return self.eta_min + (base - self.eta_min) * self._height(epoch) / 2

    def _next(self, rate: Any, base: Any) -> Any:
        epoch = self.last_epoch
        if not epoch:
            return rate
        if (epoch - 1) % (2 * self.T_max) == self.T_max:  # No factor leads up from the trough.
            return rate + (base - self.eta_min) * (1 - math.cos(math.pi / self.T_max)) / 2
        return self._height(epoch) / self._height(epoch - 1) * (rate - self.eta_min) + self.eta_min
