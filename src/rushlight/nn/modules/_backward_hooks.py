"""Catches the gradients of a module's inputs and outputs, for its backward hooks."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from ..._core import Tensor, is_grad_enabled
from ...autograd.function import Function

if TYPE_CHECKING:
    from ._hooks import Hook, Hooked


def as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


class BackwardHookFunction(Function):
    """Returns its tensors, and passes their gradients through a callback."""

    @staticmethod
    def forward(ctx: Any, callback: Hook, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.callback = callback
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return None, *ctx.callback(grads)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        return tangents[1:]


def _tapped(values: tuple[Any, ...], callback: Hook) -> tuple[Any, ...]:
    """`values`, arranged so that `callback` gets and returns a gradient or None for each."""
    places = [at for at, each in enumerate(values) if isinstance(each, Tensor) and each.requires_grad]
    if not places or not is_grad_enabled():
        return values

    def spread(chosen: tuple[Any, ...], others: tuple[Any, ...]) -> tuple[Any, ...]:
        by_place = dict(zip(places, chosen, strict=True))
        return tuple(by_place.get(at, other) for at, other in enumerate(others))

    absent = (None,) * len(values)

    def relay(grads: tuple[Any, ...]) -> list[Any]:
        changed = callback(spread(grads, absent))
        return [changed[at] for at in places]

    return spread(BackwardHookFunction.apply(relay, *(values[at] for at in places)), values)


class GradientWatch:
    """Runs the backward hooks of one call, whose arguments pass through `enter` and whose result through `leave`."""

    def __init__(self, module: Hooked, everywhere: Hooked) -> None:
        self.module = module
        self.before: list[Hook] = []
        self.after: list[Hook] = []
        self.on_last_node: list[Hook] = []
        for owner in everywhere, module:
            self.before += owner._backward_pre_hooks.values()
            (self.after if owner._is_full_backward_hook else self.on_last_node).extend(owner._backward_hooks.values())
        self.input_count = 0
        self.inputs_are_tapped = False
        self.versions: list[tuple[Tensor, int]] = []
        self.grad_output: tuple[Any, ...] | None = None

    def enter(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not self.after:
            return args
        tapped = _tapped(args, self.at_inputs)
        self.input_count, self.inputs_are_tapped = len(args), tapped is not args
        self.versions = [(new, new._version) for new, old in zip(tapped, args, strict=True) if new is not old]
        return tapped

    def leave(self, result: Any) -> Any:
        versions, self.versions = self.versions, []
        if any(tensor._version != version for tensor, version in versions):
            raise RuntimeError(f"{type(self.module).__name__} has a backward hook, so it must not write to its input")
        if self.before or self.after:
            tapped = _tapped(as_tuple(result), self.at_outputs)
            result = getattr(result, "_make", tuple)(tapped) if isinstance(result, tuple) else tapped[0]
        for hook in self.on_last_node:
            first = result
            while not isinstance(first, Tensor):
                first = next(iter(first.values())) if isinstance(first, dict) else first[0]
            if first.grad_fn is not None:
                first.grad_fn.register_hook(partial(hook, self.module))
        return result

    def through(self, hooks: list[Hook], grads: tuple[Any, ...], *rest: Any) -> tuple[Any, ...]:
        for hook in hooks:
            if (changed := hook(self.module, grads, *rest)) is not None:
                if len(changed) != len(grads):
                    raise RuntimeError(f"a backward hook returned {len(changed)} gradients in place of {len(grads)}")
                grads = tuple(changed)
        return grads

    def at_outputs(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        grads = self.grad_output = self.through(self.before, grads)
        if not self.inputs_are_tapped and any(each is not None for each in self.at_inputs((None,) * self.input_count)):
            raise RuntimeError("a backward hook returned a gradient, but no input of its module requires one")
        return grads

    def at_inputs(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        # A second derivative can reach the inputs without passing the outputs.
        grad_output, self.grad_output = self.grad_output, None
        return grads if grad_output is None else self.through(self.after, grads, grad_output)
