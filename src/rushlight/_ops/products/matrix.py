"""Products of vectors and matrices."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base.typing import Builder, Ints, Number, Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import (
    ADDS_PRODUCT,
    DOT_OF_ROWS,
    MATMUL,
    MULTIPLIES,
    PRODUCT,
    SHORT,
    SHORT_ON_GPU,
    WIDEST_ON_GPU,
)
from ..checks import check_same_dtype
from ..reductions.reduce import product, sum_of
from ..shape.views import reshape
from .shared_matrices import ROWS, beside, folded, shared_dims, summed_product

# The multiplications of a batch from which on it pays to look for a matrix that is shared.
FEWEST_FOLDED = 1 << 17


def multiply(a: Tensor, b: Tensor, addend: Tensor | None = None, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`beta * addend + alpha * a @ b`, unrecorded, for factors of at least two dimensions."""
    out = target = _core.empty_product(a, b)
    if addend is not None:
        check_same_dtype(a, addend)
        addend = _core.expand(addend, out.shape)
        if not a.dtype._is_inexact:
            beta, alpha = int(beta), int(alpha)
        if beta not in (0, 1) and a.is_cpu and (wide := a.dtype._computed_as) is not a.dtype and a.is_floating_point():
            # A short float would be rounded once when scaled, and again when added.
            return multiply(a.to(wide), b.to(wide), addend.to(wide), beta, alpha).to(a.dtype)
        if beta:
            kernels(out).copy(out, addend if beta == 1 else addend * beta)
    if b.ndim == 2 and a.ndim > 2 and a._is_row_major and a.numel() and out.numel():
        # One tall product is faster than a batch of short ones.
        a, target = a.view(-1, a.size(-1)), out.view(-1, out.size(-1))
    elif addend is None and out.numel() * a.size(-1) >= FEWEST_FOLDED and _multiply_folded(out, a, b):
        return out
    kernels(out).matmul(target, a, b, alpha, addend is not None and beta != 0)
    return out


def _multiply_folded(out: Tensor, a: Tensor, b: Tensor) -> bool:
    """Multiply as one the thin matrices that share a factor, if copying them costs less than reading it again."""
    if a.shape[:-2] == b.shape[:-2]:
        return False
    for result, thin, shared in (out, a, b), (out.mT, b.mT, a.mT):
        (rows, depth), columns = thin.shape[-2:], shared.size(-1)
        if 4 * rows * (depth + columns) <= depth * columns and (dims := shared_dims(shared.shape, thin.shape)):
            target = beside(result, dims, ROWS)
            kernels(out).copy(target, multiply(folded(thin, dims, ROWS), shared).view(target.shape))
            return True
    return False


def _multiply_with_vector(input: Tensor, other: Tensor) -> Tensor:
    if (
        input.ndim == other.ndim == 1
        and input.dtype is other.dtype
        and input.dtype._is_inexact
        and len(input) == len(other)
    ):
        return sum_of(product, (input, other), None, False, input.dtype)
    if not input.ndim or not other.ndim:
        raise RuntimeError(
            f"both factors need at least one dimension, but the shapes are {list(input.shape)} and {list(other.shape)}"
        )
    if input.shape[-1] != other.shape[-2 if other.ndim > 1 else 0]:
        raise RuntimeError(f"the shapes {list(input.shape)} and {list(other.shape)} cannot be multiplied")
    if other.ndim > 1:
        return _core.select(multiply(_core.unsqueeze(input, 0), other), -2, 0)
    if input.ndim > 1:
        return _core.select(multiply(input, _core.unsqueeze(other, 1)), -1, 0)
    return multiply(_core.unsqueeze(input, 0), _core.unsqueeze(other, 1)).view(())


def _left_gradient(grad: Tensor, right: Tensor, shape: Ints, is_row_major: bool) -> Tensor:
    right = right.conj()
    if right.ndim == 1:
        return grad[..., None] * right
    if len(shape) == 1:
        return (right @ grad[..., None]).squeeze(-1)
    if is_row_major and right.ndim == 2:
        return grad @ right.t()
    return summed_product(grad, right.mT, shape) if is_row_major else summed_product(right, grad.mT, shape).mT


def _right_gradient(grad: Tensor, left: Tensor, shape: Ints, is_row_major: bool) -> Tensor:
    left, ndim = left.conj(), len(shape)
    if left.ndim == 1:
        return grad * left if ndim == 1 else left[:, None] * grad.unsqueeze(-2)
    if ndim <= 2 < left.ndim:
        left, grad = left.flatten(0, -2), grad.flatten(0, -ndim)
    if left.ndim == ndim == 2:
        return left.t() @ grad if is_row_major else (grad.t() @ left).t()
    if is_row_major or ndim == 1:
        return summed_product(left.mT, grad, shape)
    return summed_product(grad.mT, left, shape).mT


@operator(
    symbol="matmul",
    shortcut=_core.cpu.plain_matmul,
    batching=MATMUL,
    autocast=SHORT,
    flops=DOT_OF_ROWS(0),
    linear="input, other",
    sparse=MULTIPLIES,
    onnx="MatMul",
)
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product. A vector counts as a row on the left and a column on the right; batches broadcast."""
    return multiply(input, other) if input.ndim >= 2 and other.ndim >= 2 else _multiply_with_vector(input, other)


@matmul.rule("aten")
def show_matmul(aten: Any, input: Tensor, other: Tensor) -> Tensor:
    ndims = input.ndim, other.ndim
    # A handler judges these shapes itself: its tensor may stand for a sparse matrix of another.
    if name := {(1, 1): "dot", (2, 1): "mv", (2, 2): "mm"}.get(ndims):
        return getattr(aten, name).default(input, other)
    if 0 in ndims or input.size(-1) != other.size(-2 if other.ndim > 1 else 0):
        raise RuntimeError(f"the shapes {list(input.shape)} and {list(other.shape)} cannot be multiplied")
    if ndims == (1, 2):
        return aten.squeeze.dim(aten.mm.default(aten.unsqueeze.default(input, 0), other), 0)
    if other.ndim <= 2:
        rows = reshape(input, (math.prod(input.shape[:-1]), input.size(-1)))
        return aten._unsafe_view.default(show_matmul(aten, rows, other), (*input.shape[:-1], *other.shape[1:]))
    batch = _core.broadcast_shapes((input.shape[:-2], other.shape[:-2]))
    left, right = (
        reshape(aten.expand.default(each, (*batch, *each.shape[-2:])), (math.prod(batch), *each.shape[-2:]))
        for each in (input if input.ndim > 1 else aten.unsqueeze.default(input, 0), other)
    )
    return aten._unsafe_view.default(aten.bmm.default(left, right), (*batch, *input.shape[-2:-1], other.size(-1)))


@operator(
    shortcut=_core.cpu.plain_mm,
    batching=PRODUCT(2, 2),
    autocast=SHORT,
    flops=DOT_OF_ROWS(0),
    linear="input, mat2",
    sparse=MULTIPLIES,
    onnx="MatMul",
)
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    check_factors(input, mat2, 2, 2)
    return multiply(input, mat2)


@operator(
    batching=PRODUCT(3, 3), autocast=SHORT, flops=DOT_OF_ROWS(0), linear="input, mat2", sparse=MULTIPLIES, onnx="MatMul"
)
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two equally long batches of matrices."""
    check_factors(input, mat2, 3, 3)
    return multiply(input, mat2)


@operator(
    shortcut=_core.cpu.plain_mv,
    batching=PRODUCT(2, 1),
    autocast=SHORT_ON_GPU,
    linear="input, vec",
    sparse=MULTIPLIES,
    onnx="MatMul",
)
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    check_factors(input, vec, 2, 1)
    return _multiply_with_vector(input, vec)


@operator(
    keywords={"other": "tensor"},
    shortcut=_core.cpu.plain_dot,
    batching=PRODUCT(1, 1),
    autocast=WIDEST_ON_GPU,
    linear="input, tensor",
    onnx="MatMul",
)
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The sum of the products of two vectors' elements."""
    check_factors(input, tensor, 1, 1)
    return _multiply_with_vector(input, tensor)


def check_factors(left: Tensor, right: Tensor, left_ndim: int, right_ndim: int) -> None:
    if left.ndim != left_ndim or right.ndim != right_ndim or (left_ndim == 3 and len(left) != len(right)):
        raise RuntimeError(
            f"expected factors of {left_ndim} and {right_ndim} dimensions{' with equal batches' * (left_ndim == 3)}, "
            f"got the shapes {list(left.shape)} and {list(right.shape)}"
        )


def _swapped(matrices: Tensor) -> Tensor:
    """`mT`, but for one matrix by `t`, which is the operator that wrappers of weights handle."""
    return matrices.t() if matrices.ndim == 2 else matrices.transpose(-2, -1)


def _first_gradient(grad: Tensor, mat2: Tensor, input_contiguous: bool) -> Tensor:
    # Computing the transpose for a transposed factor lets its parameter keep the gradient without a copy.
    return grad @ _swapped(mat2).conj() if input_contiguous else _swapped(mat2.conj() @ _swapped(grad))


def _second_gradient(grad: Tensor, input: Tensor, mat2_contiguous: bool) -> Tensor:
    return _swapped(input).conj() @ grad if mat2_contiguous else _swapped(_swapped(grad) @ input.conj())


matmul.derivatives(
    input=lambda grad, other, input_shape, input_contiguous: _left_gradient(grad, other, input_shape, input_contiguous),
    other=lambda grad, input, other_shape, other_contiguous: _right_gradient(
        grad, input, other_shape, other_contiguous
    ),
)
for _product_of_matrices in mm, bmm:
    _product_of_matrices.derivatives(input=_first_gradient, mat2=_second_gradient)
mv.derivatives(input=lambda grad, vec: grad[:, None] * vec.conj(), vec=lambda grad, input: input.mH @ grad)
dot.derivatives(input=lambda grad, tensor: grad * tensor.conj(), tensor=lambda grad, input: grad * input.conj())


def scaled(grad: Tensor, factor: Number) -> Tensor:
    return grad if factor == 1 else grad * factor.conjugate()


def sum_in_onnx(g: Builder, input: Tensor, product: Tensor, beta: Number, alpha: Number) -> Any:
    """`beta * input + alpha * product`, which does not read `input` if `beta` is 0."""
    factors = (beta, alpha) if product.dtype._is_inexact else (int(beta), int(alpha))
    return (
        product * factors[1] if g.is_static(beta) and not beta else (input * factors[0]).add(product, alpha=factors[1])
    )


@operator(
    inplace=True,
    batching=PRODUCT(2, 2),
    autocast=SHORT,
    flops=DOT_OF_ROWS(1),
    linear="input mat1, input mat2",
    sparse=ADDS_PRODUCT,
)
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`beta * input + alpha * mat1 @ mat2`. With `beta=0`, `input` is not read."""
    check_factors(mat1, mat2, 2, 2)
    return multiply(mat1, mat2, input, beta, alpha)


addmm.derivatives(
    input=lambda grad, beta: scaled(grad, beta),
    mat1=lambda grad, mat2, alpha, mat1_contiguous: scaled(_first_gradient(grad, mat2, mat1_contiguous), alpha),
    mat2=lambda grad, mat1, alpha, mat2_contiguous: scaled(_second_gradient(grad, mat1, mat2_contiguous), alpha),
)


@addmm.rule("onnx")
def _(g: Builder, input: Tensor, mat1: Tensor, mat2: Tensor, beta: Number, alpha: Number) -> Any:
    if mat1.dtype.is_floating_point and g.is_static(beta, alpha) and beta:
        return g.Gemm(mat1, mat2, input, alpha=alpha, beta=beta)
    return sum_in_onnx(g, input, mat1.matmul(mat2), beta, alpha)


@operator(
    inplace=True,
    batching=PRODUCT(3, 3),
    autocast=SHORT,
    flops=DOT_OF_ROWS(1),
    linear="input batch1, input batch2",
    sparse=ADDS_PRODUCT,
)
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`addmm` for two equally long batches of matrices."""
    check_factors(batch1, batch2, 3, 3)
    return multiply(batch1, batch2, input, beta, alpha)


baddbmm.derivatives(
    input=lambda grad, beta: scaled(grad, beta),
    batch1=lambda grad, batch2, alpha: scaled(grad @ batch2.mH, alpha),
    batch2=lambda grad, batch1, alpha: scaled(batch1.mH @ grad, alpha),
)


baddbmm.rule("onnx")(
    lambda g, input, batch1, batch2, beta, alpha: sum_in_onnx(g, input, batch1.matmul(batch2), beta, alpha)
)


@composite(aliases=("ger",))
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of the products of two vectors' elements."""
    check_factors(input, vec2, 1, 1)
    return input[:, None] * vec2


@composite(autocast=WIDEST_ON_GPU)
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """`dot`, with the first vector conjugated."""
    return dot(input.conj(), other)
