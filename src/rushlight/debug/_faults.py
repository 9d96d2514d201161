"""Finds NaN and infinity in values of any kind."""

from __future__ import annotations

import cmath
from collections.abc import Iterator
from typing import Any

from .. import _core
from .._core import Node, Tensor
from .._dispatch.definitions import IndexedGrad
from .._ops.memory.data import copy_data
from .._tensor.arrays import is_numpy
from ._summary import elements

FINITE, INFINITY, NAN = range(3)


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """What is in nested tuples, lists and dicts, with names such as `tensors[1]`."""
    if isinstance(value, tuple | list | dict):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, f"{name}[{key!r}]")
    else:
        yield name, value


def worst(value: Any) -> int:
    """`NAN`, `INFINITY` or `FINITE`, for a tensor, an array, a number or a container of them."""
    if isinstance(value, tuple | list | dict):
        return max((worst(each) for _, each in leaves(value)), default=FINITE)
    if is_numpy(value, "ndarray", "generic") and value.dtype.kind in "fc":
        value = copy_data(value, None, "cpu")
    if isinstance(value, float | complex):
        return NAN if cmath.isnan(value) else INFINITY if cmath.isinf(value) else FINITE
    if not isinstance(value, Tensor) or not value.dtype._is_inexact or value.is_meta:
        return FINITE
    values = elements(value)
    # A finite sum proves it in one pass. Any other may only have overflowed.
    if cmath.isfinite(values.sum(dtype=values.dtype._computed_as).item()):
        return FINITE
    return NAN if values.isnan().any() else INFINITY if values.isinf().any() else FINITE


def dense_gradients(node: Node, results: list[Any]) -> list[Any]:
    """What a node returned, as tensors and None."""
    dense = list(results)
    for position, (after, output) in enumerate(node.next_functions):
        if type(results[position]) is IndexedGrad and after is not None:
            dense[position] = _core.empty(*after._output_form(output)).zero_()
            results[position].add_into(dense[position])
    return dense
