"""The graph that is being built, in single-assignment form. A value takes the methods and the signs of a tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..._base.typing import DType, Tensor
from ..._ops.pointwise import arithmetic, comparison, logic, rounding

if TYPE_CHECKING:
    from .builder import Builder

    WithSigns: TypeAlias = Any  # They are added at the end of this file.
else:
    WithSigns = object


class Unsupported(Exception):
    """Says why a call has no ONNX form."""


@dataclass(eq=False)
class Node:
    """An ONNX operator, an "input", a "weight", a "constant", a "complex" pair, or a "failure" to raise if needed."""

    op: str
    inputs: Sequence[Any] = ()  # Values, and None for those that are left out.
    attributes: dict[str, Any] = field(default_factory=dict)
    output_count: int = 1
    name: str = ""
    held: Any = None  # The tensor of a weight or a constant, or the error of a failure.
    serial: int = field(default_factory=count().__next__)


class Subgraph(NamedTuple):
    """A branch or the body of a loop. It holds the nodes that its outputs need and that the outer graph lacks."""

    inputs: Sequence[Value]
    outputs: Sequence[Value]


@dataclass(eq=False)
class Value(WithSigns):  # type: ignore[misc]
    """`dims` has a number for each static size and a label for each other. Equal labels mean equal sizes."""

    g: Builder
    node: Node
    dtype: DType
    dims: tuple[int | str, ...]
    place: int = 0
    is_number: bool = False  # It stands for a Python number, which counts for less in type promotion.
    example: tuple[int, ...] = ()  # The shape at capture, if it is a node of the captured graph.

    @property
    def key(self) -> tuple[int, int]:
        return self.node.serial, self.place

    @property
    def constant(self) -> Any:
        """Its tensor, or None unless it is a constant."""
        return self.node.held if self.node.op == "constant" else None

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def shape(self) -> tuple[Any, ...]:
        """Integers, and values for the sizes that are dynamic."""
        return tuple(map(self.g.size_of, self.dims))

    def size(self, dim: int) -> Any:
        return self.g.size_of(self.dims[dim])

    def numel(self) -> Any:
        return math.prod(self.shape)

    def to(self, dtype: DType | None) -> Value:
        if dtype is None or dtype is self.dtype:
            return replace(self, is_number=False) if self.is_number else self
        return self.g.cast(self, dtype)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self.g.call, getattr(Tensor, name)._operator, self)

    def __bool__(self) -> bool:
        raise Unsupported("for an argument or a size that varies")

    __hash__ = object.__hash__


def _define_sign(name: str, formula: Any) -> None:
    setattr(Value, f"__{name}__", lambda *operands: operands[0].g.call(formula, *operands))
    setattr(Value, f"__r{name}__", lambda self, other: self.g.call(formula, other, self))


for _name, _formula in {
    **{name: getattr(arithmetic, name) for name in ("add", "sub", "mul", "pow", "neg")},
    **{name: getattr(comparison, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: getattr(logic, f"bitwise_{name}") for name in ("and", "or", "xor")},
    "truediv": arithmetic.true_divide, "floordiv": rounding.floor_divide, "mod": rounding.remainder,
    "invert": logic.bitwise_not, "lshift": logic.bitwise_left_shift, "rshift": logic.bitwise_right_shift,
}.items():  # fmt: skip
    _define_sign(_name, _formula)
