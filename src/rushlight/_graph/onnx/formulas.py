"""Emits an element-wise operator from the trace of its formula, with the dtypes that its kernel would have."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ... import _core
from ..._base import dtypes
from ..._base.typing import DType
from ..._formula.definition import BOOLEAN, FLOATING, REAL, Formula, Use
from ..._formula.primitives import BOOL, COMPLEX, FLOAT, INT, PRIMITIVES
from ..._formula.trace import Trace
from .values import Unsupported, Value

if TYPE_CHECKING:
    from .builder import Builder


def is_number(operand: Any) -> bool:
    return not isinstance(operand, Value) or operand.is_number


def result_type(operands: Sequence[Any]) -> DType:
    def stand_in(operand: Any) -> Any:
        if not isinstance(operand, Value):
            return operand
        if operand.is_number:
            return (False, 0, 0.0, 0j)[operand.dtype._category]
        return _core.empty((1,) * min(operand.ndim, 1), operand.dtype, "meta")

    return _core.result_type([stand_in(each) for each in operands if each is not None])


def _log1p(g: Builder, x: Value) -> Value:
    """Goldberg's correction for what adding 1 rounds away."""
    kept = (total := x + 1) - 1
    return g.where((kept == 0) | (x == math.inf), x, g.Log(total) * (x / kept))


def _expm1(g: Builder, x: Value) -> Value:
    half = g.Tanh(x * 0.5)
    return g.where(x.abs() < 0.5, 2 * half / (1 - half), g.Exp(x) - 1)


def _is_negative(x: Any) -> Any:
    return (x < 0) | (1 / x < 0)


def _atan2(g: Builder, y: Value, x: Value) -> Value:
    ratio = g.where(y == 0, y.abs(), g.where(y.abs() == x.abs(), y.abs().clamp(1, 1), (y / x).abs()))
    angle = g.Atan(g.where(x.isnan(), x, ratio))
    return g.where(_is_negative(x), math.pi - angle, angle).copysign(y)


def _hypot(g: Builder, a: Value, b: Value) -> Value:
    large, small = g.Max(a.abs(), b.abs()), g.Min(a.abs(), b.abs())
    length = g.where(small == 0, large, large * (1 + (small / large) ** 2).sqrt())
    return g.where(a.isinf() | b.isinf(), math.inf, length)


def _quotient(g: Builder, a: Value, b: Value) -> Value:
    """ONNX Runtime turns `1 / b * c` into `c / b`, even for integers."""
    return g.Neg(g.Div(-1, b)) if a.constant is not None and a.constant.tolist() == 1 else g.Div(a, b)


def _ldexp(g: Builder, x: Value, power: Any) -> Value:
    """In three factors, each of which is finite."""
    limit = 1000 if x.dtype is dtypes.float64 else 120
    third = (power / 3).round().clamp(-limit, limit)
    return x * 2**third * 2**third * 2 ** (power - 2 * third).clamp(-limit, limit)


def _shift(g: Builder, x: Value, by: Value, is_left: bool) -> Value:
    """ONNX shifts only unsigned integers, so this multiplies or divides. A shift out of range moves all bits out."""
    bits = 8 * x.dtype.itemsize
    powers = g.constant([*(2**each for each in range(63)), -(2**63), 0], dtypes.int64)
    by = g.where((by < 0) | (by >= bits), 64, by.to(dtypes.int64))
    wide = x.to(dtypes.int64)
    if is_left:
        return g.Mul(wide, g.Gather(powers, by)).to(x.dtype)
    return (wide // g.Gather(powers, by.clamp(max=62)) // g.where(by > 62, 2, 1)).to(x.dtype)


def _bitwise(name: str) -> Callable[..., Value]:
    return lambda g, a, b: g.op(name if a.dtype is dtypes.bool else f"Bitwise{name}", a, b)


def _compared(g: Builder, a: Value, b: Value, is_equal: bool) -> Value:
    """Formulas test a truth value by comparing it with zero, which needs no node, and find NaN unequal to itself."""
    truth: Any = a.node.inputs[0] if a.node.op == "Cast" else a
    if a.key == b.key and a.dtype.is_floating_point:
        found, is_plain = g.IsNaN(a), not is_equal
    elif truth.dtype is dtypes.bool and b.constant is not None and b.constant.tolist() == 0:
        found, is_plain = replace(truth, dims=a.dims), not is_equal
    else:
        found, is_plain = g.Equal(a, b), is_equal
    return found if is_plain else found.node.inputs[0] if found.node.op == "Not" else g.Not(found)


_NAMESAKES = """
    abs neg add sub mul div pow round floor ceil sqrt exp log erf where
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
"""
# A primitive is ONNX's operator of this name, or a function of the builder and the operands.
EMITTED: dict[str, Any] = {
    **{name: name.title() for name in _NAMESAKES.split()},
    "lt": "Less", "both": "And", "either": "Or",
    "eq": partial(_compared, is_equal=True), "ne": partial(_compared, is_equal=False),
    "quotient": _quotient, "log1p": _log1p, "expm1": _expm1, "atan2": _atan2, "hypot": _hypot, "ldexp": _ldexp,
    "bit_and": _bitwise("And"), "bit_or": _bitwise("Or"), "bit_xor": _bitwise("Xor"),
    "shift_left": lambda g, x, by: _shift(g, x, by, True),
    "shift_right": lambda g, x, by: _shift(g, x, by, False),
    "le": lambda g, a, b: g.LessOrEqual(a, b) if g.opset >= 12 else (a < b) | (a == b),
    "maximum": lambda g, a, b: g.Max(a, b) if g.opset >= 12 or a.dtype.is_floating_point else g.where(a < b, b, a),
    "minimum": lambda g, a, b: g.Min(a, b) if g.opset >= 12 or a.dtype.is_floating_point else g.where(a < b, a, b),
    "copy": lambda g, x: x,
    "real": lambda g, x: g.parts(x)[0],
    "imag": lambda g, x: g.parts(x)[1],
    "conj": lambda g, x: g.complex(g.parts(x)[0], -g.parts(x)[1]),
    "trunc": lambda g, x: g.where(x < 0, g.Ceil(x), g.Floor(x)),
    "exp2": lambda g, x: 2**x,
    "log2": lambda g, x: g.Log(x) / math.log(2),
    "log10": lambda g, x: g.Log(x) / math.log(10),
    "erfc": lambda g, x: 1 - g.Erf(x),
    "normal_cdf": lambda g, x: (g.Erf(x / math.sqrt(2)) + 1) * 0.5,
    "fmod": lambda g, a, b: g.Mod(a, b, fmod=1),
    "copysign": lambda g, x, sign: x.abs() * g.where(_is_negative(sign), g.constant(-1, x.dtype), 1),
}  # fmt: skip


def _run(g: Builder, trace: Trace, inputs: list[Value], dtype: DType) -> Any:
    """A truth value stays a bool until arithmetic needs it."""
    values: list[Any] = []
    for operation, arguments in trace.steps:
        if operation in ("input", "constant"):
            values.append(inputs[arguments[0]] if operation == "input" else arguments[0])
            continue
        if operation not in EMITTED or (dtype.is_complex and operation in ("log1p", "expm1")):
            raise Unsupported("")
        operands, primitive = [values[at] for at in arguments], PRIMITIVES[operation]
        if operation in ("add", "sub") and g.is_static(operands[1]) and not operands[1] and not dtype._is_inexact:
            values.append(operands[0])
            continue
        are_truths = all(each.dtype is dtypes.bool if isinstance(each, Value) else each in (0, 1) for each in operands)
        common = dtypes.bool if are_truths and operation in ("eq", "ne") else dtype
        cast = [g.constant(each, dtypes.bool if at < primitive.tests else common) for at, each in enumerate(operands)]
        emit = EMITTED[operation]
        values.append(g.op(emit, *cast) if isinstance(emit, str) else emit(g, *cast))
    return values[trace.outputs[-1]]


def _stays_short(trace: Trace, dtype: DType, variables: dict[str, Value]) -> bool:
    """One step on operands that float16 holds rounds as the kernel does, which computes in float32."""
    if dtype is not dtypes.float16 or len(trace.operations) != 1 or any(map(is_number, variables.values())):
        return False
    numbers = [float(step.arguments[0]) for step in trace.steps if step.operation == "constant"]
    name = trace.operations[0]
    is_one_node = name in _NAMESAKES.split() or name in ("maximum", "minimum") or PRIMITIVES[name].is_truth
    return is_one_node and _core.from_data(numbers, dtype).tolist() == numbers


def emit(g: Builder, formula: Formula, named: dict[str, Any], run: Callable[[Any, dict[str, Any]], Any]) -> Any:
    """The formula's own rule, if it has one, serves floats but float64. A dict has a rule for each kind of number.

    `run` calls it, with operands of one dtype, and it may return NotImplemented.
    """
    for name in (name for name, each in named.items() if type(each) is complex):  # A literal must be real.
        named[name] = replace(g.constant(named[name], dtypes.complex128), is_number=True)
    operands = [named[each.name] for each in formula.inputs if each.use == Use.OPERAND]
    are_numbers = all(is_number(each) for each in named.values())
    dtype = result_type(operands)
    dtype = dtypes.floating(dtype) if formula.result & FLOATING else dtype
    dtype = dtypes.float64 if are_numbers and dtype.is_floating_point else dtype
    if formula.result & BOOLEAN and dtype._computed_as is not dtype:  # A comparison first rounds to the short float.
        named |= {each.name: g.constant(named[each.name], dtype) for each in formula.inputs if each.use == Use.OPERAND}
    variables = {name: each for name, each in named.items() if isinstance(each, Value)}
    conditions = [each.name for each in formula.inputs if each.use == Use.CONDITION]
    has_coefficients = any(each.use == Use.COEFFICIENT and each.name in variables for each in formula.inputs)

    def cast(dtype: DType) -> dict[str, Value]:
        return {name: each.to(dtypes.bool if name in conditions else dtype) for name, each in variables.items()}

    result: Any = NotImplemented
    is_whole = True
    kind, direct = (BOOL, INT, FLOAT, COMPLEX)[dtype._category], formula.options.get("onnx")
    direct = (direct if isinstance(direct, dict) else {FLOAT: direct}).get(kind)
    if direct and dtype is not dtypes.float64 and not has_coefficients:
        result = run(direct, named | {name: replace(each, is_number=are_numbers) for name, each in cast(dtype).items()})
    if result is NotImplemented:
        literals = {name: each for name, each in named.items() if name not in variables}
        trace = formula.trace(kind, literals)
        working = dtype if _stays_short(trace, dtype, variables) else dtype._computed_as
        result = _run(g, trace, list(cast(working).values()), working)
        read = {*trace.outputs, *(at for step in trace.steps if not step.is_leaf for at in step.arguments)}
        is_whole = read.issuperset(range(trace.input_count))
    result = g.constant(
        result, dtypes.bool if formula.result & BOOLEAN else dtype.to_real() if formula.result & REAL else dtype
    )
    # A formula that disregards an operand still has its shape.
    return replace(result if is_whole else g.broadcast(result, *variables.values())[0], is_number=are_numbers)
