"""Convolution by packed filters, with an epilogue. The oracle is a sum over the taps in NumPy, in float64.

Sums of small integers are exact in float32 in any order, so all methods but Winograd's must match bit for bit.
"""

import random
from math import inf, nan

import numpy as np
import pytest

import rushlight as torch
from rushlight import _core
from rushlight._devices.cpu.epilogue import Epilogue
from rushlight._devices.cpu.filters import FilterPanels, Layer, PackedFilters, convolve_packed, empty_pixels
from rushlight._devices.cpu.packed import PackedMatrix
from rushlight._devices.device import device
from rushlight._dispatch.fused import fused
from rushlight._graph.plan import chains
from rushlight.nn import functional
from tests.test_plans import calls_of, check, frozen, steps_of

# The error of Winograd's method, as a share of the largest sum of magnitudes. docs/performance.md states it.
WINOGRAD_ERROR = 1e-6

# Groups, each one's inputs and outputs, the kernel, the stride and the dilation.
EXACT = [
    *[(groups, 1, 1, (taps, taps), (step, step), 1) for groups in (16, 37) for taps in (3, 5, 7) for step in (1, 2)],
    *[(19, 1, 1, kernel, (1, 1), 1) for kernel in ((1, 1), (1, 3), (1, 7), (7, 1), (2, 5), (4, 4), (1, 15), (15, 15))],
    *[(32, 1, 1, (3, 3), stride, gap) for stride, gap in (((3, 3), 1), ((1, 2), 1), ((3, 1), 1), ((1, 1), 2))],
    *[(groups, each, each, (3, 3), (step, step), 1) for each in (2, 4, 8) for groups, step in ((8, 1), (5, 2))],
    *[(3, each, each, (3, 3), (1, 2), 1) for each in (3, 16, 24, 40)],
    *[(1, inputs, 32, (taps, taps), (2, 2), 1) for inputs in (1, 3, 4) for taps in (3, 7)],
    *[(1, 20, outputs, (3, 3), (2, 2), 1) for outputs in (1, 2, 7, 16, 17, 33, 80)],
    *[(1, inputs, 24, (1, 1), stride, 1) for inputs in (3, 40) for stride in ((1, 1), (2, 2), (1, 3))],
    (4, 1, 2, (3, 3), (1, 1), 1),
    (2, 20, 12, (1, 1), (1, 1), 1),
    (1, 3, 48, (8, 8), (8, 8), 1),
    (1, 70, 40, (3, 3), (1, 1), 2),
    (1, 80, 48, (1, 3), (1, 2), 1),
    (1, 8, 32, (3, 3), (1, 1), 1),
    *[(groups, each, each, (3, 3), (step, 1), 12) for groups, each in ((1, 40), (150, 1), (7, 24)) for step in (1, 2)],
    *[(groups, each, each, (3, 3), (2, 2), 1) for groups, each in ((70, 4), (11, 16), (2, 136))],
]


def exact(tensor):
    return tensor.double().numpy()


def drawn(rng, shape, are_whole=True):
    generator = np.random.default_rng(rng.getrandbits(32))
    return torch.from_numpy(generator.integers(-3, 4, shape) if are_whole else generator.normal(size=shape)).float()


def in_layout(images, layout):
    if layout != "gaps":
        return images.contiguous(memory_format=torch.channels_last) if layout == "last" else images
    # What lies between the elements would spoil any sum that took it in.
    batch, channels, height, width = images.shape
    holder = empty_pixels((batch, channels + 3, height + 1, width + 2), images.dtype).fill_(nan)
    return holder[:, 2:-1, 1:, 1:-1].copy_(images)


def sums_of(input, weight, sides, stride=(1, 1), gap=1, groups=1):
    """`sides` is the padding above and below, then to the left and right."""
    images, filters = np.pad(exact(input), ((0, 0), (0, 0), *sides)), exact(weight)
    spans = [gap * (taps - 1) + 1 for taps in filters.shape[2:]]
    windows = np.lib.stride_tricks.sliding_window_view(images, spans, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], ::gap, ::gap]
    pairs = zip(np.split(windows, groups, 1), np.split(filters, groups), strict=True)
    with np.errstate(invalid="ignore"):
        return np.concatenate([np.tensordot(*pair, ((1, 4, 5), (1, 2, 3))) for pair in pairs], 3).transpose(0, 3, 1, 2)


def convolved(shape, input, weight, padding=(1, 1), epilogue=Epilogue(), stride=(1, 1), gap=1, groups=1, reuse=True):  # noqa: B008
    out = empty_pixels(shape, input.dtype).fill_(nan)
    convolve_packed(out, input, PackedFilters(weight, stride, (gap, gap), groups, reuse), padding, epilogue)
    return out


def any_epilogue(rng, sums, dtype):
    """One that keeps whole numbers exact, and its result."""
    bias = rng.choice([None, drawn(rng, sums.shape[1:2]).to(dtype)])
    residual = rng.choice([None, in_layout(drawn(rng, sums.shape).to(dtype), "last")])
    low, high = rng.choice([(-inf, inf), (0, inf), (-4, 6)])
    program = rng.choice([None, fused(lambda x: (x - 1) / 2).compiled(device("cpu"), torch.float32)])
    sums = sums + (0 if bias is None else exact(bias)[:, None, None]) + (0 if residual is None else exact(residual))
    sums = sums.clip(low, high)
    return Epilogue(bias, residual, low, high, program), sums if program is None else (sums - 1) / 2


@pytest.mark.parametrize("case", EXACT, ids=str)
def test_every_geometry_layout_and_epilogue(case):
    groups, inputs, outputs, kernel, stride, gap = case
    rng = random.Random(str(case))
    for dtype in [torch.float32] * 5 + [torch.bfloat16, torch.float16]:
        sides = [(rng.randint(0, taps // 2 + 1), rng.randint(0, taps // 2 + 1)) for taps in kernel]
        least = [max(gap * (taps - 1) + 1 - sum(pair), 1) for taps, pair in zip(kernel, sides, strict=True)]
        size = least[0] + rng.choice([0, 0, 3, 17]), least[1] + rng.choice([0, 6, 13, 45, 130 * (kernel[0] == 1)])
        input = drawn(rng, (rng.choice([1, 3]), groups * inputs, *size)).to(dtype)
        input = in_layout(input, rng.choice(["first", "last", "last", "gaps"]))
        weight = in_layout(drawn(rng, (groups * outputs, inputs, *kernel)).to(dtype), rng.choice(["first", "gaps"]))
        epilogue, expected = any_epilogue(rng, sums_of(input, weight, sides, stride, gap, groups), dtype)
        padding = sides[0][0], sides[1][0]
        out = convolved(expected.shape, input, weight, padding, epilogue, stride, gap, groups, rng.random() < 0.7)
        np.testing.assert_array_equal(exact(out), exact(torch.from_numpy(expected).to(dtype)))


@pytest.mark.parametrize(
    "shape",
    [
        (1, 16, 17, 9, 6),
        (2, 16, 16, 30, 21),
        (3, 33, 40, 14, 14),
        (1, 64, 96, 37, 50),
        (2, 259, 70, 7, 7),
        (1, 24, 32, 3, 90),
    ],
    ids=str,
)
@pytest.mark.parametrize(("groups", "is_positive"), [(1, False), (1, True), (3, False)])
def test_winograd_keeps_to_its_stated_error(shape, groups, is_positive):
    batch, inputs, outputs, *size = shape
    rng = random.Random(1)
    for sides in [(1, 1), (1, 1)], [(0, 2), (2, 1)]:
        input, weight = (
            drawn(rng, (batch, groups * inputs, *size), False),
            drawn(rng, (groups * outputs, inputs, 3, 3), False),
        )
        input, weight = (input.abs(), weight.abs()) if is_positive else (input, weight)
        epilogue, expected = any_epilogue(rng, sums_of(input, weight, sides, groups=groups), torch.float32)
        out = convolved(
            expected.shape, in_layout(input, "last"), weight, (sides[0][0], sides[1][0]), epilogue, groups=groups
        )
        largest = sums_of(input.abs(), weight.abs(), sides, groups=groups).max()
        assert 0 < abs(exact(out) - expected).max() <= WINOGRAD_ERROR * largest


@pytest.mark.parametrize("odd", [inf, -inf, nan, 2.0**125])
@pytest.mark.parametrize(("groups", "inputs"), [(1, 32), (2, 16), (8, 4), (32, 1)])
def test_what_is_not_finite_reaches_only_its_own_windows(odd, groups, inputs):
    rng = random.Random(2)
    input, weight = in_layout(drawn(rng, (2, 32, 12, 12)), "last"), drawn(rng, (32, inputs, 3, 3))
    input[1, 5, 6, 7] = odd
    expected = sums_of(input, weight, [(1, 1)] * 2, groups=groups).clip(-inf, 6)
    out = convolved(expected.shape, input, weight, epilogue=Epilogue(high=6), groups=groups)
    np.testing.assert_array_equal(exact(out), expected.astype(np.float32))


@pytest.mark.parametrize(
    ("groups", "inputs", "taps", "step", "size"),
    [
        (1, 96, 3, 1, 14),
        (1, 48, 3, 1, 45),
        (4, 24, 3, 1, 14),
        (1, 96, 3, 2, 20),
        (96, 1, 5, 1, 30),
        (24, 4, 3, 1, 30),
        (1, 96, 1, 2, 30),
    ],
)
def test_the_thread_count_and_the_batch_change_no_bit(groups, inputs, taps, step, size):
    rng, before = random.Random(3), torch.get_num_threads()
    input = in_layout(drawn(rng, (2, groups * inputs, size, size), False), "last")
    weight, side = drawn(rng, (96, inputs, taps, taps), False), (size - 1) // step + 1

    def run(threads, batch):
        torch.set_num_threads(threads)
        return convolved(
            (batch, 96, side, side), input[:batch], weight, (taps // 2,) * 2, Epilogue(), (step,) * 2, 1, groups
        )

    try:
        first = run(1, 2)
        assert all(torch.equal(run(threads, batch), first[:batch]) for threads in (2, 3, 7) for batch in (1, 2))
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("groups", "shape"), [(1, (40, 5, 3, 2)), (5, (20, 4, 3, 3)), (19, (19, 1, 5, 5)), (2, (48, 24, 1, 3))]
)
def test_panels_give_the_weight_back(dtype, groups, shape):
    weight = drawn(random.Random(4), shape, False).to(dtype)
    assert torch.equal(FilterPanels(weight, groups).unpack(), weight)


@pytest.mark.parametrize(
    "change",
    [
        {"out": empty_pixels((1, 31, 4, 4), torch.float32)},
        {"out": empty_pixels((1, 32, 4, 4), torch.float64)},
        {"out": torch.empty(1, 32, 4, 4)},
        {"input": torch.ones(2, 8, 4, 4)},
        {"input": torch.ones(1, 9, 4, 4)},
        {"input": torch.ones(1, 8, 4)},
        {"panels": torch.ones(3)},
        {"shape": (32, 8, 5, 5)},
        {"size": (4, 5)},
        {"panels": PackedMatrix(torch.ones(32, 8)).panels},
        {"stride": (0, 1)},
        {"padding": (1,)},
        {"groups": 3},
        {"epilogue": Epilogue(torch.ones(31))},
        {"epilogue": Epilogue(None, torch.ones(1, 32, 4, 4))},
    ],
    ids=lambda change: next(iter(change)),
)
def test_the_kernel_checks_what_it_is_given(change):
    layer = PackedFilters(torch.ones(32, 8, 3, 3), (1, 1), (1, 1), 1, True).as_layer((4, 4), (1, 1), Epilogue())
    call = {"out": empty_pixels((1, 32, 4, 4), torch.float32), "input": torch.ones(1, 8, 4, 4), **layer._asdict()}

    def run(out, input, **fields):
        _core.cpu.convolve_packed(out, input, [Layer(**fields)])

    run(**call)
    with pytest.raises(RuntimeError):
        run(**call | change)


def any_link(rng, channels, is_last):
    """A convolution with weights of -1, 0 and 1 that keeps whole numbers small."""
    taps, step, outputs, groups = rng.choice(
        [(1, 1, rng.choice([8, 24, 72]), 1), (3, 1, channels, channels), (rng.choice([3, 4, 5]), 2, channels, channels),
         (3, rng.choice([1, 4]), channels, channels // 4)]
    ) if channels > 3 else (3, 2, 16, 1)  # fmt: skip
    weight = drawn(rng, (outputs, channels // groups, taps, taps)).sign()
    sides = [(rng.randint(taps // 2, taps - 1), rng.randint(taps // 2, taps + 1)) if taps > 1 else (0, 0) for _ in "yx"]
    return weight, sides, (step, step), groups, (-inf, inf, None) if is_last else (-2, 3, None)


@pytest.mark.parametrize("seed", range(16))
def test_a_chain_gives_what_its_layers_give(seed, monkeypatch):
    monkeypatch.setattr(chains, "LEAST_ELEMENTS", [0, 0, 0, 3000][seed % 4])
    rng, links = random.Random(seed), []
    input = drawn(rng, (rng.choice([1, 1, 5]), rng.choice([3, 8, 24]), rng.randint(1, 70), rng.choice([9, 130])))
    expected, count = input, rng.randint(2, 5)
    for at in range(count):
        weight, sides, stride, groups, activation = any_link(rng, expected.size(1), at == count - 1)
        sums = torch.from_numpy(sums_of(expected, weight, sides, stride, 1, groups)).float()
        bias, residual = drawn(rng, sums.shape[1:2]), rng.choice([None, drawn(rng, sums.shape), drawn(rng, (1,))])
        expected = (sums + bias[:, None, None] + (0 if residual is None else residual)).clamp(*activation[:2])
        filters = PackedFilters(weight, stride, (1, 1), groups, True)
        links.append((filters, (*sides[1], *sides[0]), bias, residual, activation))
    assert torch.equal(chains.convolve_chain(input, *links), expected)


class InvertedResidual(torch.nn.Module):
    def __init__(self):
        super().__init__()
        settings = (16, 48, 1), (48, 48, 3, 1, 1, 1, 48), (48, 16, 1)
        self.expand, self.filter, self.project = (torch.nn.Conv2d(*each) for each in settings)

    def forward(self, images):
        return images + self.project(functional.relu6(self.filter(functional.silu(self.expand(images)))))


@pytest.mark.filterwarnings("ignore")
def test_a_frozen_block_becomes_one_chain(monkeypatch):
    monkeypatch.setattr(chains, "LEAST_ROWS", 0)
    monkeypatch.setattr(chains, "LEAST_ELEMENTS", 0)
    model, input = InvertedResidual(), torch.randn(2, 16, 60, 64)
    module = frozen(model, input)
    assert calls_of(module) == ["convolve_chain", "in_layout_of"]
    check(module, model, (1, 16, 5, 9))
    chained, steps = module(input), steps_of(module)
    monkeypatch.setattr(chains, "LEAST_ELEMENTS", inf)
    apart = frozen(model, input)
    assert torch.equal(chained, apart(input))
    assert steps < steps_of(apart)


@pytest.mark.parametrize("layout", ["first", "last", "gaps"])
@pytest.mark.parametrize(("groups", "inputs", "taps"), [(1, 64, 3), (2, 32, 3), (1, 64, 1), (64, 1, 5), (16, 4, 3)])
def test_eager_convolution_keeps_its_values_and_layout(layout, groups, inputs, taps):
    rng = random.Random(5)
    input, bias = in_layout(drawn(rng, (5, 64, 41, 50), False), layout), drawn(rng, (128,))[::2]
    weight, sides = drawn(rng, (64, inputs, taps, taps), False), [(taps // 2,) * 2] * 2
    out = functional.conv2d(input, weight, bias, padding=taps // 2, groups=groups)
    assert out.is_contiguous() == (layout == "first")
    error = abs(exact(out) - sums_of(input, weight, sides, groups=groups) - exact(bias)[:, None, None]).max()
    assert error <= WINOGRAD_ERROR * sums_of(input.abs(), weight.abs(), sides, groups=groups).max()


@pytest.mark.parametrize("channels", [16, 21, 83])
@pytest.mark.parametrize(
    "pool",
    [
        lambda images: functional.max_pool2d(images, 3, 2, 1),
        lambda images: functional.max_pool2d(images, (2, 3), 2, 1, (2, 1), ceil_mode=True),
        lambda images: functional.avg_pool2d(images, 3, 2, 1, count_include_pad=False),
        lambda images: functional.adaptive_avg_pool2d(images, (5, 1)),
    ],
)
def test_pooling_does_not_depend_on_the_layout(channels, pool):
    images = drawn(random.Random(6), (3, channels, 23, 30), False)
    images[0, 3, 4, 5], images[1, -1, 0, 0], images[2, :, :4, :4] = nan, inf, -inf
    for layout in "last", "gaps":
        np.testing.assert_array_equal(exact(pool(in_layout(images, layout))), exact(pool(images)))
