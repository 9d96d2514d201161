"""Dual tensors as a program sees them, which may be batched. The tangents belong to the tensor inside."""

from __future__ import annotations

from .. import _core
from .._base.layouts import contiguous_format
from .._core import Tensor, set_tangents
from .._kinds import dual_rules as dual_rules  # It installs the hook.
from .._kinds.batched import batch_all, levels_of, unbatch_all
from .._kinds.dual import DualLevel, Tangent, outer_tangents, tangent_of


def with_tangent(tensor: Tensor, tangent: Tensor, level: DualLevel, is_borrowed: bool) -> Tensor:
    """A dual view. Unless the tangent `is_borrowed`, writes to the view change it too."""
    # Otherwise each sample would get the tangents of all, once the tensor met another that varies.
    levels = sorted({*levels_of([tensor]), *(each for each in levels_of([tangent]) if each.is_mapped)})
    rows, tangent = unbatch_all(tensor, levels), unbatch_all(tangent.to(tensor.device, tensor.dtype), levels)
    if _core.may_overlap_itself(rows.shape, rows.stride()):  # Elements that share a cell would share a tangent.
        rows = rows.clone(memory_format=contiguous_format)
    dual, memory = rows.view_as(rows), tangent._all_samples
    is_borrowed = (
        is_borrowed
        or tangent.requires_grad
        or tangent.stride() != dual.stride()
        or memory.untyped_storage() is rows.untyped_storage()
    )
    set_tangents(dual, {**outer_tangents(rows, level), level: Tangent(tangent, dual, is_borrowed)})
    return batch_all(dual, levels)


def tangent_at(tensor: Tensor, level: DualLevel) -> Tensor | None:
    tangent = tangent_of(tensor._all_samples, level)
    return None if tangent is None else batch_all(tangent, levels_of([tensor]))


def without_tangent(tensor: Tensor, level: DualLevel) -> Tensor:
    """A view that is not dual at this level."""
    primal = tensor.view_as(tensor)
    set_tangents(primal._all_samples, outer_tangents(tensor._all_samples, level))
    return primal
