"""The ranges of the numeric dtypes."""

from __future__ import annotations

import math

from . import dtypes as _dtypes
from .dtypes import dtype as DType

# The bits of the mantissa, and the least and the largest exponent.
FORMATS = {
    "float16": (10, -14, 15), "bfloat16": (7, -126, 127), "float32": (23, -126, 127), "float64": (52, -1022, 1023),
    "float8_e4m3fn": (3, -6, 8), "float8_e4m3fnuz": (3, -7, 7), "float8_e5m2": (2, -14, 15),
    "float8_e5m2fnuz": (2, -15, 15), "float8_e8m0fnu": (0, -127, 127),
}  # fmt: skip


class _Limits:
    dtype: str

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.dtype)


class finfo(_Limits):
    """The range and precision of a floating-point or complex dtype."""

    __module__ = "rushlight"

    def __init__(self, type: DType | None = None) -> None:
        chosen = _dtypes.float64 if type is float else type or _dtypes.get_default_dtype()  # type: ignore[comparison-overlap]
        if not isinstance(chosen, DType) or not chosen._is_inexact:
            raise TypeError(f"finfo(): expected a floating-point dtype, got {chosen!r}; use iinfo() for integers")
        self.dtype = chosen.to_real()._name
        if self.dtype not in FORMATS:
            raise NotImplementedError(f"finfo(): not implemented for {chosen}")
        mantissa, least, largest = FORMATS[self.dtype]
        self.bits = 8 * chosen.to_real().itemsize
        self.eps = 2.0**-mantissa
        # One format spends its very last value on NaN.
        self.max = math.ldexp(2 - self.eps * (1 + (chosen is _dtypes.float8_e4m3fn)), largest)
        self.tiny = self.smallest_normal = 2.0**least
        self.min = -self.max if chosen.is_signed else self.tiny
        self.resolution = 10.0 ** -int(mantissa * math.log10(2))

    def __repr__(self) -> str:
        names = "resolution", "min", "max", "eps", "smallest_normal", "tiny"
        return f"finfo({', '.join(f'{name}={getattr(self, name):g}' for name in names)}, dtype={self.dtype})"


class iinfo(_Limits):
    """The range of an integer dtype."""

    __module__ = "rushlight"

    def __init__(self, type: DType) -> None:
        chosen = _dtypes.int64 if type is int else type  # type: ignore[comparison-overlap]
        if not isinstance(chosen, DType) or chosen._category != 1:
            raise TypeError(f"iinfo(): expected an integer dtype, got {chosen!r}; use finfo() for floats")
        self.dtype = chosen._name
        self.bits = 8 * chosen.itemsize
        value_bits = 4 if chosen is _dtypes.quint4x2 else self.bits
        self.min = -(1 << value_bits - 1) if chosen.is_signed else 0
        self.max = self.min + (1 << value_bits) - 1

    def __repr__(self) -> str:
        return f"iinfo(min={self.min:g}, max={self.max:g}, dtype={self.dtype})"
