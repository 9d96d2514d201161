"""What a notebook shows for a tensor. It sets no background, and takes its text colour from the page."""

from __future__ import annotations

from html import escape
from math import isqrt

from .. import _core
from .._base import dtypes as _dtypes
from .._core import Tensor
from .._ops.memory.coordinates import unravel_index
from ._summary import Statistics, elements, format_number, one_line, real_numbers, unnoticed

MOST_READ, SAMPLE = 1 << 26, 1 << 16
BARS, WIDTH, HEIGHT = 40, 280, 40
GOLDEN = (5**0.5 - 1) / 2


def _sample(values: Tensor) -> Tensor:
    """Elements from all over. Steps of the golden ratio draw no random numbers, and keep time with no row length."""
    if values.numel() <= SAMPLE:
        return values
    steps = values.new_ones(SAMPLE, dtype=_dtypes.float64).cumsum(0)
    positions = ((steps * GOLDEN).frac() * values.numel()).long()
    return values[unravel_index(positions, values.shape)]


def _histogram(sample: Tensor, stats: Statistics) -> str:
    numbers = real_numbers(sample).double().flatten()
    # Halving keeps the widest range finite.
    low, span = stats.low / 2, stats.high / 2 - stats.low / 2
    count = min(BARS, stats.high - stats.low + 1 if isinstance(stats.low, int) else 4 + isqrt(len(numbers)))
    places = (numbers[numbers.isfinite()] / 2 - low) / (span or 1)
    counts = (places * count).long().clamp(0, count - 1).bincount(minlength=count).tolist()
    step = WIDTH / count
    heights = [max(HEIGHT * each / max(counts), 1) if each else 0 for each in counts]
    bars = "".join(f"M{at * step:.1f} {HEIGHT}v-{each:.1f}h{step - 1:.1f}V{HEIGHT}z" for at, each in enumerate(heights))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT + 16}" role="img" '
        'aria-label="histogram" font-family="monospace" font-size="11" fill="currentColor">'
        f'<path d="{bars}" fill="#4c8fd6"/><rect y="{HEIGHT}" width="{WIDTH - 1}" height="1" opacity=".4"/>'
        f'<text y="{HEIGHT + 13}">{format_number(stats.low)}</text>'
        f'<text x="{WIDTH - 1}" y="{HEIGHT + 13}" text-anchor="end">{format_number(stats.high)}</text></svg>'
    )


def as_html(tensor: Tensor) -> str | None:
    """None leaves the tensor to `repr`, which says all there is of one that is a single number or has no elements."""
    if _core.alias_as(tensor, Tensor).numel() <= 1:
        return None
    printed = repr(tensor)
    with unnoticed():
        if tensor.is_meta:
            line, picture = one_line(tensor, None), ""
        else:
            values = elements(tensor)
            sample, is_huge = _sample(values), values.numel() > MOST_READ
            stats = Statistics(sample if is_huge else values)
            line = one_line(tensor, stats, is_huge)
            picture = _histogram(sample, stats) if stats.low < stats.high else ""
    heading = f'<div style="font-family:monospace;font-weight:bold;margin-bottom:4px">{escape(line)}</div>'
    return f"<div>{heading}{picture}<pre>{escape(printed)}</pre></div>"
