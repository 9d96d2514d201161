"""The operations that a traced formula consists of. Each device implements them all."""

from __future__ import annotations

from .._base.records import NamedTuple

BOOL, INT, FLOAT, COMPLEX = "bool", "integer", "floating-point", "complex"
INTEGRAL = (BOOL, INT)
INEXACT = (FLOAT, COMPLEX)
ORDERED = (*INTEGRAL, FLOAT)
EVERY = (*ORDERED, COMPLEX)


class Primitive(NamedTuple):
    arity: int
    kinds: tuple[str, ...]
    cost: int = 1  # Roughly, in additions. It decides when threads pay.
    tests: int = 0  # How many leading arguments are taken as truth values.
    is_truth: bool = False
    is_scalar: bool = False  # It has no vector form, and its loop is in `native/cpu/special.cpp`.


def _family(names: str, primitive: Primitive) -> dict[str, Primitive]:
    return dict.fromkeys(names.split(), primitive)


PRIMITIVES = {
    **_family("copy neg abs", Primitive(1, EVERY)),
    **_family("add sub mul", Primitive(2, EVERY)),
    **_family("maximum minimum", Primitive(2, ORDERED)),
    **_family("eq ne", Primitive(2, EVERY, is_truth=True)),
    **_family("lt le", Primitive(2, ORDERED, is_truth=True)),
    **_family("both either", Primitive(2, EVERY, tests=2, is_truth=True)),
    **_family("bit_and bit_or bit_xor", Primitive(2, INTEGRAL)),
    **_family("shift_left shift_right", Primitive(2, (INT,))),
    **_family("round floor ceil trunc", Primitive(1, (FLOAT,))),
    **_family("conj real imag", Primitive(1, (COMPLEX,))),
    **_family("sqrt exp exp2 expm1 log log2 log10 log1p", Primitive(1, INEXACT, cost=4)),
    **_family("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", Primitive(1, INEXACT, cost=6)),
    **_family("erf erfc normal_cdf", Primitive(1, (FLOAT,), cost=8)),
    **_family("atan2 hypot fmod nextafter", Primitive(2, (FLOAT,), cost=8)),
    # The nearest value that a short float holds. Only programs in float32 use these.
    **_family("as_float16 as_bfloat16", Primitive(1, (FLOAT,), cost=2)),
    "where": Primitive(3, EVERY, tests=1),
    "div": Primitive(2, INEXACT),
    "quotient": Primitive(2, (INT,), cost=16),  # Rounds toward zero, and raises on a zero divisor.
    "pow": Primitive(2, EVERY, cost=24),
    "copysign": Primitive(2, (FLOAT,)),
    "join": Primitive(2, (COMPLEX,)),
    "ldexp": Primitive(2, (FLOAT,), cost=2),  # By a whole power that fits an int.
    "binary_exponent": Primitive(1, (FLOAT,), cost=2),
    "erfinv_ratio": Primitive(1, (FLOAT,), cost=6),  # erfinv(x) / x, as a function of -log(1 - x * x).
    **_family("i0e i1e", Primitive(1, (FLOAT,), cost=24)),
    "gcd": Primitive(2, (INT,), cost=64, is_scalar=True),
    **_family("lgamma erfcx j0 j1 y0 y1 k0e k1e airy_ai", Primitive(1, (FLOAT,), cost=64, is_scalar=True)),
    **_family("polygamma zeta igamma igammac laguerre legendre", Primitive(2, (FLOAT,), cost=128, is_scalar=True)),
    **_family("chebyshev hermite", Primitive(3, (FLOAT,), cost=64, is_scalar=True)),
}
