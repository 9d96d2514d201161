"""Random numbers. A generator's state is a CPU tensor of two uint64: its seed, and how many counters it has used."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._core import Tensor
from .gpu import gpu_of
from .kernel import C_TYPES, THREADS, Kernel, blocks_for, pack_width
from .sorting import sort

__all__ = [
    "gamma_sample_slopes", "random_below", "random_by_rejection", "random_integers", "random_normal",
    "random_permutation", "random_uniform",
]  # fmt: skip

_draw = Kernel("random.cu", "draw")
_draw_by_rejection = Kernel("random.cu", "draw_by_rejection")
_gamma_slopes = Kernel("random.cu", "gamma_slopes")

PAIR = struct.Struct("2Q")
# Offsets are multiples of this, as PyTorch's are.
STEPS = 4
# No element is rejected nearly so often.
REJECTION_STEPS = 1024


def _advance(state: Tensor, steps: int) -> bytes:
    """The `Philox` for one call."""
    held: Any = state.untyped_storage()
    seed, offset = PAIR.unpack(held)
    PAIR.pack_into(held, 0, seed, (offset + steps) % 2**64)
    return PAIR.pack(seed, offset)


def _fill(state: Tensor, out: Tensor, law: str, fields: Any) -> None:
    count, width = out.numel(), pack_width(out.dtype)
    _draw[law, width](blocks_for(count, THREADS * width), THREADS, out, count, _advance(state, STEPS), fields)


def random_uniform(state: Tensor, out: Tensor, low: float, high: float) -> None:
    _fill(state, out, f"Uniform<{C_TYPES[out.dtype]}>", (float(low), float(high)))


def random_normal(state: Tensor, out: Tensor, mean: float, deviation: float, in_blocks: bool) -> None:
    _fill(state, out, f"Normal<{C_TYPES[out.dtype]}>", (float(mean), float(deviation)))


def random_below(state: Tensor, out: Tensor, probability: float) -> None:
    _fill(state, out, "Below", (math.ceil(probability * 2**32),))


def random_integers(state: Tensor, out: Tensor, low: int, largest_step: int, uses_two_draws: bool) -> None:
    _fill(state, out, "Integers", PAIR.pack(low % 2**64, (largest_step + 1) % 2**64))


def random_permutation(state: Tensor, out: Tensor) -> None:
    keys, ordered = (_core.empty_like(out, _dtypes.int64, out.device) for _ in range(2))
    random_integers(state, keys, 0, 2**64 - 1, True)
    sort(ordered, out, keys, False)


def random_by_rejection(state: Tensor, out: Tensor, law: str, parameters: Sequence[Tensor]) -> None:
    fault = gpu_of(out).faults.site(RuntimeError, "the rate must not be negative, but element {} is")
    count, philox = out.numel(), _advance(state, REJECTION_STEPS)
    _draw_by_rejection[f"k{law.title()}"](
        blocks_for(count), THREADS, out, count, philox, parameters[0], parameters[-1], fault
    )


def gamma_sample_slopes(out: Tensor, shapes: Tensor, samples: Tensor, gaps: Tensor) -> None:
    _gamma_slopes[out.dtype](blocks_for(out.numel()), THREADS, out, out.numel(), shapes, samples, gaps)
