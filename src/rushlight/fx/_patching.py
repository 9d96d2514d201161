"""Replaces functions while a thread traces, for that thread alone, and `wrap`, which asks for that."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable, Collection
from functools import wraps
from threading import RLock, get_ident
from typing import Any, Self, TypeVar
from weakref import WeakSet

from .._core import Scope
from .proxy import tracer_among

Wrappable = TypeVar("Wrappable", bound=Callable[..., Any] | str)
Owner = type | dict[str, Any]
_ABSENT = object()
_LOCK = RLock()


def _entries(owner: Owner) -> Any:
    return owner if isinstance(owner, dict) else vars(owner)


def _store(owner: Owner, name: str, value: Any) -> None:
    if isinstance(owner, type):
        delattr(owner, name) if value is _ABSENT else setattr(owner, name, value)
    elif value is _ABSENT:
        del owner[name]
    else:
        owner[name] = value


class _Patch:
    """A global or a method, in whose place `switch` calls the current thread's newest replacement, or the original."""

    def __init__(self, owner: Owner, name: str) -> None:
        self.owner, self.name, self.saved = owner, name, _entries(owner).get(name, _ABSENT)
        self.original = getattr(owner, name) if isinstance(owner, type) else _global(owner, name)
        if is_class_method := isinstance(self.saved, classmethod):
            self.original = self.saved.__func__
        self.replacements: list[tuple[_Patcher, int, Callable[..., Any]]] = []

        @wraps(self.original)
        def switch(*arguments: Any, **keywords: Any) -> Any:
            own = (function for _, thread, function in self.replacements if thread == get_ident())
            return next(own, self.original)(*arguments, **keywords)

        self.switch = classmethod(switch) if is_class_method else switch


_PATCHES: dict[tuple[int, str], _Patch] = {}


def _global(namespace: dict[str, Any], name: str) -> Any:
    """What the name means there when nothing is traced. None if it means nothing."""
    patch = _PATCHES.get((id(namespace), name))
    return patch.original if patch else namespace.get(name, getattr(builtins, name, None))


def unpatched(function: Any) -> Any:
    """The function that a switch stands for. Anything else is returned as it is."""
    return next((patch.original for patch in list(_PATCHES.values()) if patch.switch is function), function)


class _Patcher(Scope):
    """Its patches last until the end of its `with` block."""

    def __init__(self) -> None:
        self._visited: set[int] = set()

    def patch(self, owner: Owner, name: str, new_fn: Callable[..., Any], deduplicate: bool = True) -> None:
        """Replace a method of a class, or a name in a dict of globals."""
        with _LOCK:
            if not (patch := _PATCHES.get((id(owner), name))):
                patch = _PATCHES[id(owner), name] = _Patch(owner, name)
                _store(owner, name, patch.switch)
            if not (deduplicate and any(patcher is self for patcher, _, _ in patch.replacements)):
                patch.replacements = [(self, get_ident(), new_fn), *patch.replacements]

    patch_method = patch

    def visit_once(self, thing: object) -> bool:
        is_new = id(thing) not in self._visited
        self._visited.add(id(thing))
        return is_new

    def _outer_state(self) -> None:
        return None

    def _begin_scope(self) -> Self:
        return self

    def _restore_state(self, saved: None) -> None:
        with _LOCK:
            for key, patch in list(_PATCHES.items()):
                patch.replacements = [each for each in patch.replacements if each[0] is not self]
                if not patch.replacements:
                    if _entries(patch.owner).get(patch.name) is patch.switch:
                        _store(patch.owner, patch.name, patch.saved)
                    del _PATCHES[key]
        self._visited.clear()


def _create_wrapped_func(orig_fn: Callable[..., Any]) -> Callable[..., Any]:
    """A function that is one node where it is given a proxy, and otherwise just runs."""

    @wraps(orig_fn)
    def recorded(*arguments: Any, **keywords: Any) -> Any:
        if not (tracer := tracer_among((arguments, keywords))):
            return orig_fn(*arguments, **keywords)
        result = tracer.create_proxy("call_function", orig_fn, arguments, keywords)
        result.node.meta["is_wrapped"] = True
        return result

    return recorded


class _Wrapped:
    """The names that `wrap` was given in one module. Its globals own this, so generated code can still be freed."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.names: set[str] = set()


_WRAPPED: WeakSet[_Wrapped] = WeakSet()


def wrap(fn_or_name: Wrappable) -> Wrappable:
    """Have tracing record a global function of the calling module, or a builtin such as "len", as one call."""
    name = fn_or_name if isinstance(fn_or_name, str) else getattr(fn_or_name, "__name__", None)
    if name is None or not (isinstance(fn_or_name, str) or callable(fn_or_name)):
        raise RuntimeError(f"wrap(): expected a function or its name, got a {type(fn_or_name).__name__}")
    caller = sys._getframe(1)
    if caller.f_code.co_name != "<module>":
        raise NotImplementedError("wrap() must be called at the top level of a module")
    with _LOCK:
        wrapped = caller.f_globals.setdefault("__fx_wrapped__", _Wrapped(caller.f_globals))
        wrapped.names.add(name)
        _WRAPPED.add(wrapped)
    return fn_or_name


def _patch_wrapped_functions(patcher: _Patcher) -> None:
    with _LOCK:
        for wrapped in list(_WRAPPED):
            for name in wrapped.names:
                if callable(function := _global(wrapped.namespace, name)):
                    patcher.patch(wrapped.namespace, name, _create_wrapped_func(function))


def public_functions(namespace: dict[str, Any]) -> dict[str, Callable[..., Any]]:
    """Classes are left out, since `isinstance` needs them as they are."""
    with _LOCK:
        found = {name: _global(namespace, name) for name in list(namespace) if not name.startswith("_")}
    return {name: each for name, each in found.items() if callable(each) and not isinstance(each, type)}


def _autowrap_check(patcher: _Patcher, frame_dict: dict[str, Any], function_ids: Collection[int]) -> None:
    """Wrap those of the globals that are among the given functions, under whatever name they were imported."""
    if patcher.visit_once(frame_dict):
        for name, function in public_functions(frame_dict).items():
            if id(function) in function_ids:
                patcher.patch(frame_dict, name, _create_wrapped_func(function))
