"""Says which sizes of an exported program's inputs may vary."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from typing import Any, ClassVar, NamedTuple

from .._core import Tensor
from ..utils._pytree import tree_flatten, tree_leaves, tree_map, tree_structure

__all__ = ["AdditionalInputs", "Dim", "ShapesCollection", "dims"]


class _DimHint(NamedTuple):
    """`Dim.AUTO`, `Dim.DYNAMIC` or `Dim.STATIC`. Calling one gives it a range."""

    type: str
    min: int | None = None
    max: int | None = None

    def __call__(self, min: int | None = None, max: int | None = None) -> _DimHint:
        return _DimHint(self.type, min, max)

    def __repr__(self) -> str:
        return f"DimHint({self.type})"


class Dim:
    """A size that may vary from `min` to `max`. Dimensions with the same `Dim` are equal, and `2 * dim + 1` is one too.

    `Dim.DYNAMIC` needs no name, and takes the range that the program allows. `Dim.AUTO` may also turn out static.
    """

    AUTO: ClassVar[_DimHint] = _DimHint("AUTO")
    DYNAMIC: ClassVar[_DimHint] = _DimHint("DYNAMIC")
    STATIC: ClassVar[_DimHint] = _DimHint("STATIC")

    def __init__(self, name: str, *, min: int | None = None, max: int | None = None) -> None:
        self.min, self.max = min or 0, math.inf if max is None else max
        if not isinstance(name, str) or not name.isidentifier():
            raise AssertionError(f"the name of a Dim must be an identifier, unlike {name!r}")
        if not 0 <= self.min < self.max:
            raise AssertionError(f"Dim {name} cannot range from {self.min} to {self.max}")
        self.__name__, self.root, self._factor, self._offset = name, self, 1, 0

    def _derive(self, factor: Any, offset: Any) -> Dim:
        if type(factor) is not int or type(offset) is not int or factor < 1:
            raise NotImplementedError(f"{self.__name__} can only be multiplied by a positive integer, and moved by one")
        made = object.__new__(Dim)
        made.root, made._factor, made._offset = self.root, self._factor * factor, self._offset * factor + offset
        made.min, made.max = max(self.min * factor + offset, 0), max(self.max * factor + offset, 0)
        moved = f" {'+' if made._offset > 0 else '-'} {abs(made._offset)}" if made._offset else ""
        made.__name__ = f"{made._factor}*".removeprefix("1*") + self.root.__name__ + moved
        return made

    def __add__(self, other: int) -> Dim:
        return self._derive(1, other)

    def __sub__(self, other: int) -> Dim:
        return self._derive(1, -other)

    def __mul__(self, other: int) -> Dim:
        return self._derive(other, 0)

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        if self.root is not self:
            return self.__name__
        return f"Dim({self.__name__!r}, min={self.min}{'' if self.max == math.inf else f', max={self.max}'})"


def dims(*names: str, min: int | None = None, max: int | None = None) -> tuple[Dim, ...]:
    """A `Dim` for each name."""
    return tuple(Dim(name, min=min, max=max) for name in names)


def named_arguments(function: Callable[..., Any], args: Any, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """A call's arguments in the order given, by name. Those that `*rest` takes are one tuple."""
    names = signature(function).parameters
    bound = signature(function).bind(*args, **kwargs).arguments
    by_position = {name: value for name, value in bound.items() if name not in kwargs}
    return {name: value for name, value in by_position.items() if names[name].kind is not Parameter.VAR_KEYWORD} | {
        **kwargs
    }


class _Leaves(list[Any]):
    """A spec for each leaf of a call's arguments, in order."""


class ShapesCollection:
    """Holds the dynamic dimensions by tensor, as in `shapes[x] = {0: batch}`, wherever in the inputs that is."""

    def __init__(self) -> None:
        self._shapes: dict[int, Any] = {}

    def __setitem__(self, tensor: Tensor, shape: Any) -> None:
        if not isinstance(tensor, Tensor):
            raise AssertionError(f"a shape belongs to a tensor, not to a {type(tensor).__name__}")
        self._shapes[id(tensor)] = shape

    def __getitem__(self, tensor: Tensor) -> Any:
        return self._shapes.setdefault(id(tensor), {})

    def __len__(self) -> int:
        return len(self._shapes)

    def dynamic_shapes(self, m: Any, args: Any, kwargs: Any = None) -> Any:
        """What `export` takes for this call."""
        leaves = tree_leaves((args, kwargs or {}))
        if self._shapes.keys() - set(map(id, leaves)):
            raise ValueError("a tensor that has a shape in the collection is not among the inputs")
        return _Leaves(self._shapes.get(id(each)) for each in leaves)


class AdditionalInputs:
    """Further examples. A size is dynamic if it differs among them."""

    def __init__(self) -> None:
        self._examples: list[tuple[Any, Any]] = []

    def add(self, args: Any, kwargs: Any = None) -> None:
        """Add one call."""
        self._examples.append((args, kwargs or {}))

    def dynamic_shapes(self, m: Any, args: Any, kwargs: Any = None) -> Any:
        """What `export` takes for this call."""

        def spec(first: Any, *others: Any) -> Any:
            if isinstance(first, Tensor):
                sizes = zip(first.shape, *(each.shape for each in others), strict=True)
                return [Dim.DYNAMIC if len(set(each)) > 1 else None for each in sizes]
            return Dim.DYNAMIC if any(each != first for each in others) else None

        specs = _Leaves()
        tree_map(lambda *leaves: specs.append(spec(*leaves)), (args, kwargs or {}), *self._examples)
        return specs


def _specs_within(value: Any, spec: Any, where: str) -> list[Any]:
    form = tree_structure(value)
    if form.is_leaf() or spec is None:
        return [spec] * form.num_leaves
    children = tree_flatten(value, is_leaf=lambda each: each is not value)[0]
    if isinstance(value, dict) and isinstance(spec, dict) and value.keys() == spec.keys():
        spec = [spec[key] for key in value]
    elif not isinstance(spec, tuple | list | dict):
        spec = tree_flatten(spec, is_leaf=lambda each: each is not spec)[0] if type(spec) is type(value) else None
    if not isinstance(spec, tuple | list) or len(spec) != len(children):
        raise ValueError(f"export(): dynamic_shapes does not have the structure of {where}")
    return [
        each
        for at, pair in enumerate(zip(children, spec, strict=True))
        for each in _specs_within(*pair, f"{where}[{at}]")
    ]


def specs_of_leaves(mod: Any, args: Any, kwargs: Mapping[str, Any], dynamic_shapes: Any) -> list[Any]:
    """What `dynamic_shapes` says of each leaf of `(args, kwargs)`."""
    if isinstance(dynamic_shapes, ShapesCollection | AdditionalInputs):
        dynamic_shapes = dynamic_shapes.dynamic_shapes(mod, args, kwargs)
    if isinstance(dynamic_shapes, _Leaves):
        return dynamic_shapes
    named = named_arguments(mod.forward, args, kwargs)
    if not dynamic_shapes:
        dynamic_shapes = dict.fromkeys(named)
    elif isinstance(dynamic_shapes, tuple | list):
        if len(dynamic_shapes) != len(named):
            return _specs_within((*args, *kwargs.values()), dynamic_shapes, f"the arguments {list(named)}")
        dynamic_shapes = dict(zip(named, dynamic_shapes, strict=True))
    elif not isinstance(dynamic_shapes, dict):
        raise TypeError(f"export(): dynamic_shapes must be a dict, a tuple or a list, not {dynamic_shapes!r}")
    rest = [name for name, each in signature(mod.forward).parameters.items() if each.kind is Parameter.VAR_KEYWORD]
    if rest and rest[0] in dynamic_shapes and rest[0] not in named:
        dynamic_shapes = {name: each for name, each in dynamic_shapes.items() if name != rest[0]} | dynamic_shapes[
            rest[0]
        ]
    if dynamic_shapes.keys() != named.keys():
        raise ValueError(
            f"export(): dynamic_shapes has the keys {list(dynamic_shapes)}, but the arguments are {list(named)}"
        )
    return [each for name, value in named.items() for each in _specs_within(value, dynamic_shapes[name], name)]
