"""Recognises attention and normalisation that a program has written out."""

from __future__ import annotations

import operator
from itertools import pairwise
from typing import Any

from ..._aten.namespace import aten
from ..._base import dtypes as _dtypes
from ...fx.node import Node
from . import fused
from .rewriter import Rewriter, call_of, form_of, is_tensor, name_of, number_of, only_user

CASTS = ("to", "_to_copy", "type_as")
PRODUCTS = ("matmul", "bmm")
# Added to a score, this leaves nothing of it, so it does what replacing the score does.
OVERWHELMING = -1e9


def _is_cast(node: Any) -> bool:
    return name_of(node) in CASTS and all(
        form_of(each).dtype.is_floating_point and form_of(each).is_cpu for each in (node, node.args[0])
    )


def _is_factor(value: Any) -> bool:
    return number_of(value) is not None or (isinstance(value, Node) and isinstance(form_of(value), int | float))


def _mask_of(rewriter: Rewriter, at: Node, node: Node, scores: Node) -> Any:
    """What `node` adds to the scores, or None."""
    if (values := call_of(node, "add")) and values["alpha"] == 1:
        mask = values["other" if values["self"] is scores else "self"]
        return mask if is_tensor(mask) and mask is not scores and form_of(mask).dtype is form_of(scores).dtype else None
    values = call_of(node, "masked_fill", "where") or {}
    value = number_of(values.get("value", values.get("other")))
    if values.get("self") is not scores or value is None or value > OVERWHELMING:
        return None
    zero, filler = (aten.scalar_tensor.default(each, dtype=form_of(scores).dtype) for each in (0, value))
    choices = (values["mask"], filler, zero) if "mask" in values else (values["condition"], zero, filler)
    return rewriter.emit(at, aten.where.self, *choices, like=zero)


def _scores_before(node: Any) -> list[Node]:
    """The nodes from a product of queries and keys to this one, if each has a single user."""
    if not isinstance(node, Node) or not only_user(node):
        return []
    if name_of(node) in PRODUCTS:
        return [node]
    if _is_cast(node) or name_of(node) in ("add", "div", "masked_fill", "mul", "where"):
        return next(([*path, node] for each in node.args[:2] if (path := _scores_before(each))), [])
    return []


def _attention_at(rewriter: Rewriter, softmax: Node, dim: int) -> None:
    path, weights = _scores_before(softmax.args[0]), softmax
    while _is_cast(last := only_user(weights)):
        weights = last  # type: ignore[assignment]
    if not path or not last or name_of(last) not in PRODUCTS or last.args[0] is not weights or last.args[1] is weights:
        return
    (query, keys), value, ndim = path[0].args[:2], last.args[1], form_of(softmax).ndim
    forms = [form_of(each) for each in (query, keys, value)]
    is_plain = len({each.dtype for each in forms}) == 1 and all(each.ndim == ndim > 1 and each.is_cpu for each in forms)
    if dim % ndim != ndim - 1 or not is_plain or not rewriter.are_together(path[0], last) or last in rewriter.written:
        return
    scale, mask = 1.0, None
    for scores, node in pairwise(path):
        other = node.args[node.args[0] is scores] if len(node.args) > 1 else None
        is_quotient = name_of(node) == "div" and node.args[0] is scores and not node.kwargs
        if (name_of(node) == "mul" or is_quotient) and mask is None and _is_factor(other):
            factor = other if isinstance(other, Node) else number_of(other)
            scale = rewriter.emit(last, operator.truediv if is_quotient else operator.mul, scale, factor, like=1.0)
        elif (more := _mask_of(rewriter, last, node, scores)) is not None:
            mask = more if mask is None else rewriter.emit(last, aten.add.Tensor, mask, more, like=more)
        elif not _is_cast(node):
            return
    if mask is not None and form_of(mask).dtype not in (forms[0].dtype, _dtypes.float32):
        return
    key = keys.args[0] if _swaps_last_two(keys) else rewriter.emit(last, aten.transpose.int, keys, -1, -2, like=keys)
    rewriter.replace(last, _attend(rewriter, last, query, key, value, mask, False, scale))


def _swaps_last_two(node: Any) -> bool:
    if not (values := call_of(node, "transpose")):
        return False
    ndim = form_of(node).ndim
    return {values[name] % ndim - ndim for name in ("dim0", "dim1")} == {-1, -2}


def _unrepeated(rewriter: Rewriter, at: Node, heads: Any) -> Any:
    """Grouped queries share keys and values, which the program has copied for each."""
    merged = call_of(heads, "reshape", "view", "_unsafe_view")
    if not merged or form_of(heads).ndim != 4:
        return heads
    spread = merged["self"].args[0] if name_of(merged["self"]) in ("clone", "contiguous") else merged["self"]
    expanded = call_of(spread, "expand")
    lifted = expanded and call_of(_whole(expanded["self"]), "unsqueeze")
    if (
        not lifted
        or lifted["dim"] % 5 != 2
        or form_of(lifted["self"]).ndim != 4
        or not rewriter.are_together(spread, at)
    ):
        return heads
    sizes = expanded["size"], merged.get("shape", merged.get("size"))  # type: ignore[index]
    return rewriter.emit(at, fused.grouped_heads, lifted["self"], *sizes, like=heads) if len(sizes[0]) == 5 else heads


def _whole(node: Any) -> Any:
    """Before the slices that take everything."""
    values = call_of(node, "slice")
    is_whole = values and not values["start"] and values["step"] == 1 and values["end"] in (None, 2**63 - 1)
    return _whole(values["self"]) if is_whole else node  # type: ignore[index]


def _as_it_lies(rewriter: Rewriter, at: Node, node: Any) -> Any:
    """The kernel takes any layout, so it needs no contiguous copy."""
    return node.args[0] if name_of(node) == "contiguous" and rewriter.are_together(node, at) else node


def _attend(rewriter: Rewriter, at: Node, query: Any, key: Any, value: Any, *rest: Any) -> Any:
    query, key, value = (_as_it_lies(rewriter, at, each) for each in (query, key, value))
    if form_of(query).ndim == 4:
        key, value = (_unrepeated(rewriter, at, each) for each in (key, value))
    return rewriter.emit(at, fused.attend, query, key, value, *rest, like=at)


def fuse_attention(rewriter: Rewriter) -> None:
    for node, values in rewriter.calls("scaled_dot_product_attention"):
        if values["dropout_p"] == 0 and node not in rewriter.written:
            names = "query", "key", "value", "attn_mask", "is_causal", "scale"
            rewriter.replace(node, _attend(rewriter, node, *(values[name] for name in names)))
    for node, values in rewriter.calls("softmax", "_softmax", "_safe_softmax"):
        if type(values["dim"]) is int and form_of(node).ndim > 1:
            _attention_at(rewriter, node, values["dim"])


def _mean_of(node: Any) -> tuple[Any, int] | None:
    """Its input, and the one dimension that it keeps."""
    values = call_of(node, "mean") or {}
    dims = values.get("dim") or []
    is_plain = values.get("keepdim") and len(dims) == 1 and values["dtype"] is None and type(dims[0]) is int
    return (values["self"], dims[0] % form_of(node).ndim) if is_plain and form_of(node).ndim else None


def _root_of_square(node: Any) -> Any:
    if name_of(node) == "square" or (name_of(node) == "pow" and number_of(node.args[1]) == 2):
        return node.args[0]
    return node.args[0] if name_of(node) == "mul" and node.args[0] is node.args[1] else None


def _uncentred(node: Any, dim: int) -> Any:
    """`x`, if this is `x - x.mean(dim)`."""
    values = call_of(node, "sub")
    mean = values and values["alpha"] == 1 and _mean_of(values["other"])
    return mean[0] if mean and mean[0] is values["self"] and mean[1] == dim else None  # type: ignore[index]


def _divisor(node: Node) -> tuple[Any, Any, float] | None:
    """For `x * rsqrt(v + eps)` or `x / sqrt(v + eps)`: those three."""
    root = {"mul": "rsqrt", "div": "sqrt"}[name_of(node)]
    at = 0 if root == "rsqrt" and name_of(node.args[0]) == root else 1
    shifted = name_of(node.args[at]) == root and not node.kwargs and call_of(node.args[at].args[0], "add")
    eps = number_of(shifted["other"]) if shifted and shifted["alpha"] == 1 else None
    return (node.args[1 - at], shifted["self"], eps) if eps is not None and eps > 0 else None  # type: ignore[index]


def _moments(values: Any, variance: Any) -> tuple[Any, int, bool] | None:
    """What is normalised, along which dimension, and whether it is centred."""
    if (mean := _mean_of(variance)) and _root_of_square(mean[0]) is values:
        source = _uncentred(values, mean[1])
        return (values, mean[1], False) if source is None else (source, mean[1], True)
    spread = call_of(variance, "var") or {}
    dims, is_biased = spread.get("dim") or [], spread.get("unbiased") is False or spread.get("correction") == 0
    if is_biased and spread.get("keepdim") and len(dims) == 1 and type(dims[0]) is int and form_of(variance).ndim:
        dim = dims[0] % form_of(variance).ndim
        return (spread["self"], dim, True) if _uncentred(values, dim) is spread["self"] else None
    return None


def _vector_beside(node: Node, name: str) -> tuple[Node, Any]:
    """The only user and its other operand, if that applies a vector of the same dtype by this operator."""
    user = only_user(node)
    if user and name_of(user) == name and len(user.args) == 2 and not user.kwargs:
        other = user.args[user.args[0] is node]
        if (
            is_tensor(other)
            and other is not node
            and (form_of(other).ndim, form_of(other).dtype) == (1, form_of(node).dtype)
        ):
            return user, other
    return node, None


def fuse_norms(rewriter: Rewriter) -> None:
    for node, _ in rewriter.calls("mul", "div"):
        divisor = _divisor(node) if len(node.args) == 2 else None
        if not divisor or not (moments := _moments(*divisor[:2])) or not isinstance(moments[0], Node):
            continue
        (input, dim, centres), last, weight, bias = moments, node, None, None
        cast = only_user(node)
        if cast is not None and _is_cast(input) and _is_cast(cast):
            short = form_of(cast).dtype
            if form_of(input.args[0]).dtype is short and short._computed_as is form_of(input).dtype:
                input, last = input.args[0], cast  # The kernel widens it just so.
        if dim == form_of(input).ndim - 1:
            last, weight = _vector_beside(last, "mul")
            last, bias = _vector_beside(last, "add") if centres and weight is not None else (last, None)
        is_plain = form_of(input).dtype.is_floating_point and form_of(input).dtype is form_of(last).dtype
        if is_plain and input not in rewriter.written and last not in rewriter.written and isinstance(input, Node):
            rewriter.replace(
                last, rewriter.emit(last, fused.standardize, input, dim, centres, divisor[2], weight, bias, like=last)
            )
