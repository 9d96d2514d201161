"""What all schedulers share, and the one that leaves the curve to a function."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType, MethodType
from typing import Any

from ..._core import Tensor
from ..optimizer import Optimizer


def snapshot(rate: Any) -> Any:
    """A rate that is a tensor changes in place, so what is kept of it must be a copy."""
    return rate.clone() if isinstance(rate, Tensor) else rate


def set_option(group: dict[str, Any], name: str, value: Any) -> None:
    if isinstance(group.get(name), Tensor):
        group[name].fill_(float(value))
    else:
        group[name] = value


def check_optimizer(optimizer: object) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")


def check_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def per_group(optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    """One value for each group of parameters, from one for all or from a list."""
    check_optimizer(optimizer)
    count = len(optimizer.param_groups)
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} values, but the optimizer has {count} groups of parameters")
    return values


def callable_state(function: Any) -> dict[str, Any] | None:
    """Code is not saved, but the attributes of a callable object are."""
    return None if isinstance(function, FunctionType | MethodType) else dict(getattr(function, "__dict__", {})) or None


def restore_callable(function: Any, state: dict[str, Any] | None) -> None:
    if state:
        vars(function).update(state)


class LRScheduler:
    """The base of all schedulers. A subclass defines `get_lr()`, from `last_epoch` and `base_lrs`.

    Making one sets the rates for the epoch after `last_epoch`, and each `step()` those for the next.
    """

    _is_initial = False
    _get_lr_called_within_step = False
    _last_lr: list[Any]

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        check_optimizer(optimizer)
        for at, group in enumerate(optimizer.param_groups):
            if "initial_lr" not in group and last_epoch != -1:
                raise KeyError(f"group {at} has no 'initial_lr' to resume from; load the optimizer's state first")
            group.setdefault("initial_lr", snapshot(group["lr"]))
        self.optimizer = optimizer
        self.base_lrs = [snapshot(group["initial_lr"]) for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            self._is_initial = False

    def _rates(self) -> list[Any]:
        return [snapshot(group["lr"]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Iterable[Any]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            set_option(group, "lr", rate)
        self._last_lr = self._rates()

    def _go_to(self, epoch: int | None) -> None:
        """Move to an epoch, or with None to the next one."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        compute = self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)
        self._get_lr_called_within_step = True
        try:
            self._set_rates(compute())
        finally:
            self._get_lr_called_within_step = False

    def step(self, epoch: int | None = None) -> None:
        """Set the next epoch's rates. Call it after the optimizer's `step()`."""
        if self._step_count == 1 and self.last_epoch == 0 and not getattr(self.optimizer, "_opt_called", True):
            warnings.warn(
                "`lr_scheduler.step()` before `optimizer.step()` skips the schedule's first rate", stacklevel=2
            )
        self._step_count += 1
        self._go_to(epoch)

    def get_lr(self) -> list[Any]:
        """Compute each group's rate for `last_epoch`. To read the rates in use, call `get_last_lr()`."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr()")

    def get_last_lr(self) -> list[Any]:
        """The rates that this scheduler last set."""
        return self._last_lr

    def state_dict(self) -> dict[str, Any]:
        """All the attributes but the optimizer."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Continue from what `state_dict()` gave.

        Rates that it set when it was made give way to the saved ones, so the optimizer may be loaded first.
        """
        is_in_charge = self._sets_first_rates() and getattr(self, "_last_lr", None) == self._rates()
        self._load(state_dict)
        if is_in_charge:
            self._resume()

    def _sets_first_rates(self) -> bool:
        """Whether making it can change the optimizer's rates."""
        return True

    def _load(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value.copy() if type(value) is list else value for name, value in state.items()})

    def _resume(self) -> None:
        self._set_rates(self._last_lr)


# The name that older programs derive from.
_LRScheduler = LRScheduler


class FunctionScheduler(LRScheduler):
    """A scheduler with a function of the epoch for each group."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambdas = per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        """The attributes, including those of callable objects, but no functions."""
        return super().state_dict() | {"lr_lambdas": [callable_state(function) for function in self.lr_lambdas]}

    def _load(self, state: dict[str, Any]) -> None:
        for function, saved in zip(self.lr_lambdas, state["lr_lambdas"], strict=True):
            restore_callable(function, saved)
        super()._load(state | {"lr_lambdas": self.lr_lambdas})


class LambdaLR(FunctionScheduler):
    """The initial rate times `lr_lambda(epoch)`."""

    def get_lr(self) -> list[Any]:
        return [base * factor(self.last_epoch) for base, factor in zip(self.base_lrs, self.lr_lambdas, strict=True)]
