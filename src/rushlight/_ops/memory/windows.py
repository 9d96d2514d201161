"""Windows for spectral analysis. A periodic one is the symmetric one of one more point, without its last."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..._base import dtypes as _dtypes
from ..._base.typing import DeviceLike, DType, Sequence, Tensor
from ..._dispatch.definitions import factory
from ..pointwise.special import i0e
from .ranges import arange

# Maps positions from -1 to 1 to a window's values.
Shape = Callable[[Tensor], Tensor]


def sample(shape: Shape, length: int, periodic: bool, dtype: DType | None, device: DeviceLike | None) -> Tensor:
    dtype = dtype or _dtypes.get_default_dtype()
    if length < 0 or not dtype.is_floating_point:
        raise RuntimeError(f"expected a length >= 0 and a floating-point dtype, got {length} and {dtype}")
    positions = arange(length, dtype=_dtypes.float64, device=device)
    if length <= 1:
        return positions.fill_(1).to(dtype)
    half = (length if periodic else length - 1) / 2
    return shape(positions.sub_(half).div_(half)).to(dtype)


def cosine_sum(coefficients: Sequence[float]) -> Shape:
    def shape(positions: Tensor) -> Tensor:
        total = positions.new_full(positions.shape, coefficients[0])
        for order, coefficient in enumerate(coefficients[1:], 1):
            total.add_((positions * (order * math.pi)).cos_(), alpha=coefficient)
        return total

    return shape


def triangle(positions: Tensor) -> Tensor:
    return 1 - positions.abs()


def bessel_bell(beta: float) -> Shape:
    def shape(positions: Tensor) -> Tensor:
        # The scaled function does not overflow, however large beta is.
        heights, peak = (1 - positions * positions).sqrt_().mul_(abs(beta)), positions.new_full((), abs(beta))
        return i0e(heights) / i0e(peak) * (heights - peak).exp_()

    return shape


HANN, BLACKMAN = cosine_sum((0.5, 0.5)), cosine_sum((0.42, 0.5, 0.08))


def _define_window(name: str, shape: Shape, doc: str) -> None:
    def window(
        window_length: int, periodic: bool = True, *, dtype: DType | None = None, device: DeviceLike | None = None
    ) -> Tensor:
        return sample(shape, window_length, periodic, dtype, device)

    window.__name__, window.__doc__ = f"{name}_window", doc
    factory(window)


_define_window("hann", HANN, "A window of one raised cosine that falls to zero.")
_define_window("blackman", BLACKMAN, "A window of two cosines, with low side lobes.")
_define_window("bartlett", triangle, "A triangular window that falls to zero.")


@factory
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """A window of one cosine, of amplitude `beta` about `alpha`."""
    return sample(cosine_sum((alpha, beta)), window_length, periodic, dtype, device)


@factory
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """A window made of a Bessel function. A larger `beta` makes it narrower, and its side lobes lower."""
    return sample(bessel_bell(beta), window_length, periodic, dtype, device)
