"""`_foreach_add` and its kin, with which optimizers in other libraries apply one operator to a list of tensors."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat
from typing import Any

from .._core import Tensor

# Where the method of the same name takes its arguments in another way.
_METHODS: dict[str, Callable[..., Any]] = {
    "maximum": lambda input, other: input.clamp_min(other),
    "maximum_": lambda input, other: input.clamp_min_(other),
    "minimum": lambda input, other: input.clamp_max(other),
    "minimum_": lambda input, other: input.clamp_max_(other),
    "norm": lambda input, ord=2, dtype=None: input.norm(ord, dtype=dtype),
    "pow": lambda input, exponent: input**exponent,
}
# The keywords that stand for arguments that may be lists, in the order of those.
_OPERANDS = [
    "self",
    "tensor1",
    "tensors1",
    "tensor2",
    "other",
    "src",
    "exponent",
    "weight",
    "weights",
    "scalar",
    "scalars",
]


def _scaled(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda input, tensor1, tensor2, value=1: method(input, tensor1, tensor2, value=value)


def __getattr__(name: str) -> Callable[..., Any]:
    if not name.startswith("_foreach_"):
        raise AttributeError(name)
    operator = name.removeprefix("_foreach_")
    takes_factors = operator.startswith("addc")
    method = _METHODS.get(operator) or getattr(Tensor, operator)
    method = _scaled(method) if takes_factors else method

    def for_each(*arguments: Any, **keywords: Any) -> Any:
        if keywords:
            arguments += tuple(keywords.pop(each) for each in _OPERANDS if each in keywords)
        if takes_factors and isinstance(arguments[-1], Tensor) and arguments[-1].ndim:
            arguments = *arguments[:-1], arguments[-1].tolist()
        lengths = {len(each) for each in arguments if isinstance(each, list | tuple)}
        if len(lengths) != 1 or 0 in lengths:
            raise RuntimeError(f"{name}(): expected lists of one length above zero, got the lengths {sorted(lengths)}")
        columns = (each if isinstance(each, list | tuple) else repeat(each) for each in arguments)
        results = tuple(method(*row, **keywords) for row in zip(*columns, strict=False))
        return arguments[0] if operator.endswith("_") else results

    for_each.__name__ = for_each.__qualname__ = name
    for_each.__doc__ = f"`{operator}` on each tensor of a list. Further lists supply one argument for each."
    globals()[name] = for_each
    return for_each
