"""A module's call, and the hooks that run around it."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeAlias, TypeVar

from ...utils.hooks import RemovableHandle, _add_hook
from ._backward_hooks import GradientWatch, as_tuple

Hook: TypeAlias = Callable[..., Any]
Hooks: TypeAlias = OrderedDict[int, Any]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", covariant=True)


class HasForward(Protocol[Arguments, Result]):
    def forward(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result: ...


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
        return _add_hook(self._forward_pre_hooks, hook, prepend, (self._forward_pre_hooks_with_kwargs, with_kwargs))

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. It may return a new output.

        `with_kwargs` puts `kwargs` after `args`. With `always_call` it runs even if the call fails.
        """
        flags = (self._forward_hooks_with_kwargs, with_kwargs), (self._forward_hooks_always_called, always_call)
        return _add_hook(self._forward_hooks, hook, prepend, *flags)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` when gradients reach the outputs. It may return new ones."""
        return _add_hook(self._backward_pre_hooks, hook, prepend)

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
    return _add_hook(owner._backward_hooks, hook, prepend)


def _run_pre_hooks(module: Hooked, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    for owner in EVERY_MODULE, module:
        for key, hook in list(owner._forward_pre_hooks.items()):
            if key not in owner._forward_pre_hooks_with_kwargs:
                changed = hook(module, args)
                args = args if changed is None else as_tuple(changed)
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
        takes_kwargs = key in owner._forward_hooks_with_kwargs
        changed = hook(module, args, kwargs, result) if takes_kwargs else hook(module, args, result)
        return result if changed is None else changed

    try:
        args, kwargs = _run_pre_hooks(module, args, kwargs)
        watch = GradientWatch(module, EVERY_MODULE)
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
