"""Runs formulas on tensors: as the bodies of operators, as derivative rules, and as private kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _core
from .._base import dtypes as _dtypes
from .._base.typing import Device, DType
from .._core import Tensor
from .._devices import KERNELS
from .._formula.definition import FLOATING, ON_NUMBERS, Formula, Use
from .._formula.primitives import BOOL, COMPLEX, FLOAT, INT, PRIMITIVES
from .._formula.trace import Trace
from .callbacks import hook
from .shown import showing


class Fused:
    """A formula that runs as one kernel, or operator by operator while gradients are being recorded."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self.function = formula.function
        self._native: Any = None
        self._kernels: dict[tuple[int, DType], Any] = {}

    @property
    def native(self) -> Any:
        self._native = self._native or _core.make_pointwise(self, self.formula.result, self.formula.inputs)
        return self._native

    def __call__(self, *arguments: Any) -> Tensor:
        return self.native(*arguments)

    def unfused(self, *arguments: Any) -> Tensor:
        if self.formula.shown and (aten := showing(*arguments)):
            return self.formula.shown(aten, *arguments)
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        promoted = _dtypes.floating(_core.result_type(tensors))
        dtype = promoted._computed_as

        def widened(value: Any) -> Any:
            """As in the kernel, so that no step overflows a short float or an integer."""
            if isinstance(value, int | float | complex):
                return _core.from_data(value, dtype.to_complex() if isinstance(value, complex) else dtype.to_real())
            if isinstance(value, Tensor) and value.dtype is not _dtypes.bool and self.formula.result & FLOATING:
                return value.to(dtype if value.dtype.is_complex else dtype.to_real())
            return value

        given = zip(self.formula.inputs, arguments, strict=True)
        result = self.function(**{own.name: value if own.use == Use.OPTION else widened(value) for own, value in given})
        if not isinstance(result, Tensor):
            return tensors[0].new_full(tensors[0].shape, result)
        return result.to(promoted) if result.dtype is dtype else result

    def compiled(self, device: Device, dtype: DType) -> Any:
        """The device's kernel for it, for `elementwise` and `reduce`."""
        key = id(device), dtype
        if key not in self._kernels:
            self._kernels[key] = specialize(self, device, dtype, {})[0]
        return self._kernels[key]


def fused(function: Callable[..., Any], result: int = FLOATING) -> Fused:
    """Decorate a private formula, which is then called with positional tensors and numbers.

    If the formula merely returns an operand, so does the call.
    """
    return Fused(Formula(function, result | ON_NUMBERS))


@hook
def specialize(
    owner: Fused, device: Device, dtype: DType, literals: dict[str, Any]
) -> tuple[Any, int, bool, Trace, int]:
    """The kernel, the operand that the formula merely returns or -1, and whether the kernel can raise.

    Then, for `compile`, the trace and its cost in additions.
    """
    trace = owner.formula.trace((BOOL, INT, FLOAT, COMPLEX)[dtype._category], literals)
    kernel = KERNELS[device].compile(trace, _dtypes.uint8 if dtype is _dtypes.bool else dtype)
    unchanged = trace.outputs[0] if trace.outputs[0] < trace.input_count else -1
    # When fused, additions share their loops, so beside them a costly primitive counts double.
    cost = sum(each * (1 + (each >= 4)) for each in (PRIMITIVES[name].cost for name in trace.operations))
    return kernel, unchanged, "quotient" in trace.operations, trace, cost
