"""Questions about a tensor that are asked both as functions and as methods."""

from __future__ import annotations

from ... import _core
from ..._base.typing import DType, Operand, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import AS_IT_IS, DEQUANTIZES


@composite(method=False, quantized=AS_IT_IS)
def numel(input: Tensor) -> int:
    """The number of elements."""
    return input.numel()


@composite(method=False)
def get_device(input: Tensor) -> int:
    """The index of the tensor's GPU, or -1."""
    return input.get_device()


@composite(method=False)
def is_inference(input: Tensor) -> bool:
    """Whether the tensor was made in inference mode."""
    return input.is_inference()


@composite(function=False)
def dense_dim(input: Tensor) -> int:
    """How many dimensions are stored in full, which all of them are."""
    return input.ndim


@composite(function=False)
def sparse_dim(input: Tensor) -> int:
    """How many dimensions are stored sparsely, which none is."""
    return 0


@composite(quantized=AS_IT_IS)
def is_floating_point(input: Tensor) -> bool:
    """Whether the elements are real floating-point numbers."""
    return input.dtype.is_floating_point


@composite(quantized=AS_IT_IS)
def is_complex(input: Tensor) -> bool:
    """Whether the elements are complex numbers."""
    return input.dtype.is_complex


@composite
def is_signed(input: Tensor) -> bool:
    """Whether the elements can be negative."""
    return input.dtype.is_signed


@composite(quantized=DEQUANTIZES)
def is_nonzero(input: Tensor) -> bool:
    """Whether the only element is not zero."""
    return bool(input)


@composite(quantized=AS_IT_IS)
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes are equal."""
    return input.shape == other.shape


@composite(function=False)
def to_dense(input: Tensor, dtype: DType | None = None, *, masked_grad: bool | None = None) -> Tensor:
    """The tensor itself, since all are dense, or its conversion to `dtype`. No mask exists for `masked_grad` to use."""
    return input if dtype is None else input.to(dtype)


@composite
def result_type(tensor1: Operand, tensor2: Operand) -> DType:
    """The dtype that arithmetic on these tensors or numbers would give."""
    return _core.result_type((tensor1, tensor2))
