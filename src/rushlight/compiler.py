"""Hints for `compile`. It runs a function's Python as written, so nothing needs hiding from it or explaining to it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ContextDecorator
from functools import partial
from typing import Any, TypeVar

from ._core import thread_state
from ._graph.compile import BACKENDS, switches, wrap
from ._graph.compile import compile as compile
from ._graph.compile.fusion import fuse

Function = TypeVar("Function", bound=Callable[..., Any])
STANCES = ("default", "force_eager", "eager_on_recompile", "fail_on_recompile", "eager_then_compile")


def is_compiling() -> bool:
    """Whether `export` is capturing. Libraries ask in order to avoid what a graph cannot hold."""
    return getattr(thread_state.capture, "kind", None) == "export"


is_exporting = is_compiling


def is_dynamo_compiling() -> bool:
    """Always False: nothing here reads a program's bytecode."""
    return False


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """Have a function's operators run at once, even under `compile`. Unless `recursive`, they may still be fused."""
    if fn is None:
        return partial(disable, recursive=recursive)
    return wrap(fn, False) if recursive and not isinstance(fn, type) else fn


def allow_in_graph(fn: Function) -> Function:
    """Return `fn`, which compiled code can call like any other function."""
    return fn


assume_constant_result = wrap_numpy = allow_in_graph


def nested_compile_region(fn: Any = None, **options: Any) -> Any:
    """Return `fn`. A chain that recurs is compiled once anyway."""
    return allow_in_graph if fn is None else fn


def substitute_in_graph(original_fn: Callable[..., Any], **options: Any) -> Callable[[Function], Function]:
    """A decorator that changes nothing, since compiled code can call `original_fn` itself."""
    return allow_in_graph


def cudagraph_mark_step_begin() -> None:
    """Do nothing: no call reuses the memory of an earlier one's results."""


def list_backends(exclude_tags: Any = ("debug", "experimental")) -> list[str]:
    """The names that `compile` accepts as its `backend`."""
    return sorted(name for name in BACKENDS if "eager" not in name or "debug" not in (exclude_tags or ()))


def reset() -> None:
    """Forget the fused kernels."""
    fuse.cache_clear()


class set_stance(ContextDecorator):
    """`"force_eager"` turns `compile` off, for good, for a `with` block, or for a decorated function."""

    def __init__(self, stance: str = "default", *, skip_guard_eval_unsafe: bool = False) -> None:
        if stance not in STANCES:
            raise ValueError(f"set_stance(): expected one of {STANCES}, got {stance!r}")
        self.stance, self.before = stance, switches.is_forced_eager
        switches.is_forced_eager = stance == "force_eager"

    def __call__(self, func: Function) -> Function:
        self.__exit__()
        return super().__call__(func)

    def _recreate_cm(self) -> set_stance:
        return set_stance(self.stance)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        switches.is_forced_eager = self.before
