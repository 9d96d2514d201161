"""Norms, deviations and distances are right wherever the true result fits the dtype, and so are their gradients."""

import math

import pytest

import rushlight as torch
from rushlight.nn import functional as F
from tests.wide_ranges import (
    ANY_NUMBERS,
    CHECKS,
    COMPLEX_NUMBERS,
    DIRECT,
    FLOATS,
    PRODUCT,
    REAL_NUMBERS,
    WINDOWED,
    check_every_scale,
    close,
)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ANY_NUMBERS | REAL_NUMBERS)
def test_rows_of_every_scale(name, dtype):
    check_every_scale(name, dtype)
    check_every_scale(name, dtype, create_graph=True)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
@pytest.mark.parametrize("name", ANY_NUMBERS | COMPLEX_NUMBERS)
def test_complex_rows_of_every_scale(name, dtype):
    check_every_scale(name, dtype)


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
@pytest.mark.parametrize("name", WINDOWED)
def test_windows_of_every_scale(name, dtype):
    check_every_scale(name, dtype)


@pytest.mark.parametrize("name", ANY_NUMBERS | REAL_NUMBERS | WINDOWED)
def test_every_scale_under_transforms(name):
    check_every_scale(name, torch.float32, transform=torch.compile)
    check_every_scale(name, torch.float32, transform=lambda function: lambda x: torch.vmap(function)(x[None])[0])


@pytest.mark.parametrize("name", ANY_NUMBERS | REAL_NUMBERS)
def test_shapes_on_meta(name):
    function = (ANY_NUMBERS | REAL_NUMBERS)[name][1]
    x = torch.empty(3, 24, device="meta", requires_grad=True)
    result = function(x)
    assert result.shape == function(torch.rand(3, 24)).shape
    assert torch.autograd.grad(result.sum(), x)[0].shape == x.shape


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_edges(check):
    check("cpu")


@pytest.mark.parametrize("size", [1e18, 1e-24, 3e38, 1e-42])
@pytest.mark.parametrize("shape", [(1000,), (300_000,), (1000, 70), (3, 2, 50_000)])
def test_long_lines(size, shape):
    size = torch.tensor(size).item()
    x = torch.tensor([size, -size]).repeat(math.prod(shape) // 2).view(shape)
    close(x.std(correction=0), size)
    close(x.abs().mean(0), size)
    close(F.normalize(x.flatten(), dim=0, eps=0).abs(), x.numel() ** -0.5)
    close(F.layer_norm(x, shape, eps=0).abs(), 1)


def test_rows_keep_their_bits_beside_extreme_ones():
    x = torch.randn(4, 100, generator=torch.Generator().manual_seed(0))
    beside = torch.cat([x, torch.full((1, 100), 3e38), torch.full((1, 100), 1e-40)])
    assert torch.equal(beside.mean(1)[:4], x.mean(1))
    assert torch.equal(F.layer_norm(beside, [100])[:4], F.layer_norm(x, [100]))


@pytest.mark.parametrize("size", [1e30, 1e-30])
def test_qr_of_columns_whose_squares_leave_the_range(size):
    q, r = torch.linalg.qr(torch.tensor([[3.0], [4.0]]) * size)
    close(torch.cat([q, r]).abs().flatten(), [0.6, 0.8, 5 * size])


@pytest.mark.parametrize(("p", "mode"), [(2, PRODUCT), *((p, DIRECT) for p in (2, 1, 1.5, 3, math.inf))])
def test_higher_derivatives_of_distances(p, mode):
    draws = torch.Generator().manual_seed(0)
    a, b = (torch.randn(shape, dtype=torch.float64, generator=draws).requires_grad_() for shape in [(2, 3, 2), (4, 2)])

    def distances(a, b):
        return torch.cdist(a, b, p, mode), F.pdist(b, p)

    assert torch.autograd.gradgradcheck(distances, (a, b))
    torch.testing.assert_close(
        torch.func.jacrev(distances, (0, 1))(a, b), torch.autograd.functional.jacobian(distances, (a, b))
    )


@pytest.mark.parametrize("p", [1, 2])
def test_a_recorded_gradient_of_distances_saves_no_differences(p):
    a, sizes = torch.rand(40, 50, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: (sizes.append(saved.numel()), saved)[1], lambda x: x):
        torch.autograd.grad(torch.cdist(a, a + 1, p).sum(), a, create_graph=True)
    assert max(sizes) == a.numel()


def test_a_sum_within_one_operand_of_einsum_may_leave_float16():
    ones, small = torch.ones(256, 512).half(), torch.full((1,), 2.0**-10).half()
    result = torch.einsum("ij,k->k", ones, small)
    assert (result.dtype, result.tolist()) == (torch.float16, [128])


def test_the_gradient_of_the_pseudoinverse_of_a_huge_matrix():
    matrix = (torch.eye(2) * 1e17).requires_grad_()
    torch.linalg.pinv(matrix).sum().backward()
    assert matrix.grad.flatten().tolist() == pytest.approx([-1e-34] * 4, rel=1e-5, abs=0)
