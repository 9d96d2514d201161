"""A distribution of angles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import rushlight as rl
from rushlight import Tensor

from .constraints import positive, real
from .distribution import Distribution


class VonMises(Distribution):
    """Angles in radians, gathered about `loc`. Its variance is the circular one."""

    arg_constraints: ClassVar = {"loc": real, "concentration": positive}
    support = real
    loc: Tensor
    concentration: Tensor

    def __init__(self, loc: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(self._hold(loc=loc, concentration=concentration), (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 1 - rl.special.i1e(self.concentration) / rl.special.i0e(self.concentration)

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        # Best and Fisher's rejection from a wrapped Cauchy distribution, with its parameter in closed form.
        k = self.concentration.double()
        r = (1 + (1 + 4 * k**2).sqrt()) / (2 * k)
        angles = self._blank(k, sample_shape).fill_(math.nan)
        waiting = r.isfinite().expand(angles.shape)
        while not waiting.is_meta and waiting.any():
            turn, test, side = self._blank(k, (3, *sample_shape)).uniform_()
            z = (math.pi * turn).cos()
            cosine = (r * z + 1) / (r + z)
            c = k * (r - cosine)
            accepted = test <= c * (1 - c).exp()
            angles = rl.where(accepted, cosine.acos().copysign(side - 0.5), angles)
            waiting = waiting & ~accepted & (k > 0)
        return ((angles + self.loc + math.pi) % math.tau - math.pi).to(self.loc.dtype)

    def _log_density(self, x: Tensor) -> Tensor:
        return self.concentration * ((x - self.loc).cos() - 1) - (math.tau * rl.special.i0e(self.concentration)).log()
