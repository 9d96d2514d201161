"""Runs an optimizer whose update is a formula on single elements, as one pass over a parameter and its state."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from .. import _core, _dtypes
from .._core import Tensor, begin_writes, kernels
from .._formula.definition import Value
from .._fused import Fused, specialize
from .._ops.complex_views import view_as_real
from .._typing import Device, DType
from ..autograd.grad_mode import enable_grad, set_grad_enabled
from .optimizer import Optimizer, ParamsT

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]

NOT_NEGATIVE = (
    "lr", "eps", "weight_decay", "momentum", "alpha", "lr_decay", "initial_accumulator_value", "momentum_decay",
)  # fmt: skip


def descent(param: Value, grad: Value, weight_decay: Value | None, maximize: bool) -> Value:
    """The gradient of what is minimized, weight penalty included."""
    grad = -grad if maximize else grad
    return grad if weight_decay is None else grad + weight_decay * param


def moments(
    grad: Value, exp_avg: Value, exp_avg_sq: Value, rate1: Value, beta2: Value, rate2: Value
) -> tuple[Value, Value]:
    """The running mean and mean square of the gradient, as Adam and its kin keep them."""
    return exp_avg + rate1 * (grad - exp_avg), beta2 * exp_avg_sq + rate2 * grad * grad


def present(*values: Value | None) -> tuple[Value, ...]:
    return tuple(value for value in values if value is not None)


def adam_terms(group: Group) -> dict[str, Any]:
    """The rates for `moments`, and the weight decay, which either joins the gradient or shrinks the parameter."""
    (beta1, beta2), decay = group["betas"], group["weight_decay"] or None
    rates = {"rate1": 1 - beta1, "beta2": beta2, "rate2": 1 - beta2}
    if decay is not None and group["decoupled_weight_decay"]:
        return {**rates, "weight_decay": None, "shrink": 1 - group["lr"] * decay}
    return {**rates, "weight_decay": decay, "shrink": None}


def new_counter(value: float) -> Tensor:
    return _core.from_data(float(value), _core.promote_types(_core.get_default_dtype(), _dtypes.float32))


def _check_options(options: dict[str, Any]) -> None:
    if isinstance(options["lr"], Tensor) and options["lr"].numel() != 1:
        raise ValueError(f"a tensor as the learning rate must have one element, not {options['lr'].numel()}")
    for name in NOT_NEGATIVE:
        if not options.get(name, 0) >= 0:
            raise ValueError(
                f"Invalid {'learning rate' if name == 'lr' else name}: {options[name]}; it must be 0 or more"
            )
    if "betas" in options and (len(options["betas"]) != 2 or not all(0 <= beta < 1 for beta in options["betas"])):
        raise ValueError(f"Invalid betas: {options['betas']}; expected two numbers from 0 up to but not including 1")
    if options.get("fused") and (options["foreach"] or options["differentiable"]):
        raise RuntimeError("fused=True cannot be combined with foreach=True or differentiable=True")


@cache
def _kernel(formula: Fused, device: Device, dtype: DType, switches: tuple[tuple[str, Any], ...]) -> Any:
    return specialize(formula, device, dtype, dict(switches))[0]


@cache
def _parameter_names(formula: Fused) -> list[str]:
    return [own.name for own in formula.formula.inputs]


class Update:
    """A formula and its coefficients, for the parameters of one dtype and device at one stage of training."""

    def __init__(self, formula: Fused, terms: dict[str, Any], buffers: dict[str, float], like: Tensor) -> None:
        dtype, switches = like.dtype._computed_as.to_real(), []
        self.coefficients = []
        for name in _parameter_names(formula)[2:]:
            if name not in buffers:
                value = terms.get(name)
                if value is None or value is True or value is False:
                    switches.append((name, value))
                else:
                    self.coefficients.append(_core.from_data(float(value), dtype))
        self.kernel = _kernel(formula, like.device, dtype, tuple(switches))
        self.run = kernels(like).elementwise


class ElementwiseOptimizer(Optimizer):
    """A subclass gives `_formula`, `_buffers` and `_terms`.

    The formula takes the gradient, the parameter, the buffers and the terms, and returns the new parameter and buffers.
    What is None or a bool is known when it is traced, so an option that is off costs nothing.
    """

    _formula: Fused

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        _check_options(defaults)
        super().__init__(params, defaults)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            for option, default in self.defaults.items():
                group.setdefault(option, default)
            for own in (self.state.get(param, {}) for param in group["params"]):
                own.update(
                    {name: new_counter(own[name]) for name in self._counters if isinstance(own.get(name), int | float)}
                )

    def _buffers(self, group: Group) -> dict[str, float]:
        """The tensors of state in use, in the formula's order, and the values that they start from."""
        raise NotImplementedError

    def _terms(self, group: Group, stage: Any) -> dict[str, Any]:
        """The formula's coefficients and switches."""
        raise NotImplementedError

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
        was_recording = _core.swap_grad_enabled(False)
        try:
            for group in self.param_groups:
                self._step_group(group)
        finally:
            _core.swap_grad_enabled(was_recording)
        return loss

    def _step_group(self, group: Group) -> None:
        buffers = self._buffers(group)
        advance, states, is_recorded = self._advance, self.state, group["differentiable"]
        current = None
        for param in group["params"]:
            grad = param.grad
            if grad is None:
                continue
            form = advance(group, param), param.dtype, kernels(param)
            shape = param.shape
            targets = [param]
            for name in buffers:
                buffer = states[param].get(name)
                if buffer is None or buffer.shape != shape:
                    buffer = self._start_buffer(param, name, buffers[name])
                targets.append(buffer)
            if grad.shape != shape:
                raise RuntimeError(f"a parameter of shape {list(shape)} has a gradient of shape {list(grad.shape)}")
            if form[1].is_complex:
                grad, *targets = (_as_real(each, is_recorded) for each in (grad, *targets))
            if is_recorded:
                self._record(group, form[0], buffers, targets, grad)
                continue
            if form != current:
                current, update = form, Update(self._formula, self._all_terms(group, form[0]), buffers, param)
            grad = begin_writes(targets, grad, "Optimizer.step")
            update.run(update.kernel, targets, [grad, *targets, *update.coefficients])

    def _all_terms(self, group: Group, stage: Any) -> dict[str, Any]:
        shared = {"lr": group["lr"], "eps": group.get("eps"), "weight_decay": group.get("weight_decay") or None}
        return {**shared, "maximize": bool(group["maximize"]), **self._terms(group, stage)}

    def _start_buffer(self, param: Tensor, name: str, value: float) -> Tensor:
        state = self.state[param]
        if state.get(name) is not None:
            raise RuntimeError(
                f"the optimizer's {name!r} has the shape {list(state[name].shape)}, but its parameter has "
                f"{list(param.shape)}; was the state saved for another model?"
            )
        buffer = state[name] = _core.empty_like(param, param.dtype, param.device)
        return buffer.fill_(complex(value, value) if param.dtype.is_complex else value)

    def _record(self, group: Group, stage: Any, buffers: dict[str, float], targets: list[Tensor], grad: Tensor) -> None:
        """Update operator by operator, so that gradients flow through the step."""
        with enable_grad():
            given = self._all_terms(group, stage)
            given.update(zip(("param", *buffers), (each.clone() for each in targets), strict=True), grad=grad)
            results = self._formula.function(*map(given.get, _parameter_names(self._formula)))
            for target, result in zip(targets, results, strict=True):
                target.copy_(result)


def _as_real(tensor: Tensor, is_recorded: bool) -> Tensor:
    with set_grad_enabled(bool(is_recorded)):
        return view_as_real(tensor)
