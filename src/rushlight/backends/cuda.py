"""Switches for products and attention on NVIDIA GPUs."""

from __future__ import annotations

from collections.abc import Callable

from .._base.switches import get_float32_matmul_precision, set_float32_matmul_precision
from ..cuda import is_available as is_built

__all__ = ["is_built", "matmul"]


class _Matmul:
    allow_fp16_reduced_precision_reduction = True
    allow_bf16_reduced_precision_reduction = True
    allow_fp16_accumulation = False
    _precision = "none"

    @property
    def fp32_precision(self) -> str:
        """`allow_tf32` as "tf32", and otherwise "ieee" or "none"."""
        return "tf32" if self.allow_tf32 else self._precision

    @fp32_precision.setter
    def fp32_precision(self, precision: str) -> None:
        if precision not in ("tf32", "ieee", "none"):
            raise RuntimeError(f"fp32_precision must be 'tf32', 'ieee' or 'none', not {precision!r}")
        self.allow_tf32, self._precision = precision == "tf32", precision.replace("tf32", "ieee")

    @property
    def allow_tf32(self) -> bool:
        """Another view of `get_float32_matmul_precision`."""
        return get_float32_matmul_precision() != "highest"

    @allow_tf32.setter
    def allow_tf32(self, is_allowed: bool) -> None:
        set_float32_matmul_precision("high" if is_allowed else "highest")


def _attention_switch() -> tuple[Callable[[bool], None], Callable[[], bool]]:
    is_allowed = True

    def allow(enabled: bool) -> None:
        """Allow or forbid this way of computing attention on a GPU."""
        nonlocal is_allowed
        is_allowed = enabled

    def ask() -> bool:
        """Whether this way of computing attention on a GPU is allowed."""
        return is_allowed

    return allow, ask


matmul = _Matmul()
enable_flash_sdp, flash_sdp_enabled = _attention_switch()
enable_mem_efficient_sdp, mem_efficient_sdp_enabled = _attention_switch()
enable_math_sdp, math_sdp_enabled = _attention_switch()
enable_cudnn_sdp, cudnn_sdp_enabled = _attention_switch()
