"""Attention with several heads, and the projections around it."""

from __future__ import annotations

from typing import Any, ClassVar

from ..._base.typing import DeviceLike, DType, Tensor
from .. import functional as F
from .. import init
from ._layer import Layer
from .linear import NonDynamicallyQuantizableLinear

__all__ = ["MultiheadAttention"]


class MultiheadAttention(Layer):
    """Projects queries, keys and values, lets each head attend on its share of the features, and projects back."""

    _added_later: ClassVar = {
        **dict.fromkeys(("q_proj_weight", "k_proj_weight", "v_proj_weight")),
        **dict.fromkeys(("kdim", "vdim"), lambda attention: attention.embed_dim),
        "_qkv_same_embed_dim": lambda attention: attention.q_proj_weight is None,
        "batch_first": False,
    }

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        if min(embed_dim, num_heads) <= 0:
            raise ValueError(f"embed_dim and num_heads must be positive, got {embed_dim} and {num_heads}")
        if embed_dim % num_heads:
            raise AssertionError(f"embed_dim must be divisible by num_heads, got {embed_dim} and {num_heads}")
        super().__init__()
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = (embed_dim if size is None else size for size in (kdim, vdim))
        self.dropout, self.batch_first, self.add_zero_attn = dropout, batch_first, add_zero_attn
        is_joined = self._qkv_same_embed_dim = self.kdim == self.vdim == embed_dim
        self._add_parameter("in_proj_weight", (3 * embed_dim, embed_dim), device, dtype, is_joined)
        for letter, size in zip("qkv", (embed_dim, self.kdim, self.vdim), strict=True):
            self._add_parameter(f"{letter}_proj_weight", (embed_dim, size), device, dtype, not is_joined)
        self._add_parameter("in_proj_bias", (3 * embed_dim,), device, dtype, bias)
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        for name in "bias_k", "bias_v":
            self._add_parameter(name, (1, 1, embed_dim), device, dtype, add_bias_kv)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for fill, tensors in (
            (init.xavier_uniform_, (self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ):
            for tensor in tensors:
                if tensor is not None:
                    fill(tensor)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Any]:
        """The result, and with `need_weights` the attention weights.

        A bool mask marks what must not be attended to, and a float mask is added to the scores.
        """
        swaps = self.batch_first and query.ndim == 3
        if swaps:
            # Inputs that are one tensor stay so, which lets them share one projection.
            swapped = {id(each): each for each in (query, key, value)}
            swapped = {identity: each.transpose(0, 1) for identity, each in swapped.items()}
            query, key, value = swapped[id(query)], swapped[id(key)], swapped[id(value)]
        out_proj = self.out_proj
        result, weights = F.multi_head_attention_forward(
            query, key, value, self.embed_dim, self.num_heads, self.in_proj_weight, self.in_proj_bias, self.bias_k,
            self.bias_v, self.add_zero_attn, self.dropout, out_proj.weight, out_proj.bias, self.training,
            key_padding_mask, need_weights, attn_mask, not self._qkv_same_embed_dim, self.q_proj_weight,
            self.k_proj_weight, self.v_proj_weight, average_attn_weights=average_attn_weights, is_causal=is_causal,
        )  # fmt: skip
        return result.transpose(0, 1) if swaps else result, weights
