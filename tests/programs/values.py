"""Reads, compares and overwrites the elements of tensors."""

import enum
from functools import cache

import numpy as np

from tests.programs.prelude import COMPLEXES, FLOATS

EPSILON = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-23, "float64": 2**-52}
EPSILON |= {"complex32": 2**-10, "complex64": 2**-23, "complex128": 2**-52}
INEXACT = (*FLOATS, *COMPLEXES)


class Accuracy(enum.Enum):
    """How far a float may be from the oracle's, in epsilons of 16, 32 and 64 bits."""

    EXACT = (0, 0, 0)
    ROUNDED = (1, 6, 8)  # Of the element itself.
    SUMMED = (3, 32, 512)  # Of the largest element that goes in or comes out, since terms may cancel.
    DERIVED = (8, 256, 1 << 18)  # Likewise, for many operators in a row.

    def tolerance(self, epsilon):
        return self.value[(epsilon < 2**-10) + (epsilon < 2**-23)] * epsilon


@cache
def name_of(dtype):
    return str(dtype).removeprefix("torch.")


def read(tensor):
    dtype = name_of(tensor.dtype)
    if dtype in ("bfloat16", "complex32"):
        tensor = tensor.detach().float() if dtype == "bfloat16" else tensor.detach().cfloat()
    return tensor.numpy(force=True).copy()


def overwrite(lib, tensor, elements):
    """Leaves the history and the version as they are."""
    once = tuple(slice(None if stride else 1) for stride in tensor.stride())
    tensor.data[once].copy_(lib.from_numpy(np.array(elements[once])))


def largest(elements):
    """The largest finite magnitude."""
    sizes = np.abs(elements, dtype=float if elements.dtype.kind != "c" else None)
    return float(sizes.max(initial=0, where=sizes < np.inf))


def distance(got, want):
    """Zero between NaNs and between equal infinities. Complex numbers have one point for all that is not finite."""
    wide = complex if want.dtype.kind == "c" else float
    got, want = got.astype(wide), want.astype(wide)
    are_alike = ~np.isfinite(got) & ~np.isfinite(want) if wide is complex else (got != got) & (want != want)
    gap = np.where(are_alike | (got == want), 0, abs(got - want))
    return np.where(gap == gap, gap, np.inf)


def allowance(want, accuracy, epsilon, scale):
    """How far each element may be from `want`, where `scale` is the largest that went in."""
    if accuracy is Accuracy.ROUNDED:
        size = np.where(np.isfinite(want), abs(want), 0).astype(float) + float(np.finfo(want.dtype).tiny)
    else:
        size = max(scale, largest(want), 1)
    return accuracy.tolerance(epsilon) * size
