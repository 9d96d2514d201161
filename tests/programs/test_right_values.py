"""Where random programs show PyTorch to be wrong, the result is checked against mathematics or a plainer call."""

import math

import pytest

import rushlight as torch
from rushlight.autograd import gradcheck, gradgradcheck
from rushlight.nn import functional as F
from rushlight.testing import assert_close

# Each line gives a result, and then its right value.
PAIRS = """
torch.trapezoid(tensor([200, 250, 100], dtype=torch.uint8)), tensor(400.0)
torch.cumulative_trapezoid(tensor([200, 250, 100], dtype=torch.uint8)), tensor([225.0, 400.0])
torch.var_mean(tensor([1.0, inf, 2.0]))[1], tensor(inf)
tensor([[1], [2], [3]]).expand(3, 5).median(1).values, tensor([1, 2, 3])
windows.select_scatter(-windows[:, 0], 1, 0), windows.contiguous().select_scatter(-windows[:, 0], 1, 0)
windows.slice_scatter(-windows[:1], 0, 0, 1), torch.cat([-windows[:1], windows[1:]])
windows.diagonal_scatter(-windows.diagonal()), windows * (1 - 2 * torch.eye(*windows.shape))
torch.tril(images, out=last(torch.ones_like(images))), images.tril()
F.conv2d(last(images[..., :1]), last(images[:, :, :2, :1]), padding=1), F.conv2d(images[..., :1], images[:, :, :2, :1], padding=1)
F.avg_pool3d(images, 2, out=torch.empty(2, 2, 1, 2).mT), F.avg_pool3d(images, 2)
F.max_pool3d(last(torch.full((1, 2, 2, 1, 2), -inf)), 1, return_indices=True)[1][0, 1].flatten(), torch.arange(4)
F.interpolate(images, (4, 1), mode="bilinear", antialias=True), F.interpolate(images.mT, (1, 4), mode="bilinear", antialias=True).mT
F.soft_margin_loss(tensor([769.0]), tensor([-1.0])), tensor(769.0)
F.hinge_embedding_loss(tensor([3, 0]), tensor([1, -1]), 0.5, reduction="none"), tensor([3, 0.5])
F.pixel_unshuffle(torch.ones(1, 0, 4), 2), torch.ones(4, 0, 2)
F.conv1d(torch.ones(2, 0, 3), torch.ones(4, 0, 1), torch.ones(4)), torch.ones(2, 4, 3)
(0.25 % tensor([3 * 2.0**-149])).double() * 2.0**149, tensor([2**147 % 3], dtype=float)
tensor([-(2**63)]) // -1, tensor([-(2**63)])
tensor([-128], dtype=torch.int8).gcd(tensor([6], dtype=torch.int8)), tensor([2], dtype=torch.int8)
tensor([[False, True]]).argmax(1), tensor([1])
torch.cdist(windows.half(), windows.half()).diagonal(), torch.zeros(4).half()
"""
FUNCTIONS = """
torch.addcmul(x, torch.full((3,), 200, dtype=torch.uint8), x, value=-2)
torch.atan2(tensor([True, False, True]), x)
torch.ldexp(x, tensor([-1, -2, 3]))
torch.polar(-x.abs(), x)
torch.where(x > 0, x * 1j, x)
F.hardsigmoid(x)
F.batch_norm(x[None, None, :, None].permute(0, 2, 1, 4, 3), None, None, training=True)
F.batch_norm(start, None, None, None, x[0], training=True) ** 2
F.layer_norm(start, [3], None, x[0]) ** 2
x[:, :2].scatter(0, tensor([[1, 2]]), x)
torch.block_diag(x[0, :0], x)
x[:, :2].scatter_reduce(0, tensor([[1, 2]]), x, "prod", include_self=False)
(start + 0.01).scatter_reduce(0, tensor([[0, 1, 2]]), x, "amax", include_self=False)
"""


def last(images):
    return images.contiguous(memory_format=torch.channels_last if images.ndim == 4 else torch.channels_last_3d)


def names(**more):
    torch.manual_seed(0)
    tensors = {"images": torch.randn(2, 4, 4, 3), "windows": torch.arange(1.0, 7).unfold(0, 3, 1)}
    return {"torch": torch, "F": F, "tensor": torch.tensor, "inf": math.inf, "last": last, **tensors, **more}


@pytest.mark.parametrize("pair", PAIRS.strip().splitlines())
def test_values(pair):
    assert_close(*eval(pair, names()))


@pytest.mark.parametrize("expression", FUNCTIONS.strip().splitlines())
def test_derivatives(expression):
    def function(x):
        return eval(expression, scope, {"x": x})

    scope = names(start=torch.arange(9.0, dtype=float).view(3, 3).sin())
    x = scope["start"].clone().add_(0.01).requires_grad_()
    assert gradcheck(function, x) and gradgradcheck(function, x)


def test_a_long_norm_keeps_its_digits():
    norm = torch.linalg.vector_norm(torch.full((70_001,), 1.1 + 2.3j, dtype=complex))
    assert norm.item() == pytest.approx(abs(1.1 + 2.3j) * math.sqrt(70_001), 1e-14)


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_a_common_multiple_that_overflows_wraps_as_a_product_does(bits):
    pairs = [(1 - 2 ** (bits - 1), 2), (-(2 ** (bits - 1)), -1), (2 ** (bits - 2) + 1, -3)]
    input, other = torch.tensor(pairs, dtype=getattr(torch, f"int{bits}")).T
    assert [each % 2**bits for each in input.lcm(other).tolist()] == [math.lcm(*pair) % 2**bits for pair in pairs]
