"""Which precision each operator runs in under autocast."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from .._dispatch.modes import SHOW_PARTS, Rank
from .._dtypes import bfloat16, float16, float32
from .._operator import Role
from .._typing import DType, Tensor

CASTABLE = frozenset({float16, bfloat16, float32})
# Products, where a short float costs little accuracy.
SHORT = """
    linear matmul mm bmm addmm addbmm baddbmm vecdot prelu scaled_dot_product_attention
    conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d conv_tbc
"""
SHORT_ON_GPU = "addmv addr mv gru_cell lstm_cell rnn_relu_cell rnn_tanh_cell"
# What needs range or precision.
LOSSES = """
    binary_cross_entropy binary_cross_entropy_with_logits cosine_embedding_loss cross_entropy ctc_loss
    hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss
    nll_loss poisson_nll_loss smooth_l1_loss soft_margin_loss triplet_margin_loss
"""
SINGLE_ON_GPU = """
    acos asin cosh erfinv exp expm1 log log10 log1p log2 pow reciprocal rsqrt sinh softplus tan
    cumprod cumsum logsumexp log_softmax prod softmax softmin sum
    cdist cosine_similarity dist matrix_norm norm normalize pdist renorm vector_norm _norm
    group_norm interpolate layer_norm rms_norm
"""
SINGLE_ON_CPU = """
    cholesky cholesky_ex cholesky_inverse cholesky_solve cond eig eigh eigvals eigvalsh geqrf householder_product inv
    inv_ex inverse lstsq lu lu_solve matrix_rank orgqr ormqr pinverse qr solve svd svdvals tensorinv tensorsolve
    triangular_solve svd_lowrank pca_lowrank
    fft fft2 fftn hfft ifft ifft2 ifftn ihfft irfft irfft2 irfftn rfft rfft2 rfftn stft
    adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d fractional_max_pool2d fractional_max_pool3d max_pool3d
    adaptive_max_pool3d_with_indices fractional_max_pool2d_with_indices fractional_max_pool3d_with_indices
    max_unpool1d max_unpool2d max_unpool3d lp_pool3d grid_sample grid_sampler grid_sampler_2d grid_sampler_3d
    cdist fake_quantize_per_tensor_affine nanquantile polar prod quantile trace view_as_complex view_as_complex_copy
"""
# Composites whose steps are cast one by one. Any other is one step, so how it is built never costs it precision.
STEPWISE = """
    chain_matmul corrcoef cov einsum linear_cross_entropy matrix_power multi_dot multi_head_attention_forward
    tensordot triplet_margin_with_distance_loss
    gru gru_cell lstm lstm_cell rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell
"""

# From the short float and a call's arguments to the dtype that they are cast to, if any.
Rule = Callable[[DType, tuple[Any, ...], dict[str, Any]], DType | None]


def _widest(short: DType, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> DType | None:
    dtypes = {each.dtype for each in (*arguments, *keywords.values()) if isinstance(each, Tensor)}
    return float32 if len(dtypes & CASTABLE) > 1 else None


def _for_padding(short: DType, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> DType | None:
    given = dict(zip(("input", "pad", "mode"), arguments, strict=False), **keywords)
    is_single = given.get("mode") == "replicate" or (given.get("mode") == "reflect" and len(given.get("pad", ())) < 6)
    return float32 if is_single else None


def _for_inner(short: DType, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> DType | None:
    """Of two vectors it is `dot`, and with a number it is `mul`, neither of which is cast."""
    ndims = [each.ndim for each in (*arguments, *keywords.values()) if isinstance(each, Tensor)]
    return short if all(ndims) and sum(ndims) > 2 else None


def _rules(short: str, single: str, widest: str) -> dict[str, Rule | None]:
    return {
        **dict.fromkeys(STEPWISE.split()),
        **dict.fromkeys((SHORT + short).split(), lambda short, *call: short),
        **dict.fromkeys((LOSSES + single).split(), lambda *call: float32),
        **dict.fromkeys(widest.split(), _widest),
        "inner": _for_inner,
    }


# Element-wise operators, `cat` and `stack` promote by themselves.
RULES = {
    "cpu": {**_rules("", SINGLE_ON_CPU, "index_copy"), "pad": _for_padding},
    "cuda": _rules(SHORT_ON_GPU, SINGLE_ON_GPU, "bilinear cross dot grid_sample index_put scatter_add vdot"),
}


@cache
def _rule_for(function: Any, kind: str) -> Rule | None:
    op = getattr(function, "_operator", function)
    if not hasattr(op, "_definition"):
        return None
    is_composite = op._role == Role.COMPOSITE
    return RULES[kind].get(op.__name__, (lambda *call: None) if is_composite else None)


def cast(value: Any, dtype: DType, kind: str) -> Any:
    """`value` with the floats on this kind of device in it, other than float64, converted."""
    if isinstance(value, Tensor):
        is_cast = value.dtype is not dtype and value.dtype in CASTABLE and value.device.type == kind
        return value.to(dtype) if is_cast else value
    if type(value) in (tuple, list):
        return type(value)(cast(each, dtype, kind) for each in value)
    return {key: cast(each, dtype, kind) for key, each in value.items()} if type(value) is dict else value


class Caster:
    """Weights are cast at each use. No copy is kept, so none can be stale or cut off from its history."""

    _rank = Rank.AUTOCAST

    def __init__(self, shorts: dict[str, DType]) -> None:
        self.shorts = shorts  # For each kind of device on which it is on.

    def _handle(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        is_one_step = False
        for kind, short in self.shorts.items():
            if rule := _rule_for(function, kind):
                is_one_step = True
                if keywords.get("out") is None and (dtype := rule(short, arguments, keywords)):
                    arguments, keywords = cast(arguments, dtype, kind), cast(keywords, dtype, kind)
        return function(*arguments, **keywords) if is_one_step else SHOW_PARTS
