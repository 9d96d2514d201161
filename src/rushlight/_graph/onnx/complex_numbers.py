"""ONNX computes with no complex numbers, so a complex value is a pair of real ones, and operators take them apart."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .values import Node, Unsupported, Value

if TYPE_CHECKING:
    from .builder import Builder

# These treat both parts alike. Each has the places of the inputs that hold elements, or None if all do.
_OF_THE_FIRST = """
    CumSum Expand Flatten Gather GatherElements GatherND Neg ReduceMean ReduceSum Reshape Slice Split Squeeze Tile
    Transpose Trilu Unsqueeze
"""
BY_PARTS: dict[str, tuple[int, ...] | None] = {
    **dict.fromkeys(_OF_THE_FIRST.split(), (0,)),
    "Add": None, "Sub": None, "Concat": None, "Pad": (0, 2), "ScatterElements": (0, 2), "Where": (1, 2),
}  # fmt: skip


def joined(g: Builder, real: Value, imag: Value) -> Value:
    real, imag = g.broadcast(real, imag)
    return g.value(Node("complex", (real, imag)), real.dtype.to_complex(), real.dims)


def parts_of(g: Builder, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, Value):
        return complex(value).real, complex(value).imag
    if not value.dtype.is_complex:
        return value, g.full(value.shape, 0, value.dtype)
    if value.node.op == "failure":
        return (g.value(value.node, value.dtype.to_real(), value.dims),) * 2
    if value.constant is not None:
        return g.constant(value.constant.real), g.constant(value.constant.imag)
    real, imag = (replace(each, dims=value.dims) for each in value.node.inputs)
    return real, imag


def _product(multiply: Callable[..., Value], a: Any, b: Any, c: Any, d: Any) -> tuple[Value, Value]:
    return multiply(a, c) - multiply(b, d), multiply(a, d) + multiply(b, c)


def _quotient(g: Builder, a: Any, b: Any, c: Any, d: Any) -> tuple[Value, ...]:
    size = c.hypot(d)
    return tuple(each / size for each in _product(g.Mul, a, b, c / size, -d / size))


# These get the builder and the parts of each input, and give the parts of the result, or a real result.
ON_PARTS: dict[str, Callable[..., Any]] = {
    "Mul": lambda g, *parts: _product(g.Mul, *parts),
    "MatMul": lambda g, *parts: _product(g.MatMul, *parts),
    "Div": _quotient,
    "Exp": lambda g, a, b: (a.exp() * b.cos(), a.exp() * b.sin()),
    "Abs": lambda g, a, b: a.hypot(b),
    "Equal": lambda g, a, b, c, d: (a == c) & (b == d),
}  # fmt: skip


def op(g: Builder, name: str, inputs: list[Any], settings: dict[str, Any]) -> Any:
    if name == "Shape":
        return g.op(name, parts_of(g, inputs[0])[0], **settings)
    if name in ON_PARTS:
        dtype = next(each.dtype for each in inputs if isinstance(each, Value))
        result = ON_PARTS[name](g, *(part for each in inputs for part in parts_of(g, g.constant(each, dtype))))
        return joined(g, *result) if isinstance(result, tuple) else result
    if name not in BY_PARTS or settings.get("reduction") not in (None, "add"):
        raise Unsupported("for complex numbers")
    places = BY_PARTS[name] or range(len(inputs))
    pairs = [parts_of(g, each) if at in places and each is not None else (each, each) for at, each in enumerate(inputs)]
    real, imag = (g.op(name, *own, **settings) for own in zip(*pairs, strict=True))
    return [joined(g, *pair) for pair in zip(real, imag, strict=True)] if name == "Split" else joined(g, real, imag)
