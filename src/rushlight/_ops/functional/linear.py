"""The dense layer."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base.typing import Builder, Call, Tensor
from ..._dispatch.definitions import operator
from ..._dispatch.rules import DOT_OF_ROWS, LINEAR_LAYER, SHORT
from ..checks import check_same_dtype
from ..products.bilinear import bilinear
from ..products.matrix import multiply, show_matmul


@operator(
    edges=("bias", "input", "weight"),
    shortcut=_core.cpu.plain_linear,
    fusion=_core.defer_linear,
    autocast=SHORT,
    flops=DOT_OF_ROWS(0),
    linear="input bias, weight bias",
    sparse=LINEAR_LAYER,
)
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`."""
    if weight.ndim == 2 and input.ndim >= 2:
        # Contiguous batches make one tall product.
        rows = input if input.ndim == 2 or input._is_row_major else input.contiguous()
        return multiply(rows, _core.transpose(weight, 0, 1), bias)
    if not input.ndim or weight.ndim not in (1, 2):
        raise RuntimeError(
            "expected an input of at least 1 dimension and a weight of 1 or 2, "
            f"got the shapes {list(input.shape)} and {list(weight.shape)}"
        )
    product: Tensor = input @ weight.t()
    if bias is not None:
        check_same_dtype(input, bias)
        product += bias
    return product


@linear.rule("aten")
def _(aten: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    factor = aten.t.default(weight)
    if bias is not None and input.ndim == weight.ndim == 2:
        return aten.addmm.default(bias, input, factor)
    if bias is not None and weight.ndim == 2 and bias.ndim == 1 and input.ndim and input._is_row_major:
        rows = aten.view.default(input, (math.prod(input.shape[:-1]), input.size(-1)))
        return aten.view.default(aten.addmm.default(bias, rows, factor), (*input.shape[:-1], weight.size(0)))
    product = show_matmul(aten, input, factor)
    if bias is None:
        return product
    check_same_dtype(input, bias)
    _core.expand(bias, product.shape)  # The bias must not broadcast the product.
    return aten.add.Tensor(product, bias)


def _input_gradient(grad: Tensor, weight: Tensor) -> Tensor:
    weight = weight.conj() if weight.dtype.is_complex else weight
    if weight.ndim == 1:
        return grad[..., None] * weight
    return (grad if grad.ndim <= 2 else grad.contiguous()) @ weight


def _weight_gradient(grad: Tensor, input: Tensor) -> Tensor:
    input = input.conj() if input.dtype.is_complex else input
    if input.ndim != 2:
        rows = math.prod(input.shape[:-1])
        input, grad = input.reshape(rows, input.size(-1)), grad.reshape(rows, *grad.shape[input.ndim - 1 :])
    return grad.t() @ input


def _bias_gradient(grad: Tensor, bias_ndim: int) -> Tensor:
    return grad.sum(0) if grad.ndim == 2 and bias_ndim == 1 else grad


linear.derivatives(input=_input_gradient, weight=_weight_gradient, bias=_bias_gradient)


@linear.rule("batching")
def _(call: Call, input: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    if not input.ndim or weight.ndim not in (1, 2) or (bias is not None and bias.dtype is not input.dtype):
        return NotImplemented
    if not call.varies(weight) and not call.varies(bias):
        return call.run(input=call.rows(input))
    rows = input if input.ndim <= 2 else input.flatten(0, -2)
    product = rows @ weight.t()
    product = product if rows is input else product.unflatten(0, input.shape[:-1])
    return product if bias is None else product + bias


@linear.rule("onnx")
def _(g: Builder, input: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    if input.ndim == weight.ndim == 2 and input.dtype.is_floating_point:
        return g.Gemm(input, weight, bias, transB=1)
    product = input.matmul(weight.t())
    return product if bias is None else product + bias


__all__ = ["bilinear", "linear"]
