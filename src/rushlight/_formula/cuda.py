"""Emits a trace as CUDA source, in the form that `_devices/cuda/kernels/formulas.cuh` describes."""

from __future__ import annotations

from .cpp import emit_number
from .primitives import PRIMITIVES
from .trace import Trace

# Like the scalar primitives, these need the tables of `_devices/special`, which are slow to compile. Their formulas are
# compiled once, and not into each lane of a kernel.
FITTED = ("erfinv_ratio", "i0e", "i1e")


def emit_constant(value: complex) -> str:
    if isinstance(value, int):
        return f"{value:d}ULL" if value >= 0 else f"Index({value % 2**64}ULL)"
    if isinstance(value, float):
        return emit_number(value)
    return f"Complex<double>{{{emit_number(value.real)}, {emit_number(value.imag)}}}"


def emit_formula(name: str, trace: Trace, number_type: str) -> str:
    lines = []
    for at, (operation, arguments) in enumerate(trace.steps):
        if operation == "input":
            value = f"inputs[{arguments[0]}]"
        elif operation == "constant":
            value = emit_constant(arguments[0])
        else:
            used = [f"v{each}" for each in arguments] + ["fault"] * (operation == "quotient")
            value = f"math::{operation}({', '.join(used)})"
        lines.append(f"T v{at} = convert<T>({value});")
    lines += [f"outputs[{rank}] = v{at};" for rank, at in enumerate(trace.outputs)]
    body = "\n    ".join(lines)
    is_special = any(PRIMITIVES[each].is_scalar or each in FITTED for each in trace.operations)
    return f"""#include "{"special_primitives" if is_special else "primitives"}.cuh"
struct {name} {{
  using T = {number_type};
  static constexpr int kOutputs = {len(trace.outputs)};
  static {"__noinline__ " * is_special}void apply(T* outputs, const T* inputs, Fault fault) {{
    {body}
  }}
}};"""
