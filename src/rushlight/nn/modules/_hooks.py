"""A module's call, and the hooks that run around it."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeAlias, TypeVar

from ..._core import Tensor, is_grad_enabled
from ...autograd.function import Function
from ...utils.hooks import RemovableHandle

Hook: TypeAlias = Callable[..., Any]
Hooks: TypeAlias = OrderedDict[int, Any]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", covariant=True)


class HasForward(Protocol[Arguments, Result]):
    def forward(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result: ...


def add_hook(table: Hooks, hook: Hook, prepend: bool = False, *flags: tuple[Hooks, bool]) -> RemovableHandle:
    """Store a hook, and note its id in each further table that is paired with True."""
    marked = [marks for marks, is_set in flags if is_set]
    handle = RemovableHandle(table, extra_dict=marked)
    table[handle.id] = hook
    table.move_to_end(handle.id, last=not prepend)
    for marks in marked:
        marks[handle.id] = True
    return handle


class Hooked:
    """The part of `Module` that is called."""

    forward: Callable[..., Any]

    def __init__(self) -> None:
        self._is_full_backward_hook: bool | None = None
        self._backward_pre_hooks: Hooks = OrderedDict()
        self._backward_hooks: Hooks = OrderedDict()
        self._forward_hooks: Hooks = OrderedDict()
        self._forward_hooks_with_kwargs: Hooks = OrderedDict()
        self._forward_hooks_always_called: Hooks = OrderedDict()
        self._forward_pre_hooks: Hooks = OrderedDict()
        self._forward_pre_hooks_with_kwargs: Hooks = OrderedDict()

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        own = self.__dict__
        try:
            is_hooked = (
                own["_forward_pre_hooks"]
                or own["_forward_hooks"]
                or own["_backward_pre_hooks"]
                or own["_backward_hooks"]
                or EVERY_MODULE._forward_pre_hooks
                or EVERY_MODULE._forward_hooks
                or EVERY_MODULE._backward_pre_hooks
                or EVERY_MODULE._backward_hooks
            )
        except KeyError:
            raise AttributeError(f"{type(self).__name__}.__init__() did not call super().__init__()") from None
        return _call_with_hooks(self, args, kwargs) if is_hooked else self.forward(*args, **kwargs)

    if TYPE_CHECKING:

        def __call__(
            self: HasForward[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
        ) -> Result: ...
    else:
        __call__ = _call_impl

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. It may return new arguments.

        With `with_kwargs` it is `hook(module, args, kwargs)`, and may return both.
        """
        return add_hook(self._forward_pre_hooks, hook, prepend, (self._forward_pre_hooks_with_kwargs, with_kwargs))

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. It may return a new output.

        `with_kwargs` puts `kwargs` after `args`. With `always_call` it runs even if the call fails.
        """
        flags = (self._forward_hooks_with_kwargs, with_kwargs), (self._forward_hooks_always_called, always_call)
        return add_hook(self._forward_hooks, hook, prepend, *flags)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` when gradients reach the outputs. It may return new ones."""
        return add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` when gradients reach the inputs. It may return new ones."""
        return _add_backward_hook(self, hook, prepend, is_full=True)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """The older form of `register_full_backward_hook`, which sees only the last operator of `forward`."""
        return _add_backward_hook(self, hook, False, is_full=False)


# Holds the hooks that run for every module, before its own.
EVERY_MODULE = Hooked()


def _add_backward_hook(owner: Hooked, hook: Hook, prepend: bool, is_full: bool) -> RemovableHandle:
    if owner._backward_hooks and owner._is_full_backward_hook is not is_full:
        raise RuntimeError("full backward hooks cannot be mixed with the older kind")
    owner._is_full_backward_hook = is_full
    return add_hook(owner._backward_hooks, hook, prepend)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _run_pre_hooks(module: Hooked, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    for owner in EVERY_MODULE, module:
        for key, hook in list(owner._forward_pre_hooks.items()):
            if key not in owner._forward_pre_hooks_with_kwargs:
                changed = hook(module, args)
                args = args if changed is None else _as_tuple(changed)
            elif (changed := hook(module, args, kwargs)) is not None:
                if not isinstance(changed, tuple) or len(changed) != 2:
                    raise RuntimeError(f"a pre-hook with kwargs returns None or (args, kwargs), but got {changed!r}")
                args, kwargs = changed
    return args, kwargs


def _call_with_hooks(module: Hooked, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result, called = None, set()

    def forward_hooks() -> list[tuple[Hooked, int, Hook]]:
        return [(owner, *entry) for owner in (EVERY_MODULE, module) for entry in owner._forward_hooks.items()]

    def run(owner: Hooked, key: int, hook: Hook) -> Any:
        called.add(key)
        changed = hook(module, args, *[kwargs] * (key in owner._forward_hooks_with_kwargs), result)
        return result if changed is None else changed

    try:
        args, kwargs = _run_pre_hooks(module, args, kwargs)
        watch = _GradientWatch(module)
        args = watch.enter(args)
        result = module.forward(*args, **kwargs)
        for entry in forward_hooks():
            result = run(*entry)
        return watch.leave(result)
    except Exception:
        for owner, key, hook in forward_hooks():
            if key in owner._forward_hooks_always_called and key not in called:
                try:
                    result = run(owner, key, hook)
                except Exception as error:
                    warnings.warn(f"an always_call hook failed too, after its module had: {error}", stacklevel=3)
        raise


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


class _GradientWatch:
    """Runs the backward hooks of one call."""

    def __init__(self, module: Hooked) -> None:
        self.module = module
        self.before: list[Hook] = []
        self.after: list[Hook] = []
        self.on_last_node: list[Hook] = []
        for owner in EVERY_MODULE, module:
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
            tapped = _tapped(_as_tuple(result), self.at_outputs)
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
