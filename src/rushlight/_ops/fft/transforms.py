"""The eighteen transforms, all from one operator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Ints, Size, Tensor
from ..._core import kernels, wrap_dim
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import ALONG_EXISTING_DIM, FLOAT32_ON_CPU

if TYPE_CHECKING:
    from ..._core import Operator

# A real signal's transform is symmetric, so half of it along the last transformed dimension says everything.
FULL, TO_HALF, FROM_HALF = range(3)
# The power of the number of points that a forward transform is divided by. An inverse one takes the rest.
POWERS = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}


def resized(input: Tensor, dim: int, length: int) -> Tensor:
    """`input` cut, or padded with zeros, at the end of `dim`."""
    if length <= input.size(dim):
        return input.narrow(dim, 0, length) if length < input.size(dim) else input
    padded = input.new_zeros(_with_size(input.shape, dim, length))
    padded.narrow(dim, 0, input.size(dim)).copy_(input)
    return padded


def _with_size(shape: Size, dim: int, size: int) -> list[int]:
    changed = list(shape)
    changed[dim] = size
    return changed


@operator(batching=ALONG_EXISTING_DIM, linear="input")
def _transform(input: Tensor, dims: Ints, length: int, form: int, inverse: bool, power: float) -> Tensor:
    """`length` is the number of points along the last of `dims`."""
    dtype = input.dtype.to_real() if form == FROM_HALF else input.dtype.to_complex()
    shape = _with_size(input.shape, dims[-1], length // 2 + 1 if form == TO_HALF else length)
    out = _core.empty(shape, dtype._computed_as, input.device)
    source = input.to(out.dtype if form == FULL else input.dtype._computed_as)
    # The kernel takes real signals in one direction only. Conjugating the spectrum gives the other.
    direction = form == FROM_HALF or (inverse and input.is_complex())
    if out.numel():
        kernels(out).fourier(out, source.conj() if direction > inverse else source, dims, direction, power)
    return (out.conj() if direction < inverse else out).to(dtype)


@_transform.rule("aten")
def _(aten: Any, input: Tensor, dims: Ints, length: int, form: int, inverse: bool, power: float) -> Tensor:
    normalization = int(2 * power)
    if form == FROM_HALF:
        return aten._fft_c2r.default(input if inverse else input.conj_physical(), dims, normalization, length)
    if input.is_complex():
        return aten._fft_c2c.default(input, dims, normalization, not inverse)
    spectrum = aten._fft_r2c.default(input, dims, normalization, form == TO_HALF)
    return spectrum.conj_physical() if inverse else spectrum


def _transform_gradient(grad: Tensor, dims: Ints, length: int, form: int, inverse: bool, power: float) -> Tensor:
    if form == FULL:
        return _transform(grad, dims, length, FULL, not inverse, power)
    # How many frequencies of the full spectrum each one of the half stands for.
    copies = grad.new_ones((length // 2 + 1, *(1,) * (grad.ndim - 1 - dims[-1])), dtype=grad.dtype.to_real())
    copies[1 : (length + 1) // 2] = 2
    if form == TO_HALF:
        return _transform(grad / copies, dims, length, FROM_HALF, not inverse, power)
    return _transform(grad, dims, length, TO_HALF, not inverse, power) * copies


_transform.derivatives(input=_transform_gradient)


def _checked(input: Tensor, dims: Ints, sizes: list[int | None], norm: str | None, form: int, inverse: bool) -> Tensor:
    if norm not in POWERS:
        raise RuntimeError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    if form == TO_HALF and input.is_complex():
        raise RuntimeError(f"expected a real tensor, got {input.dtype}")
    lengths = [input.size(dim) if size is None else size for dim, size in zip(dims, sizes, strict=True)]
    dims = tuple(wrap_dim(dim, input.ndim) for dim in dims)
    if len(set(dims)) < len(dims) or (form != FULL and not dims):
        raise RuntimeError(f"expected distinct dimensions to transform, got {list(dims)}")
    input = input.to(_dtypes.floating(input.dtype))
    if not dims:
        return input.to(input.dtype.to_complex(), copy=True)
    if form == FROM_HALF and sizes[-1] is None:
        lengths[-1] = 2 * (lengths[-1] - 1)
    if min(lengths) < 1:
        raise RuntimeError(f"each dimension needs at least one point, but the lengths are {lengths}")
    for dim, length in zip(dims, lengths, strict=True):
        input = resized(input, dim, length // 2 + 1 if form == FROM_HALF and dim == dims[-1] else length)
    if form == FROM_HALF:
        input = input.to(input.dtype.to_complex())
    return _transform(input, dims, lengths[-1], form, inverse, 1 - POWERS[norm] if inverse else POWERS[norm])


def _define(name: str, form: int, inverse: bool, doc: str) -> list[Operator[Tensor]]:
    def one(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
        return _checked(input, (dim,), [n], norm, form, inverse)

    def two(input: Tensor, s: Ints | None = None, dim: Ints = (-2, -1), norm: str | None = None) -> Tensor:
        return several(input, s, dim, norm)

    def several(input: Tensor, s: Ints | None = None, dim: Ints | None = None, norm: str | None = None) -> Tensor:
        if dim is None:
            dim = tuple(range(input.ndim)) if s is None else tuple(range(input.ndim))[max(input.ndim - len(s), 0) :]
        if s is not None and len(s) != len(dim):
            raise RuntimeError(f"the lengths {list(s)} do not suit the dimensions {list(dim)}")
        sizes = [None if size == -1 else size for size in s or (-1,) * len(dim)]
        input = input.to(_dtypes.floating(input.dtype).to_complex()) if form == FULL else input
        return _checked(input, dim, sizes, norm, form, inverse)

    forms = (
        (one, "", "along one dimension"),
        (two, "2", "over two dimensions"),
        (several, "n", "over `dim` or all dimensions"),
    )
    for function, suffix, where in forms:
        function.__name__, function.__doc__ = name + suffix, doc.format(where)
    # Autocast leaves the Hermitian transforms of several dimensions alone, as PyTorch's does.
    is_hermitian = form == (TO_HALF if inverse else FROM_HALF)
    wider = composite(autocast=None if is_hermitian else FLOAT32_ON_CPU)
    return [composite(autocast=FLOAT32_ON_CPU)(one), wider(two), wider(several)]


fft, fft2, fftn = _define("fft", FULL, False, "The Fourier transform {}.")
ifft, ifft2, ifftn = _define("ifft", FULL, True, "The inverse Fourier transform {}.")
rfft, rfft2, rfftn = _define("rfft", TO_HALF, False, "Half the symmetric spectrum of a real signal, {}.")
irfft, irfft2, irfftn = _define(
    "irfft", FROM_HALF, True, "The real signal with this half of a spectrum, {}. Its last length is even by default."
)
hfft, hfft2, hfftn = _define(
    "hfft", FROM_HALF, False, "The real spectrum of half a symmetric signal, {}. Its last length is even by default."
)
ihfft, ihfft2, ihfftn = _define("ihfft", TO_HALF, True, "Half the symmetric signal with this real spectrum, {}.")
