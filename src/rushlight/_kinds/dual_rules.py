"""Forward-mode differentiation of a primitive: its Jacobian-vector product, with no rules of its own.

A view shares the tangent of its input. A `linear` operator is applied to the tangents. The Jacobian of an element-wise
one is diagonal, so its derivatives serve both modes. Any other's derivatives are linear in their gradients, and are
transposed by a backward pass through just themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from .. import _core
from .._core import Node, Tensor, tangents_of, thread_state
from .._dispatch.callbacks import hook
from .._dispatch.definitions import IndexedGrad, Origin, Role, describe_operator
from .._ops.memory.create import zeros_like
from ..autograd._backward import grad
from ..autograd._walk import conform_gradient
from .dual import (
    DualLevel,
    Tangent,
    expect_tangents,
    levels_among,
    primal_of,
    tangent_of,
    tangent_to_write,
    tensors_in,
    with_tangents,
)

Values = Sequence[Any]


def _mapped(function: Callable[[Tensor], Any], value: Any, otherwise: Any) -> Any:
    if isinstance(value, Tensor):
        return function(value)
    if type(value) in (tuple, list) and any(isinstance(each, Tensor) for each in value):
        return tuple(function(each) if isinstance(each, Tensor) else each for each in value)
    return otherwise


def _is_smooth(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype._is_inexact


class _Start(Node):
    """Where a history begins that only a transposition follows."""

    def _backward(self, grads: Any) -> tuple[()]:
        return ()


def _tracked(tensor: Tensor) -> Tensor:
    if _is_smooth(tensor) and not tensor.requires_grad:
        start = _Start()
        start._connect([])
        start._add_output(tensor, True, False)
    return tensor


def _dense(slope: Any, input: Tensor) -> Tensor:
    if type(slope) is not IndexedGrad:
        return conform_gradient(slope, input.shape, input.dtype, input.device)
    total = input.new_zeros(input.shape)
    slope.add_into(total)
    return total


class Rules:
    """What the forward mode needs to know of a primitive."""

    def __init__(self, op: Any) -> None:
        described, definition = describe_operator(op), op._definition
        self.op, self.parameters = op, definition.parameters()
        self.names = [each.name for each in self.parameters]
        self.derivatives, self.rule_of = described.rules, dict(described.slots)
        self.is_elementwise = described.is_elementwise
        self.is_view, self.writes = op._role == Role.VIEW, op._role == Role.MUTATING
        linear = self.names[0] if self.is_view else definition.option("linear")
        self.groups = [{self.names.index(name) for name in group.split()} for group in linear.split(",") if group]
        # Only a sum of one term can be taken in place.
        if self.writes and (len(self.groups) > 1 or not definition.option("differentiable")):
            self.groups = []
        sources = [source for _, _, sources in self.derivatives for source in sources]
        self.saved = {at for origin, at, _ in sources if origin == Origin.ARGUMENT}


rules_of = cache(Rules)


class Push:
    """The tangents at one level for one call. Its methods run within `quietly`."""

    def __init__(self, level: DualLevel, values: Values, differentiable: Any) -> None:
        self.level, self.values = level, values
        self.keeps_history = thread_state.grad_enabled
        thread_state.grad_enabled |= level.is_recorded
        found = {at: _mapped(lambda each: tangent_of(each, level), values[at], None) for at in differentiable}
        self.tangents = {at: each for at, each in found.items() if any(True for _ in tensors_in([each]))}
        self.given = list(tensors_in(self.tangents.values()))
        if thread_state.grad_enabled and not level.is_recorded:
            tensors = (*tensors_in(values), *self.given)
            self.keeps_history = any(each.requires_grad for tensor in tensors for each in with_tangents(tensor))
            thread_state.grad_enabled = self.keeps_history

    def primal(self, value: Any) -> Any:
        def plain(tensor: Tensor) -> Tensor:
            alias = primal_of(tensor, self.level, self.keeps_history)
            # The record is to outlive any later write.
            return alias.clone() if self.level.is_recorded else alias

        return _mapped(plain, value, value)

    def give(self, result: Tensor, tangent: Tensor | None) -> None:
        """Make it the tangent of a new result, with memory of its own."""
        if tangent is None:
            tangent = zeros_like(_core.detach(result))
        if tangent.dtype is not result.dtype or tangent.device is not result.device:
            tangent = tangent.to(result.device, result.dtype)
        if tangent.shape != result.shape:
            tangent = tangent.expand(result.shape)
        memory = tangent._all_samples.untyped_storage()
        if 0 in tangent.stride() or any(each._all_samples.untyped_storage() is memory for each in self.given):
            tangent = tangent.clone()
        rows = tangent._all_samples
        is_borrowed = rows._base is not None or 0 in rows.stride()
        expect_tangents(result)[self.level] = Tangent(tangent, result, is_borrowed)

    def store(self, target: Tensor, tangent: Tensor | None) -> None:
        """Make it the tangent of a tensor that has been written."""
        if tangent is None:
            tangent_to_write(target, self.level, ()).zero_()
        else:
            tangent_to_write(target, self.level, [tangent]).copy_(tangent)


class _OperatorPush(Push):
    def __init__(self, level: DualLevel, rules: Rules, values: Values, before: Values, results: Values) -> None:
        super().__init__(level, values, rules.rule_of)
        self.rules, self.before, self.results = rules, before, results

    def run(self) -> None:
        rules, first = self.rules, self.results[0]
        if not self.tangents:
            return
        if rules.groups:
            return self._write_linearly() if rules.writes else self.give(first, self._linearly())
        if rules.writes and thread_state.grad_enabled:  # The record may save the tangent that is to be overwritten.
            self.tangents = {at: _mapped(Tensor.clone, each, None) for at, each in self.tangents.items()}
        is_diagonal = rules.is_elementwise and not any(each.dtype.is_complex for each in (first, *self.given))
        found = [self._elementwise()] if is_diagonal else self._transposed()
        if rules.writes:
            return self.store(first, found[0])
        for result, tangent in zip(self.results, found, strict=True):
            if tangent is not None or (result is first and _is_smooth(result)):
                self.give(result, tangent)

    def _tangent_or_zero(self, at: int, tangent: Any) -> Any:
        value = self.values[at]
        if type(value) is tuple:
            pairs = zip(value, tangent or [None] * len(value), strict=True)
            return [zeros_like(_core.detach(each)) if own is None else own for each, own in pairs]
        if tangent is not None or self.rules.parameters[at].is_optional:
            return tangent
        return zeros_like(_core.detach(value)) if isinstance(value, Tensor) else 0

    def _apply(self, group: set[int], tangents: dict[int, Any]) -> Tensor:
        """Call the operator with tangents for a group of its arguments. It takes those out of `tangents`."""
        arguments = {
            name: self._tangent_or_zero(at, tangents.pop(at, None)) if at in group else self.primal(self.values[at])
            for at, name in enumerate(self.rules.names)
        }
        return self.rules.op(**arguments)

    def _linearly(self) -> Tensor | None:
        total, remaining = None, dict(self.tangents)
        while remaining:
            term = self._apply(max(self.rules.groups, key=lambda group: len(group & remaining.keys())), remaining)
            total = term if total is None else total + term
        return total

    def _write_linearly(self) -> None:
        target = tangent_to_write(self.values[0], self.level, self.given)
        self._apply(self.rules.groups[0], {**self.tangents, 0: target})

    def _call_rule(self, number: int, grads: list[Any], primal: Callable[[int, Any], Any]) -> Any:
        """Run a derivative rule, with the arguments that a backward pass would give it."""
        function, inputs, sources = self.rules.derivatives[number]
        arguments = []
        for origin, at, attribute in sources:
            if origin == Origin.GRAD:
                if grads[0] is None:
                    return [None] * len(inputs) if len(inputs) > 1 else None
                arguments.append(grads[0])
            elif origin == Origin.ARGUMENT:
                arguments.append(primal(at, self.before[at]))
            elif origin == Origin.RESULT:
                arguments.append(self.primal(self.results[at]))
            elif origin == Origin.ATTRIBUTE:
                arguments.append(_mapped(lambda each, name=attribute: getattr(each, name), self.before[at], None))  # type: ignore[misc]
            else:
                arguments.append(grads if origin == Origin.GRADS else tuple(each in self.tangents for each in inputs))
        return function(*arguments)

    def _elementwise(self) -> Tensor | None:
        total, dtype = None, self.results[0].dtype
        thread_state.sees_opaque = any(each._is_batched for each in self.given)
        for at, tangent in self.tangents.items():
            seed = tangent if tangent.dtype is dtype else tangent.to(dtype)
            term = self._call_rule(self.rules.rule_of[at], [seed], lambda _, value: self.primal(value))
            total = term if total is None else total + term
        return total

    def _transposed(self) -> list[Tensor | None]:
        create_graph, thread_state.grad_enabled = thread_state.grad_enabled, True
        seeds = [_tracked(zeros_like(_core.detach(each))) if _is_smooth(each) else None for each in self.results]

        def primal(at: int, value: Any) -> Any:
            # A rule may itself differentiate by the inputs that need a gradient.
            return _mapped(_tracked, self.primal(value), value) if at in self.tangents else self.primal(value)

        slopes, tangents = [], []
        for number in {self.rules.rule_of[at] for at in self.tangents}:
            inputs, found = self.rules.derivatives[number][1], self._call_rule(number, list(seeds), primal)
            for at, slope in zip(inputs, found if len(inputs) > 1 else [found], strict=True):
                row: Any = slope, self.before[at], self.tangents.get(at)
                for each, input, tangent in zip(*row, strict=True) if type(row[2]) is tuple else [row]:
                    if each is not None and tangent is not None and (dense := _dense(each, input)).requires_grad:
                        slopes.append(dense)
                        tangents.append(tangent)
        thread_state.grad_enabled = create_graph
        live = [each for each in seeds if each is not None]
        found = iter(grad(slopes, live, tangents, create_graph=create_graph, allow_unused=True) if slopes else ())
        return [each if each is None else next(found, None) for each in seeds]


def quietly(function: Callable[[], None]) -> None:
    """Run what computes tangents, unseen by modes and by the hooks for saved tensors. It may switch gradients."""
    state = thread_state
    outer = state.grad_enabled, state.overrides_enabled, state.sees_opaque, state.modes, state.packer
    state.overrides_enabled, state.sees_opaque, state.modes, state.packer = True, False, None, None
    try:
        function()
    finally:
        state.grad_enabled, state.overrides_enabled, state.sees_opaque, state.modes, state.packer = outer


def _before_write(rules: Rules, values: Values) -> Values:
    """The arguments, with copies of those that the derivatives read and the write would change."""
    memory = values[0].untyped_storage()
    return [
        value.clone()
        if at in rules.saved and isinstance(value, Tensor) and value.untyped_storage() is memory
        else value
        for at, value in enumerate(values)
    ]


@hook
def run_dual(op: Any, values: tuple[Any, ...]) -> Any:
    rules = rules_of(op)
    if not rules.rule_of or (rules.writes and not _is_smooth(values[0])):
        return NotImplemented
    levels = levels_among(values[at] for at in rules.rule_of)
    if not levels and not rules.is_view:
        return NotImplemented
    for at, number in rules.rule_of.items():
        if number < 0 and levels_among([values[at]]):
            raise NotImplementedError(
                f"there is no derivative with respect to '{rules.names[at]}', which the forward mode needs; detach() "
                "it if no tangent should flow"
            )
    before: Values = values
    if rules.writes:
        expect_tangents(values[0])
        before = values if rules.groups else _before_write(rules, values)
    returned = _core.run_primal(op, values)
    results = returned if isinstance(returned, tuple) else (returned,)
    if rules.is_view and all(each._base is not None for each in results):
        for each in results:
            _core.set_tangents(each, tangents_of(values[0]))
    elif any(map(_is_smooth, results)):
        for level in levels:
            quietly(lambda: _OperatorPush(level, rules, values, before, results).run())  # noqa: B023
    return returned


def push_through_function(
    jvp: Callable[[tuple[Any, ...], list[Any]], Values],
    inputs: Values,
    saved: Values,
    results: Values,
    materializes: bool,
) -> None:
    """Give a `Function`'s results their tangents, by `jvp(saved, tangents)`. None marks a result that gets none."""
    places = [at for at, each in enumerate(inputs) if isinstance(each, Tensor)]
    written = {at for at in places if any(inputs[at] is each for each in results)}

    def push_at(level: DualLevel) -> None:
        push = Push(level, inputs, places)
        # What the function kept in its context may need a history, though its inputs do not.
        thread_state.grad_enabled = is_grad_enabled or level.is_recorded
        tangents: list[Any] = [push.tangents.get(at) for at in range(len(inputs))]
        for at in places:
            if tangents[at] is None and materializes:
                tangents[at] = zeros_like(_core.detach(inputs[at]))
            if tangents[at] is not None and at in written:
                tangents[at] = tangents[at].clone()
        for result, tangent in zip(results, jvp(tuple(map(push.primal, saved)), tangents), strict=True):
            if result is None:
                continue
            if not isinstance(tangent, Tensor | None):
                raise TypeError(f"jvp() returned a {type(tangent).__name__} as a tangent")
            if tangent is not None and tangent.shape != result.shape:
                raise RuntimeError(
                    f"jvp() returned a tangent of shape {list(tangent.shape)} for a result of {list(result.shape)}"
                )
            if tangent is not None and (stray := tangents_of(tangent._all_samples)) and level in stray:
                tangent = tangent.view_as(tangent)
                _core.set_tangents(tangent._all_samples, {key: each for key, each in stray.items() if key < level})
            if any(result is inputs[at] for at in written):
                push.store(result, tangent)
            else:
                push.give(result, tangent)

    is_grad_enabled = thread_state.grad_enabled
    for level in levels_among(inputs[at] for at in places):
        quietly(lambda: push_at(level))  # noqa: B023
