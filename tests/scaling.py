"""Grows the samples of the table, and measures what a call costs without timing it."""

import copy
import math
import os
import random
import sys
from itertools import combinations

from rushlight import Tensor, _core
from tests.compare import leaves
from tests.table import HOT, Case, T
from tests.test_operators import ERRORS

# Attention refuses shapes with an `AssertionError`.
REFUSALS = (*ERRORS, AssertionError)
TAKES_ALL = bool(os.environ.get("RUSHLIGHT_ALL_CASES"))


class TooLong(BaseException):
    pass


class Cost:
    """The most CPU memory that tensors held in a `with` block, beyond that at its start.

    It is read at each call and return. The block ends with `TooLong` after `most_calls` of those.
    """

    def __init__(self, most_calls=math.inf):
        self.most_calls, self.calls, self.peak = most_calls, 0, 0

    def __enter__(self):
        self.start, self.outer = _core.held_bytes(), sys.getprofile()
        sys.setprofile(self.note)
        return self

    def __exit__(self, *_):
        sys.setprofile(self.outer)

    def note(self, frame, event, argument):
        self.peak = max(self.peak, _core.held_bytes() - self.start)
        self.calls += 1
        if self.calls > self.most_calls:
            raise TooLong


def is_chosen(row, share):
    return TAKES_ALL or row.name in HOT or random.Random(row.name).random() < share


def shuffled(name, forms):
    """The distinct ones among the forms of a row's cases, in an order that the row's name decides."""
    forms = list({spelled(form): form for form in forms}.values())
    random.Random(name).shuffle(forms)
    return forms


def tensors_in(value):
    return [each for each in leaves(value) if isinstance(each, Tensor)]


def specs_of(case):
    return [each for each in leaves((case.arguments, case.keywords)) if isinstance(each, T)]


def mapped(case, convert):
    def walk(value):
        return type(value)(map(walk, value)) if type(value) in (list, tuple) else convert(value)

    return Case(*walk(case.arguments), **{name: walk(value) for name, value in case.keywords.items()})


def reshaped(spec, shape):
    spec = copy.copy(spec)
    spec.shape = tuple(shape)
    return spec


def groups_of(sizes):
    """Each size alone, each pair of them, and all together."""
    sizes = sorted({size for size in sizes if size > 1})
    return [group for count in sorted({1, 2, len(sizes)} - {0}) for group in combinations(sizes, count)]


def _grown(case, sizes, elements, grows_numbers):
    """Multiplies the sizes by one factor, so that the largest tensor has about so many elements."""
    shapes = [spec.shape for spec in specs_of(case)] + [sizes]
    powers = [(math.prod(shape) or 1, sum(size in sizes for size in shape)) for shape in shapes]
    factor = max(1, int(min((elements / count) ** (1 / power) for count, power in powers if power)))

    def grow(value):
        if isinstance(value, T):
            return reshaped(value, (size * factor if size in sizes else size for size in value.shape))
        return value * factor if grows_numbers and type(value) is int and value in sizes else value

    return mapped(case, grow)


def grown(case, elements):
    """Larger and lopsided forms of a case. Equal sizes stay equal, but even so the operator may refuse a form."""
    sizes = [size for spec in specs_of(case) for size in spec.shape]
    numbers = [each for each in leaves((case.arguments, case.keywords)) if type(each) is int]
    for group in groups_of(sizes):
        yield _grown(case, group, elements, False)
    for group in groups_of(sizes + numbers):
        if set(group) & set(numbers):
            yield _grown(case, group, elements, True)


def with_batches(case, elements, batch):
    """Forms of a case in which one tensor, or all but one, has a batch that the others must broadcast to."""
    count = len(specs_of(case))
    choices = {frozenset(chosen) for size in (1, count - 1) for chosen in combinations(range(count), max(size, 1))}
    for group in groups_of(size for spec in specs_of(case) for size in spec.shape) if count > 1 else ():
        large = _grown(case, group, elements, False)
        for chosen in sorted(choices, key=sorted):
            places = iter(range(count))

            def batched(value, chosen=chosen, places=places):
                is_chosen = isinstance(value, T) and next(places) in chosen
                return reshaped(value, (batch, *value.shape)) if is_chosen else value

            form = mapped(large, batched)
            if max(math.prod(spec.shape) for spec in specs_of(form)) <= 8 * elements:
                yield form


def spelled(case):
    shown = mapped(case, lambda each: f"T{each.shape}" if isinstance(each, T) else getattr(each, "name", each))
    return f"{list(shown.arguments)} {shown.keywords or ''}".replace("'", "")
