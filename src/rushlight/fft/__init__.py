"""Discrete Fourier transforms.

`norm` says which direction is divided by the number of points: "backward" (the default) or "forward", or with "ortho"
both by its square root. Lengths `n` and `s` cut the signal or pad it with zeros.
"""

from .._names.publish import claim as _claim
from .._ops.fft.frequencies import fftfreq, fftshift, ifftshift, rfftfreq
from .._ops.fft.transforms import (  # fmt: skip
    fft,
    fft2,
    fftn,
    hfft,
    hfft2,
    hfftn,
    ifft,
    ifft2,
    ifftn,
    ihfft,
    ihfft2,
    ihfftn,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

_claim(globals())
