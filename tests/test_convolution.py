"""Convolution and pooling at sizes that cross the kernels' boxes, panels and vectors, in every layout."""

import math
import random

import numpy as np
import pytest
import torch

import rushlight
from tests.compare import assert_same, on_both


def images(lib, shape, dtype, channels_last=False):
    data = np.random.default_rng(sum(shape)).uniform(-1, 1, shape)
    tensor = lib.from_numpy(data).to(getattr(lib, dtype))
    if channels_last and len(shape) > 3:
        tensor = tensor.contiguous(memory_format=lib.channels_last if len(shape) == 4 else lib.channels_last_3d)
    return tensor.requires_grad_()


def with_gradients(lib, result, inputs, dtype):
    return result, lib.autograd.grad(result, inputs, images(lib, tuple(result.shape), dtype).detach())


def random_convolution(seed):
    choose = random.Random(seed).choice
    dims, transposed = choose([1, 2, 2, 2, 3]), choose([False, False, True])
    groups, taken, made = choose(
        [
            (1, choose([1, 3, 40, 70]), choose([1, 2, 3, 5, 6, 9, 16, 70])),
            (choose([2, 3, 20, 70]), 1, 1),
            (3, choose([1, 5]), choose([2, 18])),
        ]
    )
    kernel, stride, dilation = (
        [choose(each) for _ in range(dims)] for each in ([1, 2, 3, 3, 5], [1, 1, 1, 2, 3], [1, 1, 2])
    )
    if choose([True, False, False]):
        kernel, stride = [choose([1, 3])] * dims, [1] * dims
    size = [
        gap * (taps - 1) + choose([[1, 30, 1100], [1, 6, 27], [1, 3, 6]][dims - 1])
        for taps, gap in zip(kernel, dilation, strict=True)
    ]
    options = {
        "stride": stride,
        "dilation": dilation,
        "groups": groups,
        "padding": [choose([0, taps // 2]) for taps in kernel],
    }
    if transposed:
        options["output_padding"] = [choose(range(step)) for step in stride]
    weight = (groups * taken, made, *kernel) if transposed else (groups * made, taken, *kernel)
    name = f"conv{'_transpose' * transposed}{dims}d"
    return name, (choose([1, 2, 5]), groups * taken, *size), weight, (groups * made,), options


@pytest.mark.parametrize("seed", range(120))
def test_random_convolutions(seed):
    name, *shapes, options = random_convolution(seed)

    def program(lib):
        # PyTorch's answer is always worked out in float64.
        dtype = "float32" if seed % 3 and lib is rushlight else "float64"
        inputs = [images(lib, shape, dtype, lib is rushlight and seed % 4 == 0) for shape in shapes]
        result, grads = with_gradients(lib, getattr(lib, name)(*inputs, **options), inputs, dtype)
        return [each.float() if seed % 3 else each for each in (result, *grads)]

    on_both(program, 3)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("shape", [(3, 20, 37, 41), (2, 1, 3, 2500), (2, 33, 9, 12, 14)])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("max_pool", (2,)),
        ("max_pool", (3, 2, 1, 1, True)),
        ("max_pool", (2, 1, 1, 2)),
        ("avg_pool", (2,)),
        ("avg_pool", (2, 3, 1, True, False)),
        ("avg_pool", (3, 2, 1, True)),
        ("adaptive_avg_pool", (10,)),
        ("adaptive_max_pool", (5,)),
    ],
)
def test_large_pools(name, arguments, shape, channels_last):
    def program(lib):
        input = images(lib, shape, "float32", channels_last)
        pool = getattr(lib.nn.functional, f"{name}{len(shape) - 2}d")
        result = pool(input, *arguments)
        return with_gradients(lib, result, input, "float32"), pool(input.detach(), *arguments)

    on_both(program)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("input_last", "weight_last"), [(False, False), (False, True), (True, False)])
def test_results_keep_the_memory_format(channels, input_last, weight_last):
    def program(lib):
        def formatted(shape, is_last):
            return lib.empty(shape, memory_format=lib.channels_last if is_last else lib.contiguous_format).fill_(1)

        input, weight = formatted((2, channels, 6, 6), input_last), formatted((4, channels, 3, 3), weight_last)
        result = lib.conv2d(input, weight)
        functional = lib.nn.functional
        results = result, lib.conv_transpose2d(result, weight), functional.avg_pool2d(result, 2)
        pooled = functional.max_pool2d(result, 2, return_indices=True)
        return [each.is_contiguous() for each in (*results, *pooled)]

    on_both(program)


@pytest.mark.parametrize("count", [2, 3])
def test_pointwise_convolution_of_many_channels(count):
    shapes = [(2, 130, 7, 9), (20, 130, 1, 1), (20,)][:count]
    on_both(lambda lib: lib.conv2d(*(images(lib, shape, "float64") for shape in shapes)))


def test_an_infinity_reaches_only_the_windows_that_hold_it():
    def program(lib):
        input = lib.ones(2, 3, 9, 11, dtype=lib.float64)
        input[0, 1, 4, 0] = math.inf
        weight = lib.ones(2, 3, 3, 3, dtype=lib.float64, requires_grad=True)
        result = lib.conv2d(input, weight)
        return result, lib.autograd.grad(result.sum(), weight)

    on_both(program)


def test_integer_convolution_is_exact():
    input, weight = torch.arange(60).view(1, 3, 20) + 2**55, torch.arange(18).view(2, 3, 3) - 9
    ours = rushlight.conv1d(rushlight.from_numpy(input.numpy()), rushlight.from_numpy(weight.numpy()))
    assert_same(ours, torch.conv1d(input, weight))


@pytest.mark.parametrize("name", ["stride", "padding", "dilation"])
def test_steps_that_could_overflow_raise(name):
    with pytest.raises(RuntimeError, match="must be below"):
        rushlight.conv1d(rushlight.ones(1, 1, 3), rushlight.ones(1, 1, 1), **{name: 2**63 - 1})


def test_no_input_channels_leave_the_bias():
    result = rushlight.conv1d(rushlight.ones(1, 0, 3), rushlight.ones(2, 0, 2), rushlight.tensor([1.0, 2.0]))
    assert result.tolist() == [[[1, 1], [2, 2]]]


def test_a_window_that_steps_over_the_input_passes_no_gradient():
    input = rushlight.ones(1, 1, requires_grad=True)
    result = rushlight.max_pool1d(input, 2, 1, 1, 2)
    result.backward(rushlight.ones(1, 1))
    assert (result.item(), input.grad.item()) == (-math.inf, 0)


def test_lp_pool_has_no_gradient_at_zero():
    input = rushlight.tensor([[0.0, 0.0, 3.0, 4.0]], requires_grad=True)
    rushlight.nn.functional.lp_pool1d(input, 2, 2).sum().backward()
    assert_same(input.grad, torch.tensor([[0, 0, 0.6, 0.8]]))
