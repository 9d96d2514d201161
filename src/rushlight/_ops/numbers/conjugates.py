"""Conjugated and negated views, and the copies that resolve them."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.typing import Builder, Call, Tensor
from ..._dispatch.definitions import composite, view
from ..._dispatch.rules import AS_IT_IS
from ..._kinds.conjugated import CONJUGATED, NEGATED, flipped_view
from ..._names.publish import attach
from ..pointwise import complex_numbers


def _flip_rows(call: Call, input: Tensor) -> Any:
    return call.run(input=call.rows(input))


@view(aten="_conj", batching=_flip_rows)
def _conj(input: Tensor) -> Tensor:
    """A view that shows the conjugates."""
    return flipped_view(input, CONJUGATED * input.dtype.is_complex)


_conj.derivatives(input=lambda grad: conj(grad))


@_conj.rule("onnx")
def _(g: Builder, input: Tensor) -> Any:
    """It is asked for a real tensor only to place a write."""
    return g.call(complex_numbers.conj, input) if input.dtype.is_complex else g.refuse("as the target of a write")


@view(aten="_neg_view", batching=_flip_rows)
def _neg_view(input: Tensor) -> Tensor:
    """A view that shows the elements negated."""
    return flipped_view(input, NEGATED)


_neg_view.derivatives(input=lambda grad: -grad)
attach("_conj", _conj)
attach("_neg_view", _neg_view)


@composite
def conj(input: Tensor) -> Tensor:
    """The complex conjugate, as a view. A real tensor is returned as it is."""
    if not input.dtype.is_complex:
        return input
    # A primitive's body or derivative rule may hand the result to a kernel.
    return conj_physical(input) if _core.enclosing_primitive() or input._is_sparse_layout else _conj(input)


@composite
def conj_physical(input: Tensor) -> Tensor:
    """The complex conjugate, as a copy. A real tensor is returned as it is."""
    return complex_numbers.conj.operator(input) if input.dtype.is_complex else input


@composite(function=True)
def conj_physical_(input: Tensor) -> Tensor:
    """`conj_physical`, in place."""
    complex_numbers.conj.operator.inplace(input)
    return input


@composite(quantized=AS_IT_IS)
def is_conj(input: Tensor) -> bool:
    """Whether the tensor shows the conjugates of what its memory holds."""
    return bool(input._all_samples._flips & CONJUGATED)


@composite(quantized=AS_IT_IS)
def is_neg(input: Tensor) -> bool:
    """Whether the tensor shows what its memory holds negated, as the imaginary part of a conjugate does."""
    return bool(input._all_samples._flips & NEGATED)


@composite
def resolve_conj(input: Tensor) -> Tensor:
    """A copy if `is_conj()`, and otherwise the tensor itself."""
    return input.clone() if is_conj(input) else input


@composite
def resolve_neg(input: Tensor) -> Tensor:
    """A copy if `is_neg()`, and otherwise the tensor itself."""
    return input.clone() if is_neg(input) else input
