"""Exceptions, messages, promises, and the state of the thread."""

from __future__ import annotations

import warnings
from contextlib import AbstractContextManager, nullcontext
from operator import attrgetter
from typing import Any, NoReturn

import rushlight as torch

from ...._dispatch.schema_types import type_named
from ....futures import Future
from ..errors import Error
from ..objects import Await, EnumMember, ScriptObject, attribute
from ..types import code_of
from .table import builtin
from .text import text_of

# The code of these classes only stores their settings. PyTorch's runtime knows them by name.
AUTOCASTS = {f"__torch__.torch{place}.amp.autocast_mode.autocast" for place in ("", ".cpu", ".cuda")}

builtin("prim::Print")(lambda *values: print(*map(text_of, values)))
builtin("warn", str)(lambda message, stacklevel=2: warnings.warn(message, stacklevel=1))
builtin("wait", Future)(Future.wait)
builtin("prim::awaitable_wait", Await)(lambda promise: promise.wait())
builtin("prim::awaitable_nowait")(lambda value: Await(lambda: value))
builtin("prim::EnumName", EnumMember)(attrgetter("name"))
builtin("prim::EnumValue", EnumMember)(attrgetter("value"))
builtin("prim::unchecked_cast prim::unchecked_unwrap_optional")(lambda value: value)
builtin("is_scripting")(lambda: True)
builtin("has_torch_function _get_tracing_state")(lambda *values: False)
builtin("is_grad_enabled")(lambda: torch.is_grad_enabled())
builtin("is_autocast_enabled")(lambda: torch.is_autocast_enabled("cuda"))
builtin("is_autocast_cpu_enabled")(lambda: torch.is_autocast_enabled("cpu"))
builtin("get_autocast_dtype", str)(lambda device_type: code_of(torch.get_autocast_dtype(device_type)))
builtin("manual_seed", torch.Generator)(torch.Generator.manual_seed)
builtin("seed", torch.Generator)(torch.Generator.seed)
builtin("initial_seed", torch.Generator)(torch.Generator.initial_seed)


def implied_scope(manager: ScriptObject) -> AbstractContextManager[Any]:
    """What a `with` block does beyond its manager's own methods."""
    if manager._type.name not in AUTOCASTS:
        return nullcontext()
    device_type, dtype, is_enabled = (attribute(manager, name) for name in ("device", "fast_dtype", "_enabled"))
    return torch.autocast(device_type, type_named("ScalarType").convert(dtype), is_enabled)


@builtin("prim::RaiseException")
def _raise(message: str, kind: str | None = None) -> NoReturn:
    raise Error(f"{kind or 'RuntimeError'}: {message}")


@builtin("prim::IgnoredPythonOp")
def _raise_for_python(*values: Any) -> NoReturn:
    raise Error("this function was left out when the module was scripted")


@builtin("_unwrap_optional")
def _unwrap_optional(value: Any) -> Any:
    if value is None:
        raise RuntimeError("an optional value that must be set is None")
    return value


@builtin("set_grad_enabled")
def _set_grad_enabled(is_enabled: bool) -> None:
    torch.set_grad_enabled(is_enabled)


@builtin("manual_seed", int)
def _manual_seed(seed: int) -> None:
    torch.manual_seed(seed)


@builtin("Generator")
def _generator(*, device: Any = None, seed: int | None = None) -> torch.Generator:
    made = torch.Generator(device or "cpu")
    return made if seed is None else made.manual_seed(seed)


@builtin("profiler::_record_function_enter profiler::_record_function_enter_new", str)
def _enter_range(name: str, details: str | None = None) -> Any:
    scope = torch.profiler.record_function(name, details)
    scope.__enter__()
    return scope


@builtin("profiler::_record_function_exit")
def _exit_range(scope: Any) -> None:
    if not isinstance(scope, torch.profiler.record_function):
        raise TypeError(f"a {type(scope).__name__} is not a profiler's range")
    scope.__exit__(None, None, None)


@builtin("profiler::_call_end_callbacks_on_jit_fut")
def _exit_range_when_done(scope: Any, future: Future[Any]) -> Future[Any]:
    _exit_range(scope)  # A fork has ended by the time that it returns.
    return future
