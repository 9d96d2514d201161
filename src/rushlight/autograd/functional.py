"""Derivatives of whole functions, which take and return a tensor or a tuple of tensors.

Results are detached unless `create_graph` is set. Where an output does not depend on an input the derivative is zero,
or an error if `strict` is set.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import rushlight

from .._core import Tensor
from ..func._derivatives import jvp_of_rows, on_unit_vectors
from ..func._vmap import vmap
from ._backward import grad
from .grad_mode import enable_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

_Tensors = tuple[Tensor, ...]


def _tensors(value: Any, role: str) -> _Tensors:
    values = value if isinstance(value, tuple) else (value,)
    for each in values:
        if not isinstance(each, Tensor):
            raise TypeError(f"{role} must be a tensor or a tuple of tensors, but there is a {type(each).__name__}")
    return values


class _Call:
    """One recorded run of a function."""

    def __init__(self, func: Callable[..., Any], inputs: Any, create_graph: bool, strict: bool) -> None:
        self.create_graph, self.strict = create_graph, strict
        # An alias stands for one use, even where a tensor is given twice or the function also captures it.
        self.inputs = tuple(
            each.view_as(each) if create_graph and each.requires_grad else each.detach().requires_grad_()
            for each in _tensors(inputs, "the inputs")
        )
        returned = func(*self.inputs)
        self.outputs = _tensors(returned, "the function's result")
        self.has_many_inputs, self.has_many_outputs = isinstance(inputs, tuple), isinstance(returned, tuple)

    def pull_back(self, outputs: _Tensors, weights: Sequence[Any], inputs: _Tensors, records: bool) -> _Tensors:
        pairs = [pair for pair in zip(outputs, weights, strict=True) if pair[0].requires_grad]
        found: Sequence[Any] = [None] * len(inputs)
        if pairs:
            live, seeds = zip(*pairs, strict=True)
            found = grad(live, inputs, seeds, retain_graph=True, create_graph=records, allow_unused=True)
        if self.strict and (len(pairs) < len(outputs) or any(each is None for each in found)):
            raise RuntimeError("with strict=True, each output and each derivative taken must depend on the inputs")
        return tuple(
            rushlight.zeros_like(input) if each is None else each for each, input in zip(found, inputs, strict=True)
        )

    def linearized(self, outputs: _Tensors) -> Callable[[_Tensors], _Tensors]:
        """The pull-back is linear in its weights, so its own pull-back is the product with the Jacobian."""
        smooth = [each if each.dtype._is_inexact else each.float() for each in outputs]
        weights = tuple(rushlight.zeros_like(each, requires_grad=True) for each in smooth)
        slopes = self.pull_back(outputs, weights, self.inputs, True)
        return lambda tangents: self.pull_back(slopes, tangents, weights, self.create_graph)

    def gradient(self) -> _Tensors:
        if self.has_many_outputs or self.outputs[0].numel() != 1:
            raise RuntimeError(
                f"the function must return one number, not {[list(each.shape) for each in self.outputs]}"
            )
        return self.pull_back(self.outputs, [None], self.inputs, True)

    def jacobian(self, outputs: _Tensors, vectorize: bool) -> tuple[Any, ...]:
        """For each output, its derivative by each input."""
        if not vectorize:
            return tuple(map(self.blocks, outputs))
        products = vmap(lambda units: self.pull_back(outputs, units, self.inputs, self.create_graph), randomness="same")
        return tuple(map(self.shaped, zip(*on_unit_vectors(products, outputs), strict=True), outputs))

    def blocks(self, output: Tensor) -> Any:
        rows = []
        for position in range(output.numel()):
            seed = output.new_zeros(output.numel())
            seed[position] = 1
            rows.append(self.pull_back((output,), [seed.view(output.shape)], self.inputs, self.create_graph))
        blocks = [
            rushlight.stack([row[at] for row in rows]) if rows else input.new_zeros(0)
            for at, input in enumerate(self.inputs)
        ]
        return self.shaped(blocks, output)

    def shaped(self, blocks: Sequence[Tensor], output: Tensor) -> Any:
        shaped = [block.reshape(output.shape + input.shape) for block, input in zip(blocks, self.inputs, strict=True)]
        return self.handed_back(shaped, self.has_many_inputs)

    def handed_back(self, tensors: Sequence[Tensor], as_tuple: bool) -> Any:
        results = tuple(each if self.create_graph else each.detach() for each in tensors)
        return results if as_tuple else results[0]

    def with_outputs(self, products: _Tensors, as_tuple: bool) -> tuple[Any, Any]:
        return self.handed_back(self.outputs, self.has_many_outputs), self.handed_back(products, as_tuple)


def _forward_jacobian(func: Callable[..., Any], inputs: Any, create_graph: bool) -> Any:
    primals = tuple(each if create_graph else each.detach() for each in _tensors(inputs, "the inputs"))
    returned = []

    def outputs(*duals: Tensor) -> _Tensors:
        returned.append(func(*duals))
        return _tensors(returned[0], "the function's result")

    def shaped(columns: Sequence[Tensor]) -> Any:
        pairs = zip(columns, primals, strict=True)
        blocks = [block.movedim(0, -1).reshape(block.shape[1:] + input.shape) for block, input in pairs]
        blocks = [each if create_graph else each.detach() for each in blocks]
        return tuple(blocks) if isinstance(inputs, tuple) else blocks[0]

    rows = tuple(map(shaped, on_unit_vectors(partial(jvp_of_rows, outputs, primals), primals)))
    return rows if isinstance(returned[0], tuple) else rows[0]


def _vectors(v: Any, like: _Tensors) -> _Tensors:
    if v is None and (len(like) != 1 or like[0].numel() != 1):
        raise RuntimeError("v may be left out only where it would be a single number")
    vectors = (rushlight.ones_like(like[0]),) if v is None else _tensors(v, "v")
    given, wanted = ([list(each.shape) for each in tensors] for tensors in (vectors, like))
    if given != wanted:
        raise RuntimeError(f"v must have the shapes {wanted}, not {given}")
    return vectors


def _check_options(strict: bool, vectorize: bool, strategy: str) -> None:
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f"the strategy must be 'reverse-mode' or 'forward-mode', not {strategy!r}")
    if strict and vectorize:
        raise RuntimeError("strict=True cannot be combined with vectorize=True")


@enable_grad()
def vjp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The function's result, and `v`, shaped like that result, times the Jacobian."""
    call = _Call(func, inputs, create_graph, strict)
    products = call.pull_back(call.outputs, _vectors(v, call.outputs), call.inputs, create_graph)
    return call.with_outputs(products, call.has_many_inputs)


@enable_grad()
def jvp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The function's result, and the Jacobian times `v`, which is shaped like the inputs."""
    call = _Call(func, inputs, create_graph, strict)
    return call.with_outputs(call.linearized(call.outputs)(_vectors(v, call.inputs)), call.has_many_outputs)


@enable_grad()
def vhp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The function's result, which is one number, and `v` times the Hessian."""
    call = _Call(func, inputs, create_graph, strict)
    products = call.pull_back(call.gradient(), _vectors(v, call.inputs), call.inputs, create_graph)
    return call.with_outputs(products, call.has_many_inputs)


@enable_grad()
def hvp(
    func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The function's result, which is one number, and the Hessian times `v`. For a smooth function `vhp` is faster."""
    call = _Call(func, inputs, create_graph, strict)
    return call.with_outputs(call.linearized(call.gradient())(_vectors(v, call.inputs)), call.has_many_inputs)


@enable_grad()
def jacobian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Entry `[i][j]` is the derivative of output `i` by input `j`, with the shape of the first and then the second.

    It takes one backward pass for each element of the outputs. With `vectorize` it takes one batched pass, over the
    elements of the outputs or, if `strategy` is `"forward-mode"`, of the inputs.
    """
    _check_options(strict, vectorize, strategy)
    if vectorize and strategy == "forward-mode":
        return _forward_jacobian(func, inputs, create_graph)
    call = _Call(func, inputs, create_graph, strict)
    rows = call.jacobian(call.outputs, vectorize)
    return rows if call.has_many_outputs else rows[0]


@enable_grad()
def hessian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The `jacobian` of the gradient of a function that returns one number."""
    _check_options(strict, vectorize, outer_jacobian_strategy)
    if vectorize and outer_jacobian_strategy == "forward-mode":

        def gradient(*duals: Tensor) -> Any:
            tracked = tuple(each if each.requires_grad else each.view_as(each).requires_grad_() for each in duals)
            found = _Call(func, tracked, True, False).gradient()
            return found if isinstance(inputs, tuple) else found[0]

        return _forward_jacobian(gradient, inputs, create_graph)
    call = _Call(func, inputs, create_graph, strict)
    rows = call.jacobian(call.gradient(), vectorize)
    return rows if call.has_many_inputs else rows[0]
