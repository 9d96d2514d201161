"""Packed sequences, as their two tensors."""

from __future__ import annotations

from ..._base.typing import Tensor
from ...nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence
from ..kernels import implements


@implements("_pack_padded_sequence")
def _pack(input: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    packed = pack_padded_sequence(input, lengths, batch_first)
    return packed.data, packed.batch_sizes


@implements("_pad_packed_sequence")
def _pad(data: Tensor, batch_sizes: Tensor, batch_first: bool, value: float, length: int) -> tuple[Tensor, Tensor]:
    return pad_packed_sequence(PackedSequence(data, batch_sizes), batch_first, value, length if length > 0 else None)
