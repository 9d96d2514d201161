"""How sparse tensors print."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.scopes import Setting
from ..._base.typing import Tensor
from ..._devices.device import get_default_device
from ..._tensor.printing import format_elements, with_notes
from .pattern import BY_COLUMNS

PREFIX = "tensor("


def _part(name: str, tensor: Tensor) -> str:
    opening = f"{name}=tensor("
    elements = "..." if tensor.is_meta else format_elements(tensor, len(PREFIX + opening))
    return f"{opening}{elements}{f', size={tuple(tensor.shape)}' * (tensor.is_meta or not tensor.numel())})"


def describe(tensor: Any) -> str:
    pattern, default = tensor._pattern, _core.get_default_dtype()
    if pattern.pointers is None:
        parts = {"indices": pattern.indices}
    else:
        major, minor = ("col", "row") if pattern.layout in BY_COLUMNS else ("row", "col")
        parts = {f"c{major}_indices": pattern.pointers, f"{minor}_indices": pattern.indices}
    with Setting(_core.thread_state, grad_enabled=False, modes=None, dispatch_modes=None):
        body = f",\n{' ' * len(PREFIX)}".join(_part(*each) for each in {**parts, "values": tensor._stored}.items())
    notes = [f"device='{tensor.device}'"] * (tensor.device.type != get_default_device().type or tensor.is_cuda)
    notes += [f"size={tuple(tensor.shape)}", *[f"nnz={pattern.nnz}"] * (not tensor.is_meta)]
    complex_default = _dtypes.complex128 if default is _dtypes.float64 else _dtypes.complex64
    notes += [f"dtype={tensor.dtype}"] * (tensor.dtype not in (default, complex_default, _dtypes.int64, _dtypes.bool))
    notes.append(f"layout={pattern.layout}")
    if tensor.grad_fn is not None:
        notes.append(f"grad_fn=<{type(tensor.grad_fn).__name__}>")
    elif tensor.requires_grad:
        notes.append("requires_grad=True")
    # After COO's parts the notes start a line of their own.
    text = with_notes(PREFIX, body, notes, on_new_line=pattern.pointers is None)
    return f"Parameter containing:\n{text}" if vars(tensor).get("_is_param") else text
