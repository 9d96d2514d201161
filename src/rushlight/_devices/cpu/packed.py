"""Products with a weight that is packed once, and an epilogue."""

from __future__ import annotations

from ... import _core
from ..._core import Tensor, cpu
from .epilogue import Epilogue


class PackedMatrix:
    """The weight of a linear layer, in the order in which this processor's micro-kernel reads it."""

    def __init__(self, weight: Tensor) -> None:
        self.shape, self.dtype = weight.shape, weight.dtype
        self.panels = _core.empty(cpu.packed_shape(weight.dtype, weight.shape), weight.dtype, "cpu")
        cpu.pack_matrix(self.panels, weight)

    def unpack(self) -> Tensor:
        """The weight again, bit for bit."""
        count, groups, width, group = self.panels.shape
        padded = self.panels.transpose(1, 2).reshape(count * width, groups * group)
        return padded[: self.shape[0], : self.shape[1]].contiguous()


def linear(out: Tensor, input: Tensor, weight: Tensor | PackedMatrix, epilogue: Epilogue) -> None:
    """`input @ weight.T` for matrices of float32 or short floats. The rows of `out` must be contiguous."""
    if isinstance(weight, PackedMatrix):
        cpu.packed_linear(out, input, weight.panels, weight.shape, epilogue)
    else:
        cpu.linear(out, input, weight, epilogue)
