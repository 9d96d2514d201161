"""Averages of a model's weights over the course of training, with equal or with exponentially fading shares."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any

from .._base.typing import DeviceLike, Tensor
from .._ops.layers.running_averages import store_rounded, unrounded
from .._ops.memory.data import tensor
from ..autograd.grad_mode import no_grad
from ..nn.modules.batchnorm import _BatchNorm
from ..nn.modules.module import Module
from .lr_scheduler._base import LRScheduler, check_choice, per_group
from .optimizer import Optimizer

__all__ = [
    "SWALR", "AveragedModel", "get_ema_avg_fn", "get_ema_multi_avg_fn", "get_swa_avg_fn", "get_swa_multi_avg_fn",
    "update_bn",
]  # fmt: skip

# Both are given the average so far, the newest value, and how many values the average holds.
Blend = Callable[[Tensor, Tensor, Any], Tensor]
BlendAll = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def _in_place(blend: Blend) -> BlendAll:
    @no_grad()
    def blend_all(averages: Sequence[Tensor], newest: Sequence[Tensor], count: Any) -> None:
        for average, value in zip(averages, newest, strict=True):
            average.copy_(blend(average, value, count))

    return blend_all


def get_swa_avg_fn() -> Blend:
    """An `avg_fn` that gives all updates the same share."""
    return lambda average, value, count: average + (value - average) / (count + 1)


def get_ema_avg_fn(decay: float = 0.999) -> Blend:
    """An `avg_fn` that keeps the fraction `decay` of the average at each update."""
    if not 0 <= decay <= 1:
        raise ValueError(f"decay must lie between 0 and 1, not {decay}")
    return lambda average, value, count: decay * average + (1 - decay) * value


def get_swa_multi_avg_fn() -> BlendAll:
    """A `multi_avg_fn` that gives all updates the same share."""
    return _in_place(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> BlendAll:
    """A `multi_avg_fn` that keeps the fraction `decay` of the average at each update."""
    return _in_place(get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of `model` that holds the average of the weights shown to `update_parameters()`.

    `avg_fn` returns one new average, and `multi_avg_fn` updates a list of them in place. Buffers are averaged too
    with `use_buffers`, and otherwise follow the model's. 16-bit weights are averaged in float32.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: DeviceLike | None = None,
        avg_fn: Blend | None = None,
        multi_avg_fn: BlendAll | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("give avg_fn or multi_avg_fn, not both")
        self.module = deepcopy(model) if device is None else deepcopy(model).to(device)
        self.register_buffer("n_averaged", tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the averaged copy."""
        return self.module(*args, **kwargs)

    def _averaged_in(self, model: Module) -> list[Tensor]:
        return [*model.parameters(), *(model.buffers() if self.use_buffers else ())]

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Take the present weights of `model` into the average."""
        averages = self._averaged_in(self.module)
        newest = [value.detach().to(own.device) for own, value in zip(averages, self._averaged_in(model), strict=True)]
        copies = [] if self.use_buffers else list(zip(self.module.buffers(), model.buffers(), strict=True))
        if self.n_averaged:
            blend_all = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
            wide = [unrounded(each) for each in averages]
            blend_all(wide, [each.to(each.dtype._computed_as) for each in newest], self.n_averaged)
            for average, updated in zip(averages, wide, strict=True):
                store_rounded(average, updated)
        else:
            copies += zip(averages, newest, strict=True)
        for own, value in copies:
            own.copy_(value)
        self.n_averaged += 1


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: DeviceLike | None = None) -> None:
    """Measure the running statistics of all batch norms afresh, in one pass. A batch's first item is the input."""
    norms = [(layer, layer.momentum) for layer in model.modules() if isinstance(layer, _BatchNorm)]
    if not norms:
        return
    was_training = model.training
    model.train()
    try:
        for layer, _ in norms:
            layer.reset_running_stats()
            layer.momentum = None
        for batch in loader:
            input = batch[0] if isinstance(batch, list | tuple) else batch
            model(input if device is None else input.to(device))
    finally:
        for layer, momentum in norms:
            layer.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Moves each rate to `swa_lr` over `anneal_epochs`, along a cosine or a line, and holds it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        check_choice("anneal_strategy", anneal_strategy, "cos", "linear")
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be an integer from 0 up, not {anneal_epochs!r}")
        for rate, group in zip(per_group(optimizer, "swa_lr", swa_lr), optimizer.param_groups, strict=True):
            group["swa_lr"] = rate
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _gap(self, steps: int) -> float:
        """How much of the way to `swa_lr` is left after so many steps."""
        if steps >= self.anneal_epochs:
            return 0.0
        done = max(steps, 0) / self.anneal_epochs
        return (1 + math.cos(math.pi * done)) / 2 if self._anneal_strategy == "cos" else 1 - done

    def get_lr(self) -> list[Any]:
        gap = self._gap(self._step_count - 1)
        kept = gap and gap / self._gap(self._step_count - 2)
        return [group["swa_lr"] + kept * (group["lr"] - group["swa_lr"]) for group in self.optimizer.param_groups]
