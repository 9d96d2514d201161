"""A call of an operator on batched tensors, as a batching rule sees it.

A rule gets the `Call`, and then the arguments that its other parameters name, or else the parameters of its token. Each
tensor that it returns is either batched or has the batch as its first dimension. It may return `NotImplemented` for a
call that it cannot serve, or that is faulty: the operator then runs sample by sample, and raises its own errors.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ..._base.typing import Ints
from ..._core import Tensor
from ..._dispatch.definitions import Role
from ..._dispatch.rules import Token
from ..._ops.shape.join import stack
from ..._tensor.nested import map_tensors
from ...utils._pytree import tree_map
from ..batched import Batched, copy_to_hold, unbatch, wrap
from .levels import Level

Rule = TypeVar("Rule", bound=Callable[..., Any])
SHARED_RULES: dict[Token, Callable[..., Any]] = {}


def rule(token: Token) -> Callable[[Rule], Rule]:
    """Say what a token stands for."""

    def register(function: Rule) -> Rule:
        SHARED_RULES[token] = function
        return function

    return register


def resolved(given: Token | Callable[..., Any]) -> Callable[[Call], Any]:
    """A token's rule, or an operator's own, as a function of the call alone."""
    function = SHARED_RULES[given.family] if isinstance(given, Token) else given
    if isinstance(given, Token) and given.parameters:
        return lambda call: function(call, *given.parameters)
    names = function.__code__.co_varnames[1 : function.__code__.co_argcount]
    return lambda call: function(call, *map(call.arguments.__getitem__, names))


class Call:
    """It concerns one level, the innermost among its arguments. Operators that a rule runs see to the outer ones."""

    __slots__ = ("arguments", "level", "op", "size")

    def __init__(self, op: Any, arguments: dict[str, Any], level: Level) -> None:
        self.op, self.arguments, self.level, self.size = op, arguments, level, level.size

    @property
    def writes(self) -> bool:
        return bool(self.op._role == Role.MUTATING)

    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.arguments.items() if isinstance(value, Tensor)}

    def varies(self, value: Any) -> bool:
        """Whether an argument differs from sample to sample."""
        return type(value) is Batched and value._level is self.level

    def rows(self, tensor: Tensor, ndim: int = 0) -> Tensor:
        """The samples along a first dimension, each with at least `ndim` dimensions, by leading ones."""
        rows = unbatch(tensor, self.level)
        return rows if tensor.ndim >= ndim else rows[(slice(None), *[None] * (ndim - tensor.ndim))]

    def operand(self, tensor: Tensor, ndim: int) -> Tensor:
        """As `rows`, but a tensor that does not vary is left to broadcast."""
        return self.rows(tensor, ndim) if self.varies(tensor) else tensor

    def aligned(self, tensor: Tensor, ndim: int) -> Tensor:
        """As `rows`, but a tensor that does not vary has a batch of one."""
        return self.rows(tensor, ndim) if self.varies(tensor) else tensor[(None,) * max(ndim + 1 - tensor.ndim, 1)]

    def batched(self, results: Any) -> Any:
        return map_tensors(lambda each: each if self.varies(each) else wrap(each, self.level), results)

    def run(self, **changes: Any) -> Any:
        """Call the operator with some arguments replaced."""
        return self.op(**{**self.arguments, **changes})

    def apply(self, token: Token) -> Any:
        """Leave the call to a shared rule."""
        return resolved(token)(self)

    def folded(self, names: tuple[str, ...], **changes: Any) -> Any:
        """`run`, with the batch merged into the first dimension of the named tensors, and taken out of the results."""
        if not self.size:
            return NotImplemented
        results = self.run(**{name: self.rows(self.arguments[name]).flatten(0, 1) for name in names}, **changes)
        return map_tensors(lambda each: each.unflatten(0, (self.size, each.size(0) // self.size)), results)

    def times(self, shape: Ints) -> Ints:
        """The shape with the batch merged into its first dimension."""
        return self.size * shape[0], *shape[1:]

    copy_to_hold = staticmethod(copy_to_hold)

    def _sample(self, value: Any, at: int) -> Any:
        if type(value) in (tuple, list):
            return type(value)(self._sample(each, at) for each in value)
        return value._rows[at] if self.varies(value) else value

    def run_each(self) -> Any:
        """Call the operator on one sample at a time."""
        if not self.size:
            raise RuntimeError(f"vmap: {self.op.__name__}() runs sample by sample here, so it needs at least one")
        # Samples on the meta device are all alike.
        are_alike = any(each.is_meta for each in self.tensors().values())
        results = [
            self.run(**{name: self._sample(value, at) for name, value in self.arguments.items()})
            for at in range(1 if are_alike else self.size)
        ]
        if self.writes:
            return None
        stacked = tree_map(lambda *each: None if each[0] is None else stack(each), *results)
        return (
            map_tensors(lambda each: each.expand(self.size, *each.shape[1:]).contiguous(), stacked)
            if are_alike
            else stacked
        )
