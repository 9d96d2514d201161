"""Which precision each operator runs in under autocast."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from .._dtypes import bfloat16, float16, float32
from .._operator import Role
from .._typing import DType, Tensor

CASTABLE = frozenset({float16, bfloat16, float32})
# Products, where a short float costs little accuracy.
SHORT = """
    linear matmul mm bmm addmm addbmm baddbmm vecdot prelu scaled_dot_product_attention
    conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d conv_tbc
"""
# Losses, factorisations, transforms and others that need range or precision.
SINGLE = """
    binary_cross_entropy binary_cross_entropy_with_logits cosine_embedding_loss cross_entropy ctc_loss
    hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss
    nll_loss poisson_nll_loss smooth_l1_loss soft_margin_loss triplet_margin_loss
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


RULES: dict[str, Rule | None] = {
    **dict.fromkeys(SHORT.split(), lambda short, *call: short),
    **dict.fromkeys(SINGLE.split(), lambda *call: float32),
    **dict.fromkeys(STEPWISE.split()),
    "index_copy": _widest,  # `cat` and `stack` promote by themselves.
    "inner": _for_inner,
    "pad": _for_padding,
}


@cache
def _rule_for(function: Any) -> Rule | None:
    op = getattr(function, "_operator", function)
    is_composite = getattr(op, "_role", None) == Role.COMPOSITE
    return RULES.get(op.__name__, (lambda *call: None) if is_composite else None)


def cast(value: Any, dtype: DType) -> Any:
    """`value` with the floats on the CPU in it, other than float64, converted."""
    if isinstance(value, Tensor):
        return value.to(dtype) if value.dtype is not dtype and value.dtype in CASTABLE and value.is_cpu else value
    if type(value) in (tuple, list):
        return type(value)(cast(each, dtype) for each in value)
    return {key: cast(each, dtype) for key, each in value.items()} if type(value) is dict else value


class Caster:
    """Weights are cast at each use. No copy is kept, so none can be stale or cut off from its history."""

    def __init__(self, short: DType) -> None:
        self.short = short

    def run(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        rule = _rule_for(function)
        if rule is None:
            return NotImplemented
        if keywords.get("out") is None and (dtype := rule(self.short, arguments, keywords)):
            arguments, keywords = cast(arguments, dtype), cast(keywords, dtype)
        return function(*arguments, **keywords)
