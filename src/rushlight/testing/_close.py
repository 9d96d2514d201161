"""Asserting that values agree within rounding."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._base import dtypes as _dtypes
from .._base.typing import DType, Tensor
from .._ops.memory.coordinates import unravel_index
from .._ops.memory.data import as_tensor
from .._tensor.arrays import is_numpy
from .._tensor.wrappers import stored_values

# The relative and the absolute tolerance. Integers must be equal.
TOLERANCES = {
    _dtypes.float16: (1e-3, 1e-5),
    _dtypes.bfloat16: (1.6e-2, 1e-5),
    _dtypes.float32: (1.3e-6, 1e-5),
    _dtypes.float64: (1e-7, 1e-7),
}
Number = bool | int | float | complex
NUMBER_DTYPES = {bool: _dtypes.bool, int: _dtypes.int64, float: _dtypes.float64, complex: _dtypes.complex128}


def _indices_of(sparse: Any) -> dict[str, Tensor]:
    pattern = sparse._pattern
    return ({} if sparse.is_sparse else {"compressed indices": pattern.pointers}) | {"indices": pattern.indices}


def _tolerances(dtype: DType) -> tuple[float, float]:
    return TOLERANCES.get(_dtypes.float32 if dtype._is_quantized else dtype.to_real(), (0.0, 0.0))


def _number_type(value: Number) -> type:
    return next(kind for kind in NUMBER_DTYPES if isinstance(value, kind))


def _distances(actual: Tensor, expected: Tensor) -> Tensor:
    if actual.dtype._is_inexact:
        return (actual - expected).abs()
    # Halves keep the difference of any two 64-bit integers from overflowing or rounding to zero.
    high = (actual // 2**32).long() - (expected // 2**32).long()
    low = (actual % 2**32).long() - (expected % 2**32).long()
    return (high.double() * 2**32 + low).abs()


@dataclass
class Comparison:
    """The options of `assert_close`, carried through nested containers."""

    allow_subclasses: bool
    tolerances: tuple[float, float] | None
    equal_nan: bool
    attributes: list[str]  # Those that must be equal.

    def faults(self, actual: Any, expected: Any, path: str = "") -> Iterator[str]:
        """A description of each way in which the two differ."""
        keys: Any = ()
        fault = None
        if isinstance(actual, Mapping) and isinstance(expected, Mapping):
            missing, extra = expected.keys() - actual.keys(), actual.keys() - expected.keys()
            if missing or extra:
                fault = f"The keys differ: missing are {list(missing)}, and unexpected are {list(extra)}."
            keys = list(expected)
        elif all(isinstance(each, Sequence) and not isinstance(each, str) for each in (actual, expected)):
            if len(actual) != len(expected):
                fault = f"The lengths differ: got {len(actual)}, expected {len(expected)}."
            keys = range(len(expected))
        else:
            fault = self._leaf_fault(
                *(each.item() if is_numpy(each, "generic") else each for each in (actual, expected))
            )
        if fault:
            yield f"{fault}\n\nThis is about the item {path}." if path else fault
            return
        for key in keys:
            yield from self.faults(actual[key], expected[key], f"{path}[{key!r}]")

    def _leaf_fault(self, actual: Any, expected: Any) -> str | None:
        if actual is None or expected is None:
            return None if actual is expected else f"Got {actual!r}, expected {expected!r}."
        if isinstance(actual, Number) and isinstance(expected, Number):
            return self._number_fault(actual, expected)
        are_related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
        are_comparable = are_related if self.allow_subclasses else type(actual) is type(expected)
        if are_comparable and isinstance(actual, Tensor):
            return self._tensor_fault(actual, expected)
        if are_comparable and is_numpy(actual, "ndarray"):
            return self._tensor_fault(as_tensor(actual, device="cpu"), as_tensor(expected, device="cpu"))
        raise TypeError(f"assert_close(): cannot compare a {type(actual).__name__} with a {type(expected).__name__}")

    def _number_fault(self, actual: Number, expected: Number) -> str | None:
        got, wanted = _number_type(actual), _number_type(expected)
        if got is not wanted and "dtype" in self.attributes:
            return f"The types differ: got {got.__name__}, expected {wanted.__name__}."
        if got is wanted is int and max(abs(actual), abs(expected)) >= 2**63:
            rtol, atol = self.tolerances or (0, 0)
            is_close = abs(actual - expected) <= atol + rtol * abs(expected)
            return None if is_close else f"Got {actual}, expected {expected}."
        dtype = _core.promote_types(NUMBER_DTYPES[got], NUMBER_DTYPES[wanted])
        return self._value_fault(_core.from_data(actual, dtype), _core.from_data(expected, dtype))

    def _tensor_fault(self, actual: Tensor, expected: Tensor) -> str | None:
        for name in self.attributes:
            got, wanted = (each.stride() if name == "stride" else getattr(each, name) for each in (actual, expected))
            if got != wanted:
                return f"The attribute '{name}' differs: got {got}, expected {wanted}."
        if actual.is_quantized and actual.qscheme() is not expected.qscheme():
            return f"The schemes differ: got {actual.qscheme()}, expected {expected.qscheme()}."
        if actual.is_meta or expected.is_meta:
            return None
        if actual._is_sparse_layout and actual.layout is expected.layout:
            return self._sparse_fault(actual, expected)
        return self._value_fault(*(each.to_dense() if each._is_sparse_layout else each for each in (actual, expected)))

    def _sparse_fault(self, actual: Tensor, expected: Tensor) -> str | None:
        """Both must store the same places, in the same order."""
        got, wanted = ({**_indices_of(each), "values": stored_values(each)} for each in (actual, expected))
        for name, part in got.items():
            if part.shape != wanted[name].shape:
                return f"The sparse {name} differ in shape: got {part.shape}, expected {wanted[name].shape}."
            comparison = self if name == "values" else Comparison(True, (0, 0), False, [])
            if fault := comparison._value_fault(part, wanted[name]):
                return fault.replace("Tensor-likes", f"The sparse {name}", 1)
        return None

    def _value_fault(self, actual: Tensor, expected: Tensor) -> str | None:
        rtol, atol = self.tolerances or map(max, _tolerances(actual.dtype), _tolerances(expected.dtype))
        if actual.is_quantized:
            actual, expected = actual.dequantize(), expected.dequantize()
        widths = [_dtypes.int64, _dtypes.int64, _dtypes.float64, _dtypes.complex128]
        is_unsigned = actual.dtype is expected.dtype is _dtypes.uint64
        wide = actual.dtype if is_unsigned else widths[max(actual.dtype._category, expected.dtype._category)]
        actual, expected = (_core.detach(each).to("cpu", wide) for each in (actual, expected))
        distances, sizes = _distances(actual, expected), (expected if wide.is_complex else expected.double()).abs()
        agree = (actual == expected) | ((distances <= atol + rtol * sizes) & distances.isfinite())
        if self.equal_nan:
            agree |= actual.isnan() & expected.isnan()
        if agree.all():
            return None
        verdict, wrong, count = "close" if rtol or atol else "equal", int((~agree).sum()), agree.numel()
        if agree.ndim:
            lines = [
                f"Tensor-likes are not {verdict}!\n",
                f"Mismatched elements: {wrong} / {count} ({wrong / count:.1%})",
            ]
        else:
            lines = [f"Scalars are not {verdict}!\n", f"Expected {expected.item()} but got {actual.item()}."]
        for kind, errors, allowed in ("absolute", distances, atol), ("relative", distances / sizes, rtol):
            worst = tuple(map(int, unravel_index(errors.masked_fill(agree, -1).argmax(), agree.shape)))
            place = f" at index {worst}, {actual[worst].item()} for {expected[worst].item()}" if worst else ""
            lines.append(f"Greatest {kind} difference: {errors[worst].item()}{place} (up to {allowed} allowed)")
        return "\n".join(lines)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless each element of `actual` is within `atol + rtol * abs(expected)` of its counterpart.

    The two may be tensors, arrays, numbers or None, nested in sequences and mappings. The default tolerances suit the
    coarser dtype. `msg` replaces the message, or is a function that rewrites it.
    """
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        raise ValueError(f"assert_close(): give both tolerances or neither, not rtol={rtol} and atol={atol}")
    optional = {"device": check_device, "dtype": check_dtype, "layout": check_layout, "stride": check_stride}
    attributes = ["shape", "is_quantized", *(name for name, is_checked in optional.items() if is_checked)]
    tolerances = None if rtol is None or atol is None else (rtol, atol)
    for fault in Comparison(allow_subclasses, tolerances, equal_nan, attributes).faults(actual, expected):
        raise AssertionError(msg(fault) if callable(msg) else fault if msg is None else msg)


def assert_allclose(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    msg: str = "",
) -> None:
    """An older `assert_close`, which converts its arguments to tensors and has wider tolerances."""
    warnings.warn("assert_allclose() is deprecated; use assert_close()", FutureWarning, stacklevel=2)
    actual = as_tensor(actual)
    expected = expected if isinstance(expected, Tensor) else as_tensor(expected, dtype=actual.dtype)
    if rtol is None and atol is None:
        older = {_dtypes.float16: (1e-3, 1e-3), _dtypes.float32: (1e-4, 1e-5), _dtypes.float64: (1e-5, 1e-8)}
        rtol, atol = map(max, *(older.get(each.dtype, (0.0, 0.0)) for each in (actual, expected)))
    assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=False, msg=msg or None)
