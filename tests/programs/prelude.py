"""The names that a program may use."""

import math
from functools import cache

import numpy as np

SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = ("uint8", *SIGNED)
WIDE_UNSIGNED = ("uint16", "uint32", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEXES = ("complex64", "complex128")
DTYPES = ("bool", *INTEGERS, *WIDE_UNSIGNED, *FLOATS, *COMPLEXES)
WIDENED = dict.fromkeys(FLOATS, "float64") | dict.fromkeys(COMPLEXES, "complex128")
MOST_ELEMENTS = 1 << 18
STARTS = 10_000
DRAWS = np.random.default_rng(0).integers(1 << 40, size=STARTS + MOST_ELEMENTS)
SPECIAL = (math.nan, math.inf, -math.inf, math.inf, -math.inf, 0.0, -0.0, 1, -1, 0.5, 2.5, 100, -100, 1e4, 1e-4)


def _real_stock(kind, rng, count):
    normal = rng.normal(0, 1.5, count)
    if kind == "special":
        return np.where(rng.random(count) < 0.3, rng.choice(SPECIAL, count), normal)
    if kind == "distinct":  # Any 127 in a row differ, in every dtype.
        return np.resize(rng.permutation(127), count) / 32 - 2
    return {"normal": normal, "ties": np.round(normal * 1.5) / 2, "unit": rng.uniform(0.05, 0.95, count)}[kind]


def _integer_stock(kind, dtype, rng, count):
    if kind == "distinct":
        return np.resize(rng.permutation(127), count)
    limits = np.iinfo(dtype)
    small = rng.integers(*{"ties": (-1, 3), "unit": (1, 4)}.get(kind, (-9, 10)), count)
    small = (small if limits.min else abs(small)).astype(dtype)
    extremes = np.array([limits.min, limits.min + 1, limits.max, limits.max - 1, limits.max // 2 + 1], dtype)
    return np.where(rng.random(count) < 0.3, rng.choice(extremes, count), small) if kind == "special" else small


@cache
def _stock(lib, kind, dtype, is_long):
    """Elements to cut tensors from, which is quicker than drawing them."""
    rng, count = np.random.default_rng(DTYPES.index(dtype)), STARTS + (MOST_ELEMENTS if is_long else STARTS)
    if dtype == "bool":
        elements = rng.random(count) < 0.5
    elif dtype in COMPLEXES:
        kind = "ties" if kind == "special" else kind
        elements = _real_stock(kind, rng, count) + 1j * _real_stock(kind, rng, count)
    else:
        elements = _real_stock(kind, rng, count) if dtype in FLOATS else _integer_stock(kind, dtype, rng, count)
    return lib.from_numpy(elements).to(getattr(lib, dtype))


def _draws(start, shape):
    if math.prod(shape) > MOST_ELEMENTS:
        return np.resize(DRAWS, shape)
    return DRAWS[start : start + math.prod(shape)].reshape(shape)


@cache
def names(lib, is_widened=False, device="cpu"):
    """The globals of a program that runs on `lib`. If `is_widened`, every float has 64 bits."""
    dtypes = {name: getattr(lib, WIDENED.get(name, name) if is_widened else name) for name in DTYPES}

    def data(kind, start, shape, dtype):
        strides = [math.prod(shape[dim + 1 :]) or 1 for dim in range(len(shape))]
        stock = _stock(lib, kind, dtype, math.prod(shape) > STARTS)
        made = stock.as_strided(shape, strides, start).clone().to(device)
        return made.to(dtypes[dtype]) if is_widened else made

    def indices(seed, shape, low, high):
        return lib.from_numpy(np.array(low + _draws(seed, shape) % (high - low))).to(device)

    def unrepeated(seed, shape, high, dim=0):
        """Indices that differ along `dim`."""
        draws = _draws(seed, (*shape[:dim], high, *shape[dim + 1 :]))
        return lib.from_numpy(draws.argsort(dim).take(np.arange(shape[dim]), dim)).to(device)

    def gradients(outputs, inputs, seeds, create_graph=False):
        """Whether a gradient of zeros has a history, or is None, is left open."""
        pairs = [pair for pair in zip(outputs, seeds, strict=True) if pair[0].requires_grad]
        found = [None] * len(inputs)
        if pairs:
            outputs, seeds = zip(*pairs, strict=True)
            found = lib.autograd.grad(outputs, inputs, seeds, True, create_graph, allow_unused=True)
        return [lib.zeros_like(input) if grad is None else grad for input, grad in zip(inputs, found, strict=True)]

    def dominant(matrices):
        """Well-conditioned matrices, whose pivots have no near ties."""
        size = max(matrices.shape[-2:])
        diagonal = lib.arange(2, 2 + matrices.shape[-1]) * lib.eye(*matrices.shape[-2:])
        return matrices / (4 * size + 1) + diagonal.to(matrices)

    def hermitian(matrices):
        return dominant(matrices + matrices.mH)

    helpers = {each.__name__: each for each in (data, indices, unrepeated, gradients, dominant, hermitian)}
    modules = {"torch": lib, "F": lib.nn.functional, "linalg": lib.linalg, "fft": lib.fft, "special": lib.special}
    return {"inf": math.inf, "nan": math.nan, "device": device, **dtypes, **helpers, **modules}
