"""How a loss is reduced to one number."""

from __future__ import annotations

import warnings

from ..._base.typing import DType, Tensor
from ..precision import rounded

# A reduction is its place here to ATen.
ATEN_REDUCTIONS = ("none", "mean", "sum")


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The reduction that the arguments ask for. The two flags are its older spelling."""
    if size_average is not None or reduce is not None:
        averages, reduces = (flag is None or flag for flag in (size_average, reduce))
        reduction = "none" if not reduces else "mean" if averages else "sum"
        warnings.warn(f"size_average and reduce are deprecated; pass reduction={reduction!r}", stacklevel=3)
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction must be 'none', 'mean' or 'sum', not {reduction!r}")
    return reduction


def reduced(losses: Tensor, reduction: str, dtype: DType | None = None) -> Tensor:
    loss = losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()
    return loss if dtype is None else rounded(loss, dtype)
