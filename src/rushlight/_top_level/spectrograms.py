"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from typing import Any

from .._base.typing import Builder, Tensor
from .._dispatch.definitions import composite, with_node_name
from .._dispatch.rules import FLOAT32_ON_CPU
from .._ops.checks import check_inexact, happens
from .._ops.numbers.complex_views import view_as_real
from .._ops.shape.views import add_windows
from ..fft import fft, ifft, irfft, rfft
from ..nn.functional import pad


def _padded(input: Tensor, before: int, after: int, mode: str = "constant") -> Tensor:
    return pad(input, (before, after), mode) if before or after else input


def _framing(
    input: Tensor, n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None
) -> tuple[int, int, Tensor]:
    """The hop, the window's own length, and the window in the middle of a frame."""
    hop, length = n_fft // 4 if hop_length is None else hop_length, n_fft if win_length is None else win_length
    if hop < 1 or not 0 < length <= n_fft:
        raise RuntimeError(f"expected hop_length > 0 and 0 < win_length <= n_fft, got {hop}, {length} and {n_fft}")
    window = input.new_ones(length, dtype=input.dtype.to_real()) if window is None else window
    if window.shape != (length,):
        raise RuntimeError(f"the window must be a vector of {length} points, but its shape is {list(window.shape)}")
    spare = n_fft - length
    return hop, length, _padded(window, spare // 2, spare - spare // 2)


@composite(autocast=FLOAT32_ON_CPU)
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The spectra of windowed frames of `n_fft` points, `hop_length` apart, as frequencies by frames.

    `center` pads a signal, or each of a batch, so that a frame is centred on its time. Without it, frames start at
    their times, or with `align_to_window` their windows do.
    """
    check_inexact(input)
    if input.ndim not in (1, 2):
        raise RuntimeError(f"expected a signal or a batch of them, got the shape {list(input.shape)}")
    hop, length, window = _framing(input, n_fft, hop_length, win_length, window)
    is_complex = input.is_complex() or window.is_complex()
    if return_complex is None and not is_complex:
        raise RuntimeError("a real signal needs return_complex=True, or False for pairs of real numbers")
    if onesided and is_complex:
        raise RuntimeError("a complex signal or window has no one-sided spectrum")
    if center and align_to_window is not None:
        raise RuntimeError("align_to_window needs center=False")
    if center:
        input = _padded(input.unsqueeze(-2), n_fft // 2, n_fft // 2, pad_mode).squeeze(-2)
    elif align_to_window:
        input = _padded(input, (n_fft - length) // 2, (n_fft - length + 1) // 2)
    if input.size(-1) < n_fft:
        raise RuntimeError(f"a signal of {input.size(-1)} points is shorter than a frame of {n_fft}")
    transform = fft if is_complex or onesided is False else rfft
    spectra = transform(input.unfold(-1, n_fft, hop) * window, norm="ortho" if normalized else None).mT
    if return_complex is False:
        return view_as_real(spectra)
    return with_node_name(spectra, "SqueezeBackward4" if input.ndim == 1 else "TransposeBackward1")


stft.rule("graph")(lambda aten, *values: aten.stft.center(*values))


@stft.rule("onnx")
def _(
    g: Builder,
    input: Tensor,
    n_fft: int,
    hop_length: Any,
    win_length: Any,
    window: Any,
    center: bool,
    pad_mode: str,
    normalized: bool,
    onesided: Any,
    return_complex: Any,
    align_to_window: Any,
) -> Any:
    spare = n_fft - (win_length or n_fft)
    window = g.full([n_fft - spare], 1, input.dtype) if window is None else window
    if center or align_to_window:
        input = g.call(
            pad,
            input,
            (n_fft // 2, n_fft // 2) if center else (spare // 2, (spare + 1) // 2),
            pad_mode if center else "constant",
        )
    frames = input.unfold(-1, n_fft, hop_length or n_fft // 4) * g.call(pad, window, (spare // 2, spare - spare // 2))
    is_half = not frames.dtype.is_complex and onesided is not False
    spectra = (g.fourier(frames, -1, is_half=is_half) * (n_fft**-0.5 if normalized else 1)).transpose(-2, -1)
    return g.stack(g.parts(spectra), -1) if return_complex is False else spectra


def _overlap_add(frames: Tensor, hop: int) -> Tensor:
    """Add up frames that start `hop` points apart."""
    *batch, count, length = frames.shape
    return add_windows(frames.new_zeros((*batch, length + hop * (count - 1))), frames, -1, hop)


@composite
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose `stft` is nearest to `input`, cut or padded to `length`. The windows must cover every point."""
    if not input.is_complex() or input.ndim not in (2, 3) or not input.numel():
        raise RuntimeError(f"expected complex frequencies by frames, got {input.dtype} of shape {list(input.shape)}")
    hop, win_length, window = _framing(input, n_fft, hop_length, win_length, window)
    onesided = input.size(-2) != n_fft if onesided is None else onesided
    if input.size(-2) != (n_fft // 2 + 1 if onesided else n_fft):
        raise RuntimeError(f"{input.size(-2)} frequencies do not suit frames of {n_fft} points with {onesided=}")
    if onesided if return_complex else window.is_complex():
        raise RuntimeError("a complex window needs return_complex=True, and that needs a two-sided spectrum")
    if hop > win_length or (length is not None and length < 1):
        raise RuntimeError(f"expected hop_length <= win_length and length > 0, got {hop}, {win_length} and {length}")
    frames = (ifft if return_complex else irfft)(input.mT, n_fft, norm="ortho" if normalized else None)
    start = n_fft // 2 if center else 0
    kept = slice(start, (-start or None) if length is None else start + length)
    coverage = _overlap_add(window.square().expand(input.size(-1), n_fft), hop)[kept]
    if happens(coverage.abs() < 1e-11):
        raise RuntimeError(f"windows {hop} points apart leave some points without weight, so they cannot be recovered")
    signal = _overlap_add(frames * window, hop)[..., kept] / coverage
    if length is not None and length > len(coverage):
        import warnings

        warnings.warn(f"the frames cover {len(coverage)} points, and zeros pad them to {length}", stacklevel=2)
        return _padded(signal, 0, length - len(coverage))
    return with_node_name(signal, "SqueezeBackward1") if input.ndim == 2 else signal
