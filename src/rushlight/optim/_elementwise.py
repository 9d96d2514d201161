"""Runs an optimizer whose update is a formula on single elements, as one pass over a parameter and its state."""

from __future__ import annotations

from contextlib import nullcontext
from functools import cache
from typing import Any

from .. import _core
from .._base.typing import Device, DType
from .._core import Tensor, begin_writes, kernels
from .._dispatch.fused import Fused, specialize
from .._formula.definition import Value
from .._ops.memory.create import full_like
from .._ops.numbers.complex_views import view_as_real
from ..autograd.grad_mode import enable_grad, no_grad
from ._first_order import FirstOrderOptimizer, Group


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


class ElementwiseOptimizer(FirstOrderOptimizer):
    """A subclass gives `_formula`, `_buffers` and `_terms`.

    The formula takes the gradient, the parameter, the buffers and the terms, and returns the new parameter and buffers.
    What is None or a bool is known when it is traced, so an option that is off costs nothing. The buffers of a
    16-bit parameter are float32: squares of gradients leave float16's range, and slow averages stick in bfloat16.
    """

    _formula: Fused

    def _buffers(self, group: Group) -> dict[str, float]:
        """The tensors of state in use, in the formula's order, and the values that they start from."""
        raise NotImplementedError

    def _terms(self, group: Group, stage: Any) -> dict[str, Any]:
        """The formula's coefficients and switches."""
        raise NotImplementedError

    def _step_group(self, group: Group) -> None:
        params = group["params"]
        grads = [param.grad for param in params]
        for at, grad in enumerate(grads):
            if grad is not None and grad._is_sparse_layout:
                with enable_grad() if group.get("differentiable") else nullcontext():
                    self._step_sparsely(group, params[at], grad)
                grads[at] = None
        self._step_densely(group, params, grads)

    def _step_densely(self, group: Group, params: list[Tensor], grads: list[Any]) -> None:
        buffers, current = self._buffers(group), None
        needs_operators = _needs_operators(group, [*params, *grads])
        for param, grad in zip(params, grads, strict=True):
            if grad is None:
                continue
            form = self._advance(group, param), param.dtype, kernels(param)
            targets = self._targets(param, grad, buffers)
            if form[1].is_complex:
                grad, *targets = (_as_real(each, group["differentiable"]) for each in (grad, *targets))
            if needs_operators or param._flips:
                self._update_by_operators(group, form[0], buffers, targets, grad)
                continue
            if form != current:
                current, update = form, Update(self._formula, self._all_terms(group, form[0]), buffers, param)
            grad = begin_writes(targets, grad, "Optimizer.step")
            update.run(update.kernel, targets, [grad, *targets, *update.coefficients])

    def _step_sparsely(self, group: Group, param: Tensor, grad: Tensor) -> None:
        """Update only the elements that the gradient stores: gather them with their state, and scatter them back."""
        from .._kinds.sparse.bridge import sorted_entries

        buffers, wide = self._buffers(group), grad.dtype._computed_as
        coordinates, rows, values = sorted_entries(grad if grad.dtype is wide else grad.to(wide))
        stage, wholes = self._advance(group, param), self._targets(param, grad, buffers)
        places = None if len(coordinates) == 1 else tuple(coordinates)
        parts = [whole.index_select(0, rows) if places is None else whole[places] for whole in wholes]
        values, *targets = (view_as_real(each) if each.is_complex() else each for each in (values, *parts))
        if _needs_operators(group, [values, *targets]):
            self._update_by_operators(group, stage, buffers, targets, values)
        else:
            update = Update(self._formula, self._all_terms(group, stage), buffers, param)
            update.run(update.kernel, targets, [values, *targets, *update.coefficients])
        for whole, part in zip(wholes, parts, strict=True):
            whole.index_copy_(0, rows, part) if places is None else whole.index_put_(places, part)

    def _targets(self, param: Tensor, grad: Tensor, buffers: dict[str, float]) -> list[Tensor]:
        """The parameter and its buffers."""
        targets, shape, dtype = [param], param.shape, param.dtype
        if grad.shape != shape:
            raise RuntimeError(f"a parameter of shape {list(shape)} has a gradient of shape {list(grad.shape)}")
        wide = dtype._computed_as
        for name in buffers:
            buffer = self.state[param].get(name)
            if buffer is None or buffer.shape != shape:
                buffer = self._start_buffer(param, name, buffers[name])
            elif (buffer.dtype is not wide and wide is not dtype) or buffer._is_sparse_layout:
                buffer = self.state[param][name] = buffer.to_dense().to(wide)
            targets.append(buffer)
        return targets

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
        start = complex(value, value) if param.dtype.is_complex else value
        buffer = state[name] = full_like(param, start, dtype=param.dtype._computed_as)
        return buffer

    def _update_by_operators(
        self, group: Group, stage: Any, buffers: dict[str, float], targets: list[Tensor], grad: Tensor
    ) -> None:
        """Without the fused kernel, gradients can flow through the step, and modes and wrappers see it."""
        with enable_grad() if group.get("differentiable") else no_grad():
            given = self._all_terms(group, stage)
            wide = targets[0].dtype._computed_as
            copies = (each.to(wide, copy=True) for each in targets)
            given.update(zip(("param", *buffers), copies, strict=True), grad=grad.to(wide))
            results = self._formula.function(*map(given.get, _parameter_names(self._formula)))
            for target, result in zip(targets, results, strict=True):
                target.copy_(result)


def _needs_operators(group: Group, tensors: list[Tensor]) -> bool:
    return group.get("differentiable") or _core.would_dispatch(tensors) or _core.may_have_tangents(tensors)


def _as_real(tensor: Tensor, is_recorded: bool) -> Tensor:
    with enable_grad() if is_recorded else no_grad():
        return view_as_real(tensor)
