"""Bilinear forms. Their two operators are one another's derivatives, and take a block of rows at a time."""

from __future__ import annotations

import math
from typing import Any

from ..._base.typing import Call, Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import WIDEST_ON_GPU
from ..checks import check_ndim, check_same_dtype

# The elements of what lies halfway, for one block of rows. It may also be as large as the weight.
MOST_HALFWAY, MOST_GPU_HALFWAY = 1 << 18, 1 << 24


def _block_height(like: Tensor, features: int, left: int, right: int) -> int:
    most = MOST_HALFWAY if like.is_cpu else MOST_GPU_HALFWAY
    return max(like.numel() if like.is_meta else most // max(features * left, 1), right, 1)


def whole_forms(input1: Tensor, input2: Tensor, weight: Tensor) -> Tensor:
    halfway = input2 @ weight.flatten(0, 1).mT
    forms: Tensor = halfway.view(len(input2), *weight.shape[:2]) @ input1.unsqueeze(-1)
    return forms.squeeze(-1)


def whole_outer_sum(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    total: Tensor = (first[:, :, None] * second[:, None]).flatten(1).mT @ third
    return total.unflatten(0, (first.size(1), second.size(1)))


@operator(
    aten=lambda aten, first, second, weight: aten._trilinear.default(first, weight, second, [1, 3], [0], [1, 2], [2, 3])
)
def _forms(input1: Tensor, input2: Tensor, weight: Tensor) -> Tensor:
    out, weight = input1.new_empty((len(input1), len(weight))), weight.contiguous()
    height = _block_height(out, *weight.shape)
    for start in range(0, len(out), height):
        rows = slice(start, start + height)
        out[rows] = whole_forms(input1[rows], input2[rows], weight)
    return out


_forms.derivatives(
    input1=lambda grad, input2, weight: _forms(grad, input2.conj(), weight.conj().transpose(0, 1)),
    input2=lambda grad, input1, weight: _forms(grad, input1.conj(), weight.conj().permute(2, 0, 1)),
    weight=lambda grad, input1, input2: _outer_sum(grad, input1.conj(), input2.conj()),
)


@_forms.rule("batching")
def _(call: Call, input1: Tensor, input2: Tensor, weight: Tensor) -> Any:
    if call.varies(weight):
        return whole_forms(input1, input2, weight)
    forms = call.run(input1=call.rows(input1).flatten(0, 1), input2=call.rows(input2).flatten(0, 1))
    return forms.unflatten(0, (call.size, len(input1)))


@operator
def _outer_sum(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    """The sum over the rows of the outer products of three matrices' rows."""
    shape, wide = (first.size(1), second.size(1), third.size(1)), first.dtype._computed_as
    total, height = first.new_zeros(shape, dtype=wide), _block_height(first, *shape)
    for start in range(0, len(first), height):
        total += whole_outer_sum(*(each[start : start + height].to(wide) for each in (first, second, third)))
    return total.to(first.dtype)


_outer_sum.derivatives(
    first=lambda grad, second, third: _forms(second.conj(), third.conj(), grad),
    second=lambda grad, first, third: _forms(first.conj(), third.conj(), grad.transpose(0, 1)),
    third=lambda grad, first, second: _forms(first.conj(), second.conj(), grad.permute(2, 0, 1)),
)


@_outer_sum.rule("batching")
def _(call: Call, first: Tensor, second: Tensor, third: Tensor) -> Any:
    return whole_outer_sum(first, second, third)


@composite(autocast=WIDEST_ON_GPU)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output feature `k`, on the inputs' last dimensions."""
    check_ndim("the weight", weight, 3)
    check_same_dtype(input1, input2, weight, *(() if bias is None else (bias,)))
    batch, (features, left, right) = input1.shape[:-1], weight.shape
    if input1.shape != (*batch, left) or input2.shape != (*batch, right):
        raise RuntimeError(
            f"a weight of shape {list(weight.shape)} needs inputs of the shapes [*, {left}] and [*, {right}], "
            f"not {list(input1.shape)} and {list(input2.shape)}"
        )
    if bias is not None and bias.shape != (features,):
        raise RuntimeError(f"the bias must have the shape [{features}], not {list(bias.shape)}")
    rows = math.prod(batch)
    compute = whole_forms if rows <= _block_height(input1, features, left, right) else _forms
    forms = compute(input1.reshape(rows, left), input2.reshape(rows, right), weight).view((*batch, features))
    return forms if bias is None else forms + bias
