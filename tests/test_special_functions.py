"""Holds the special functions against mpmath, where PyTorch is too coarse to judge by or the range is wide."""

import math
import pickle

import mpmath as mp
import numpy as np
import pytest

import rushlight as torch
from rushlight import special
from rushlight._ops.functional import activation
from rushlight.nn import functional as F


def spread(low, high, count=40):
    return np.geomspace(low, high, count).tolist()


def both_signs(low, high):
    return [*spread(low, high), *spread(-low, -high)]


def normal_quantile(p):
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(p)) + 1)


# The name, the exact function, the arguments, and the size below which the error is absolute.
CURVES = [
    ("digamma", mp.digamma, [*spread(1e-20, 1e20), *spread(0.1, 30), -0.3, -7.6, -1000.25], 1),
    ("erfinv", mp.erfinv, [*both_signs(1e-30, 0.5), *(1 - each for each in spread(1e-7, 0.5))], 0),
    ("ndtri", normal_quantile, [*spread(1e-300, 1e-30), *spread(1e-30, 0.49)], 0),
    ("erfcx", lambda x: mp.erfc(x) * mp.exp(x * x), [*both_signs(1e-3, 3), *spread(3, 1e6)], 0),
    ("log_ndtr", lambda x: mp.log(mp.ncdf(x)), [*both_signs(1e-3, 3), *spread(-3, -1e6)], 0),
    ("i0", lambda x: mp.besseli(0, x), [*both_signs(1e-3, 91), 713], 0),
    ("i1", lambda x: mp.besseli(1, x), both_signs(1e-3, 91), 0),
    ("i0e", lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [*both_signs(0.01, 1e6), 7.99, 8], 0),
    ("i1e", lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [*both_signs(0.01, 1e6), 7.99, 8], 0),
    ("scaled_modified_bessel_k0", lambda x: mp.besselk(0, x) * mp.exp(x), [*spread(1e-4, 1e6, 25), 1.99, 2], 0),
    ("scaled_modified_bessel_k1", lambda x: mp.besselk(1, x) * mp.exp(x), [*spread(1e-4, 1e6, 25), 1.99, 2], 0),
    ("bessel_j0", lambda x: mp.besselj(0, x), both_signs(0.01, 1e3), 0.1),
    ("bessel_j1", lambda x: mp.besselj(1, x), both_signs(0.01, 1e3), 0.1),
    ("bessel_y0", lambda x: mp.bessely(0, x), spread(0.01, 1e3, 20), 0.1),
    ("bessel_y1", lambda x: mp.bessely(1, x), spread(0.01, 1e3, 20), 0.1),
    ("airy_ai", mp.airyai, spread(0.01, 10), 0),
    ("airy_ai", mp.airyai, spread(-0.01, -15), 1),
]


def assert_near(got, exact, arguments, tolerance, floor=0):
    with mp.workdps(30):
        want = [float(exact(*map(mp.mpf, each))) for each in zip(*(a.tolist() for a in arguments), strict=True)]
    want = torch.tensor(want, dtype=got.dtype)
    np.testing.assert_allclose(got.tolist(), want.tolist(), tolerance, tolerance * floor, equal_nan=False)


def doubles(pairs):
    return torch.tensor(pairs, dtype=torch.float64).unbind(1)


@pytest.mark.parametrize(("name", "exact", "points", "floor"), CURVES, ids=[curve[0] for curve in CURVES])
def test_accuracy(name, exact, points, floor):
    for dtype, tolerance in (torch.float64, 1e-14), (torch.float32, 2e-6):
        x = torch.tensor(points, dtype=dtype)
        x = x[x != 0]
        assert_near(getattr(special, name)(x), exact, [x], tolerance, floor)


@pytest.mark.parametrize("n", [1, 2, 5])
def test_polygamma(n):
    x = torch.tensor([*spread(1e-3, 1e5), -0.3, -7.6, -100.25], dtype=torch.float64)
    assert_near(torch.polygamma(n, x), lambda x: mp.polygamma(n, x), [x], 1e-14)


def test_zeta():
    s, q = doubles([(s, q) for s in (1.001, 1.5, 2, 7.5, 19) for q in (0.01, 0.5, 1, 2)] + [(3, -2.3), (300, 1.5)])
    assert_near(special.zeta(s, q), mp.zeta, [s, q], 1e-14)
    s, q = doubles([(n + 1, q) for n in (1, 4, 40) for q in (9, 45, 1e5)])
    assert_near(special.zeta(s, q), lambda s, q: abs(mp.polygamma(int(s) - 1, q)) / mp.gamma(s), [s, q], 1e-14)


def test_incomplete_gamma_in_both_tails():
    near = [(a, a + z * math.sqrt(a)) for a in (30, 1999, 2001, 2e4) for z in (-5, -0.5, 0, 0.5, 9)]
    a, x = doubles([(a, x) for a in (1e-9, 0.3, 1, 2.5, 9.9, 10, 60) for x in (1e-3, 0.5, 2, 3.1, 12.5, 90)] + near)
    assert_near(torch.igamma(a, x), lambda a, x: mp.gammainc(a, 0, x, regularized=True), [a, x], 5e-13)
    assert_near(torch.igammac(a, x), lambda a, x: mp.gammainc(a, x, regularized=True), [a, x], 5e-13)


def test_huge_arguments_take_no_long_loops():
    huge = torch.tensor(1e18, dtype=torch.float64)
    assert torch.igamma(huge, huge).item() == pytest.approx(0.5)
    assert special.zeta(huge, 1).item() == 1
    assert special.zeta(2, 0.5 - huge / 1e6).item() == pytest.approx(math.pi**2)
    assert special.chebyshev_polynomial_t(-1, huge).item() == 1
    assert not special.hermite_polynomial_h(0.5, huge).isfinite()


def test_chebyshev_polynomials_of_high_degree():
    x, n = doubles([(x, n) for x in (-1.5, -1, -0.9, 0.2, 1, 1.01) for n in (24, 25, 60)])
    u = mp.chebyu
    for kind, exact in {
        "t": lambda x, n: mp.chebyt(n, x),
        "u": lambda x, n: u(n, x),
        "v": lambda x, n: u(n, x) - u(n - 1, x),
        "w": lambda x, n: u(n, x) + u(n - 1, x),
    }.items():
        assert_near(getattr(special, f"chebyshev_polynomial_{kind}")(x, n), exact, [x, n], 1e-13, 1)


def slopes(function, points, order=1):
    result = function(x := torch.tensor(points, dtype=torch.float64, requires_grad=True))
    for _ in range(order):
        (result,) = torch.autograd.grad(result.sum(), x, create_graph=True)
    return result.tolist()


def test_derivatives_that_pytorch_rounds_or_loses():
    for order in 1, 2, 3:
        assert slopes(torch.lgamma, [0.7], order) == pytest.approx([float(mp.polygamma(order - 1, 0.7))], rel=1e-14)
    assert slopes(F.hardsigmoid, [-3, -1, 2.5, 3]) == [0, 1 / 6, 1 / 6, 0]
    assert slopes(torch.sinc, [0], 2) == [-(math.pi**2) / 3]
    assert slopes(lambda x: x.ldexp(torch.tensor(-2)), [1]) == [0.25]
    assert slopes(special.log_ndtr, [-1e9, 50]) == pytest.approx([1e9, 0])


def test_activations_keep_their_slope_in_both_tails():
    for function, slope in (
        (F.elu, math.exp(-50)),
        (lambda x: F.celu(x, 0.5), math.exp(-100)),
        (F.softplus, math.exp(-50)),
    ):
        assert slopes(function, [-50, 3000]) == pytest.approx([slope, 1], rel=1e-14, abs=0)
        assert slopes(function, [3000], 2) == [0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_nextafter_steps_once_in_short_floats(dtype):
    limits = torch.finfo(dtype)
    least = limits.tiny * limits.eps
    start = torch.tensor([0, 0, 1, -1, least, limits.max, math.inf, 2], dtype=dtype)
    goal = torch.tensor([1, -1, 2, 0, -1, math.inf, 0, 2], dtype=dtype)
    expected = [least, -least, 1 + limits.eps, limits.eps / 2 - 1, 0, math.inf, limits.max, 2]
    assert start.nextafter(goal).tolist() == expected


def test_functions_can_be_pickled():
    activations = [getattr(F, name) for name in activation.__all__]
    for function in *activations, *(getattr(special, name) for name in special.__all__):
        assert pickle.loads(pickle.dumps(function)) is function
