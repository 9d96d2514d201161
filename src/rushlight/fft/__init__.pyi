# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""Discrete Fourier transforms.

`norm` says which direction is divided by the number of points: "backward" (the default) or "forward", or with "ortho"
both by its square root. Lengths `n` and `s` cut the signal or pad it with zeros."""
from typing import Any
from rushlight._arguments import DeviceLike
from rushlight._arguments import Ints
from rushlight._core import Tensor
from rushlight._base.dtypes import dtype as DType

def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The Fourier transform along one dimension."""
def fft2(input: Tensor, s: Ints | None = None, dim: Ints = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """The Fourier transform over two dimensions."""
def fftfreq(n: int, d: float = 1.0, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """The frequencies of `fft` of `n` samples that are `d` apart: zero, the positive ones, then the negative ones."""
def fftn(input: Tensor, s: Ints | None = None, dim: Ints | None = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The Fourier transform over `dim` or all dimensions."""
def fftshift(input: Tensor, dim: Ints | None = None, *more: int, out: Any = None) -> Tensor:
    """Reorder a spectrum so that its frequencies rise, with zero in the middle."""
def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The real spectrum of half a symmetric signal, along one dimension. Its last length is even by default."""
def hfft2(input: Tensor, s: Ints | None = None, dim: Ints = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """The real spectrum of half a symmetric signal, over two dimensions. Its last length is even by default."""
def hfftn(input: Tensor, s: Ints | None = None, dim: Ints | None = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The real spectrum of half a symmetric signal, over `dim` or all dimensions. Its last length is even by default."""
def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The inverse Fourier transform along one dimension."""
def ifft2(input: Tensor, s: Ints | None = None, dim: Ints = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """The inverse Fourier transform over two dimensions."""
def ifftn(input: Tensor, s: Ints | None = None, dim: Ints | None = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The inverse Fourier transform over `dim` or all dimensions."""
def ifftshift(input: Tensor, dim: Ints | None = None, *more: int, out: Any = None) -> Tensor:
    """Undo `fftshift`."""
def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """Half the symmetric signal with this real spectrum, along one dimension."""
def ihfft2(input: Tensor, s: Ints | None = None, dim: Ints = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """Half the symmetric signal with this real spectrum, over two dimensions."""
def ihfftn(input: Tensor, s: Ints | None = None, dim: Ints | None = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """Half the symmetric signal with this real spectrum, over `dim` or all dimensions."""
def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The real signal with this half of a spectrum, along one dimension. Its last length is even by default."""
def irfft2(input: Tensor, s: Ints | None = None, dim: Ints = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """The real signal with this half of a spectrum, over two dimensions. Its last length is even by default."""
def irfftn(input: Tensor, s: Ints | None = None, dim: Ints | None = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The real signal with this half of a spectrum, over `dim` or all dimensions. Its last length is even by default."""
def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """Half the symmetric spectrum of a real signal, along one dimension."""
def rfft2(input: Tensor, s: Ints | None = None, dim: Ints = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """Half the symmetric spectrum of a real signal, over two dimensions."""
def rfftfreq(n: int, d: float = 1.0, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """The frequencies of `rfft` of `n` samples that are `d` apart."""
def rfftn(input: Tensor, s: Ints | None = None, dim: Ints | None = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """Half the symmetric spectrum of a real signal, over `dim` or all dimensions."""
