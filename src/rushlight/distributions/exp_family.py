"""Distributions whose log-density is linear in their natural parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight as rl
from rushlight import Tensor

from .distribution import Distribution
from .utils import _sum_rightmost


class ExponentialFamily(Distribution):
    """A subclass gets entropy and KL from `_natural_params`, `_log_normalizer` and `_mean_carrier_measure`."""

    @property
    def _natural_params(self) -> Sequence[Tensor]:
        raise self._lacks("natural parameters")

    @property
    def _mean_carrier_measure(self) -> Any:
        raise self._lacks("the mean of its carrier measure")

    def _log_normalizer(self, *natural_params: Tensor) -> Tensor:
        raise self._lacks("a log-normalizer")

    def _tangent_at(self, point: Sequence[Any]) -> Tensor:
        """The plane that touches the log-normalizer at this distribution's parameters, evaluated at `point`."""
        with rl.enable_grad():
            here = [p.clone() if p.requires_grad else p.detach().requires_grad_() for p in self._natural_params]
            height = self._log_normalizer(*here)
            slopes = rl.autograd.grad(height.sum(), here, create_graph=True)
        for slope, start, end in zip(slopes, here, point, strict=True):
            height = height + _sum_rightmost(slope * (end - start), slope.ndim - len(self.batch_shape))
        return height

    def entropy(self) -> Tensor:
        return self._tangent_at([0] * len(self._natural_params)) - self._mean_carrier_measure
