"""Exchanging two tensors in place."""

from __future__ import annotations

from .. import _core
from .._core import Tensor


def swap_tensors(t1: Tensor, t2: Tensor) -> None:
    """Give each of two leaves the elements, gradient, type and attributes of the other. Their identities stay."""
    if not (t1.is_leaf and t2.is_leaf):
        raise RuntimeError("swap_tensors(): only leaves can be swapped, since a history cannot; use detach()")
    states = [(_core.detach(each), each.requires_grad, each.grad, vars(each)) for each in (t2, t1)]
    for data, _, grad, _ in states:
        data.grad = grad  # It raises now, and not half way, if `data =` has left a gradient that no longer suits.
    t1.__class__, t2.__class__ = type(t2), type(t1)
    for tensor, (data, requires_grad, grad, attributes) in zip((t1, t2), states, strict=True):
        tensor.__dict__ = attributes
        tensor.requires_grad, tensor.grad = False, None
        tensor.data = data
        tensor.requires_grad, tensor.grad = requires_grad, grad
