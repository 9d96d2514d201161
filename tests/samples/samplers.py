"""The less common samplers, which give PyTorch's numbers for the same seed, and fake quantization."""

import math

from tests.table import FLOATS, Bad, Case, T, row, values

GRID, WIDE = T(6, 7), ("float32", "float64")

row("Tensor.cauchy_ Tensor.log_normal_", GRID, T(), Case(GRID, 0.5, 0.25), Bad(GRID, 0, 0), dtypes=FLOATS)
row("Tensor.geometric_", Case(GRID, 0.3), Bad(GRID, 1), Bad(GRID, 0))
row("poisson", T(300, low=0, high=30), T(9, 9, low=0, high=5000), values([0, 3]), Bad(values([-1])), dtypes=FLOATS)
row(
    "binomial",
    Case(T(500, low=0, high=200, make=lambda counts: counts.round()), T(500, low=0, high=1)),
    Case(values([3, 0, 3, 3]), values([0, 0.5, 1, math.nan])),
    Bad(T(2, dtype="int64"), T(2)),
    dtypes=WIDE,
    gradients=0,
)
row("_standard_gamma", T(200, low=0.05, high=4), T(5, 6, low=1, high=900), dtypes=WIDE, gradients=0)
row("_sample_dirichlet", T(9, 4, low=0.05, high=4), values([1e-9] * 3), dtypes=WIDE, gradients=0)
row("_standard_gamma_grad", Case(T(30, low=0.1, high=9), T(30, low=0.1, high=9)), dtypes=("float32",), slack=100)

SCALES = T(6, low=0.05, high=0.5, dtype="float32", grad=False)
row(
    "fake_quantize_per_tensor_affine",
    Case(GRID, 0.1, 3, -10, 20),
    Case(values([0.5, 1.5, math.inf, math.nan]), 1, 1, 0, 255),
    Case(GRID, values(0.25, "float32", grad=False), values(2, "int32"), 0, 7),
    Bad(GRID, 0.1, -1, 0, 255),
    Bad(GRID, 0.1, 0, 3, 2),
    dtypes=("float16", "float32"),
)
row(
    "fake_quantize_per_channel_affine",
    Case(GRID, SCALES, T(6, low=0, high=5, dtype="int32"), 0, 0, 15),
    Case(T(2, 6), SCALES, T(6, low=0, high=5, dtype="float32", grad=False), 1, 0, 15),
    Bad(GRID, SCALES, T(6, low=0, dtype="int32"), 1, 0, 15),
    Bad(GRID, SCALES, T(6, low=0, dtype="int64"), 0, 0, 15),
    dtypes=("float32",),
)
