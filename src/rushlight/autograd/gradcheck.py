"""Compares the gradients that the backward pass gives, or the forward mode's tangents, with central differences.

A complex number is checked as two real ones.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import rushlight

from .._core import Tensor
from .._kinds.sparse.conversions import in_layout_like, storing_everything
from ..func._derivatives import jvp, jvp_of_rows
from ..func._vmap import vmap
from ._backward import grad
from .function import Function

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]

BACKWARD, FORWARD = "the backward pass", "the forward mode"
Product = Callable[[Tensor], list[Tensor]]


class GradcheckError(RuntimeError):
    """A gradient is wrong."""


class _Unused(Function):
    """Sends back no gradient at all, as happens to a result that the loss does not use."""

    @staticmethod
    def forward(ctx: Any, input: Tensor) -> Tensor:
        return input.clone()

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> None:
        return None


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _is_tracked(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _as_reals(tensor: Tensor) -> Tensor:
    """A new float64 vector of the tensor's parts."""
    tensor = tensor.detach().to_dense()
    return (rushlight.view_as_real(tensor) if tensor.is_complex() else tensor).double().flatten().clone()


def _from_reals(reals: Tensor, like: Tensor) -> Tensor:
    values = rushlight.complex(reals[::2], reals[1::2]) if like.is_complex() else reals
    return values.reshape(like.shape).to(like.dtype)


def _directions(tensor: Tensor, generator: Any) -> Tensor:
    """Rows of unit length along which to differentiate: every axis, or with a generator one drawn at random."""
    count = tensor.numel() * (1 + tensor.is_complex())
    if generator is None:
        return rushlight.eye(count, dtype=rushlight.float64, device=tensor.device)
    drawn = rushlight.rand(1, count, dtype=rushlight.float64, generator=generator, device="cpu").to(tensor.device)
    return drawn / drawn.norm()


def _gradients(output: Tensor, inputs: Sequence[Tensor], seed: Tensor) -> list[Tensor]:
    found = (
        grad(output, inputs, _from_reals(seed, output), retain_graph=True, allow_unused=True)
        if output.requires_grad
        else [None] * len(inputs)
    )
    return [
        _as_reals(rushlight.zeros_like(input) if each is None else each)
        for each, input in zip(found, inputs, strict=True)
    ]


def _products(
    name: str, product: Product, vectors: Tensor, nondet_tol: float, of_batch: Product | None
) -> list[Tensor]:
    """Each result of `product`, with a row for each vector. `of_batch` takes all at once, and `name` is their mode."""
    passes = [[product(vector) for vector in vectors] for _ in range(2)]
    first, second = ([rushlight.stack(rows) for rows in zip(*each, strict=True)] for each in passes)
    if any(((a - b).abs() > nondet_tol).any() for a, b in zip(first, second, strict=True)):
        raise GradcheckError(f"two runs of {name} over one graph differ by more than nondet_tol={nondet_tol}")
    if of_batch:
        try:
            batched = of_batch(vectors)
        except RuntimeError as error:
            raise GradcheckError(f"{name} fails on a batch of vectors") from error
        if not all(rushlight.allclose(a, b, atol=1e-8 + nondet_tol) for a, b in zip(batched, first, strict=True)):
            raise GradcheckError(f"{name} gives other results for a batch of vectors than for each alone")
    return first


def _tangents(run: Product, input: Tensor, direction: Tensor) -> list[Tensor]:
    """The tangent of each output, for a direction of the input."""
    return list(map(_as_reals, jvp(run, (input,), (_from_reals(direction, input),))[1]))


def _batch_of_tangents(run: Product, input: Tensor, directions: Tensor) -> list[Tensor]:
    rows = vmap(_from_reals, (0, None))(directions, input)
    return list(map(vmap(_as_reals), jvp_of_rows(run, (input,), [rows])))


def _differences(run: Callable[[], list[Tensor]], input: Tensor, directions: Tensor, eps: float) -> list[Tensor]:
    """For each output, a column of slopes for each direction. The input moves in place, as `run` may hold it."""
    memory, start, columns = input.data, input.detach().clone(), []

    def moved(step: Tensor) -> list[Tensor]:
        memory.copy_(start + step)
        try:
            return list(map(_as_reals, run()))
        finally:
            memory.copy_(start)

    for direction in directions:
        step = _from_reals(direction * eps, input)
        columns.append([(above - below) / (2 * eps) for above, below in zip(moved(step), moved(-step), strict=True)])
    return [rushlight.stack(each, 1) for each in zip(*columns, strict=True)]


def _check_absent_gradients(output: Tensor, inputs: Sequence[Tensor]) -> None:
    try:
        found = _gradients(_Unused.apply(output), inputs, _as_reals(rushlight.ones_like(output)))
    except (RuntimeError, TypeError, AttributeError) as error:
        raise GradcheckError("the backward pass fails when it gets None as an output's gradient") from error
    if any(each.any() for each in found):
        raise GradcheckError("the backward pass gives gradients other than zero when it gets none")


def _on_dense_tensors(func: Callable[..., Any], inputs: tuple[Any, ...], is_masked: bool) -> tuple[Any, Any]:
    """The function and its inputs, with dense tensors in place of the sparse ones that it takes and gives."""
    sparse = {at: each.detach() for at, each in enumerate(inputs) if _is_tracked(each) and each._is_sparse_layout}

    def restored(dense: Tensor, model: Tensor) -> Tensor:
        if is_masked:
            return dense.sparse_mask(model.coalesce() if model.is_sparse else model)
        # The gradients are taken where the input has not moved, and must then be right beyond what it stores.
        is_unmoved = dense.equal(model.to_dense())
        return in_layout_like(dense, model) if is_unmoved else dense.sparse_mask(storing_everything(model))

    def on_dense(*given: Any) -> tuple[Any, ...]:
        results = _as_tuple(
            func(*(restored(each, sparse[at]) if at in sparse else each for at, each in enumerate(given)))
        )
        return tuple(each.to_dense(masked_grad=is_masked) if isinstance(each, Tensor) else each for each in results)

    return on_dense, tuple(
        sparse[at].to_dense().requires_grad_() if at in sparse else each for at, each in enumerate(inputs)
    )


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Whether the gradients of `func(*inputs)` agree with differences of step `eps`, for the inputs that require them.

    The defaults suit float64. `fast_mode` compares along one random direction, not along every element.
    `check_forward_ad` compares the forward mode too, and the two batched checks also run each mode under `vmap`.
    With `masked`, a sparse input moves only at the places that it stores. Gradients always have their input's dtype, so
    `check_grad_dtypes` has nothing more to check.
    """
    if not check_backward_ad and not check_forward_ad:
        raise AssertionError("gradcheck(): at least one of check_backward_ad and check_forward_ad must be set")
    if (check_batched_grad and not check_backward_ad) or (check_batched_forward_grad and not check_forward_ad):
        raise AssertionError("gradcheck(): a mode can be checked on batches only if it is checked itself")
    func, inputs = _on_dense_tensors(func, _as_tuple(inputs), bool(masked))
    tracked = {at: each for at, each in enumerate(inputs) if _is_tracked(each)}
    if not tracked:
        raise ValueError("gradcheck(): none of the inputs is a tensor that requires gradients")
    for at, each in tracked.items():
        if each.dtype.to_real() is not rushlight.float64:
            warnings.warn(
                f"gradcheck(): input {at} is of {each.dtype}, which is too coarse for differences", stacklevel=2
            )
    tracked = {at: each for at, each in tracked.items() if each.numel()}
    returned = _as_tuple(func(*inputs))
    smooth = {at: each for at, each in enumerate(returned) if isinstance(each, Tensor) and each.dtype._is_inexact}
    # An output that is not differentiable is passed over, unless none is: then they must all be constant.
    outputs = {at: each for at, each in smooth.items() if each.requires_grad} or smooth
    outputs = {at: each for at, each in outputs.items() if each.numel() and tracked}
    generator, variables = rushlight.Generator() if fast_mode else None, list(tracked.values())
    seeds = {at: _directions(each, generator) for at, each in outputs.items()}

    def run(replaced: Tensor | None = None, replacement: Tensor | None = None) -> list[Tensor]:
        results = _as_tuple(func(*(replacement if each is replaced else each for each in inputs)))
        return [results[at] for at in outputs]

    def compare(name: str, output_at: int, input_at: int, analytical: Tensor, numerical: Tensor) -> None:
        if not rushlight.allclose(analytical, numerical, rtol, atol):
            raise GradcheckError(
                f"Jacobian mismatch for output {output_at} with respect to input {input_at}.\n"
                f"Differences give\n{numerical}\nbut {name} gives\n{analytical}"
            )

    try:
        jacobians = {}
        for at, output in outputs.items() if check_backward_ad else ():
            product = partial(_gradients, output, variables)
            jacobians[at] = _products(
                BACKWARD, product, seeds[at], nondet_tol, vmap(product) if check_batched_grad else None
            )
            if check_undefined_grad:
                _check_absent_gradients(output, variables)
        for place, (input_at, input) in enumerate(tracked.items()):
            directions = _directions(input, generator)
            slopes = dict(zip(outputs, _differences(run, input, directions, eps), strict=True))
            for at, blocks in jacobians.items():
                if fast_mode:
                    compare(BACKWARD, at, input_at, blocks[place] @ directions.T, seeds[at] @ slopes[at])
                else:
                    compare(BACKWARD, at, input_at, blocks[place], slopes[at])
            if check_forward_ad and outputs:
                push, of_batch = (partial(each, partial(run, input), input) for each in (_tangents, _batch_of_tangents))
                tangents = _products(
                    FORWARD, push, directions, nondet_tol, of_batch if check_batched_forward_grad else None
                )
                for at, rows in zip(outputs, tangents, strict=True):
                    compare(FORWARD, at, input_at, rows.T, slopes[at])
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    gen_non_contig_grad_outputs: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    **options: Any,
) -> bool:
    """`gradcheck`, with its `options`, of the backward pass as a function of the inputs and of `grad_outputs`.

    Those are drawn at random unless they are given.
    """
    inputs = _as_tuple(inputs)

    def drawn(like: Tensor) -> Tensor:
        if like._is_sparse_layout:
            return drawn(like.detach().to_dense()).detach().sparse_mask(like.detach()).requires_grad_()
        pairs = like.new_empty((*like.shape, 2)).uniform_(-1, 1)[..., 0]
        return (pairs if gen_non_contig_grad_outputs else pairs.clone()).detach().requires_grad_()

    def gradients(*arguments: Any) -> tuple[Any, ...]:
        given, weights = arguments[: len(inputs)], arguments[len(inputs) :]
        outputs, variables = (list(filter(_is_tracked, each)) for each in (_as_tuple(func(*given)), given))
        return grad(outputs, variables, weights, create_graph=True, allow_unused=True)

    if grad_outputs is None:
        grad_outputs = [drawn(each) for each in _as_tuple(func(*inputs)) if _is_tracked(each)]
    options |= {"check_forward_ad": check_fwd_over_rev, "check_backward_ad": check_rev_over_rev}
    return gradcheck(gradients, inputs + _as_tuple(grad_outputs), **options)
