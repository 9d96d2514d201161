"""Formulas, applied to every element."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from ..._base.typing import DType
from ..._core import Tensor, launch
from ..._dispatch.fused import Fused
from ..._formula.cuda import emit_formula
from ..._formula.trace import Trace
from . import nvidia
from .faults import NO_FAULT
from .gpu import Gpu, gpu_of
from .kernel import C_TYPES, THREADS, Kernel, Loaded, blocks_for, pack_width
from .layout import axes_of, broadcast_strides, by_layout, is_number, merged, offset_type, packs_of

__all__ = ["compile", "elementwise"]


class Formula:
    """A formula in one dtype. The kernels that run it are compiled for the dtypes of their operands too."""

    def __init__(self, name: str, definition: str, dtype: DType, outputs: int = 1, may_fail: bool = False) -> None:
        self.name, self.dtype, self.outputs, self.may_fail = name, dtype, outputs, may_fail
        self.map = Kernel("elementwise.cu", "map", definition)
        self.reduce = Kernel("reduce.cu", "reduce", definition)

    def input_types(self, inputs: Sequence[Any]) -> list[str]:
        return [C_TYPES[self.dtype] if is_number(each) else f"const {C_TYPES[each.dtype]}*" for each in inputs]


def division_fault(gpu: Gpu) -> Any:
    return gpu.faults.site(RuntimeError, "ZeroDivisionError: integer division by zero")


@cache
def identity(dtype: DType) -> Formula:
    return Formula(f"Identity<{C_TYPES[dtype]}>", "", dtype)


def compile(trace: Trace, dtype: DType) -> Formula:
    definition = emit_formula("Traced", trace, C_TYPES[dtype])
    return Formula("Traced", definition, dtype, len(trace.outputs), "quotient" in trace.operations)


def common_width(operands: Sequence[Any]) -> int:
    return min(pack_width(each.dtype) for each in operands if not is_number(each))


@by_layout
def _plan(operands: Sequence[Any], formula: Formula) -> tuple[Gpu, Loaded, int, bytes]:
    gpu, shape = gpu_of(operands[0]), operands[0].shape
    axes = merged(axes_of(shape, [broadcast_strides(each, shape) for each in operands]), len(operands))
    packs_type, packs, spans = packs_of(axes, common_width(operands), offset_type(axes))
    outputs, inputs = operands[: formula.outputs], operands[formula.outputs :]
    types = [f"{C_TYPES[each.dtype]}*" for each in outputs] + formula.input_types(inputs)
    return gpu, formula.map[formula.name, packs_type, *types].load(gpu), blocks_for(spans), packs


def elementwise(formula: Formula, outputs: Sequence[Tensor], inputs: Sequence[Any]) -> None:
    operands = (*outputs, *inputs)
    gpu, loaded, blocks, packs = _plan(operands, formula)
    fault = division_fault(gpu) if formula.may_fail else NO_FAULT
    if status := launch(loaded, gpu.current.stream, blocks, THREADS, (packs, fault, *operands)):
        nvidia.check(status)


def apply(out: Tensor, formula: Fused, *inputs: Any) -> None:
    elementwise(formula.compiled(out.device, out.dtype._computed_as), (out,), inputs)
