"""Runs a layer as ATen's pair of a forward and a backward operator, for the modes and wrappers that expect those.

Such a pair hands on other by-products than our primitives do, so a composite takes this way in place of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _core
from .._base.typing import Tensor
from .._dispatch.definitions import operator
from .._dispatch.shown import are_ordinary


class Step(NamedTuple):
    """`forward` takes up to five tensors, and returns the output and up to two by-products.

    Only the first three can have gradients. `backward` takes the output's, which of those three are needed, the
    tensors and the by-products.
    Where the gradient itself is differentiated, `composed` stands in for it, and gets no by-products.
    """

    node: str
    forward: Callable[..., Any]
    backward: Callable[..., Any]
    composed: Callable[..., Any] | None = None

    def __call__(self, *tensors: Tensor | None) -> tuple[Any, ...]:
        return _step(*_padded(tensors, 5), len(tensors), self)


def _padded(values: Any, length: int) -> tuple[Any, ...]:
    return (*values, *[None] * length)[:length] if isinstance(values, tuple | list) else _padded([values], length)


@operator(returns=("output", "first", "second"), aten=True)
def _step(
    a: Tensor, b: Tensor | None, c: Tensor | None, d: Tensor | None, e: Tensor | None, count: int, step: Any
) -> tuple[Any, ...]:
    return _padded(step.forward(*(a, b, c, d, e)[:count]), 3)


def _gradients(
    grad: Tensor, needs: Any, a: Tensor, b: Any, c: Any, d: Any, e: Any, count: int, step: Step, first: Any, second: Any
) -> tuple[Any, ...]:
    tensors = (a, b, c, d, e)[:count]
    if step.composed and (_core.is_grad_enabled() or not are_ordinary(grad)):
        return _padded(step.composed(grad, needs, *tensors), 3)
    by_products = [each for each in (first, second) if each is not None]
    return _padded(step.backward(grad, list(needs), *tensors, *by_products), 3)


_step.derivatives(a=_gradients, b=_gradients, c=_gradients)
