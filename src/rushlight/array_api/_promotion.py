"""The standard's promotion: every array counts alike, whatever its shape, and a Python number adapts to them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TypeAlias

import rushlight as torch

from .._base.typing import DType, Tensor

Scalar: TypeAlias = bool | int | float | complex
Operand: TypeAlias = Tensor | Scalar

DEFAULTS = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}


def _with_scalar(dtype: DType, scalar: Scalar) -> DType:
    own = next((default for kind, default in DEFAULTS.items() if isinstance(scalar, kind)), None)
    if own is None:
        raise TypeError(f"expected an array or a number, got {type(scalar).__name__}")
    if own._category > dtype._category:
        return dtype.to_complex() if dtype.is_floating_point else own
    if dtype._category == 1 and not (limits := torch.iinfo(dtype)).min <= int(scalar.real) <= limits.max:
        raise OverflowError(f"the integer {scalar} is beyond the range of {dtype}")
    return dtype


def common_dtype(operands: Sequence[Operand | DType]) -> DType:
    dtypes = [each.dtype if isinstance(each, Tensor) else each for each in operands if isinstance(each, Tensor | DType)]
    scalars = [each for each in operands if not isinstance(each, Tensor | DType)]
    try:
        return reduce(_with_scalar, scalars, reduce(torch.promote_types, dtypes, torch.bool))
    except RuntimeError as error:
        raise TypeError(*error.args) from None


def promoted(*operands: Operand) -> list[Tensor]:
    """The operands as tensors of one dtype."""
    dtype = common_dtype(operands)
    device = next((each.device for each in operands if isinstance(each, Tensor)), None)
    return [
        each.to(dtype) if isinstance(each, Tensor) else torch.tensor(each, dtype=dtype, device=device)
        for each in operands
    ]


def operand_for(target: Tensor, value: Operand) -> Tensor:
    """`value` as a tensor, in the dtype that it has beside `target` if it is a number."""
    return value if isinstance(value, Tensor) else target.new_tensor(value, dtype=_with_scalar(target.dtype, value))


def inexact(x: Tensor) -> Tensor:
    """`x`, converted to float64 if it holds integers or bools."""
    return x if x.dtype._is_inexact else x.double()
