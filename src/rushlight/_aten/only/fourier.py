"""Fourier transforms, whose scaling ATen gives by number: none, by the root of the length, or by the length."""

from __future__ import annotations

from typing import Any

import rushlight as torch

from ..._base.typing import Builder, Ints, Tensor
from ..kernels import implements, translates


def _norm(scaling: int, is_forward: bool) -> str:
    if scaling not in range(3):
        raise RuntimeError(f"the normalization must be 0, 1 or 2, not {scaling}")
    return ("backward", "ortho", "forward")[scaling if is_forward else 2 - scaling]


@implements("_fft_c2c")
def _complex_to_complex(input: Tensor, dim: Ints, scaling: int, is_forward: bool) -> Tensor:
    return (
        (torch.fft.fftn if is_forward else torch.fft.ifftn)(input, None, dim, _norm(scaling, is_forward))
        if dim
        else input.clone()
    )


@implements("_fft_r2c")
def _real_to_complex(input: Tensor, dim: Ints, scaling: int, onesided: bool) -> Tensor:
    return (torch.fft.rfftn if onesided else torch.fft.fftn)(input, None, dim, _norm(scaling, True))


@implements("_fft_c2r")
def _complex_to_real(input: Tensor, dim: Ints, scaling: int, last_size: int) -> Tensor:
    return torch.fft.irfftn(input, [*(input.size(each) for each in dim[:-1]), last_size], dim, _norm(scaling, False))


def _transformed(g: Builder, input: Tensor, dims: Ints, scaling: int, is_forward: bool) -> Any:
    for dim in dims:
        input = g.fourier(input, dim, not is_forward) * input.size(dim) ** (1.0 - is_forward - scaling / 2)
    return input


translates("_fft_c2c")(_transformed)


@translates("_fft_r2c")
def _(g: Builder, input: Tensor, dims: Ints, scaling: int, onesided: bool) -> Any:
    last = g.fourier(input, dims[-1], is_half=onesided) * input.size(dims[-1]) ** (-scaling / 2)
    return _transformed(g, last, dims[:-1], scaling, True)


@translates("_fft_c2r")
def _(g: Builder, input: Tensor, dims: Ints, scaling: int, last_size: int) -> Any:
    half = g.slice(_transformed(g, input, dims[:-1], scaling, False), dims[-1], 0, last_size // 2 + 1)
    real, imag = g.parts(g.slice(half, dims[-1], 1, (last_size + 1) // 2).flip(dims[-1]))
    return g.parts(_transformed(g, g.cat([half, g.complex(real, -imag)], dims[-1]), dims[-1:], scaling, False))[0]


@implements("stft.default")
def _uncentred_stft(input: Tensor, n_fft: int, hop_length: Any, win_length: Any, window: Any, *rest: Any) -> Tensor:
    return torch.stft(input, n_fft, hop_length, win_length, window, False, "constant", *rest)
