"""Whether tensors are equal, or nearly so."""

from __future__ import annotations

from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.fused import fused
from ..._dispatch.rules import BROADCASTS, COMPARES
from ..._formula.definition import BOOLEAN
from ..checks import check_same_dtype
from ..pointwise import comparison, complex_numbers


def _is_within(distance: Any, size: Any, rtol: Any, atol: Any) -> Any:
    return comparison.isfinite(distance) & (distance <= atol + rtol * size)


def _is_close(input: Any, other: Any, rtol: Any, atol: Any) -> Any:
    distance = complex_numbers.abs(input - other)
    return (input == other) | _is_within(distance, complex_numbers.abs(other), rtol, atol)


_are_close, _are_within = fused(_is_close, BOOLEAN), fused(_is_within, BOOLEAN)


@operator(differentiable=False, batching=BROADCASTS, aten=True)
def isclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Tensor:
    """True where the elements differ by at most `atol + rtol * abs(other)`."""
    check_same_dtype(input, other)
    if rtol < 0 or atol < 0:
        raise RuntimeError(f"the tolerances rtol={rtol} and atol={atol} must not be negative")
    wide = input.dtype._computed_as if input.dtype._is_inexact else _dtypes.float64
    a, b = input.to(wide), other.to(wide)
    # Within one formula, magnitudes would stay complex, and have no order.
    close = (
        (a == b) | _are_within((a - b).abs(), b.abs(), rtol, atol) if wide.is_complex else _are_close(a, b, rtol, atol)
    )
    return close | (input.isnan() & other.isnan()) if equal_nan else close


@isclose.rule("onnx")
def _(g: Builder, input: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool) -> Any:
    wide = input.dtype._computed_as if input.dtype._is_inexact else _dtypes.float64
    close = g.call(_are_close, input.to(wide), other.to(wide), rtol, atol)
    return close | (input.isnan() & other.isnan()) if equal_nan else close


@composite(sparse=COMPARES)
def allclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@allclose.rule("onnx")
def _(g: Builder, input: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool) -> Any:
    return input.isclose(other, rtol, atol, equal_nan).all()


@composite(sparse=COMPARES)
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes and all the elements are the same."""
    if input.shape != other.shape:
        return False
    # Tensors that differ mostly do so from the start.
    corner = (*[0] * (input.ndim - 1), slice(64))
    if input.numel() > 1 << 15 and not (input[corner] == other[corner]).all():
        return False
    return bool((input == other).all())


@equal.rule("quantized")
def _(op: Any, input: Any, other: Any) -> bool:
    are_alike = input.is_quantized and other.is_quantized and input._quantizer.equals(other._quantizer)
    return are_alike and equal(input._integers, other._integers)


@equal.rule("onnx")
def _(g: Builder, input: Tensor, other: Tensor) -> Any:
    if input.ndim != other.ndim:
        return False
    count = g.minimum(input.numel(), other.numel())
    first, second = (g.slice(each.flatten(), 0, 0, count) for each in (input, other))
    return (first == second).all() & (g.ints(input.shape) == g.ints(other.shape)).all()
