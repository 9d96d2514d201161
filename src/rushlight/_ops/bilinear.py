"""Bilinear forms."""

from __future__ import annotations

import math

from .._operator import composite
from .._typing import Tensor
from .checks import check_ndim, check_same_dtype


@composite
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
    halfway = input2.reshape(rows, right) @ weight.reshape(features * left, right).mT
    forms: Tensor = (halfway.view(rows, features, left) @ input1.reshape(rows, left, 1)).view((*batch, features))
    return forms if bias is None else forms + bias
