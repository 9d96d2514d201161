"""Gives an exported program's inputs their names, and their dynamic sizes their symbols."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._core import Tensor
from .._graph.capture.capture import CaptureError
from .._graph.expressions import Applied, Expression, Symbol
from ..nn import Module
from ..utils._pytree import tree_flatten_with_path
from .dynamic_shapes import Dim, _DimHint, named_arguments, specs_of_leaves

CONSTANTS = (bool, int, float, str, type(None))


class Input(NamedTuple):
    """A leaf of the call. `sizes` has an expression for each dimension of a tensor, or one for a dynamic integer."""

    name: str
    value: Any
    sizes: list[Expression]


def _name_of(path: Any) -> str:
    return "_".join(str(next(iter(vars(key).values()))) for key in path)


class Inputs:
    """`static` holds the places, as (name, dimension), at which `Dim.AUTO` has turned out to be fixed."""

    def __init__(
        self, mod: Module, args: Any, kwargs: Mapping[str, Any], dynamic_shapes: Any, static: set[tuple[str, int]]
    ) -> None:
        self.example: dict[Symbol, int] = {}
        self.places: dict[Symbol, tuple[str, int]] = {}
        self.required: dict[Symbol, str] = {}
        self.named: dict[str, Symbol] = {}
        self._static = static
        leaves = tree_flatten_with_path(named_arguments(mod.forward, args, kwargs))[0]
        specs = specs_of_leaves(mod, args, kwargs, dynamic_shapes)
        self.leaves = [
            self._input(_name_of(path), value, spec) for (path, value), spec in zip(leaves, specs, strict=True)
        ]

    def _input(self, name: str, value: Any, spec: Any) -> Input:
        if isinstance(value, Tensor):
            given = _by_dimension(name, value.ndim, spec)
            return Input(
                name, value, [self._size(name, dim, size, given.get(dim)) for dim, size in enumerate(value.shape)]
            )
        if not isinstance(value, CONSTANTS):
            raise TypeError(
                f"export(): the input {name} is a {type(value).__name__}. Inputs hold tensors, numbers, strings and "
                "None, in containers that are registered, as by export.register_dataclass"
            )
        if spec is not None and (type(value) is not int or not isinstance(spec, _DimHint)):
            raise ValueError(f"export(): {name} is no tensor, so only Dim.DYNAMIC or Dim.AUTO can apply, to an integer")
        size = self._size(name, -1, value, spec) if spec else None  # type: ignore[arg-type]
        return Input(name, value, [size] if isinstance(size, Symbol) else [])

    def _size(self, name: str, dim: int, size: int, spec: Any) -> Expression:
        label = f"dimension {dim} of {name}" if dim >= 0 else name
        if isinstance(spec, Dim):
            return self._of_dim(spec, size, (name, dim), label)
        if isinstance(spec, _DimHint):
            if spec.type == "STATIC" or (name, dim) in self._static or (spec.type == "AUTO" and size < 2):
                return size
            symbol = self._symbol(spec.min or 0, spec.max or math.inf, size, (name, dim), label)
            self.required |= {symbol: label} if spec.type == "DYNAMIC" else {}
            return symbol
        if spec is not None and (type(spec) is not int or spec != size):
            raise ValueError(f"export(): {label} is {size}, so its entry in dynamic_shapes cannot be {spec!r}")
        return size

    def _symbol(self, low: float, high: float, value: int, place: tuple[str, int], label: str) -> Symbol:
        if not low <= value <= high:
            raise CaptureError(f"export: {label} is {value} in the example, outside its range from {low} to {high}")
        symbol = Symbol(f"s{len(self.example)}", low, high)
        self.example[symbol], self.places[symbol] = value, place
        return symbol

    def _of_dim(self, dim: Dim, size: int, place: tuple[str, int], label: str) -> Expression:
        root, (value, rest) = dim.root, divmod(size - dim._offset, dim._factor)
        if root.__name__ not in self.named:
            low = max(root.min, -(dim._offset // dim._factor))
            symbol = self.named[root.__name__] = self._symbol(low, root.max, value, place, label)
            self.required[symbol] = f"{root.__name__} ({label})"
        expression: Expression = self.named[root.__name__]
        if rest or self.example[expression] != value:
            raise CaptureError(f"export: {label} is {size}, which {dim.__name__} cannot be in this example")
        expression = expression if dim._factor == 1 else Applied(operator.mul, (dim._factor, expression))
        moved = Applied(operator.add if dim._offset > 0 else operator.sub, (expression, abs(dim._offset)))
        return moved if dim._offset else expression


def _by_dimension(name: str, ndim: int, spec: Any) -> dict[int, Any]:
    if isinstance(spec, dict) and all(type(dim) is int and -ndim <= dim < ndim for dim in spec):
        return {dim % ndim: each for dim, each in spec.items()}
    if spec is None or (type(spec) in (tuple, list) and len(spec) == ndim):
        return dict(enumerate(spec or ()))
    raise ValueError(f"export(): {name} has {ndim} dimensions, so its entry in dynamic_shapes cannot be {spec!r}")
