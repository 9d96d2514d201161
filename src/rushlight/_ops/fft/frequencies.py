"""Which frequency each element of a spectrum stands for."""

from __future__ import annotations

from ..._base import dtypes as _dtypes
from ..._base.typing import DeviceLike, DType, Ints, Tensor
from ..._dispatch.definitions import composite, factory
from ..._dispatch.out import fills_any_shape
from ..memory.ranges import arange


def _frequencies(n: int, d: float, is_half: bool, dtype: DType | None, device: DeviceLike | None) -> Tensor:
    dtype = dtype or _dtypes.get_default_dtype()
    if n < 0 or not dtype._is_inexact:
        raise RuntimeError(f"expected n >= 0 and a floating-point or complex dtype, got {n} and {dtype}")
    cycles = arange(n // 2 + 1 if is_half else n, dtype=_dtypes.float64, device=device)
    if not is_half:
        cycles[(n + 1) // 2 :] -= n
    return cycles.div_(n * d).to(dtype)


@fills_any_shape
@factory
def fftfreq(n: int, d: float = 1.0, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """The frequencies of `fft` of `n` samples that are `d` apart: zero, the positive ones, then the negative ones."""
    return _frequencies(n, d, False, dtype, device)


@fills_any_shape
@factory
def rfftfreq(n: int, d: float = 1.0, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """The frequencies of `rfft` of `n` samples that are `d` apart."""
    return _frequencies(n, d, True, dtype, device)


def _shifted(input: Tensor, dim: Ints | None, direction: int) -> Tensor:
    dims = tuple(range(input.ndim)) if dim is None else dim
    return input.roll([direction * (input.size(each) // 2) for each in dims], dims) if dims else input.clone()


@composite
def fftshift(input: Tensor, dim: Ints | None = None) -> Tensor:
    """Reorder a spectrum so that its frequencies rise, with zero in the middle."""
    return _shifted(input, dim, 1)


@composite
def ifftshift(input: Tensor, dim: Ints | None = None) -> Tensor:
    """Undo `fftshift`."""
    return _shifted(input, dim, -1)
