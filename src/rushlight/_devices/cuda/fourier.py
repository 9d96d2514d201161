"""Fourier transforms, through cuFFT."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Sequence
from functools import lru_cache

from ..._base import dtypes as _dtypes
from ..._base.typing import DType
from ..._core import Tensor
from .copies import deliver, dense, row_major_copy
from .gpu import Gpu, gpu_of
from .libraries import DATA_TYPES, with_room
from .nvidia import Library

__all__ = ["fourier"]

# As in `cufft.h`.
FORWARD, INVERSE = -1, 1
MOST_DIMS = 3


class Plan:
    """Transforms the last dimensions of contiguous tensors."""

    def __init__(
        self, gpu: Gpu, count: int, given: Sequence[int], made: Sequence[int], dtypes: Sequence[DType]
    ) -> None:
        self._gpu, self._library, self._lock = gpu, Library("cufft", gpu.context), threading.Lock()
        weakref.finalize(self, self._library.call, "destroy").atexit = False
        self._library.call("set_auto_allocation", False)
        points = list(given if dtypes[1].is_complex else made)
        source, target = (
            (list(size), 1, math.prod(size), DATA_TYPES[dtype])
            for size, dtype in zip((given, made), dtypes, strict=True)
        )
        precision = DATA_TYPES[dtypes[0].to_complex()]
        self._nbytes = self._library.call("xt_make_plan_many", len(points), points, *source, *target, count, precision)

    def run(self, out: Tensor, input: Tensor, inverse: bool) -> None:
        workspace, stream = out.new_empty(self._nbytes, dtype=_dtypes.uint8), self._gpu.current.stream
        with self._lock:
            if self._nbytes:
                self._library.call("set_work_area", workspace._address())
            self._library.queue(stream, "xt_exec", input._address(), out._address(), INVERSE if inverse else FORWARD)


@lru_cache(256)
def _plan(gpu: Gpu, count: int, given: Sequence[int], made: Sequence[int], dtypes: Sequence[DType]) -> Plan:
    return with_room(gpu, lambda: Plan(gpu, count, given, made, dtypes))


def _transform(out: Tensor, input: Tensor, dims: Sequence[int], inverse: bool) -> None:
    ends = tuple(range(-len(dims), 0))
    target, source = out.movedim(tuple(dims), ends), input.movedim(tuple(dims), ends)
    # A transform to real numbers spoils its input, and real ones must be aligned as complex ones are.
    if not out.is_complex() or not source._is_row_major or source._address() % out.dtype.itemsize:
        source = row_major_copy(source)
    if not out.is_complex():
        # The frequencies that are their own mirror images count as real, which cuFFT leaves to us.
        source.imag[..., :: source.size(-1) if target.size(-1) % 2 else target.size(-1) // 2].zero_()
    result, (given, made) = dense(target), (tuple(each.shape[-len(dims) :]) for each in (source, target))
    plan = _plan(gpu_of(out), out.numel() // math.prod(made), given, made, (input.dtype, out.dtype))
    plan.run(result, source, inverse)
    deliver(target, result)


def fourier(out: Tensor, input: Tensor, dims: Sequence[int], inverse: bool, power: float) -> None:
    points = math.prod((input if out.is_complex() else out).size(dim) for dim in dims)
    # The pass that has a real side goes first if that is its input, and otherwise last and alone.
    spectral = dims if out.is_complex() else dims[:-1]
    passes = [spectral[max(end - MOST_DIMS, 0) : end] for end in range(len(spectral), 0, -MOST_DIMS)]
    *earlier, last = passes if out.is_complex() else [*passes, dims[-1:]]
    spectrum = out if out.is_complex() else input
    for some in earlier:
        source, input = input, spectrum.new_empty(spectrum.shape)
        _transform(input, source, some, inverse)
    _transform(out, input, last, inverse)
    if power:
        out.view(out.dtype.to_real()).mul_(points**-power)
