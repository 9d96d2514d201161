"""Operators that work along the dimensions that their arguments name. The batch shifts those by one."""

from __future__ import annotations

from typing import Any

from ...._base.typing import Ints
from ...._core import Tensor, wrap_dim, wrap_dims
from ...._dispatch.rules import ALONG_DIM, ALONG_EXISTING_DIM, REDUCES, TESTS
from ...._tensor.nested import map_tensors
from ..call import Call, rule

DIM_PARAMETERS = ("dim", "dims", "dim0", "dim1", "dim2")


def shifted(dim: int | Ints, ndim: int) -> int | Ints:
    return wrap_dim(dim, ndim) + 1 if isinstance(dim, int) else tuple(wrap_dim(each, ndim) + 1 for each in dim)


def _run_shifted(call: Call, ndim: int) -> Any:
    dims = {name: shifted(call.arguments[name], ndim) for name in DIM_PARAMETERS if name in call.arguments}
    return call.run(**{name: call.rows(each, 1) for name, each in call.tensors().items()}, **dims)


def _as_numbers(call: Call, results: Any) -> Any:
    """Undo the dimension that stood in for none."""
    return map_tensors(lambda each: each.view(call.size), results)


@rule(ALONG_EXISTING_DIM)
def _along_existing(call: Call, input: Tensor) -> Any:
    has_dims = input.ndim and all(each.ndim == input.ndim for each in call.tensors().values())
    return _run_shifted(call, input.ndim) if has_dims else NotImplemented


@rule(ALONG_DIM)
def _along_any(call: Call, input: Tensor) -> Any:
    results = _run_shifted(call, input.ndim)
    return results if input.ndim else _as_numbers(call, results)


@rule(REDUCES)
def _reduce(call: Call, input: Tensor, dim: Ints | None) -> Any:
    result = call.run(input=call.rows(input, 1), dim=shifted(wrap_dims(dim, input.ndim) or (0,), input.ndim))
    return result if input.ndim else _as_numbers(call, result)


@rule(TESTS)
def _test(call: Call, input: Tensor, dim: Ints | None) -> Any:
    return call.run(input=call.rows(input)) if dim == () else _reduce(call, input, dim)
