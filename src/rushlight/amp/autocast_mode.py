"""Switches autocast on and off. Each thread has its own setting, and a backward pass starts with it off."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any, Self, TypeVar

import rushlight

from .._base.dtypes import bfloat16, float16
from .._base.typing import DType
from .._core import Scope, thread_state
from .._devices import resolve_device
from .._devices.device import device
from .._dispatch.modes import Rank, modes_at, set_modes
from ._casting import Caster, cast

__all__ = ["autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Settings(threading.local):
    def __init__(self) -> None:
        self.dtypes = {"cpu": bfloat16, "cuda": float16, "mps": float16, "xpu": float16}
        self.allows_cache = True


_settings = _Settings()


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` accepts this kind of device."""
    return device(device_type).type in _settings.dtypes


@cache
def _kind(device_type: str) -> str:
    if not is_autocast_available(device_type):
        raise RuntimeError(f"autocast works on {', '.join(_settings.dtypes)}, not on {device_type!r}")
    return device(device_type).type


def _shorts() -> dict[str, DType]:
    casters = thread_state.modes and modes_at(Rank.AUTOCAST)
    return casters[0].shorts if casters else {}


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether operators on this kind of device are being cast."""
    return _kind(device_type) in _shorts()


def set_autocast_enabled(*device_type_and_enabled: Any) -> None:
    """Given a kind of device, which is "cuda" if left out, and a bool, switch autocast on or off from now on."""
    *named, enabled = device_type_and_enabled
    kind = _kind(*named or ["cuda"])
    shorts = {other: short for other, short in _shorts().items() if other != kind}
    if enabled:
        shorts[resolve_device(kind).type] = _settings.dtypes[kind]
    set_modes(Rank.AUTOCAST, [Caster(shorts)] if shorts else [])


def get_autocast_dtype(device_type: str) -> DType:
    """The short float that autocast uses on this kind of device."""
    return (_settings.dtypes | _shorts())[_kind(device_type)]


def set_autocast_dtype(device_type: str, dtype: DType) -> None:
    """Choose the short float that autocast uses on this kind of device."""
    if not isinstance(dtype, DType):
        raise TypeError(f"set_autocast_dtype(): expected a dtype, got {type(dtype).__name__}")
    _settings.dtypes[_kind(device_type)] = dtype
    set_autocast_enabled(device_type, is_autocast_enabled(device_type))


def is_autocast_cpu_enabled() -> bool:
    """The older form of `is_autocast_enabled("cpu")`."""
    return is_autocast_enabled("cpu")


def get_autocast_cpu_dtype() -> DType:
    """The older form of `get_autocast_dtype("cpu")`."""
    return get_autocast_dtype("cpu")


def get_autocast_gpu_dtype() -> DType:
    """The older form of `get_autocast_dtype("cuda")`."""
    return get_autocast_dtype("cuda")


def is_autocast_cache_enabled() -> bool:
    """Whether autocast is allowed to keep its copies of weights. It keeps none either way."""
    return _settings.allows_cache


def set_autocast_cache_enabled(enabled: bool) -> None:
    """Allow or forbid autocast to keep its copies of weights."""
    _settings.allows_cache = enabled


def clear_autocast_cache() -> None:
    """Make sure that no copy of a weight is reused. None ever is."""


class autocast(Scope):
    """In this block or decorated function, products run in `dtype`, and losses and factorisations in float32.

    float64 and integer tensors, in-place operators and calls with `out=` are left alone.
    """

    def __init__(
        self, device_type: str, dtype: DType | None = None, enabled: bool = True, cache_enabled: bool | None = None
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"autocast(): device_type must be a string such as 'cpu', not {device_type!r}")
        if not isinstance(dtype, DType | None):
            raise TypeError(f"autocast(): expected a dtype, got {type(dtype).__name__}")
        self.device = _kind(device_type)
        self.fast_dtype = get_autocast_dtype(device_type) if dtype is None else dtype
        is_present = self.device == "cpu" or (self.device == "cuda" and rushlight.cuda.is_available())
        if enabled and not is_present:
            warnings.warn(f"autocast is off, since no {self.device} device is available", stacklevel=2)
        elif enabled and self.fast_dtype not in (bfloat16, float16):
            warnings.warn(f"autocast is off, since it casts to bfloat16 or float16, not to {dtype}", stacklevel=2)
        self._enabled = bool(enabled) and is_present and self.fast_dtype in (bfloat16, float16)
        self._allows_cache = _settings.allows_cache if cache_enabled is None else cache_enabled

    def _outer_state(self) -> tuple[DType, bool, bool]:
        return get_autocast_dtype(self.device), is_autocast_enabled(self.device), _settings.allows_cache

    def _begin_scope(self) -> Self:
        self._restore_state((self.fast_dtype, self._enabled, self._allows_cache))
        return self

    def _restore_state(self, saved: tuple[DType, bool, bool]) -> None:
        _settings.dtypes[self.device], enabled, _settings.allows_cache = saved
        set_autocast_enabled(self.device, enabled)

    def __call__(self, func: _Function) -> _Function:
        @wraps(func)
        def run(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return func(*arguments, **keywords)

        return run  # type: ignore[return-value]


def custom_fwd(fwd: Callable[..., Any] | None = None, *, device_type: str, cast_inputs: DType | None = None) -> Any:
    """Decorate a `Function`'s `forward(ctx, ...)`. Under autocast, `cast_inputs` makes it run in that dtype alone."""
    _kind(device_type)
    if fwd is None:
        return partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @wraps(fwd)
    def run(ctx: Any, *arguments: Any, **keywords: Any) -> Any:
        is_enabled = is_autocast_enabled(device_type)
        if is_enabled and cast_inputs is not None:
            arguments, keywords = cast((arguments, keywords), cast_inputs, _kind(device_type))
        ctx._autocast = autocast(device_type, enabled=is_enabled and cast_inputs is None)
        with ctx._autocast:
            return fwd(ctx, *arguments, **keywords)

    return run


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Any:
    """Decorate a `Function`'s `backward`, so that it is cast as its `custom_fwd` was."""
    _kind(device_type)
    if bwd is None:
        return partial(custom_bwd, device_type=device_type)

    @wraps(bwd)
    def run(ctx: Any, *grads: Any) -> Any:
        with ctx._autocast:
            return bwd(ctx, *grads)

    return run
