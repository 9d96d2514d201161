"""Sorting, searching, order statistics, sets and histograms."""

import math

import numpy as np

from tests.table import Bad, Case, T, index, row, values


def distinct(*shape):
    """Elements with no ties in any dtype that has enough of them, since PyTorch breaks ties in no fixed way."""
    return T(*shape, make=lambda data: np.random.default_rng(1).permutation(data.size).reshape(shape))


def rising(*shape):
    return T(*shape, make=lambda data: np.sort(data.real))


NUMBERS = ("uint8", "int8", "int64", "float16", "bfloat16", "float32", "float64")
WIDE = ("int32", "int64", "float32", "float64")
CUBE = distinct(3, 4, 5)
TIES = values([[1, 3, 3, 0, 1, 3], [2, 0, 2, 0, 5, 7]])
WITH_NAN = values([[1, math.nan, 3, -math.inf, math.nan], [5, 2, 4, math.inf, 0]], "float32")
SOME_NAN = T(4, 9, make=lambda data: np.where(data.real > 2, math.nan, data), dtype="float64")
ALONG = [CUBE, Case(CUBE, 0), Case(CUBE, 1, True), Case(distinct(2, 60), -1), T(), Case(T(0, 3), 1), Bad(CUBE, 3)]

row(
    "sort argsort",
    *(Case(each, stable=True) for each in (T(3, 5), T(2, 50), T(700), T(), T(2, 0), WITH_NAN)),
    *(Case(each, stable=True, dim=0, descending=True) for each in (T(40, 3), T(700), WITH_NAN)),
    Bad(CUBE, 3),
    Bad(T(3, dtype="complex64")),
)
row("msort", CUBE, T(), T(0, 2), dtypes=NUMBERS)
row("topk", Case(CUBE, 2), Case(CUBE, 3, 0, False), Case(CUBE, 0), Case(T(), 1), Bad(CUBE, 6), dtypes=NUMBERS)
row("topk", *(Case(distinct(2, 900), k, 1, largest) for k in (1, 30, 200) for largest in (True, False)), dtypes=WIDE)
row(
    "searchsorted",
    Case(rising(20), T(3, 7)),
    Case(rising(2, 9), T(2, 19), right=True),
    Case(rising(6), 1, side="right", out_int32=True),
    Case(T(0), T(3)),
    Case(values([1, 2], "uint8"), 300),
    Case(rising(5), WITH_NAN),
    Case(values([2, 0, 1]), T(9), sorter=values([1, 2, 0], "int64")),
    Bad(rising(2, 3), T(3, 3)),
    Bad(rising(3), T(3), side="left", right=True),
)
row("bucketize", Case(T(3, 7), rising(5)), Case(TIES, rising(5), right=True), Case(2, rising(5)), Bad(T(2), T(2, 2)))

row("median nanmedian", *ALONG, TIES, Case(TIES, 1), T(900), T(0, dtype="float32"), Bad(T(0, 2), 0))
row("median nanmedian", WITH_NAN, Case(WITH_NAN, 1), SOME_NAN, Case(SOME_NAN, 1), dtypes=("float64",))
row(
    "kthvalue",
    Case(CUBE, 1),
    Case(CUBE, 3, 1, True),
    Case(distinct(100), 37),
    Case(T(), 1),
    Case(WITH_NAN, 3),
    Bad(CUBE, 6),
    Bad(CUBE, 0),
    Bad(T(0), 1),
    dtypes=NUMBERS,
)
row("mode", *ALONG, TIES, Case(TIES, 0, True), Bad(T(0)), dtypes=NUMBERS)
FRACTIONS = values([0, 0.3, 0.5, 1])
row(
    "quantile nanquantile",
    Case(CUBE, 0.3),
    Case(CUBE, FRACTIONS, 1),
    Case(CUBE, FRACTIONS, keepdim=True),
    Case(T(300), T(40, low=0, high=1)),
    Case(T(), 0.5, 0),
    Case(SOME_NAN, 0.4, 1, True),
    *(Case(T(2, 6), FRACTIONS, -1, interpolation=how) for how in ("lower", "higher", "midpoint", "nearest")),
    Bad(CUBE, 1.5),
    Bad(T(0), 0.5),
    Bad(CUBE, T(2, 2, low=0, high=1)),
    Bad(CUBE, 0.5, interpolation="cubic"),
    Bad(T(3, dtype="int64"), 0.5),
    dtypes=("float32", "float64"),
)

BITS = T(40, 3, make=lambda data: data.real > 0)
LATE_DIFFERENCES = T(9, 70, make=lambda data: (data.real > 0) * (np.arange(70) > 67))
row(
    "unique unique_consecutive",
    *(Case(each, return_inverse=True, return_counts=True) for each in (TIES, T(), T(0, 2))),
    *(Case(each, return_inverse=True, return_counts=True, dim=0) for each in (BITS, LATE_DIFFERENCES, T(9), T(0, 2))),
    T(300),
    Case(WITH_NAN, return_counts=True),
    Case(T(2, 9, 2, make=lambda data: data.real > 0), dim=-2, return_inverse=True),
    Bad(T(0, 2), dim=1),
    Bad(T(), dim=0),
    meta=False,
)
row(
    "isin",
    Case(TIES, values([3, 9, 0])),
    Case(index(50, below=99), index(4, 9, below=99), invert=True),
    Case(TIES, 3),
    Case(3, TIES),
    Case(TIES, T(0)),
    Case(WITH_NAN, WITH_NAN),
    Bad(1, 1),
)
row(
    "bincount",
    T(40, low=0, high=9),
    Case(index(40, below=9), T(40), 12),
    Case(index(0, below=1), minlength=2),
    Bad(T(3)),
    Bad(index(3, low=-2, below=-1)),
    Bad(index(3, below=2), T(2)),
    dtypes=NUMBERS,
    meta=False,
)
FLOAT = ("float32", "float64")
row(
    "histc",
    T(500),
    Case(T(9, 9), 7, -1, 2),
    Case(TIES, 7),
    Case(values([1, 1]), 4),
    Case(T(0), 2),
    Case(WITH_NAN, 3, 0, 5),
    Bad(WITH_NAN),
    Bad(T(3), 0),
    Bad(T(3), 2, 3, 1),
    dtypes=FLOAT,
)
row(
    "histogram",
    Case(T(500), 9),
    Case(TIES, 7),
    Case(T(9, 9), 5, range=(-1, 2), weight=T(9, 9, low=0), density=True),
    Case(TIES, values([0, 1, 3, 5])),
    Case(values([1, 1]), 2),
    Case(T(0), 2),
    Case(WITH_NAN, 3, range=(0, 5)),
    Bad(T(3), 0),
    Bad(T(3), 2, weight=T(2)),
    Bad(T(3), rising(3), range=(0, 1)),
    dtypes=FLOAT,
)
row(
    "histogramdd",
    Case(T(90, 2), 3),
    Case(T(9, 9, 3), [2, 3, 4], range=[-1, 1, -2, 2, 0, 3], weight=T(9, 9, low=0), density=True),
    Case(T(50, 2), [rising(4), rising(6)]),
    Bad(T(3), 2),
    Bad(T(3, 2), [2]),
    dtypes=FLOAT,
)
