"""The choice among ways to compute attention. There is one way here, which serves for them all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

from ..._names.loading import submodule_loader
from ...backends import cuda

__all__ = ["SDPBackend", "sdpa_kernel"]
__getattr__ = submodule_loader(__name__)


class SDPBackend(Enum):
    """A way to compute `scaled_dot_product_attention`."""

    ERROR, MATH, FLASH_ATTENTION, EFFICIENT_ATTENTION, CUDNN_ATTENTION, OVERRIDEABLE = range(-1, 5)


_SWITCHES = {
    SDPBackend.MATH: (cuda.enable_math_sdp, cuda.math_sdp_enabled),
    SDPBackend.FLASH_ATTENTION: (cuda.enable_flash_sdp, cuda.flash_sdp_enabled),
    SDPBackend.EFFICIENT_ATTENTION: (cuda.enable_mem_efficient_sdp, cuda.mem_efficient_sdp_enabled),
    SDPBackend.CUDNN_ATTENTION: (cuda.enable_cudnn_sdp, cuda.cudnn_sdp_enabled),
}


@contextmanager
def sdpa_kernel(backends: list[SDPBackend] | SDPBackend, set_priority: bool = False) -> Iterator[None]:
    """Set the switches in `backends.cuda` for the length of a block, so that only these ways are allowed."""
    allowed = backends if isinstance(backends, list) else [backends]
    if not all(isinstance(each, SDPBackend) for each in allowed):
        raise AssertionError(f"sdpa_kernel(): expected an SDPBackend or a list of them, got {backends!r}")
    before = {allow: is_allowed() for allow, is_allowed in _SWITCHES.values()}
    for backend, (allow, _) in _SWITCHES.items():
        allow(backend in allowed)
    try:
        yield
    finally:
        for allow, was_allowed in before.items():
            allow(was_allowed)
