"""Functions whose squares may leave the range, and a check of them that needs no wider dtype.

Each is homogeneous: with a row times `2 ** k`, its result is times `2 ** (k * degree)`. So float64 on small whole
numbers gives the right value at any scale.
"""

import math

import numpy as np

import rushlight as torch
from rushlight.linalg import matrix_norm, vector_norm
from rushlight.nn import functional as F
from rushlight.nn.utils import clip_grad_norm_, clip_grads_with_norm_, get_total_norm

FLOATS = torch.float16, torch.bfloat16, torch.float32, torch.float64
TOLERANCES = {torch.float16: 2e-3, torch.bfloat16: 1.6e-2, torch.float32: 2e-5, torch.float64: 1e-12}
DIRECT, PRODUCT = "donot_use_mm_for_euclid_dist", "use_mm_for_euclid_dist"
WEIGHT_NORM = torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(1, 1)).parametrizations.weight[0]


def _points(x):
    return x.unflatten(1, (6, 4))


def _weight_normed(x):
    return WEIGHT_NORM(x.new_ones(len(x), 1), x)


def _shown(x):
    return torch.arange(24, device=x.device) % 5 != 0


def _channels_last(x):
    return x.mT.reshape(2, 3, 4, -1).permute(0, 3, 1, 2)


def _batch_norm(x):
    return torch.batch_norm(x, None, None, None, None, True, 0.1, 0.0, False)


# Each takes rows of 24 numbers, and gives one or more results for each row.
ANY_NUMBERS = {
    **{f"norm {p}": (1, lambda x, p=p: vector_norm(x, p, 1)) for p in (2, 1, 3, 0.8, 40, -1, -2, math.inf)},
    "norm of columns": (1, lambda x: x.mT.contiguous().norm(dim=0)),
    "norm of all": (1, lambda x: torch.stack([row.norm() for row in x])),
    "matrix_norm": (1, lambda x: matrix_norm(_points(x))),
    "dist": (1, lambda x: torch.stack([row[:12].dist(row[12:]) for row in x])),
    "pairwise_distance": (1, lambda x: F.pairwise_distance(x[:, :12], x[:, 12:], eps=0)),
    **{f"normalize {p}": (0, lambda x, p=p: F.normalize(x, p, eps=0)) for p in (2, 1, 3, math.inf)},
    "normalize columns": (0, lambda x: F.normalize(x.mT.contiguous(), dim=0, eps=0).mT),
    "mean": (1, lambda x: x.mean(1)),
    "std": (1, lambda x: x.std(1)),
    "std of columns": (1, lambda x: x.mT.contiguous().std(0, correction=0)),
    "std_mean": (1, lambda x: torch.stack(torch.std_mean(x, 1), 1)),
    "var": (2, lambda x: x.var(1)),
    "masked std": (1, lambda x: torch.masked.std(x, 1, mask=_shown(x))),
    "masked mean": (1, lambda x: torch.masked.mean(x, 1, mask=_shown(x))),
    "rms_norm": (0, lambda x: F.rms_norm(x, [24], eps=0)),
    "corrcoef": (0, lambda x: torch.stack([row.view(2, 12).corrcoef()[0, 1] for row in x])),
}
REAL_NUMBERS = {
    "cosine_similarity": (0, lambda x: F.cosine_similarity(x[:, :12], x[:, 12:], eps=0)),
    "weight_norm": (0, _weight_normed),
    "cdist by product": (1, lambda x: torch.cdist(_points(x)[:, :2], _points(x)[:, 2:], compute_mode=PRODUCT)),
    **{
        f"cdist {p}": (1, lambda x, p=p: torch.cdist(_points(x)[:, :2], _points(x)[:, 2:], p, DIRECT))
        for p in (2, 3, 40)
    },
    "pdist": (1, lambda x: torch.stack([F.pdist(each) for each in _points(x)])),
    "hypot": (1, lambda x: x[:, :12].hypot(x[:, 12:])),
    "atan2": (0, lambda x: x[:, :12].atan2(x[:, 12:])),
    "layer_norm": (0, lambda x: F.layer_norm(x, [24], eps=0)),
    "group_norm": (0, lambda x: F.group_norm(_points(x), 2, eps=0)),
    "instance_norm": (0, lambda x: F.instance_norm(x.unflatten(1, (2, 12)), eps=0)),
    "batch_norm": (0, lambda x: _batch_norm(x[None])[0]),
    "batch_norm of columns": (0, lambda x: _batch_norm(x.mT).mT),
    "batch_norm with channels last": (0, lambda x: _batch_norm(_channels_last(x)).transpose(0, 1)),
}
COMPLEX_NUMBERS = {"abs": (1, torch.abs), "sgn": (0, torch.sgn), "angle": (0, torch.angle)}
# These have more room only on the CPU, and not in float64.
WINDOWED = {
    "lp_pool1d": (1, lambda x: F.lp_pool1d(x[:, None], 2, 3)),
    "local_response_norm": (0, lambda x: F.local_response_norm(_points(x), 3, 1, 0.5, 0)),
}
FUNCTIONS = ANY_NUMBERS | REAL_NUMBERS | COMPLEX_NUMBERS | WINDOWED


def exponents(dtype):
    """From the smallest subnormal number to where whole numbers below 32 just fit, through the edges of squares."""
    limits = torch.finfo(dtype)
    low, high = round(math.log2(limits.tiny)), round(math.log2(limits.max))
    least = low + round(math.log2(limits.eps))
    return np.array(
        [least, low - 3, low, low * 2 // 3, low // 2 - 4, 0, high // 2 - 4, high * 2 // 3, high - 9, high - 5]
    )


def _parts(tensor):
    tensor = tensor.detach().cpu()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).double().reshape(len(tensor), -1).numpy()


def _value_and_gradient(function, x, create_graph=False):
    result = function(x.requires_grad_())
    seed = (torch.arange(result.numel()) % 7 - 2.0).view(result.shape) / 4
    return result, torch.autograd.grad(result, x, seed.to(result), create_graph=create_graph)[0]


def _assert_scaled(what, actual, ordinary, powers, dtype):
    """Rows whose true values do not all fit are left out, and at least half of the rows must remain."""
    limits, actual, ordinary = torch.finfo(dtype), _parts(actual), _parts(ordinary)
    with np.errstate(over="ignore"):
        expected = np.ldexp(ordinary, powers[:, None])
    peaks = np.abs(expected).max(1)
    rows = np.flatnonzero(peaks < limits.max / 2)
    assert len(rows) >= len(powers) / 2
    for row in rows:
        slack = TOLERANCES[dtype] * peaks[row] + 2 * limits.tiny * limits.eps
        np.testing.assert_allclose(actual[row], expected[row], 0, slack, err_msg=f"{what}, row {row}")


def check_every_scale(name, dtype, device="cpu", create_graph=False, transform=lambda function: function):
    degree, function = FUNCTIONS[name]
    real = dtype.to_real()
    powers, draws = exponents(real), np.random.default_rng(0)
    shape = len(powers), 24, 2
    whole = draws.integers(1, 32, shape) * draws.choice([-1, 1, 1], shape)
    if "dist" in name:
        whole = np.abs(whole)  # So that the differences fit.

    def tensor(parts):
        parts = torch.tensor(parts, dtype=torch.float64)
        return torch.view_as_complex(parts) if dtype.is_complex else parts[..., 0].clone()

    ordinary = _value_and_gradient(function, tensor(whole))
    x = tensor(np.ldexp(whole.astype(float), powers[:, None, None])).to(dtype).to(device)
    result, gradient = _value_and_gradient(transform(function), x, create_graph)
    assert result.dtype.to_real() is real
    _assert_scaled("value", result, ordinary[0], powers * degree, real)
    _assert_scaled("gradient", gradient, ordinary[1], powers * (degree - 1), real)


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual.detach().cpu().double().numpy(), expected, rtol=tolerance, atol=0)


def _gradient(function, x):
    return torch.autograd.grad(function(x.requires_grad_()).sum(), x)[0]


def _extremes():
    """Each dtype, its tolerance, and a size such that four times it fits but five times it does not."""
    return [(dtype, TOLERANCES[dtype], 0.875 * 2.0 ** (math.frexp(torch.finfo(dtype).max)[1] - 2)) for dtype in FLOATS]


def norm_of_three_and_four(device):
    x = torch.tensor([3e20, 4e20], device=device)
    close(torch.linalg.norm(x), 5e20)
    close(torch._foreach_norm([x, x * 1e-20 * 1e-30])[1], 5e-30)
    close(_gradient(torch.linalg.norm, x), [0.6, 0.8])


def quotients_by_a_norm_that_overflows(device):
    for dtype, tolerance, size in _extremes():
        x = torch.tensor([[3 * size, 4 * size]], dtype=dtype, device=device)
        assert x.norm().item() == math.inf
        close(F.normalize(x), [[0.6, 0.8]], tolerance)
        close(x.renorm(2, 0, 1e-2), [[0.006, 0.008]], tolerance)
        close(F.embedding(torch.tensor([0], device=device), x.clone(), max_norm=2), [[1.2, 1.6]], tolerance)
        close(F.cosine_similarity(x, x.flip(1)), [0.96], tolerance)
        close(F.cosine_embedding_loss(x, x.flip(1), -x.new_ones(1)), 0.96, tolerance)
        close(_gradient(lambda x: torch.cdist(x, 0 * x.detach()), x.clone()), [[0.6, 0.8]], tolerance)
        close(_gradient(torch.norm, x), [[0.6, 0.8]], tolerance)


def clipping_by_a_norm_that_overflows(device):
    for dtype, tolerance, size in _extremes():
        weights = [torch.zeros(2, dtype=dtype, device=device, requires_grad=True) for _ in range(3)]
        for weight, values in zip(weights, ([3 * size, 0], [0, 0], [0, 4 * size]), strict=True):
            weight.grad = weight.new_tensor(values)
        assert clip_grad_norm_(weights, 1e-2).dtype is dtype
        close(torch.cat([weight.grad for weight in weights]), [0.006, 0, 0, 0, 0, 0.008], tolerance)


def total_norms(device):
    for size in 1e30, 1e-30:
        parts = [torch.tensor([each * size], device=device) for each in (3, 4)]
        for order, expected in (2, 5), (1, 7), (3, 91 ** (1 / 3)), (math.inf, 4), (-math.inf, 3):
            close(get_total_norm(parts, order), expected * size)
    weight = torch.zeros(1, dtype=torch.float16, device=device, requires_grad=True)
    weight.grad = weight.new_tensor([60_000])
    clip_grads_with_norm_([weight], 1e-3, weight.grad[0].clone())
    close(weight.grad, [1e-3], 1e-3)


def equal_elements_have_no_spread(device):
    for dtype, size in (torch.float32, 0.1), (torch.float32, 1e30), (torch.float32, 3e38), (torch.float64, 1.1e308):
        x = torch.full((2, 999), size, dtype=dtype, device=device)
        variance, mean = torch.var_mean(x, 1)
        close(torch.stack([variance, x.std(1)]), 0)
        close(mean, size)
        if size > 1:
            close(torch.masked.var(x, 1), 0)
            close(F.layer_norm(x, [999]), 0)
            close(_gradient(lambda x: F.layer_norm(x, [999])[:, 0], x)[:, 0], 1e-5**-0.5 * 998 / 999)


def deviation_whose_gaps_overflow(device):
    x = torch.tensor([3e38, -3e38, -3e38], device=device)
    close(x.std(correction=0), 8**0.5 * 1e38)
    close(F.layer_norm(x, [3]), np.array([2, -1, -1]) / 2**0.5)
    close(_gradient(lambda x: x.std(correction=0), x), np.array([2, -1, -1]) / 18**0.5)


def moments_of_norm_layers(device):
    x = torch.tensor([[3e19, 1e30], [1e19, -1e30]], device=device)
    mean, variance = x.new_zeros(2), x.new_zeros(2)
    close(F.batch_norm(x, mean, variance, training=True, momentum=0.5), [[1, 1], [-1, -1]])
    close(torch.stack([mean[0], variance[0]]), [1e19, 1e38])
    close(torch.native_layer_norm(x.mT, [2], None, None, 1e-5)[2], [[1e-19], [1e-30]])
    close(F.rms_norm(x.new_full((2,), 1e-30), [2], eps=1e-6), 1e-27)


def zeros_infinities_and_nans(device):
    x = torch.tensor([[0, 0], [math.inf, 1], [math.nan, 1e30], [3e30, 4e30], [math.inf, math.nan]], device=device)
    for p, ordinary in (2, 5e30), (1, 7e30), (3, 91 ** (1 / 3) * 1e30), (math.inf, 4e30):
        expected = [0, math.inf, math.nan, ordinary, math.nan]
        close(vector_norm(x, p, 1), expected)
        close(torch.cdist(x, x[:1], p)[:, 0], expected)
    close(x.std(1), [0, math.nan, math.nan, 0.5**0.5 * 1e30, math.nan])
    close(x.mean(1), [0, math.inf, math.nan, 3.5e30, math.nan])
    close(_gradient(lambda x: x.norm() + x.std(), x[0].clone()), 0)
    close(F.normalize(x[:1].half()), 0)


def small_distances_far_from_the_origin(device):
    line = torch.stack([1000 + torch.arange(40.0) / 8, torch.full((40,), 777.7)], 1).to(device)
    close(torch.cdist(line, line)[0], np.arange(40) / 8)
    # Clusters, with a repeated point and outliers. No origin is near them all.
    draws = torch.Generator().manual_seed(0)
    points = torch.randn(2, 140, 33, generator=draws) + torch.randn(4, 33, generator=draws).repeat(35, 1) * 1e4
    points[0, 1], points[0, 0], points[1, 5] = points[0, 2], 1e30, -1e25
    seed = torch.rand(2, 140, 131, generator=draws)
    for create_graph in False, True:
        found = []
        for dtype, mode in (torch.float32, PRODUCT), (torch.float64, DIRECT):
            a, b = (each.to(device, dtype, copy=True).requires_grad_() for each in (points, points[:, :131]))
            table = torch.cdist(a, b, compute_mode=mode)
            found.append((table, *torch.autograd.grad(table, (a, b), seed.to(table), create_graph=create_graph)))
        (table, *gradients), (exact, *exact_gradients) = found
        close(table, exact.detach().cpu().numpy())
        for gradient, expected in zip(gradients, exact_gradients, strict=True):
            assert (gradient - expected).abs().max() < 1e-5 * expected.abs().max()


def many_points_of_every_scale(device):
    whole = torch.randint(0, 16, (2, 6, 60, 50), generator=torch.Generator().manual_seed(0)).float().to(device)
    scales = torch.tensor([2.0**power for power in (-149, -100, -60, 0, 62, 120)], device=device).view(6, 1, 1)
    a, b = (whole * scales).requires_grad_()
    table = torch.cdist(a, b)
    close(table[1:] / scales[1:], torch.cdist(*whole)[1:].cpu().numpy())
    expected = _gradient(lambda x: torch.cdist(*x, compute_mode=DIRECT), whole)
    assert (torch.stack(torch.autograd.grad(table.sum(), (a, b))) - expected).abs().max() < 1e-4


def whole_numbers_keep_exact_distances(device):
    points = torch.randint(0, 10, (200, 40), generator=torch.Generator().manual_seed(0)).float().to(device)
    assert torch.equal(torch.cdist(points, points), torch.cdist(points, points, compute_mode=DIRECT))


CHECKS = (
    norm_of_three_and_four,
    quotients_by_a_norm_that_overflows,
    clipping_by_a_norm_that_overflows,
    total_norms,
    equal_elements_have_no_spread,
    deviation_whose_gaps_overflow,
    moments_of_norm_layers,
    zeros_infinities_and_nans,
    small_distances_far_from_the_origin,
    many_points_of_every_scale,
    whole_numbers_keep_exact_distances,
)
