"""Fuses each linear layer and convolution with what follows it: batch norm and scales, a residual, an activation."""

from __future__ import annotations

import operator
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate, pairwise, zip_longest
from typing import Any

from ... import _core
from ..._aten.namespace import aten
from ..._base import dtypes as _dtypes
from ..._core import Tensor
from ..._devices.cpu.filters import PackedFilters
from ..._devices.cpu.packed import PackedMatrix
from ...fx.node import Node
from . import fused
from .activations import activation_after
from .rewriter import Rewriter, call_of, form_of, is_tensor, name_of, number_of, only_user, readers_of

DTYPES = (_dtypes.float32, _dtypes.bfloat16, _dtypes.float16)
CONVOLUTIONS = ("conv1d", "conv2d", "convolution", "_convolution", "_convolution_mode")
BATCH_NORMS = ("batch_norm", "_native_batch_norm_legit_no_training")


@dataclass
class Layer:
    """A product, and the nodes after it that it has taken in."""

    nodes: list[Node]
    input: Any
    weight: Any
    bias: Any
    geometry: dict[str, Any] | None = None  # Of a convolution.
    scales: list[tuple[Any, ...]] = field(default_factory=list)  # Arithmetic by name, or batch norm's arguments.
    residual: Any = None
    activation: fused.Activation = fused.IDENTITY

    @property
    def channel_dim(self) -> int:
        """Counted from the end."""
        return 1 - form_of(self.nodes[0]).ndim if self.geometry else -1


def _transposed(rewriter: Rewriter, node: Node, matrix: Any) -> Any:
    return rewriter.emit(node, aten.t.default, matrix, like=matrix)


def _linear_at(rewriter: Rewriter, node: Node) -> Layer | None:
    if values := call_of(node, "linear"):
        layer = Layer([node], values["input"], values["weight"], values["bias"])
        return layer if form_of(layer.weight).ndim == 2 else None
    if (values := call_of(node, "addmm")) and values["alpha"] == values["beta"] == 1:
        input, matrix, bias = values["mat1"], values["mat2"], values["self"]
    elif name_of(node) in ("matmul", "mm") and len(node.args) == 2 and isinstance(node.args[1], Tensor):
        (input, matrix), bias = node.args, None
    else:
        return None
    return Layer([node], input, _transposed(rewriter, node, matrix), bias) if form_of(matrix).ndim == 2 else None


def _are_fixed(counts: Any) -> bool:
    return isinstance(counts, list | tuple) and all(type(each) is int and each >= 0 for each in counts)


def _convolution_at(rewriter: Rewriter, node: Node) -> Layer | None:
    values = call_of(node, *CONVOLUTIONS)
    if not values or values.get("transposed") or not form_of(values["weight"]).ndim == form_of(node).ndim in (3, 4):
        return None
    input, dims = values["input"], form_of(node).ndim - 2
    taps, padding = form_of(values["weight"]).shape[2:], values["padding"]
    settings = values["stride"], values["dilation"], taps, [0] if isinstance(padding, str) else padding
    if not all(map(_are_fixed, settings)):
        return None
    stride, dilation, taps, margins = (
        [lifted] * (2 - dims) + [*each] * (dims // len(each))
        for each, lifted in zip(settings, (1, 1, 1, 0), strict=True)
    )
    spans = [gap * (count - 1) for gap, count in zip(dilation, taps, strict=True)]
    totals = spans if padding == "same" else [2 * each for each in margins]
    sides = [side for total in reversed(totals) for side in (total // 2, total - total // 2)]
    pad = call_of(input, "pad", "constant_pad_nd")
    is_zeros = pad and pad.get("mode", "constant") == "constant" and not pad["value"] and len(pad["pad"]) <= 2 * dims
    if pad and is_zeros and _are_fixed(pad["pad"]) and rewriter.are_together(input, node):
        input, sides = pad["self"], [sum(pair) for pair in zip_longest(sides, pad["pad"], fillvalue=0)]
    geometry = {"stride": stride, "dilation": dilation, "groups": values["groups"], "padding": sides}
    return Layer([node], input, values["weight"], values["bias"], geometry)


def _is_fusible(layer: Layer) -> bool:
    result, bias = form_of(layer.nodes[0]), form_of(layer.bias)
    dtypes = {form_of(each).dtype for each in (layer.input, layer.weight, layer.bias) if each is not None}
    has_plain_bias = bias is None or (bias.ndim == 1 and type(bias.size(0)) is int and bias.size(0) > 1)
    is_dense = not any(
        each._is_sparse_layout or each.is_quantized for each in map(form_of, (layer.input, layer.weight))
    )
    return dtypes == {result.dtype} and result.dtype in DTYPES and result.is_cpu and has_plain_bias and is_dense


def _per_channel(layer: Layer, value: Any) -> Any:
    """A constant as a number or a vector, if it varies along the channels alone."""
    if (number := number_of(value)) is not None:
        return number
    if not isinstance(value, Tensor) or value.dtype is not layer.weight.dtype:
        return None
    fits = -layer.channel_dim <= value.ndim <= form_of(layer.nodes[0]).ndim
    return value if fits and value.numel() == value.size(layer.channel_dim) == layer.weight.size(0) else None


def _fixed_norm_at(node: Node) -> tuple[Any, Node, tuple[Any, ...]] | None:
    """The input, the result and the other arguments of a batch norm whose statistics are constants."""
    if not (norm := call_of(node, *BATCH_NORMS)):
        return None
    members = [norm[name] for name in ("weight", "bias", "running_mean", "running_var", "eps")]
    result = node if name_of(node) == "batch_norm" else only_user(node)
    is_fixed = not norm.get("training") and not any(isinstance(each, Node) for each in members)
    is_first = result is node or (result is not None and result.args[1:] == (0,))
    return (norm["input"], result, tuple(members)) if result and is_fixed and is_first else None


def _take_scale(rewriter: Rewriter, layer: Layer) -> bool:
    """Take in a batch norm, or arithmetic with a constant, by changing the weight and the bias."""
    last = layer.nodes[-1]
    if not isinstance(layer.weight, Tensor) or isinstance(layer.bias, Node) or len(readers := readers_of(last)) != 1:
        return False
    node = readers[0]
    if (norm := _fixed_norm_at(node)) and layer.channel_dim == 1 - form_of(last).ndim:
        layer.scales.append(norm[2])
        layer.nodes += dict.fromkeys((node, norm[1]))
        return True
    values = call_of(node, "add", "sub", "mul", "div")
    if not values or values.get("alpha", 1) != 1 or values.get("rounding_mode"):
        return False
    if name_of(node) in ("sub", "div") and node.args[0] is not last:
        return False
    if (constant := _per_channel(layer, node.args[node.args[0] is last])) is None:
        return False
    layer.scales.append((name_of(node), constant))
    layer.nodes.append(node)
    return True


def _scaled(weight: Tensor, bias: Tensor | None, scales: list[Any]) -> tuple[Tensor, Tensor]:
    """The layer's weight and bias once it has taken those in."""
    factor = weight.new_ones(weight.size(0), dtype=_dtypes.float64)
    shift = factor * 0 if bias is None else bias.double()
    for first, *rest in scales:
        if isinstance(first, str):
            constant = rest[0].flatten() if isinstance(rest[0], Tensor) else rest[0]
            factor, shift = (
                getattr(factor, first)(constant) if first in ("mul", "div") else factor,
                getattr(shift, first)(constant),
            )
        else:
            offset, mean, variance, eps = rest
            gain = (variance.double() + eps).rsqrt() * (1 if first is None else first)
            factor, shift = factor * gain, (shift - mean) * gain + (0 if offset is None else offset)
    if not factor.eq(1).all():
        weight = (weight * factor.float().view(-1, *[1] * (weight.ndim - 1))).to(weight.dtype)
    return weight, shift.to(weight.dtype)


def _take_residual(rewriter: Rewriter, layer: Layer) -> None:
    first, last = layer.nodes[0], layer.nodes[-1]
    if (node := only_user(last)) is None:
        return
    if not (values := call_of(node, "add")) or values["alpha"] != 1 or any(len(each.users) > 1 for each in layer.nodes):
        return
    other = values["other" if values["self"] is last else "self"]
    is_ready = isinstance(other, Tensor) or (isinstance(other, Node) and rewriter.order[other] < rewriter.order[first])
    if (
        is_ready
        and is_tensor(other)
        and form_of(other).dtype is form_of(last).dtype
        and rewriter.are_together(first, node)
    ):
        layer.residual = other
        layer.nodes.append(node)


def _layer_at(rewriter: Rewriter, node: Node) -> Layer | None:
    layer = _linear_at(rewriter, node) or _convolution_at(rewriter, node)
    if not layer or not isinstance(layer.input, Node) or not _is_fusible(layer):
        return None
    # A later write to the result must meet the layout that eager mode gives it.
    if node in rewriter.written:
        return None if layer.geometry else layer
    while _take_scale(rewriter, layer):
        pass
    _take_residual(rewriter, layer)
    nodes, layer.activation = activation_after(layer.nodes[-1])
    layer.nodes += nodes
    return layer


def _pack_matrices(*parts: tuple[Tensor, Any, list[Any]]) -> tuple[PackedMatrix, Tensor | None]:
    """Of layers side by side."""
    weights, biases = zip(*(_scaled(*part) if part[2] else part[:2] for part in parts), strict=True)
    if len(parts) == 1:
        return PackedMatrix(weights[0]), biases[0]
    filled = [
        weight.new_zeros(len(weight)) if bias is None else bias for weight, bias in zip(weights, biases, strict=True)
    ]
    has_bias = any(each is not None for each in biases)
    return PackedMatrix(aten.cat.default(weights)), aten.cat.default(filled) if has_bias else None


def _pack_filters(weight: Tensor, bias: Any, scales: list[Any], *settings: Any) -> tuple[PackedFilters, Any]:
    weight, bias = _scaled(weight, bias, scales) if scales else (weight, bias)
    return PackedFilters(weight if weight.ndim == 4 else weight.unsqueeze(2), *settings), bias


def _replace(rewriter: Rewriter, layer: Layer, made: Node) -> None:
    for node in reversed(layer.nodes):
        rewriter.replace(node, made)


def _emit_convolution(rewriter: Rewriter, layer: Layer, geometry: dict[str, Any]) -> None:
    first, settings = layer.nodes[0], (geometry["stride"], geometry["dilation"], geometry["groups"])
    if isinstance(layer.weight, Tensor) and not isinstance(layer.bias, Node):
        filters, bias = rewriter.prepare(_pack_filters, layer.weight, layer.bias, layer.scales, *settings, True)
    else:
        pair = rewriter.emit(first, _pack_filters, layer.weight, layer.bias, [], *settings, False)
        filters, bias = (rewriter.emit(first, operator.getitem, pair, at) for at in range(2))
    call = layer.input, filters, geometry["padding"], bias, layer.residual, layer.activation
    _replace(rewriter, layer, rewriter.emit(first, fused.convolve, *call, like=layer.nodes[-1]))


def _evict(weight: Tensor, packed: PackedMatrix, end: int) -> None:
    """The packed rows before `end` are then the only copy, from which the module's own comes back if it is read."""
    shape, strides = weight.shape, weight.stride()

    def refill() -> Tensor:
        blank = _core.view_storage(
            _core.empty(shape, packed.dtype, "cpu").untyped_storage(), packed.dtype, shape, strides, 0
        )
        return blank.copy_(packed.unpack()[end - shape[0] : end])

    if _core.is_dense(weight) and weight.nbytes == weight.untyped_storage().nbytes() and min(strides) > 0:
        _core.evict(weight.untyped_storage(), refill)


def _emit_linear(rewriter: Rewriter, layers: list[Layer]) -> None:
    """Several, such as those of the queries, keys and values, have one input and no epilogue, and become one."""
    layer, first = layers[0], layers[0].nodes[0]
    weight, bias = layer.weight, layer.bias
    ends = list(accumulate(form_of(each.weight).size(0) for each in layers))
    if isinstance(weight, Tensor) and not isinstance(bias, Node):
        weight, bias = rewriter.prepare(_pack_matrices, *((each.weight, each.bias, each.scales) for each in layers))
        for each, end in zip(layers, ends, strict=True):
            if not each.scales:
                _evict(each.weight, weight, end)
    made = rewriter.emit(
        first, fused.linear, layer.input, weight, bias, layer.residual, layer.activation, like=layer.nodes[-1]
    )
    parts = [
        rewriter.emit(first, aten.slice.Tensor, made, -1, *span, like=made)
        for span in pairwise([0, *ends])
        if layers[1:]
    ]
    for each, part in zip(layers, parts or [made], strict=True):
        _replace(rewriter, each, part)


def fuse_products(rewriter: Rewriter, may_change_layouts: bool) -> None:
    siblings: dict[Any, list[Node]] = defaultdict(list)
    for node in rewriter.graph.nodes:
        if not (layer := _layer_at(rewriter, node)):
            continue
        is_read_only = layer.nodes[-1] not in rewriter.written
        if layer.geometry:
            if may_change_layouts and is_read_only:
                _emit_convolution(rewriter, layer, layer.geometry)
        elif may_change_layouts and _may_merge(rewriter, layer):
            siblings[layer.input, rewriter.writes_before[node]].append(node)
        else:
            _emit_linear(rewriter, [layer])
    for nodes in siblings.values():
        layers = [layer for node in nodes if (layer := _layer_at(rewriter, node))]
        for group in [layers] if all(_may_merge(rewriter, each) for each in layers) else [[each] for each in layers]:
            _emit_linear(rewriter, group)


def _as_arithmetic(input: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    if input.size(1) != scale.size(0):
        raise RuntimeError(f"batch_norm(): an input of shape {list(input.shape)} does not have {len(scale)} channels")
    return input * scale + shift


def expand_batch_norms(rewriter: Rewriter) -> None:
    """One that no product has taken in becomes arithmetic, which fuses with the activation after it."""
    for node in list(rewriter.graph.nodes):
        if not (norm := _fixed_norm_at(node)) or form_of(norm[1]).dtype is not _dtypes.float32:
            continue
        input, result, members = norm
        ones = members[2].new_ones(len(members[2]), *[1] * (form_of(input).ndim - 2))
        scale, shift = _scaled(ones, None, [members])
        made = rewriter.emit(node, _as_arithmetic, input, scale, shift.view_as(scale), like=result)
        for each in dict.fromkeys((result, node)):
            rewriter.replace(each, made)


def _may_merge(rewriter: Rewriter, layer: Layer) -> bool:
    is_plain = layer.residual is None and layer.activation is fused.IDENTITY and not isinstance(layer.bias, Node)
    is_inner = layer.nodes[-1] not in rewriter.written and layer.nodes[-1] not in rewriter.returned
    return is_plain and is_inner and isinstance(layer.weight, Tensor)
