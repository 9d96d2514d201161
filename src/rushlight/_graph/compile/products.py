"""Makes the element-wise steps after a deferred linear layer the epilogue of its kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import inf, isnan
from typing import Any

from ... import _core
from ..._core import Tensor
from ..._devices import KERNELS
from ..._devices.cpu import packed
from ..._devices.cpu.epilogue import Epilogue
from ..._dispatch.callbacks import hook
from ..._formula.primitives import FLOAT
from ..._formula.trace import Symbol, Trace, lift, literal
from .fusion import ROUNDINGS, rounded, value_of

Kernel = Callable[[Sequence[Tensor], Sequence[Tensor]], None]


def _rows(tensor: Tensor) -> Any:
    return _core.view_as_shape(tensor, (-1, tensor.size(-1)))


def _multiply(
    places: Sequence[int], residual: int | None, activation: Any, outputs: Sequence[Tensor], inputs: Sequence[Tensor]
) -> None:
    input, weight, *bias = (inputs[at] for at in places)
    epilogue = Epilogue(bias[0] if bias else None, None if residual is None else _rows(inputs[residual]), *activation)
    packed.linear(_rows(outputs[0]), _rows(input), weight, epilogue)


def _bounds(value: Symbol, sums: Symbol) -> tuple[float, float] | None:
    """If `value` only clamps the sums, which a kernel does in its registers."""
    bounds = {"minimum": inf, "maximum": -inf}
    for name in bounds:
        if value.operation == name and (bound := literal(value.arguments[1])) is not None and not isnan(bound):
            value, bounds[name] = value.arguments[0], bound
    # Rounding before a clamp changes nothing that rounding after it does not.
    value = value.arguments[0] if value.operation in ROUNDINGS.values() else value
    return (bounds["maximum"], bounds["minimum"]) if value is sums else None


@hook
def fuse_product(structure: tuple[Any, ...], numbers: tuple[float, ...]) -> Kernel | None:
    """`structure` holds the arguments of `fuse`, with one step whose trace is `...`. None if no epilogue can do it."""
    # As text, so that the two zeros differ and NaN equals itself.
    return _kernel(structure, tuple([each.hex() for each in numbers]))


@lru_cache(maxsize=512)
def _kernel(structure: tuple[Any, ...], numbers: tuple[str, ...]) -> Kernel | None:
    _, device, dtype, input_count, steps, _ = structure
    tensors = [Symbol(FLOAT, "input", 1 + at) for at in range(input_count - len(numbers))]
    values = [*tensors, *(lift(float.fromhex(each), FLOAT) for each in numbers)]
    sums = value = Symbol(FLOAT, "input", 0)
    places, residual = (), None
    for trace, result_dtype, *positions in steps:
        if trace is ...:
            places, value = tuple(positions), sums
        elif len(tensors) > min(positions):
            # Only a residual, added right after the product, may come from memory. The product itself is then lost.
            added = value_of(trace, FLOAT, [sums if at == input_count else values[at] for at in positions])
            is_sum = added.operation == "add" and set(added.arguments) == {sums, tensors[min(positions)]}
            if not is_sum or len(values) != input_count + 1 or any(input_count in each[2:] for each in steps[2:]):
                return None
            residual, value = min(positions), sums
        else:
            value = value_of(trace, FLOAT, [values[at] for at in positions])
        values.append(rounded(value, result_dtype))
    if bounds := _bounds(value, sums):
        return partial(_multiply, places, residual, (*bounds, None))
    parts = dict.fromkeys(step[0] for step in steps if isinstance(step[0], Trace))
    program = KERNELS[device].compile(Trace([sums], [value], parts), dtype)
    return partial(_multiply, places, residual, (-inf, inf, program))
