"""Switches for NVIDIA's library of layers."""

from __future__ import annotations

from contextlib import AbstractContextManager
from types import SimpleNamespace

from ._flags import changed, is_available

__all__ = ["flags", "is_available", "version"]

enabled = True
benchmark = False
benchmark_limit: int | None = None
deterministic = False
allow_tf32 = True
fp32_precision = "none"
conv = SimpleNamespace(fp32_precision="tf32")
rnn = SimpleNamespace(fp32_precision="tf32")


def version() -> int | None:
    """The library's version, or None if it is not used."""
    return None


def flags(
    enabled: bool = False,
    benchmark: bool = False,
    benchmark_limit: int = 10,
    deterministic: bool = False,
    allow_tf32: bool = True,
    fp32_precision: str = "none",
) -> AbstractContextManager[None]:
    """Set the switches for the length of a `with` block."""
    return changed(__name__, **locals())
