"""Fourier transforms, which come from NumPy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..._base import dtypes as _dtypes
from ..._core import Tensor


def fourier(out: Tensor, input: Tensor, dims: Sequence[int], inverse: bool, power: float) -> None:
    import numpy

    points = math.prod((input if out.is_complex() else out).size(dim) for dim in dims)
    # NumPy does an unscaled transform in double precision, several times more slowly. So we let it divide, and undo
    # that, except in short transforms whose results the rounding would keep from being whole numbers.
    undoes = not power and out.dtype.to_real() is _dtypes.float32 and (points > 32 or points.bit_count() == 1)
    divides = undoes or power == 1
    norm: Any = "ortho" if power == 0.5 else "backward" if divides == inverse else "forward"
    source, target = input.detach().numpy(), out.numpy()
    complex_pass = numpy.fft.ifft if inverse else numpy.fft.fft
    *leading, last = dims
    with numpy.errstate(all="ignore"):
        if out.is_complex():
            (complex_pass if input.is_complex() else numpy.fft.rfft)(source, None, last, norm, target)
            for dim in leading:
                complex_pass(target, None, dim, norm, target)
        else:
            for dim in leading:
                source = complex_pass(source, None, dim, norm)
            numpy.fft.irfft(source, out.size(last), last, norm, target)
    if undoes:
        out.view(-1).view(_dtypes.float32).mul_(points)
