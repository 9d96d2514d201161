"""A step length that meets the strong Wolfe conditions: algorithms 3.5 and 3.6 of Nocedal and Wright."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from .._core import Tensor

DECREASE, CURVATURE = 1e-4, 0.9


class Trial(NamedTuple):
    """The objective at some distance along the search direction."""

    distance: float
    loss: float
    slope: float
    grad: Tensor


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where the cubic that matches both trials is least, within bounds; their middle if it has no minimum."""
    a, b = (a, b) if a.distance <= b.distance else (b, a)
    width = b.distance - a.distance
    bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width if width else math.nan
    discriminant = bend * bend - a.slope * b.slope
    if 0 <= discriminant < math.inf and (divisor := b.slope - a.slope + 2 * math.sqrt(discriminant)):
        return min(max(b.distance - width * (b.slope + math.sqrt(discriminant) - bend) / divisor, low), high)
    return (low + high) / 2


class LineSearch:
    """`measure` evaluates a distance, at most `budget` times after the first. Closer than `resolution` is the same."""

    def __init__(self, measure: Callable[[float], Trial], origin: Trial, budget: int, resolution: float) -> None:
        self.measure, self.origin, self.budget, self.resolution = measure, origin, budget, resolution

    def _is_too_high(self, trial: Trial) -> bool:
        return not trial.loss <= self.origin.loss + DECREASE * trial.distance * self.origin.slope

    def _is_level(self, trial: Trial) -> bool:
        return abs(trial.slope) <= -CURVATURE * self.origin.slope

    def run(self, distance: float) -> Trial:
        """Go ever further, until a trial is acceptable or an acceptable one must lie behind it."""
        behind, ahead = self.origin, self.measure(distance)
        for extensions in range(self.budget):
            if self._is_too_high(ahead) or (extensions > 1 and ahead.loss >= behind.loss):
                break
            if self._is_level(ahead):
                return ahead
            if ahead.slope >= 0:
                break
            nearest = ahead.distance + 0.01 * (ahead.distance - behind.distance)
            behind, ahead = ahead, self.measure(_cubic_minimum(behind, ahead, nearest, 10 * ahead.distance))
        else:
            return ahead if ahead.loss < self.origin.loss else self.origin
        best, other = (ahead, behind) if ahead.loss < behind.loss else (behind, ahead)
        return self._narrow(best, other, self.budget - extensions)

    def _narrow(self, best: Trial, other: Trial, budget: int) -> Trial:
        was_near_an_end = False
        for _ in range(budget):
            low, high = sorted((best.distance, other.distance))
            if high - low < self.resolution:
                break
            distance, margin = _cubic_minimum(best, other, low, high), 0.1 * (high - low)
            # A guess may hug an end once. Twice running, or on the end itself, it is moved inward.
            is_near_an_end = min(distance - low, high - distance) < margin
            if is_near_an_end and (was_near_an_end or distance in (low, high)):
                distance, is_near_an_end = min(max(distance, low + margin), high - margin), False
            was_near_an_end = is_near_an_end
            trial = self.measure(distance)
            if self._is_too_high(trial) or trial.loss >= best.loss:
                best, other = (trial, best) if trial.loss < best.loss else (best, trial)
            elif self._is_level(trial):
                return trial
            else:
                best, other = trial, best if trial.slope * (other.distance - best.distance) >= 0 else other
        return best
