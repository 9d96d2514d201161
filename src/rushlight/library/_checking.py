"""Tests that a custom operator does what its schema and its rules say."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import Tensor
from .._dispatch.overloads import is_recorded
from .._tensor.nested import tensors_in
from ..autograd import no_grad
from ..utils._pytree import tree_map_only
from ._overload import AUTOGRAD, COMPOSITE, CustomOverload, shares_memory
from ._registration import find


class OpCheckError(RuntimeError):
    """An operator has failed one of the tests of `opcheck`."""


def _copied(call: Any, device: str | None = None) -> Any:
    return tree_map_only(
        Tensor, lambda each: each.detach().to(device, copy=True).requires_grad_(each.requires_grad), call
    )


@no_grad()
def _test_schema(op: CustomOverload, call: Any) -> None:
    arguments, keywords = copy = _copied(call)
    results, written = op(*arguments, **keywords), op.written(arguments, keywords)
    for before, after in zip(tensors_in(call), tensors_in(copy), strict=True):
        if not shares_memory(after, written) and not after.allclose(before, 0, 0, equal_nan=True):
            raise RuntimeError("it wrote to an argument that its schema does not mark")
    if not any(each.alias_info for each in op._schema.returns):
        op._refuse_aliases(tensors_in(results), tensors_in(copy))


def _test_autograd_registration(op: CustomOverload, call: Any) -> None:
    has_derivative = op.backward or any(key.startswith((AUTOGRAD, COMPOSITE)) for key in op.kernels)
    arguments, keywords = _copied(call)
    if not has_derivative and is_recorded(tensors_in(op(*arguments, **keywords))):
        raise RuntimeError("an argument requires gradients, but it has no derivative")


@no_grad()
def _test_faketensor(op: CustomOverload, call: Any) -> None:
    real, fake = (
        [(each.shape, each.dtype) for each in tensors_in(op(*arguments, **keywords))]
        for arguments, keywords in (_copied(call), _copied(call, "meta"))
    )
    if real != fake:
        raise RuntimeError(f"its kernel gives {real}, but its rule for shapes gives {fake}")


def _test_compiled(op: CustomOverload, call: Any) -> None:
    """`compile` traces nothing, so it needs of an operator only that it runs, backward too."""
    arguments, keywords = _copied(call)
    if results := [each.abs().sum() for each in tensors_in(op(*arguments, **keywords)) if each.requires_grad]:
        sum(results[1:], results[0]).backward()


_TESTS = {
    "test_schema": _test_schema,
    "test_autograd_registration": _test_autograd_registration,
    "test_faketensor": _test_faketensor,
    "test_aot_dispatch_dynamic": _test_compiled,
}


def opcheck(
    op: Any,
    args: Sequence[Any],
    kwargs: dict[str, Any] | None = None,
    *,
    test_utils: str | Sequence[str] = tuple(_TESTS),
    raise_exception: bool = True,
) -> dict[str, Any]:
    """Test one call for undeclared writes and aliases, for a derivative that runs, and against the rule for shapes."""
    found, outcomes = find(op), dict[str, Any]()
    for name in [test_utils] if isinstance(test_utils, str) else test_utils:
        if name not in _TESTS:
            raise ValueError(f"opcheck(): the tests are {', '.join(_TESTS)}, and not {name!r}")
        try:
            _TESTS[name](found, (tuple(args), kwargs or {}))
            outcomes[name] = "SUCCESS"
        except Exception as error:
            if raise_exception:
                raise OpCheckError(f"opcheck(): {found._name} failed {name}: {error}") from error
            outcomes[name] = error
    return outcomes
