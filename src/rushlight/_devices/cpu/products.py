"""Matrix products in the dtypes that the native kernel does not write."""

from __future__ import annotations

from ... import _core
from ..._base import dtypes as _dtypes
from ..._core import Tensor

NATIVE = {_dtypes.float32, _dtypes.float64, _dtypes.bfloat16, _dtypes.float16, _dtypes.int64}
native_matmul = _core.cpu.matmul


def matmul(out: Tensor, a: Tensor, b: Tensor, alpha: complex, accumulates: bool) -> None:
    dtype = out.dtype
    if dtype in NATIVE:
        return native_matmul(out, a, b, alpha, accumulates)
    if not a.numel() or not b.numel():
        if not accumulates:
            _core.cpu.fill(out, 0)
        return None
    if dtype.is_complex:
        # Each complex number of `b` becomes the real 2x2 matrix that multiplies by it.
        dtype = dtype._computed_as
        b = b.to(dtype) * alpha
        pairs = _core.empty((*b.shape[:-1], 2, b.shape[-1]), dtype, "cpu")
        pairs[..., 0, :], pairs[..., 1, :] = b, b * 1j
        wide = out.to(dtype)
        a, b, real_out = (
            each.contiguous().view(dtype.to_real()) for each in (a.to(dtype), pairs.flatten(-3, -2), wide)
        )
        native_matmul(real_out, a, b, 1, accumulates)
    else:
        wide = out.to(_dtypes.int64) if accumulates else _core.empty(out.shape, _dtypes.int64, "cpu")
        native_matmul(wide, a, b, alpha, accumulates)
    if wide is not out:
        _core.cpu.copy(out, wide)
