"""A distribution of correlation matrices, from Lewandowski, Kurowicka and Joe, 2009."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import rushlight as rl
from rushlight import Tensor
from rushlight.nn import functional as F

from ._gamma import Beta
from .constraints import corr_cholesky, positive
from .distribution import Distribution

__all__ = ["LKJCholesky"]


class LKJCholesky(Distribution):
    """The Cholesky factor of a correlation matrix whose density follows `det ** (concentration - 1)`."""

    arg_constraints: ClassVar = {"concentration": positive}
    support = corr_cholesky
    concentration: Tensor

    def __init__(self, dim: int, concentration: Tensor | float = 1.0, validate_args: bool | None = None) -> None:
        if dim < 2:
            raise ValueError(f"LKJCholesky: dim must be at least 2, not {dim}")
        self.dim = dim
        super().__init__(self._hold(concentration=concentration), (dim, dim), validate_args)

    def _row_shares(self) -> tuple[Tensor, Tensor]:
        """The rows after the first are independent. The square of what lies left of the diagonal is Beta of these."""
        halves = rl.arange(1, self.dim, dtype=self.concentration.dtype, device=self.concentration.device) / 2
        return halves, self.concentration.unsqueeze(-1) + (self.dim - 1) / 2 - halves

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        left = F.pad(Beta(*self._row_shares(), False).sample(sample_shape), (1, 0))
        directions = F.normalize(self._blank(left, sample_shape).normal_().tril(-1), dim=-1)
        diagonal = (1 - left).clamp(min=rl.finfo(left.dtype).tiny).sqrt()
        return directions * left.sqrt().unsqueeze(-1) + diagonal.diag_embed()

    def _log_density(self, x: Tensor) -> Tensor:
        halves, rest = self._row_shares()
        log_areas = halves * math.log(math.pi) + rest.lgamma() - (rest + halves).lgamma()
        return (2 * (rest - 1) * x.diagonal(0, -2, -1)[..., 1:].log() - log_areas).sum(-1)
