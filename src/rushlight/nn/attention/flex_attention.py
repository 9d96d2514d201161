"""Attention whose scores and mask are functions of positions. It is computed whole, so it holds every score."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from ..._base import dtypes as _dtypes
from ..._base.typing import DeviceLike, Tensor
from ..._ops.functional.attention import batch_shape
from ..._ops.functional.flash_attention import for_each_head
from ..._ops.memory.create import empty
from ..._ops.memory.ranges import arange
from ...func import vmap

__all__ = [
    "AuxOutput", "AuxRequest", "BlockMask", "and_masks", "create_block_mask", "create_mask", "flex_attention",
    "noop_mask", "or_masks",
]  # fmt: skip

_Mod: TypeAlias = Callable[..., Tensor]
_DEFAULT_SPARSE_BLOCK_SIZE = 128


class AuxRequest(NamedTuple):
    """Which figures of each query `flex_attention` is to return too."""

    lse: bool = False
    max_scores: bool = False


class AuxOutput(NamedTuple):
    """The log-sum-exp and the largest of each query's scores, where they were asked for."""

    lse: Tensor | None = None
    max_scores: Tensor | None = None


class BlockMask:
    """Which keys each query may see. `create_block_mask` makes one."""

    def __init__(self, mask_mod: _Mod, visible: Tensor) -> None:
        self.mask_mod, self._visible = mask_mod, visible
        self.shape = tuple(visible.shape)
        self.seq_lengths = self.shape[-2:]

    def to(self, device: DeviceLike) -> BlockMask:
        """The same mask on another device."""
        return BlockMask(self.mask_mod, self._visible.to(device))


def _everywhere(function: _Mod, like: Tensor, *scores: Tensor) -> Tensor:
    """`function` of each position in the four dimensions of `like`, after the score there if scores are given."""
    for dim in reversed(range(4)):
        function = vmap(function, (0,) * len(scores) + tuple(0 if each == dim else None for each in range(4)))
    return function(*scores, *(arange(size, device=like.device) for size in like.shape))


def noop_mask(batch: Tensor, head: Tensor, token_q: Tensor, token_kv: Tensor) -> Tensor:
    """The mask that hides nothing."""
    return batch.new_ones((), dtype=_dtypes.bool)


def and_masks(*mask_mods: _Mod) -> _Mod:
    """The mask that shows what all of these do."""
    return lambda *at: reduce(Tensor.logical_and, (mod(*at) for mod in mask_mods), noop_mask(*at))


def or_masks(*mask_mods: _Mod) -> _Mod:
    """The mask that shows what any of these does."""
    return lambda *at: reduce(Tensor.logical_or, (mod(*at) for mod in mask_mods), ~noop_mask(*at))


def create_mask(
    mod_fn: _Mod, B: int | None, H: int | None, Q_LEN: int, KV_LEN: int, device: DeviceLike | None = None
) -> Tensor:
    """`mod_fn(batch, head, query, key)` at every position. None stands for a size that the mask does not depend on."""
    return _everywhere(mod_fn, empty((), device=device).expand(B or 1, H or 1, Q_LEN, KV_LEN))


def create_block_mask(
    mask_mod: _Mod,
    B: int | None,
    H: int | None,
    Q_LEN: int,
    KV_LEN: int,
    device: DeviceLike | None = None,
    BLOCK_SIZE: int | tuple[int, int] = _DEFAULT_SPARSE_BLOCK_SIZE,
    _compile: bool = False,
) -> BlockMask:
    """`create_mask`, in the form that `flex_attention` takes. The last two options are hints."""
    return BlockMask(mask_mod, create_mask(mask_mod, B, H, Q_LEN, KV_LEN, device).bool())


def flex_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: _Mod | None = None,
    block_mask: BlockMask | None = None,
    scale: float | None = None,
    enable_gqa: bool = False,
    return_lse: bool = False,
    kernel_options: dict[str, Any] | None = None,
    *,
    return_aux: AuxRequest | None = None,
) -> Any:
    """Attention in which each score is replaced by `score_mod(score, batch, head, query, key)` before the softmax.

    A query that sees no key gives zeros. `kernel_options` are hints.
    """
    if not query.ndim == key.ndim == value.ndim == 4 or not query.dtype is key.dtype is value.dtype:
        raise ValueError("flex_attention(): expected tensors of one dtype, shaped [batch, head, position, feature]")
    if block_mask is not None and block_mask.seq_lengths != (query.size(2), key.size(2)):
        raise ValueError(
            f"flex_attention(): the mask is for the lengths {block_mask.seq_lengths}, not {query.size(2), key.size(2)}"
        )
    if return_lse and return_aux:
        raise ValueError("flex_attention(): give either return_lse or return_aux, not both")
    batch, wide = batch_shape(query, key, value, enable_gqa), query.dtype._computed_as
    scores = (
        query.to(wide) @ for_each_head(key, batch).to(wide).mT * (query.size(3) ** -0.5 if scale is None else scale)
    )
    if score_mod is not None:
        scores = _everywhere(score_mod, scores, scores).to(wide)
    if block_mask is not None:
        scores = scores.where(block_mask._visible, -math.inf)
    is_blind = scores.isneginf().all(-1, True)
    seen = scores.masked_fill(is_blind, 0)
    output = (seen.softmax(-1).masked_fill(is_blind, 0) @ for_each_head(value, batch).to(wide)).to(query.dtype)
    if not return_lse and not return_aux:
        return output
    lse = seen.logsumexp(-1).masked_fill(is_blind.squeeze(-1), -math.inf)
    if not return_aux:
        return output, lse
    return output, AuxOutput(lse if return_aux.lse else None, scores.amax(-1) if return_aux.max_scores else None)
