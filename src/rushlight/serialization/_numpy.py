"""NumPy's numbers and arrays of numbers, from a file that may run no code.

NumPy's own functions believe what they are told: a forged dtype makes them read bytes as pointers. These check first.
"""

from __future__ import annotations

import math
import pickle
import re
import reprlib
import sys
from typing import Any

NUMERIC_CODE = re.compile(r"b1|[iu][1248]|f(2|4|8|12|16)|c(8|16|24|32)")
SCALAR_TYPES = """
    bool bool_ int8 int16 int32 int64 longlong uint8 uint16 uint32 uint64 ulonglong float16 float32 float64 longdouble
    complex64 complex128 clongdouble
"""


def _not_numbers(what: object) -> pickle.UnpicklingError:
    return pickle.UnpicklingError(
        f"Weights only load failed: the file holds NumPy values of the dtype {reprlib.repr(what)}, and only numbers "
        "are known to be safe. If you trust it, load it with weights_only=False"
    )


def _forged(what: str) -> pickle.UnpicklingError:
    return pickle.UnpicklingError(f"load(): the file holds a NumPy {what}, which NumPy never writes")


def _numeric(dtype: Any) -> Any:
    """A fresh dtype like this one, which the file therefore cannot alter later."""
    import numpy

    if not isinstance(dtype, numpy.dtype) or not NUMERIC_CODE.fullmatch(dtype.str[1:]):
        raise _not_numbers(dtype)
    return numpy.dtype(dtype.str)


def _contents(data: Any, dtype: Any, shape: Any) -> bytes | bytearray:
    if isinstance(data, str):  # Python 2 had no bytes.
        data = data.encode("latin1")
    if (
        type(shape) is not tuple
        or len(shape) > 64
        or not all(type(size) is int and 0 <= size < 1 << 63 for size in shape)
    ):
        raise _forged("array whose shape is not one")
    if not isinstance(data, bytes | bytearray) or len(data) != math.prod(shape) * dtype.itemsize:
        raise _forged(f"value of the shape {shape} whose bytes do not fit that")
    return data


def _make_dtype(code: Any, align: Any = False, copy: Any = True) -> Any:
    import numpy

    if not isinstance(code, str) or not NUMERIC_CODE.fullmatch(code):
        raise _not_numbers(code)
    return numpy.dtype(code, copy=True)


def _scalar(dtype: Any, data: Any) -> Any:
    return _from_buffer(data, dtype, (), "C")[()]


def _blank_array(kind: Any, shape: Any, code: Any) -> Any:
    """Its state then gives it a shape and elements."""
    import numpy

    if kind is not numpy.ndarray or type(shape) is not tuple or [(type(size), size) for size in shape] != [(int, 0)]:
        raise _forged("array that has no contents, or is of a subclass")
    return numpy.empty(0, "b")


def _from_buffer(data: Any, dtype: Any, shape: Any, order: Any, axes: Any = None) -> Any:
    import numpy

    dtype = _numeric(dtype)
    flat: Any = numpy.frombuffer(_contents(data, dtype, shape), dtype).copy()
    if (
        type(order) is not str
        or order not in (("C", "F") if axes is None else ("K",))
        or not isinstance(axes, tuple | None)
    ):
        raise _forged("array in an unknown order")
    return flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)


FUNCTIONS = {
    "numpy.dtype": _make_dtype,
    **{
        f"numpy.{core}.{name}": function
        for core in ("core", "_core")
        for name, function in (
            ("multiarray.scalar", _scalar),
            ("multiarray._reconstruct", _blank_array),
            ("numeric._frombuffer", _from_buffer),
        )
    },
}
# A file may name these, but not call them.
TYPES = {f"numpy.{name}" for name in ("ndarray", *SCALAR_TYPES.split())}


def has_state(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and (type(value) is numpy.ndarray or isinstance(value, numpy.dtype))


def checked_state(target: Any, state: Any) -> tuple[Any, ...]:
    """The state that may be given to an array or a dtype."""
    import numpy

    is_plain = type(state) is tuple and all(isinstance(part, int | str | None) for part in state)
    if isinstance(target, numpy.dtype):
        orders = "|" if _numeric(target).itemsize == 1 else "<>"
        if target.isbuiltin or not is_plain or state not in [(3, order, *[None] * 3, -1, -1, 0) for order in orders]:
            raise _forged("dtype with a forged state")
        return (3, state[1], None, None, None, -1, -1, 0)
    match state:
        # An array that has elements may have lent its memory out.
        case (int(), shape, dtype, int(is_fortran), data) if not target.size and target.base is None:
            dtype = _numeric(dtype)
            # The array may take over the very memory of the bytes, which the file can use again.
            return 1, shape, dtype, bool(is_fortran), memoryview(_contents(data, dtype, shape)).tobytes()
    raise _forged("array with a forged state")
