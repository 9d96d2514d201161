# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""Windows of `M` points. They are symmetric, for filter design, or with `sym=False` periodic, for spectral analysis."""
from typing import Any
from rushlight._arguments import DeviceLike
from rushlight._core import Tensor
from rushlight._base.dtypes import dtype as DType

def bartlett(M: int, *, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A triangle that falls to zero."""
def blackman(M: int, *, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A sum of two cosines, with low side lobes."""
def cosine(M: int, *, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """Half a cycle of a cosine, which reaches zero half a step beyond either end."""
def exponential(M: int, *, center: float | None = None, tau: float = 1.0, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """Falls by a factor of e every `tau` points from `center`, which only a periodic window may be given."""
def gaussian(M: int, *, std: float = 1.0, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A bell curve whose standard deviation is `std` points."""
def general_cosine(M: int, *, a: Any, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A sum of cosines of 0, 1, 2 and more cycles that peak in the middle, with the amplitudes `a`."""
def general_hamming(M: int, *, alpha: float = 0.54, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A cosine about `alpha` that peaks at 1."""
def hamming(M: int, *, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A raised cosine that nearly cancels the first side lobe."""
def hann(M: int, *, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A raised cosine that falls to zero."""
def kaiser(M: int, *, beta: float = 12.0, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A bell made of a Bessel function. A larger `beta` makes it narrower, and its side lobes lower."""
def nuttall(M: int, *, sym: bool = True, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """The sum of three cosines with the lowest side lobes."""
