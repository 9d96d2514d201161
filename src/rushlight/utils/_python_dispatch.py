"""Modes that see each operator below autograd under ATen's names, and what wrapper subclasses need there."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from .._base.scopes import Setting
from .._core import Scope, Tensor, thread_state
from .._dispatch.overloads import Tag, below_autograd
from .._tensor.wrappers import no_dispatch


class TorchDispatchMode(Scope):
    """Inside its `with` block, each primitive call on this thread goes to `__torch_dispatch__`.

    The mode is off while that method runs, so calling `func` there reaches the next mode, a wrapper, or the kernel.
    """

    def __init__(self, _dispatch_key: None = None) -> None:
        if _dispatch_key is not None:
            raise NotImplementedError("TorchDispatchMode(): a dispatch key is not supported")

    def __torch_dispatch__(self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no __torch_dispatch__")

    def _outer_state(self) -> Any:
        return thread_state.dispatch_modes

    def _begin_scope(self) -> Self:
        thread_state.dispatch_modes = (*(thread_state.dispatch_modes or ()), self)
        return self

    def _restore_state(self, saved: Any) -> None:
        thread_state.dispatch_modes = saved


class BaseTorchDispatchMode(TorchDispatchMode):
    """A mode that passes each call on."""

    def __torch_dispatch__(self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


def _get_current_dispatch_mode_stack() -> list[TorchDispatchMode]:
    """Outermost first."""
    return list(thread_state.dispatch_modes or ())


def _get_current_dispatch_mode() -> TorchDispatchMode | None:
    return (thread_state.dispatch_modes or (None,))[-1]


def _len_torch_dispatch_stack() -> int:
    return len(thread_state.dispatch_modes or ())


def is_in_torch_dispatch_mode(include_infra_modes: bool = True) -> bool:
    """Whether a dispatch mode is on. Rushlight has no modes of its own, so the argument makes no difference."""
    return bool(thread_state.dispatch_modes)


@contextmanager
def _disable_current_modes() -> Iterator[list[TorchDispatchMode]]:
    modes = _get_current_dispatch_mode_stack()
    with Setting(thread_state, dispatch_modes=None):
        yield modes


@contextmanager
def _pop_mode_temporarily() -> Iterator[TorchDispatchMode]:
    if not (modes := thread_state.dispatch_modes):
        raise RuntimeError("no dispatch mode is on")
    with Setting(thread_state, dispatch_modes=modes[:-1] or None):
        yield modes[-1]


def is_traceable_wrapper_subclass_type(t: type) -> bool:
    """Whether it is a subclass of `Tensor` that can be taken apart into its inner tensors, and put together again."""
    return issubclass(t, Tensor) and hasattr(t, "__tensor_flatten__") and hasattr(t, "__tensor_unflatten__")


def is_traceable_wrapper_subclass(t: object) -> bool:
    """Whether the value is of such a type."""
    return is_traceable_wrapper_subclass_type(type(t))


def transform_subclass(
    t: Any,
    callback: Callable[[str, Tensor], Tensor],
    outer_size: Sequence[int] | None = None,
    outer_stride: Sequence[int] | None = None,
) -> Any:
    """A wrapper like `t`, around `callback(name, inner)` of each of its inner tensors."""
    size, stride = t.size() if outer_size is None else outer_size, t.stride() if outer_stride is None else outer_stride
    names, context = t.__tensor_flatten__()
    made = type(t).__tensor_unflatten__(
        {name: callback(name, getattr(t, name)) for name in names}, context, size, stride
    )
    if (made.shape, made.stride()) != (tuple(size), tuple(stride)):
        raise AssertionError(f"{type(t).__name__}.__tensor_unflatten__() must give the size and strides asked for")
    return made


def return_and_correct_aliasing(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None, out: Any) -> Any:
    """What a wrapper's handler should return in place of `out`: for an operator that writes, the wrapper written to.

    Views need no correction, since the dispatcher links them to their inputs.
    """
    schema = func._schema
    if not any(each.is_write for each in schema.returns):
        return out
    if Tag["inplace_view"] in func.tags:  # The handler has reshaped only what is inside.
        with below_autograd(), no_dispatch():
            func(*args, **(kwargs or {}))
    values = schema.bind(args, kwargs or {})
    written = {each.alias_info.before_set: values[each.name] for each in schema.arguments if each.is_write}
    pairs = zip(schema.returns, out if len(schema.returns) > 1 else [out], strict=True)
    results = tuple(written[each.alias_info.before_set] if each.is_write else result for each, result in pairs)
    return results if len(results) > 1 else results[0]
