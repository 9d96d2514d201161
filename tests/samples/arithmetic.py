"""Arithmetic, comparison, rounding and elementary functions."""

import math

from tests.table import COMPLEXES, FLOATS, INTEGERS, Bad, Case, T, mask, row, values

SHAPES = [T(3, 5), T(), T(0, 2), T(19, 31)]
PAIRS = [
    Case(T(3, 5), T(3, 5)),
    Case(T(4, 1, 3), T(50, 1)),
    Case(T(3, 130), T()),
    Case(T(2, 3), T(3, dtype="int16", low=1)),
    Case(T(0, 3), T(3)),
    Bad(T(2, 3), T(4)),
]
WITH_NUMBERS = [*PAIRS, Case(T(3, 5), 2), Case(T(3, 5), 1.5)]
SPECIAL = values([0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 200.0, -200.0, math.inf, -math.inf, math.nan])
SPECIAL_PAIRS = Case(values([[each] for each in SPECIAL.make(None)]), SPECIAL)
DIVISIONS = [
    Case(T(3, 5, low=-9, high=9), T(5, low=1, high=4)),
    Case(T(7, low=1), T(7, low=-4, high=-1)),
    Case(T(4), 2),
]

row("add sub", *WITH_NUMBERS, Case(T(3), T(3), alpha=2), Case(T(3), 2j), Case(2, 3), Bad(T(3), "a"))
row("add", Case(T(3), T(3), alpha=0.5), Bad(T(3, dtype="int64"), 1, alpha=0.5))
row("sub", Case(T(3), 1), Bad(mask(3), mask(3)))
row("rsub", Case(T(3), 2), Case(T(3), 2, alpha=3))
row("mul", *WITH_NUMBERS, Case(T(3), True))
row("div true_divide", *DIVISIONS, Case(T(2, 3), T(3, dtype="int16", low=1)), Bad(T(2), T(3)))
row(
    "div",
    *(Case(*case.arguments, rounding_mode=mode) for case in DIVISIONS[:2] for mode in ("floor", "trunc")),
    Bad(T(2), 2, rounding_mode="up"),
    dtypes=(*INTEGERS, "float32", "float64"),
    covers=("Tensor.div_",),
)
row("fmod remainder", *DIVISIONS, Bad(T(2, dtype="int64"), 0))
row("floor_divide", *DIVISIONS, dtypes=(*INTEGERS, "float32", "float64"), gradients=0)
row(
    "pow",
    *(Case(T(3, 5, low=1), exponent) for exponent in (0, 1, 2, 3, 4, 5, 0.5, -0.5, -1, -2, 1.7)),
    Case(T(3, 5, low=1), T(5, low=0)),
    Case(2, T(5, low=0)),
    Case(
        values([0, 0, 2]),
        values([0, 2, 0]),
    ),
    Bad(T(2, dtype="int64"), -1),
    Bad(2, 3),
    dtypes=(*INTEGERS, *FLOATS),
    gradients=1,
    slack=2,
)
row("pow", Case(T(5, low=0.5), T(5)), Case(T(5), 3), Case(1.5, T(5)), dtypes=("float64", *COMPLEXES), slack=4)
row(
    "Tensor.__radd__ Tensor.__rsub__ Tensor.__rmul__ Tensor.__rtruediv__ Tensor.__rpow__",
    Case(T(3, low=1), 2),
    Case(T(3, low=1), 2.5),
)
row("Tensor.__rmod__ Tensor.__rfloordiv__", Case(T(3, low=1), 7), gradients=0)
row("neg abs sign sgn square", *SHAPES, covers=("Tensor.square_",))
row("positive angle", *SHAPES)
row("conj_physical", *SHAPES, covers=("conj_physical_",))
row("conj resolve_conj resolve_neg real", *SHAPES)
row("_conj", *SHAPES, dtypes=COMPLEXES)
row("_neg_view", *SHAPES, dtypes=INTEGERS + FLOATS + COMPLEXES)
row("floor ceil trunc round frac", *SHAPES, values([0.5, 1.5, 2.5, -0.5, -1.5]))
row("round", Case(T(9), decimals=2), Case(T(9, low=-900, high=900), decimals=-2), dtypes=("float32", "float64"))
row("addcmul addcdiv", Case(T(3, 4), T(4), T(3, 1, low=1)), Case(T(4), T(4), T(4, low=1), value=2))
row("lerp", Case(T(3, 4), T(4), 0.3), Case(T(4), T(4), T(4, low=0, high=1)))
row("copysign", *WITH_NUMBERS)
row("maximum minimum fmax fmin", *PAIRS, Case(values([1, 2]), values([1, 3])))
row(
    "clamp",
    Case(T(3, 5), 1, 2),
    Case(T(3, 5), min=1),
    Case(T(3, 5), max=0.5),
    Case(T(3, 5), T(5), T(3, 1)),
    Case(T(5), max=T(5)),
    Bad(T(3)),
)
row("clamp_min clamp_max", Case(T(3, 5), 1), Case(T(3, 5), T(5)))

row("eq ne lt le gt ge", *WITH_NUMBERS, Case(values([0.1, 0.5]), 0.1), SPECIAL_PAIRS)
row(
    "isnan isinf isfinite isposinf isneginf signbit isreal logical_not",
    *SHAPES,
    Case(values(SPECIAL.make(None), "float32")),
)
row("logical_and logical_or logical_xor", *PAIRS)
row("bitwise_not Tensor.__invert__", *SHAPES)
row("bitwise_and bitwise_or bitwise_xor", *PAIRS[:3], Case(T(5), 3), Bad(T(2), T(2)), Bad(1, 2))
row(
    "bitwise_left_shift bitwise_right_shift",
    Case(T(40, low=-99, high=99), T(40, low=0, high=7)),
    Case(T(5), 2),
    Case(T(5), 70),
)
row("where", Case(mask(3, 5), T(5), T(3, 1)), Case(mask(4), T(4), 2.5), Case(mask(4), 1, 0), Bad(T(3), T(3), T(3)))
row("where", Case(mask(3, 4)), meta=False)
row("Tensor.where", Case(T(3, 5), mask(5), T(5)))
CLOSE = [
    Case(T(5), T(5), 0.5, 1),
    Case(SPECIAL, SPECIAL),
    Case(SPECIAL, SPECIAL, equal_nan=True),
    Bad(T(2), T(2, dtype="float64")),
]
row("isclose allclose", *CLOSE, dtypes=("float32", "float64", *COMPLEXES))
row("equal is_same_size", Case(T(3), T(3)), Case(values([1, 2]), values([1, 2])), Case(T(2), T(3)))
row("result_type", Case(T(3), 1.5), Case(T(3), T(dtype="float64")), Case(T(), 1j), Case(T(2), T(2, dtype="int16")))

row("exp exp2 expm1 sin cos atan sinh cosh tanh asinh erf erfc sigmoid relu deg2rad rad2deg", *SHAPES, slack=2)
row("tan asin acos atanh", T(3, 5, low=-0.9, high=0.9), T(0), slack=2)
row("log log2 log10 log1p sqrt rsqrt reciprocal acosh", T(3, 5, low=1.1, high=9), T(low=2))
row("atan2 hypot", *PAIRS[:3], Bad(T(2), T(3)))
row(
    "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan asin acos atan sinh cosh tanh asinh acosh "
    "atanh erf erfc sigmoid relu abs sign floor ceil round trunc frac angle",
    SPECIAL,
    dtypes=FLOATS,
    gradients=0,
)
row(
    "add mul div pow atan2 hypot fmod remainder floor_divide maximum minimum fmax fmin copysign",
    SPECIAL_PAIRS,
    dtypes=("float32", "float64"),
    gradients=0,
)
