"""Switches for the oneDNN library."""

from __future__ import annotations

from contextlib import AbstractContextManager

from ._flags import changed, is_available

__all__ = ["flags", "is_available"]

enabled = True
deterministic = False
allow_tf32 = False
fp32_precision = "none"


def flags(
    enabled: bool = False, deterministic: bool = False, allow_tf32: bool = True, fp32_precision: str = "none"
) -> AbstractContextManager[None]:
    """Set the switches for the length of a `with` block."""
    return changed(__name__, **locals())
