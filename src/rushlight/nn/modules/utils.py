"""Spells a size out for each dimension, under the names that other libraries import."""

from functools import partial

from ._layer import repeated


def _ntuple(n: int) -> partial[tuple[int, ...]]:
    return partial(repeated, count=n)


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))
