"""The names under which `grad_fn` prints, which are PyTorch's. The default for `index_add` is `IndexAddBackward0`.

Any other is listed here under the operator's name, with `linalg_` before those of `linalg`. An entry is a name, or a
function of the arguments that gives one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Tensor

MATMUL_NODES = {(1, 1): "DotBackward0", (2, 1): "MvBackward0", (1, 2): "SqueezeBackward4", (2, 2): "MmBackward0"}
PADDING_NODES = {
    "reflect": "ReflectionPad{}DBackward0",
    "replicate": "ReplicationPad{}DBackward0",
    "circular": "CopySlices",
}

_is_tensor = Tensor.__instancecheck__


def _is_number(operand: Any) -> bool:
    return not _is_tensor(operand)


def by_last(name: str) -> Callable[..., str]:
    """The suffix is 1 if the last argument is a tensor."""
    return lambda *arguments: f"{name}Backward{int(_is_tensor(arguments[-1]))}"


def _by_numbers(name: str) -> Callable[[Any, Any], str]:
    """The suffix is 1 if the first operand is a number, and 2 if the second is."""
    return lambda input, other: f"{name}Backward{1 if not _is_tensor(input) else 0 if _is_tensor(other) else 2}"


def _of_linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> str:
    if bias is None:
        return MATMUL_NODES.get((input.ndim, weight.ndim), "UnsafeViewBackward0")
    if input.ndim == 2:
        return "AddmmBackward0"
    return "ViewBackward0" if input._is_row_major and bias.ndim == 1 else "AddBackward0"


def of_attention(*arguments: Any) -> str:
    setting = arguments[-1]
    if setting.is_plain:
        return f"ScaledDotProduct{'EfficientAttention' if arguments[0].is_cuda else 'FlashAttentionForCpu'}Backward0"
    return "UnsafeViewBackward0" if setting.batch else "MmBackward0"


def _of_pooling(name: str, grid: Any) -> str:
    # PyTorch pools in one dimension by way of two.
    return "SqueezeBackward1" if len(grid) == 1 else name.format(len(grid))


def _by_dim(name: str) -> Any:
    return lambda input, dim, *_: f"{name}Backward{int(dim is not None)}"


def _of_last_step(input: Tensor, key: Any) -> str:
    parts = key if isinstance(key, tuple) else (key,)
    for part in reversed(parts):
        if part is not Ellipsis and (part != slice(None) or not isinstance(key, tuple)):
            step = "Unsqueeze" if part is None else "Slice" if isinstance(part, slice) else "Select"
            return f"{step}Backward0"
    return "AliasBackward0"


def _of_matmul(input: Tensor, other: Tensor) -> str:
    is_folded = input.ndim == 2 and input.requires_grad
    return MATMUL_NODES.get((input.ndim, other.ndim), "CloneBackward0" if is_folded else "UnsafeViewBackward0")


def _of_reshape(input: Tensor, shape: tuple[int, ...]) -> str:
    is_view = input._is_row_major or _core.view_as_shape(input, shape) is not None
    return "ViewBackward0" if is_view else "UnsafeViewBackward0"


def _of_transform(input: Tensor, dims: tuple[int, ...], length: int, form: int, inverse: bool, power: float) -> str:
    if form == 2:  # From half a spectrum.
        return "FftC2RBackward0"
    if input.is_complex() or (inverse and len(dims) > 1):
        return "FftC2CBackward0"
    return "ConjBackward0" if inverse else "FftR2CBackward0"


PRIMITIVE_NODES: dict[str, str | Callable[..., str]] = {
    # Formulas
    "clamp": lambda input, min, max: f"ClampBackward{int(not (_is_tensor(min) or _is_tensor(max)))}",
    "clamp_max": by_last("ClampMax"),
    "clamp_min": by_last("ClampMin"),
    "copysign": lambda input, other: f"CopysignBackward{int(not _is_tensor(other))}",
    "entr": "SpecialEntrBackward0",
    "erfcx": "SpecialErfcxBackward0",
    "floor_divide": "DivBackward2",
    "fmod": by_last("Fmod"),
    "i0e": "SpecialI0EBackward0",
    "i1": "SpecialI1Backward0",
    "i1e": "SpecialI1EBackward0",
    "lerp": by_last("Lerp"),
    "log_ndtr": "SpecialLogNdtrBackward0",
    "logsigmoid": "LogSigmoidBackward0",
    "ndtr": "MulBackward1",
    "ndtri": "SpecialNdtriBackward0",
    "pow": lambda input, exponent: f"PowBackward{0 if _is_number(exponent) else 2 if _is_number(input) else 1}",
    "remainder": by_last("Remainder"),
    "round": lambda input, decimals: f"RoundBackward{int(decimals != 0)}",
    "selu": "EluBackward0",
    "sub": lambda input, *_: "RsubBackward1" if _is_number(input) else "SubBackward0",
    "true_divide": lambda input, _: "MulBackward0" if _is_number(input) else "DivBackward0",
    "truncating_divide": "DivBackward2",
    "where": "WhereBackward0",
    "xlog1py": _by_numbers("SpecialXlog1Py"),
    "xlogy": _by_numbers("Xlogy"),
    "zeta": _by_numbers("SpecialZeta"),
    # Layers
    "_apart": "AddBackward0",
    "_attend": of_attention,
    "_bags": "EmbeddingBagBackward0",
    "_chunked": "LinearCrossEntropyBackward0",
    "_fold": "Col2ImBackward0",
    "_fractional_maxima": lambda input, phases, kernel, size: f"FractionalMaxPool{len(size)}DBackward0",
    "linear": _of_linear,
    "_nll_loss": lambda input, *_: "NllLossBackward0" if input.ndim <= 2 else "NllLoss2DBackward0",
    "_recur": "RecurrenceBackward0",
    "_resize": lambda input, resizing, transposed: resizing.node.replace("Backward", "Backward" * (1 + transposed)),
    "_unfold": "Im2ColBackward0",
    "_unpool": lambda input, indices, size: f"MaxUnpool{len(size)}DBackward0" if size[1:] else "SqueezeBackward1",
    # Linear algebra
    "linalg__factor_apart": "LinalgLuBackward0",
    "linalg__lstsq": "LinalgLstsqBackward0",
    "linalg__pinv": "LinalgPinvBackward0",
    "linalg__solve": "LinalgSolveExBackward0",
    "linalg_apply_reflections": "OrmqrBackward0",
    "linalg_unpack": "LuUnpackBackward0",
    # The others
    "_as_subclass": "AliasBackward0",
    "average": lambda input, grid, sizes, name: _of_pooling(name, grid),
    "_basic_index": _of_last_step,
    "bernoulli_": lambda input, p, _: f"BernoulliBackward{1 if _is_tensor(p) else 2}",
    "_convolve": "ConvolutionBackward0",
    "copy_": "CopyBackwards",
    "_copy": lambda input, node: node,
    "_direction": "DivBackward0",
    "_fake_quantize": lambda input, scale, zero_point, least, most, node: node,
    "fill_": by_last("Fill"),
    "find_maxima": lambda input, grid, name: _of_pooling(name, grid),
    "_index": "IndexBackward0",
    "index_fill_": by_last("IndexFill"),
    "masked_fill": by_last("MaskedFill"),
    "masked_fill_": by_last("MaskedFill"),
    "matmul": _of_matmul,
    "_max_of_all": "MaxBackward1",
    "mean": _by_dim("Mean"),
    "_median": "MedianBackward1",
    "_median_of_all": "MedianBackward0",
    "_min_of_all": "MinBackward1",
    "_nanmedian": "NanmedianBackward1",
    "_nanmedian_of_all": "NanmedianBackward0",
    "_narrow": "SliceBackward0",
    "_norm": "LinalgVectorNormBackward0",
    "_normal_around": lambda mean, std, generator: f"NormalBackward{_is_tensor(mean) + 2 * _is_tensor(std)}",
    "_normalize": lambda input, weight, bias, known, cut: cut.node,
    "pad_from_inside": lambda input, pad, mode: PADDING_NODES[mode].format(len(pad) // 2),
    "_pieces": lambda input, sizes, dim, node: node,
    "prod": _by_dim("Prod"),
    "random_": lambda input, start, to, _: f"RandomBackward{(start is None) + (to is ...)}",
    "reshape": _of_reshape,
    "_sample": lambda image, *_: f"GridSampler{image.ndim - 2}DBackward0",
    "scatter_": lambda input, dim, index, src, reduce: f"ScatterBackward{int(not _is_tensor(src))}",
    "sort": lambda *arguments: f"SortBackward{int(arguments[3] is not None)}",
    "_spread": lambda input, dim, keepdim, freedom, takes_root: "StdBackward0" if takes_root else "VarBackward0",
    "_spread_samples": lambda samples, *_: f"GridSampler{samples.ndim - 2}DBackwardBackward0",
    "squeeze": lambda input, dim: f"SqueezeBackward{0 if dim is None else 1 if len(dim) == 1 else 2}",
    "_step": lambda *arguments: arguments[-1].node,
    "sum": _by_dim("Sum"),
    "thin": "MulBackward0",
    "_times_repeated": "UnsafeViewBackward0",
    "_transform": _of_transform,
    "unique": lambda input, sorted, inverse, counts, dim: "Unique2Backward0" if dim is None else "UniqueDimBackward0",
    "_view_of_base": "AsStridedBackward0",
    "_weight_gradient": "ConvolutionBackwardBackward0",
    "_with_window": lambda input, src, window, node: node,
    "_write_to_base": "CopySlices",
    **dict.fromkeys(
        (
            "bincount",
            "_histogram",
            "heaviside",
            "binomial",
            "_sample_dirichlet",
            "linalg_ldl_factor_ex",
            "linalg_ldl_solve",
        ),
        "NotImplemented",
    ),
}
# A composite has no default. Its results keep the nodes of its last steps, and do so too where a function gives None.
COMPOSITE_NODES: dict[str, str | Callable[..., str | None]] = {
    "aminmax": "AminmaxBackward0",
    "as_strided_scatter": "AsStridedScatterBackward0",
    "conv1d_input": "ConvolutionBackwardBackward0",
    "conv2d_input": "ConvolutionBackwardBackward0",
    "conv3d_input": "ConvolutionBackwardBackward0",
    "conv_tbc": "ConvTbcBackward0",
    "cosine_similarity": "SumBackward1",
    "cumulative_trapezoid": lambda y, x: None if x is None else "DivBackward1",
    "diff": lambda input, n, *_: None if n else "CopyBackwards",
    "dist": "DistBackward0",
    "embedding_renorm_": "EmbeddingRenormBackward0",
    "frobenius_norm": "NormBackward1",
    "grouped_mm": "GroupedMmBackward0",
    "kron": "UnsafeViewBackward0",
    "linalg_tensorinv": "ReshapeAliasBackward0",
    "lobpcg": "LOBPCGAutogradFunctionBackward",
    "multi_margin_loss": "MultiMarginLossBackward0",
    "multilabel_margin_loss": "MultilabelMarginLossBackward0",
    "nanmean": "DivBackward0",
    "nanquantile": "SqueezeBackward4",
    "native_dropout": "NativeDropoutBackward0",
    "native_group_norm": "NativeGroupNormBackward0",
    "norm_except_dim": lambda v, pow, dim: (
        "NormBackward0" if dim == -1 else "ViewBackward0" if dim in (0, v.ndim - 1) else "TransposeBackward0"
    ),
    "pairwise_distance": "NormBackward1",
    "pdist": "PdistBackward0",
    "polar": "PolarBackward0",
    "quantile": "SqueezeBackward4",
    "renorm": "RenormBackward0",
    "resize": "ResizeBackward",
    "segment_reduce": "SegmentReduceBackward0",
    "std_mean": "StdMeanBackward0",
    "take": "TakeBackward0",
    "trapezoid": lambda y, x: "MulBackward1" if x is None else "DivBackward1",
    "vander": lambda x, N, increasing: "CopySlices" if increasing else None,
    "var_mean": "VarMeanBackward0",
    "vdot": "VdotBackward0",
}
# The nodes whose in-place forms PyTorch prints under another number.
IN_PLACE_NODES = {
    **{
        f"{name}Backward0": f"{name}Backward1"
        for name in (
            "Acosh", "Asinh", "AsStrided", "Atanh", "Celu", "ConjPhysical", "Elu", "LeakyRelu", "Polygamma",
            "RreluWithNoise", "T", "Threshold", "Transpose", "Unsqueeze",
        )
    },
    **{f"FillBackward{number}": f"FillBackward{number + 2}" for number in range(2)},
    **{f"SqueezeBackward{number}": f"SqueezeBackward{number + 3}" for number in range(3)},
}  # fmt: skip
