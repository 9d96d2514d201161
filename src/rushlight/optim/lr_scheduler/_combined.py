"""Schedulers made of others."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from ..optimizer import Optimizer
from ._base import LRScheduler, set_option, snapshot
from ._plateau import ReduceLROnPlateau


class CombinedScheduler(LRScheduler):
    """What `SequentialLR` and `ChainedScheduler` share: their parts act on one optimizer, and are saved together."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        if not schedulers:
            raise ValueError(f"{type(self).__name__} needs at least one scheduler")
        for at, part in enumerate(schedulers):
            if not hasattr(part, "optimizer"):
                raise TypeError(f"item {at} is a {type(part).__name__}, not a scheduler")
            if isinstance(part, ReduceLROnPlateau):
                raise ValueError(f"item {at} is a ReduceLROnPlateau, whose step() needs a measure; step it separately")
            if part.optimizer != (optimizer or schedulers[0].optimizer):
                raise ValueError(f"all the schedulers must have the same optimizer, but item {at} has another")
        self.optimizer, self._schedulers = schedulers[0].optimizer, schedulers
        self._last_lr = self._rates()

    def _active(self) -> Sequence[LRScheduler]:
        return self._schedulers

    def _rewind(self) -> None:
        """Undo the first step that each part took when it was made."""
        self._set_rates(group["initial_lr"] for group in self.optimizer.param_groups)
        for part in self._schedulers:
            if isinstance(part, CombinedScheduler):
                part._rewind()
            else:
                part.last_epoch = -1

    def _initial_step(self) -> None:
        for part in self._active():
            part._initial_step()
        self._last_lr = self._rates()

    def _go_to(self, epoch: int | None) -> None:
        self._rewind()
        self._initial_step()
        for _ in range(epoch or 0):
            self.step()

    def state_dict(self) -> dict[str, Any]:
        """Its own state and that of each part."""
        return super().state_dict() | {"_schedulers": [part.state_dict() for part in self._schedulers]}

    def _load(self, state: dict[str, Any]) -> None:
        if len(state["_schedulers"]) != len(self._schedulers):
            raise ValueError(f"the state is of {len(state['_schedulers'])} schedulers, not of {len(self._schedulers)}")
        # A part may restore the rates and momentum of its own last step, which need not be the latest.
        options = [{name: snapshot(value) for name, value in group.items()} for group in self.optimizer.param_groups]
        for part, saved in zip(self._schedulers, state["_schedulers"], strict=True):
            part.load_state_dict(saved)
        for group, before in zip(self.optimizer.param_groups, options, strict=True):
            for name in group.keys() & {"lr", "momentum", "betas"}:
                set_option(group, name, before[name])
        super()._load(state | {"_schedulers": self._schedulers})

    def _resume(self) -> None:
        for part in self._active():
            part._resume()
        super()._resume()


class SequentialLR(CombinedScheduler):
    """Follows one scheduler after another. At each of the `milestones` the next begins, from its own epoch 0."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        super().__init__(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"{len(schedulers)} schedulers need {len(schedulers) - 1} milestones, not {len(milestones)}"
            )
        self._milestones = milestones
        self._go_to(last_epoch + 1)

    def _active(self) -> Sequence[LRScheduler]:
        return [self._schedulers[bisect_right(self._milestones, self.last_epoch)]]

    def _initial_step(self) -> None:
        self.last_epoch = 0
        super()._initial_step()

    def step(self) -> None:  # type: ignore[override]
        """Step the scheduler whose turn it is."""
        self.last_epoch += 1
        (part,) = self._active()
        if self.last_epoch in self._milestones:
            part._go_to(0)
        else:
            part.step()
        self._last_lr = part.get_last_lr()


class ChainedScheduler(CombinedScheduler):
    """Applies several schedulers in every epoch, each to the rate that the one before left."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        super().__init__(schedulers, optimizer)

    def step(self) -> None:  # type: ignore[override]
        """Step each scheduler in turn."""
        for part in self._schedulers:
            part.step()
        self._last_lr = self._rates()
