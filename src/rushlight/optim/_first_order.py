"""What the optimizers that update each parameter from its own gradient share: checks, counters and the step."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from .. import _core
from .._base import dtypes as _dtypes
from .._core import Tensor, kernels, thread_state
from ..autograd.grad_mode import enable_grad
from .optimizer import Optimizer, ParamsT, _widen

Group: TypeAlias = dict[str, Any]

NOT_NEGATIVE = (
    "lr", "eps", "weight_decay", "momentum", "alpha", "lr_decay", "initial_accumulator_value", "momentum_decay",
)  # fmt: skip


def new_counter(value: float) -> Tensor:
    return _core.from_data(float(value), _core.promote_types(_core.get_default_dtype(), _dtypes.float32))


def shrink_and_move(param: Tensor, shrink: float, direction: Tensor, distance: float) -> None:
    """Write `param * shrink + direction * distance`, which is rounded once."""
    moved = param.to(param.dtype._computed_as)
    (moved if shrink == 1 else moved.mul_(shrink)).add_(direction, alpha=distance)
    if moved is not param:
        param.copy_(moved)


def _check_options(options: dict[str, Any]) -> None:
    if isinstance(options["lr"], Tensor) and options["lr"].numel() != 1:
        raise ValueError(f"a tensor as the learning rate must have one element, not {options['lr'].numel()}")
    for name in NOT_NEGATIVE:
        if not isinstance(options.get(name), tuple | list) and not options.get(name, 0) >= 0:
            raise ValueError(
                f"Invalid {'learning rate' if name == 'lr' else name}: {options[name]}; it must be 0 or more"
            )
    if "betas" in options and (len(options["betas"]) != 2 or not all(0 <= beta < 1 for beta in options["betas"])):
        raise ValueError(f"Invalid betas: {options['betas']}; expected two numbers from 0 up to but not including 1")
    if options.get("fused") and (options["foreach"] or options["differentiable"]):
        raise RuntimeError("fused=True cannot be combined with foreach=True or differentiable=True")


def _options_of(kind: type) -> dict[str, Any]:
    """The default options of the nearest of our own optimizers among a class's bases."""
    from inspect import signature

    own = next(base for base in kind.__mro__ if base.__module__.startswith(("rushlight.optim", "torch.optim")))
    return {name: each.default for name, each in signature(own).parameters.items() if each.default is not each.empty}


class FirstOrderOptimizer(Optimizer):
    """A subclass defines `_step_group`, which runs without recording."""

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        _check_options(defaults)
        super().__init__(params, defaults)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "defaults" in state:  # An older PyTorch may have pickled it, before it had some of its options.
            self.defaults |= {
                name: value for name, value in _options_of(type(self)).items() if name not in self.defaults
            }
        for group in self.param_groups:
            for option, default in self.defaults.items():
                group.setdefault(option, default)
            for own in (self.state.get(param, {}) for param in group["params"]):
                own.update(
                    {name: new_counter(own[name]) for name in self._counters if isinstance(own.get(name), int | float)}
                )

    def _advance(self, group: Group, param: Tensor) -> Any:
        """Count a step, and return the stage: all that the terms need to know of this parameter's past."""
        state = self.state[param]
        try:
            counter = state["step"]
        except KeyError:
            counter = state["step"] = new_counter(0)
        count = counter.item() + 1
        kernels(counter).fill(counter, count)
        return count

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient. `closure` computes the gradients; its result is returned."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        for group in self.param_groups:
            self._check_layouts(group)
        was_recording, thread_state.grad_enabled = thread_state.grad_enabled, False  # `no_grad` costs a microsecond.
        try:
            for group in self.param_groups:
                self._step_group(group)
        finally:
            thread_state.grad_enabled = was_recording
        return loss

    def _check_layouts(self, group: Group) -> None:
        """Refuse gradients of the wrong layout, before anything has changed."""
        for param in group["params"]:
            if (grad := param.grad) is not None and grad._is_sparse_layout:
                self._check_sparse(group, param)

    def _check_sparse(self, group: Group, param: Tensor) -> None:
        raise RuntimeError(f"{type(self).__name__} does not support sparse gradients; SparseAdam, Adagrad and SGD do")

    def _step_group(self, group: Group) -> None:
        raise NotImplementedError

    def _real_gradients(self, group: Group) -> Iterator[tuple[Tensor, Tensor]]:
        """Each parameter that has a gradient, with it. That and its state are at least float32. Complex ones raise."""
        pairs = [(param, param.grad) for param in group["params"] if param.grad is not None]
        if any(param.is_complex() for param, _ in pairs):
            raise RuntimeError(f"{type(self).__name__} does not support complex parameters")
        for param, grad in pairs:
            if (wide := param.dtype._computed_as) is not param.dtype:
                _widen(self.state[param])
            yield param, grad.to(wide)
