"""Affine maps of the last dimension."""

from __future__ import annotations

import math
from typing import Any

from ..._base.typing import DeviceLike, DType, Tensor
from .. import functional as F
from .. import init
from ..parameter import Parameter, is_lazy
from ._layer import Layer
from .lazy import LazyModuleMixin
from .module import Module

__all__ = ["Bilinear", "Identity", "LazyLinear", "Linear"]


def reset_affine(weight: Tensor, bias: Tensor | None) -> None:
    """Draw both uniformly, within one over the root of the number of inputs to an output."""
    init.kaiming_uniform_(weight, a=math.sqrt(5))  # This slope gives that bound.
    if bias is not None:
        inputs = math.prod(weight.shape[1:])
        bound = inputs and 1 / math.sqrt(inputs)
        init.uniform_(bias, -bound, bound)


class Identity(Module):
    """Returns its input. It accepts any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(Layer):
    """`input @ weight.T + bias`."""

    _shown = "in_features out_features bias"
    weight: Parameter
    bias: Parameter

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self._add_parameter("weight", (out_features, in_features), device, dtype)
        self._add_parameter("bias", (out_features,), device, dtype, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the parameters afresh."""
        reset_affine(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)


class NonDynamicallyQuantizableLinear(Linear):
    """The output projection of `MultiheadAttention`, under the name that PyTorch prints for it."""


_LinearWithBias = NonDynamicallyQuantizableLinear  # Its name in pickles of PyTorch 1.6 to 1.8.


class LazyLinear(LazyModuleMixin, Linear):
    """A `Linear` that takes `in_features` from its first input."""

    cls_to_become = Linear

    def __init__(
        self, out_features: int, bias: bool = True, device: DeviceLike | None = None, dtype: DType | None = None
    ) -> None:
        super().__init__(0, out_features, bias, device, dtype)

    def initialize_parameters(self, input: Tensor) -> None:
        self.in_features = (input if is_lazy(self.weight) else self.weight).size(-1)
        self._materialize(weight=(self.out_features, self.in_features), bias=(self.out_features,))


class Bilinear(Layer):
    """For each output, `input1 @ weight @ input2 + bias`."""

    _shown = "in1_features in2_features out_features bias"

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if in1_features <= 0:
            raise ValueError(f"in1_features must be positive, got {in1_features}")
        self.in1_features, self.in2_features, self.out_features = in1_features, in2_features, out_features
        self._add_parameter("weight", (out_features, in1_features, in2_features), device, dtype)
        self._add_parameter("bias", (out_features,), device, dtype, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the parameters afresh."""
        for parameter in self.parameters(recurse=False):
            init.uniform_(parameter, -(self.in1_features**-0.5), self.in1_features**-0.5)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        """The two inputs must agree in all dimensions but the last."""
        return F.bilinear(input1, input2, self.weight, self.bias)
