"""Switches that allow shortcuts or forbid them. Only a GPU's kernels take any.

On the CPU every kernel is deterministic, and float32 products always have full precision.
"""

from __future__ import annotations

import warnings

from .threads import get_num_threads

DEBUG_MODES = ("default", "warn", "error")
PRECISIONS = ("highest", "high", "medium")
_is_deterministic = _only_warns = False
_precision = "highest"
_interop_threads = get_num_threads()


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Demand the same results from the same inputs, or an error from an operator that cannot give them."""
    global _is_deterministic, _only_warns
    if not isinstance(mode, bool) or not isinstance(warn_only, bool):
        raise TypeError(f"use_deterministic_algorithms(): expected True or False, got {mode!r} and {warn_only!r}")
    _is_deterministic, _only_warns = mode, warn_only


def check_order_may_vary(what: str) -> None:
    """For a kernel whose threads add floats in any order."""
    if _is_deterministic:
        message = f"{what} on a GPU is not deterministic, which use_deterministic_algorithms(True) forbids"
        if not _only_warns:
            raise RuntimeError(f"{message}; pass it warn_only=True, or use the CPU")
        warnings.warn(message, stacklevel=2)


def are_deterministic_algorithms_enabled() -> bool:
    """The `mode` last given to `use_deterministic_algorithms`."""
    return _is_deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """The `warn_only` last given to `use_deterministic_algorithms`."""
    return _only_warns


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """`use_deterministic_algorithms` by level: "default" or 0, "warn" or 1, "error" or 2."""
    level = DEBUG_MODES.index(debug_mode) if debug_mode in DEBUG_MODES else debug_mode
    if level not in (0, 1, 2):
        raise RuntimeError(f"set_deterministic_debug_mode(): expected 0, 1, 2 or one of {DEBUG_MODES}, got {level!r}")
    use_deterministic_algorithms(level != 0, warn_only=level == 1)


def get_deterministic_debug_mode() -> int:
    """The level, as `set_deterministic_debug_mode` numbers it."""
    return 2 - _only_warns if _is_deterministic else 0


def set_float32_matmul_precision(precision: str) -> None:
    """Choose the least precision that float32 products may have. On the CPU they always have the highest."""
    global _precision
    if precision in PRECISIONS:
        _precision = precision
    else:
        warnings.warn(f"the precision stays {_precision!r}, since {precision!r} is not in {PRECISIONS}", stacklevel=2)


def set_flush_denormal(mode: bool) -> bool:
    """Ask for subnormal numbers to count as zero. The answer is False: this is not supported, and they are kept."""
    return False


def get_float32_matmul_precision() -> str:
    """The least precision that float32 products may have."""
    return _precision


def set_num_interop_threads(count: int, /) -> None:
    """Limit how many operators the library may run side by side. It runs one at a time for each calling thread."""
    global _interop_threads
    if not isinstance(count, int) or count < 1:
        raise RuntimeError(f"set_num_interop_threads(): expected a positive integer, got {count!r}")
    _interop_threads = count


def get_num_interop_threads() -> int:
    """The limit on how many operators the library may run side by side."""
    return _interop_threads
