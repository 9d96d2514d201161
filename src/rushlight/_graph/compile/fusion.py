"""Joins the formulas of deferred kernels into one, which the device compiles like any other."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Device, DType
from ..._devices import KERNELS
from ..._dispatch.callbacks import hook
from ..._formula.primitives import BOOL, COMPLEX, FLOAT, INT
from ..._formula.trace import Symbol, Trace

# Each result is rounded as if it had been stored, so that a value is the same whether or not it was.
ROUNDINGS = {_dtypes.float16: "as_float16", _dtypes.bfloat16: "as_bfloat16"}
# Logic on the results of comparisons goes on in the floats that were compared.
ON_FLOATS = {"bit_and": "both", "bit_or": "either", "bit_xor": "ne"}


def _replay(trace: Trace, kind: str, operands: list[Symbol]) -> Symbol:
    symbols = list(operands)
    for operation, arguments in trace.steps[trace.input_count :]:
        if operation == "constant":
            symbols.append(Symbol(kind, operation, *arguments))
        else:
            name = ON_FLOATS.get(operation, operation) if kind == FLOAT else operation
            symbols.append(Symbol(kind, name, *(symbols[at] for at in arguments)))
    return symbols[trace.outputs[0]]


def value_of(trace: Trace | None, kind: str, operands: list[Symbol]) -> Symbol:
    return operands[0] if trace is None else _replay(trace, kind, operands)


def rounded(value: Symbol, dtype: DType) -> Symbol:
    return Symbol(value.kind, ROUNDINGS[dtype], value) if dtype in ROUNDINGS else value


@hook
@lru_cache(maxsize=2048)
def fuse(
    is_stored: bool,
    device: Device,
    dtype: DType,
    input_count: int,
    steps: tuple[tuple[Any, ...], ...],
    outputs: tuple[int, ...],
) -> Any:
    """A step is a trace or None for a copy, its result's dtype, and positions among the inputs and earlier steps."""
    kind = (BOOL, INT, FLOAT, COMPLEX)[dtype._category]
    values = [Symbol(kind, "input", at) for at in range(input_count)]
    unrounded = list(values)  # Storing an output rounds it.
    for trace, result_dtype, *positions in steps:
        unrounded.append(value_of(trace, kind, [values[at] for at in positions]))
        values.append(rounded(unrounded[-1], result_dtype))
    results = unrounded if is_stored else values
    parts = dict.fromkeys(step[0] for step in steps if step[0] is not None)
    return KERNELS[device].compile(Trace(values[:input_count], [results[at] for at in outputs], parts), dtype)
