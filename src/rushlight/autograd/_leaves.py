"""The attributes that say whether, and in which dtype, a tensor collects a gradient."""

from __future__ import annotations

from .. import _core
from .._base.dtypes import dtype
from .._core import Tensor


def _get_grad_dtype(self: Tensor) -> dtype | None:
    """The dtype of a leaf's gradient: by default its own, and with None that of whatever arrives."""
    if not self.is_leaf:
        raise NotALeafError("only a leaf tensor has a grad_dtype")
    return getattr(self, "_grad_dtype", self.dtype)


def _set_grad_dtype(self: Tensor, wanted: dtype | None) -> None:
    if not self.is_leaf:
        raise RuntimeError("grad_dtype can only be set on leaf tensors")
    if wanted is not None and not (isinstance(wanted, dtype) and wanted._is_inexact):
        raise RuntimeError(f"grad_dtype must be a floating-point or complex dtype, or None, not {wanted!r}")
    if wanted is not None and self.grad is not None and self.grad.dtype is not wanted:
        raise RuntimeError(f"cannot set grad_dtype to {wanted} while there is a gradient of {self.grad.dtype}")
    vars(self)["_grad_dtype"] = wanted
    _core.update_accumulator(self)


class NotALeafError(RuntimeError, AttributeError):
    """Programs expect the first type. The second lets `hasattr` and `inspect.getmembers` pass."""


def _forget_history(self: Tensor, node: None) -> None:
    if node is not None:
        raise TypeError("_grad_fn can only be set to None")
    self.detach_()


def _refuse_volatile(self: Tensor, value: bool) -> None:
    if value:
        raise RuntimeError("volatile=True has no effect since PyTorch 0.4; use `with torch.no_grad():`")


Tensor.grad_dtype = property(_get_grad_dtype, _set_grad_dtype)  # type: ignore[assignment]
Tensor._grad_fn = property(lambda self: self.grad_fn, _forget_history)
Tensor.volatile = property(lambda self: False, _refuse_volatile)
