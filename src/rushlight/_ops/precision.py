"""Lets a composite compute short floats in float32, and round its result once.

A term, a total or a term's share of a gradient may leave float16's range though the result does not.
"""

from __future__ import annotations

from .. import _core
from .._base.typing import DType, Sequence, Tensor
from .._dispatch.definitions import with_node_name


def widened(*tensors: Tensor) -> tuple[DType | None, Sequence[Tensor]]:
    """If the tensors promote to a short float, that dtype and their wide copies. Otherwise None and themselves."""
    dtype = _core.result_type(tensors)
    wide = dtype._computed_as
    if wide is dtype:
        return None, tensors
    return dtype, [each.to(wide if each.dtype.is_complex else wide.to_real()) for each in tensors]


def rounded(result: Tensor, dtype: DType | None) -> Tensor:
    """Undo `widened`, under the same name of `grad_fn`."""
    if dtype is None or dtype is result.dtype:
        return result
    return with_node_name(result.to(dtype), type(result.grad_fn).__name__)
