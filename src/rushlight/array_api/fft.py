"""The standard's Fourier transforms."""

from __future__ import annotations

from collections.abc import Sequence

import rushlight as torch

from .._base.typing import DeviceLike, DType, Tensor
from ._array import Function, publish, standard
from ._promotion import inexact

__all__ = [
    "fft", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifftn", "ifftshift", "ihfft", "irfft", "irfftn", "rfft",
    "rfftfreq", "rfftn",
]  # fmt: skip

Ints = Sequence[int] | None


def _along_one(op: Function) -> Function:
    def apply(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Tensor:
        return op(inexact(x), n, axis, norm)

    return standard(apply, op.__doc__)


def _along_several(op: Function) -> Function:
    def apply(x: Tensor, /, *, s: Ints = None, axes: Ints = None, norm: str = "backward") -> Tensor:
        return op(inexact(x), s, axes, norm)

    return standard(apply, op.__doc__)


def _frequencies(op: Function) -> Function:
    def apply(n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
        return op(n, d, dtype=dtype or torch.float64, device=device)

    return standard(apply, op.__doc__)


def _shift(op: Function) -> Function:
    def apply(x: Tensor, /, *, axes: int | Ints = None) -> Tensor:
        return op(x, axes)

    return standard(apply, op.__doc__)


fft, ifft = _along_one(torch.fft.fft), _along_one(torch.fft.ifft)
rfft, irfft = _along_one(torch.fft.rfft), _along_one(torch.fft.irfft)
hfft, ihfft = _along_one(torch.fft.hfft), _along_one(torch.fft.ihfft)
fftn, ifftn = _along_several(torch.fft.fftn), _along_several(torch.fft.ifftn)
rfftn, irfftn = _along_several(torch.fft.rfftn), _along_several(torch.fft.irfftn)
fftfreq, rfftfreq = _frequencies(torch.fft.fftfreq), _frequencies(torch.fft.rfftfreq)
fftshift, ifftshift = _shift(torch.fft.fftshift), _shift(torch.fft.ifftshift)

publish(globals())
