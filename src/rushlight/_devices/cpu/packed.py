"""Products with a weight that is packed once, and an epilogue."""

from __future__ import annotations

from ... import _core
from ..._core import Tensor
from .epilogue import Epilogue, finish
from .products import matmul


class PackedMatrix:
    """The weight of a linear layer, in the order in which the kernel reads it."""

    def __init__(self, weight: Tensor) -> None:
        self.shape, self.dtype = weight.shape, weight.dtype
        self.panels = weight.t().contiguous()

    def unpack(self) -> Tensor:
        return self.panels.t()


def linear(out: Tensor, input: Tensor, weight: Tensor | PackedMatrix, epilogue: Epilogue) -> None:
    """`input @ weight.T` for matrices of one floating dtype. `out` is contiguous, and the others have any strides."""
    matmul(out, input, weight.panels if isinstance(weight, PackedMatrix) else _core.transpose(weight, 0, 1), 1, False)
    finish(out, epilogue, -1)
