"""The one use that saved transformers make of nested tensors: an encoder's layers pass over a batch's padding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...._aten.namespace import aten
from ...._core import Tensor
from ....nn import functional as F
from .table import builtin

PADDING_MASK = 1


@dataclass
class _Sequences:
    """It is no tensor, so an operator that would see the padding refuses it."""

    padded: Tensor
    is_present: Tensor
    is_nested = True

    def __getattr__(self, name: str) -> Any:
        if name not in ("device", "dim", "dtype", "requires_grad"):
            raise AttributeError(f"a nested tensor has no {name} here")
        return getattr(self.padded, name)


@builtin("_nested_tensor_from_mask_left_aligned", Tensor)
def _is_left_aligned(padded: Tensor, is_present: Tensor) -> bool:
    return not (is_present[:, 1:] & ~is_present[:, :-1]).any()


@builtin("_nested_tensor_from_mask", Tensor)
def _from_mask(padded: Tensor, is_present: Tensor, is_checked: bool = True) -> _Sequences:
    if is_checked and not _is_left_aligned(padded, is_present):
        raise RuntimeError("the padding of a sequence must come after all its elements")
    return _Sequences(padded, is_present)


@builtin("_transformer_encoder_layer_fwd")
def _encode(source: Tensor | _Sequences, *settings: Any) -> Tensor | _Sequences:
    if not isinstance(source, _Sequences):
        return aten._transformer_encoder_layer_fwd(source, *settings)
    if any(each is not None for each in settings[17:18]):
        raise RuntimeError("sequences of several lengths take no mask")
    encoded = aten._transformer_encoder_layer_fwd(source.padded, *settings[:17], ~source.is_present, PADDING_MASK)
    return _Sequences(encoded, source.is_present)


@builtin("to_padded_tensor", _Sequences)
def _pad(sequences: _Sequences, value: float, size: list[int] | None = None) -> Tensor:
    padded, is_present = sequences.padded, sequences.is_present
    length = size[1] if size else int(is_present.sum(1).max())
    return F.pad(padded.masked_fill(~is_present[..., None], value), (0, 0, 0, length - padded.size(1)), value=value)
