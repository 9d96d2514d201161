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
    """How many dimensions are stored in full, after the sparse ones."""
    return input.ndim - len(input._pattern.shape) if input._is_sparse_layout else input.ndim  # type: ignore[attr-defined]


@composite(function=False)
def sparse_dim(input: Tensor) -> int:
    """How many dimensions are stored sparsely. Those of a compressed tensor's batch do not count."""
    return len(input._pattern.shape) - len(input._pattern.batch) if input._is_sparse_layout else 0  # type: ignore[attr-defined]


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


@composite
def result_type(tensor1: Operand, tensor2: Operand) -> DType:
    """The dtype that arithmetic on these tensors or numbers would give."""
    return _core.result_type((tensor1, tensor2))
