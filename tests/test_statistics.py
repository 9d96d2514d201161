"""What the table of samples cannot show: long and awkward inputs, and results where PyTorch raises or is wrong."""

import math

import numpy as np
import pytest
import torch

import rushlight as rl
from tests.compare import assert_same, on_both

PATTERNS = {
    "random": lambda size: np.random.default_rng(0).standard_normal(size),
    "rising": np.arange,
    "falling": lambda size: -np.arange(size),
    "constant": np.ones,
    "hill": lambda size: -abs(np.arange(size) - size // 2),
    "sawtooth": lambda size: np.arange(size) % 7,
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "uint32", "uint64"])
def test_selection_agrees_with_a_stable_sort(pattern, dtype):
    for size in 1, 12, 13, 63, 129, 5000:
        data = (5 * PATTERNS[pattern](size)).astype("int64").astype(dtype)
        tensor, order = rl.from_numpy(data), np.argsort(data, kind="stable").tolist()
        falling = (size - 1 - np.argsort(data[::-1], kind="stable")[::-1]).tolist()
        assert tensor.argsort().tolist() == order
        for k in {1, size // 20 + 1, size // 5 + 1, size // 2 + 1, size}:
            assert tensor.kthvalue(k).indices.item() == order[k - 1]
            assert tensor.topk(k, largest=False).indices.tolist() == order[:k]
            assert tensor.topk(k).indices.tolist() == falling[:k]


def test_topk_of_a_long_line_counts_nan_as_the_largest():
    line = rl.arange(500.0)
    line[:40] = line[300] = math.nan
    assert line.topk(3, largest=False).indices.tolist() == [40, 41, 42]
    assert line[40:].topk(2).indices.tolist() == [260, 459]


def test_a_sorted_row_may_end_in_nan():
    assert rl.searchsorted(rl.tensor([1, math.nan]), rl.tensor([0.0, 2.0])).tolist() == [0, 1]


def test_a_number_is_not_wrapped_to_a_narrow_dtype():
    assert rl.isin(rl.tensor([1], dtype=rl.uint8), 257).tolist() == [False]


def test_cdist_checks_its_arguments_while_recording():
    points = rl.ones(2, 2, requires_grad=True)
    with pytest.raises(ValueError, match="compute_mode"):
        rl.cdist(points, points, compute_mode="fast")
    with pytest.raises(RuntimeError, match="expected matrices"):
        rl.cdist(points[0], points)


def test_an_infinite_element_is_its_own_quantile():
    assert rl.tensor([1, math.inf]).quantile(1).item() == math.inf


def test_short_floats_are_binned_and_counted_exactly():
    data = torch.linspace(-9, 9, 2000).bfloat16()
    ours = rl.from_numpy(data.float().numpy()).bfloat16()
    assert_same(ours.histc(10).double(), data.double().histc(10))


def test_histc_of_a_range_that_float32_cannot_span():
    assert rl.tensor([-3e38, 1e38, 3e38]).histc(4).tolist() == [1, 0, 1, 1]
    assert rl.tensor([1e9, 1e9]).histc(3).tolist() == [0, 2, 0]


def test_logcumsumexp_has_no_gradient_at_masked_elements():
    scores = rl.tensor([-math.inf, -math.inf, 0, 0], requires_grad=True)
    scores.logcumsumexp(0)[2:].sum().backward()
    assert_same(scores.grad, rl.tensor([0, 0, 1.5, 0.5]))


@pytest.mark.parametrize("p", [1, 1.5, 2, math.inf])
def test_distances_have_second_derivatives(p):
    rl.manual_seed(0)
    points, direction = rl.randn(2, 7, 2, dtype=rl.float64)

    def gradient(at, create_graph=False):
        total = rl.cdist(at[:4], at[4:], p).square().sum() + rl.pdist(at, p).sin().sum()
        return rl.autograd.grad(total, at, create_graph=create_graph)[0]

    points = points.clone().requires_grad_()
    composed = gradient(points, True)
    assert_same(composed, gradient(points))
    change = (gradient(points + 1e-6 * direction) - gradient(points - 1e-6 * direction)) / 2e-6
    assert_same(rl.autograd.grad(composed, points, direction)[0].float(), change.float())


@pytest.mark.parametrize(("real", "spectral"), [(rl.float16, rl.complex32), (rl.bfloat16, rl.complex64)])
def test_transforms_of_short_floats(real, spectral):
    signal = rl.linspace(-1, 2, 12).view(2, 6).to(real).requires_grad_()
    for transform in rl.fft.fft, rl.fft.ifftn, rl.fft.rfft2, rl.fft.ihfft:
        assert_same(transform(signal), transform(signal.float()).to(spectral))
    restored = rl.fft.irfft(rl.fft.rfft(signal))
    assert restored.dtype is spectral.to_real()
    assert_same(restored.to(real), signal)
    restored.sum().backward()
    assert_same(signal.grad, rl.ones_like(signal))


def test_transforms_along_one_of_several_dimensions():
    on_both(lambda lib: [f(lib.rand(3, 40), dim=1) for f in (lib.fft.fftn, lib.fft.ihfftn, lib.fft.hfftn)])


def test_an_empty_batch_has_an_empty_spectrum():
    assert rl.fft.rfft(rl.empty(0, 8)).shape == (0, 5)


def test_istft_undoes_stft():
    signal, window = rl.linspace(0, 90, 400).sin(), rl.hann_window(64)
    spectra = signal.stft(64, 10, window=window, return_complex=True)
    assert_same(spectra.istft(64, 10, window=window, length=400), signal)
