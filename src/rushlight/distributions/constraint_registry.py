"""Finds a transform from unconstrained numbers onto a constraint's set."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rushlight import Tensor

from . import constraints as sets
from . import transforms as maps


class ConstraintRegistry:
    """Call it with a constraint to get a transform onto that set."""

    def __init__(self) -> None:
        self._factories: dict[type, Callable[[Any], maps.Transform]] = {}

    def register(self, constraint: Any, factory: Any = None) -> Any:
        """Use `factory(constraint)` for a type of constraint. Without `factory`, this is a decorator."""
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, sets.Constraint):
            raise TypeError(f"expected a constraint or a type of constraint, not {constraint!r}")
        if factory is None:
            return lambda function: self.register(kind, function)
        self._factories[kind] = factory
        return factory

    def __call__(self, constraint: sets.Constraint) -> maps.Transform:
        if type(constraint) not in self._factories:
            raise NotImplementedError(f"no transform is registered for {constraint}")
        return self._factories[type(constraint)](constraint)


def _half_line(end: Any, direction: int) -> maps.Transform:
    return maps.ComposeTransform([maps.ExpTransform(), maps.AffineTransform(end, direction)])


def _segment(constraint: Any) -> maps.Transform:
    low, high = constraint.lower_bound, constraint.upper_bound
    if not isinstance(high - low, Tensor) and (low, high) == (0, 1):
        return maps.SigmoidTransform()
    return maps.ComposeTransform([maps.SigmoidTransform(), maps.AffineTransform(low, high - low)])


def _registry(own: dict[Any, Callable[[Any], maps.Transform]]) -> ConstraintRegistry:
    find = ConstraintRegistry()
    shared: dict[Any, Callable[[Any], maps.Transform]] = {
        sets.real: lambda _: maps.identity_transform,
        sets.greater_than: lambda c: _half_line(c.lower_bound, 1),
        sets.greater_than_eq: lambda c: _half_line(c.lower_bound, 1),
        sets.less_than: lambda c: _half_line(c.upper_bound, -1),
        sets.interval: _segment,
        sets.half_open_interval: _segment,
        sets.corr_cholesky: lambda _: maps.CorrCholeskyTransform(),
        sets.independent: lambda c: maps.IndependentTransform(find(c.base_constraint), c.reinterpreted_batch_ndims),
        sets.cat: lambda c: maps.CatTransform(map(find, c.cseq), c.dim, c.lengths),
        sets.stack: lambda c: maps.StackTransform(map(find, c.cseq), c.dim),
    }
    for constraint, factory in (shared | own).items():
        find.register(constraint, factory)
    return find


# Only `biject_to` promises a log-determinant. `transform_to` is for optimizing under a constraint.
biject_to = _registry({sets.simplex: lambda _: maps.StickBreakingTransform()})
transform_to = _registry(
    {
        sets.simplex: lambda _: maps.SoftmaxTransform(),
        sets.lower_cholesky: lambda _: maps.LowerCholeskyTransform(),
        sets.positive_definite: lambda _: maps.PositiveDefiniteTransform(),
        sets.positive_semidefinite: lambda _: maps.PositiveDefiniteTransform(),
    }
)
