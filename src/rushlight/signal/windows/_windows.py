"""The windows, under the names and conventions of `signal`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ..._base import dtypes as _dtypes
from ..._base.typing import DeviceLike, DType, Tensor
from ..._dispatch.definitions import factory
from ..._ops.memory.ranges import arange
from ..._ops.memory.windows import BLACKMAN, HANN, Shape, bessel_bell, cosine_sum, sample, triangle

if TYPE_CHECKING:
    from ..._core import Operator

__all__ = [
    "bartlett", "blackman", "cosine", "exponential", "gaussian", "general_cosine", "general_hamming", "hamming", "hann",
    "kaiser", "nuttall",
]  # fmt: skip


def _checked_dtype(length: int, dtype: DType | None) -> DType:
    dtype = dtype or _dtypes.get_default_dtype()
    if length < 0 or dtype not in (_dtypes.float32, _dtypes.float64):
        raise ValueError(f"expected M >= 0 and float32 or float64, got {length} and {dtype}")
    return dtype


def _offsets(length: int, sym: bool, device: DeviceLike | None, center: float | None = None) -> Tensor:
    """How far each point is from the peak."""
    middle = (length - 1 if sym or length == 1 else length) / 2
    return arange(length, dtype=_dtypes.float64, device=device).sub_(middle if center is None else center)


def _define(name: str, shape: Shape, doc: str) -> Operator[Tensor]:
    def window(M: int, *, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
        return sample(shape, M, not sym, _checked_dtype(M, dtype), device)

    window.__name__, window.__doc__ = name, doc
    return factory(window)


bartlett = _define("bartlett", triangle, "A triangle that falls to zero.")
blackman = _define("blackman", BLACKMAN, "A sum of two cosines, with low side lobes.")
hamming = _define("hamming", cosine_sum((0.54, 0.46)), "A raised cosine that nearly cancels the first side lobe.")
hann = _define("hann", HANN, "A raised cosine that falls to zero.")
nuttall = _define(
    "nuttall",
    cosine_sum((0.3635819, 0.4891775, 0.1365995, 0.0106411)),
    "The sum of three cosines with the lowest side lobes.",
)


@factory
def general_cosine(
    M: int, *, a: Any, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None
) -> Tensor:
    """A sum of cosines of 0, 1, 2 and more cycles that peak in the middle, with the amplitudes `a`."""
    dtype = _checked_dtype(M, dtype)
    if not isinstance(a, tuple | list):
        raise TypeError(f"a must be a list of numbers, not {type(a).__name__}")
    if not a:
        raise ValueError("a must hold at least one amplitude")
    return sample(cosine_sum(a), M, not sym, dtype, device)


@factory
def general_hamming(
    M: int, *, alpha: float = 0.54, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None
) -> Tensor:
    """A cosine about `alpha` that peaks at 1."""
    return sample(cosine_sum((alpha, 1 - alpha)), M, not sym, _checked_dtype(M, dtype), device)


@factory
def kaiser(
    M: int, *, beta: float = 12.0, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None
) -> Tensor:
    """A bell made of a Bessel function. A larger `beta` makes it narrower, and its side lobes lower."""
    if beta < 0:
        raise ValueError(f"beta must not be negative, but it is {beta}")
    return sample(bessel_bell(beta), M, not sym, _checked_dtype(M, dtype), device)


@factory
def cosine(M: int, *, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """Half a cycle of a cosine, which reaches zero half a step beyond either end."""
    dtype = _checked_dtype(M, dtype)
    return _offsets(M, sym, device).mul_(math.pi).div_(M if sym else M + 1).cos_().to(dtype)


@factory
def gaussian(
    M: int, *, std: float = 1.0, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None
) -> Tensor:
    """A bell curve whose standard deviation is `std` points."""
    dtype = _checked_dtype(M, dtype)
    if std <= 0:
        raise ValueError(f"std must be positive, but it is {std}")
    return _offsets(M, sym, device).div_(std).square_().mul_(-0.5).exp_().to(dtype)


@factory
def exponential(
    M: int,
    *,
    center: float | None = None,
    tau: float = 1.0,
    sym: bool = True,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Falls by a factor of e every `tau` points from `center`, which only a periodic window may be given."""
    dtype = _checked_dtype(M, dtype)
    if tau <= 0 or (sym and center is not None):
        raise ValueError(f"tau must be positive, and center needs sym=False; got {tau=}, {center=} and {sym=}")
    return _offsets(M, sym, device, center).abs_().div_(-tau).exp_().to(dtype)
