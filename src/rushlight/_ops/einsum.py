"""Einstein summation, planned as a series of batched matrix products."""

from __future__ import annotations

import math
from collections import Counter
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

from .._operator import composite
from .._typing import Tensor

LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
# A label is a letter, or for a dimension under the ellipsis, its negative position from the end of those.
Labels = tuple[str | int, ...]


class Term(NamedTuple):
    tensor: Tensor
    labels: Labels

    def arranged(self, *groups: list[Any]) -> Tensor:
        """The tensor with one dimension for each group of labels."""
        ordered = self.tensor.permute([self.labels.index(label) for group in groups for label in group])
        return ordered.reshape([math.prod(self.size(label) for label in group) for group in groups])

    def size(self, label: str | int) -> int:
        return self.tensor.shape[self.labels.index(label)]

    def summed_down_to(self, wanted: set[Any]) -> Term:
        dims = [dim for dim, label in enumerate(self.labels) if label not in wanted]
        if not dims:
            return self
        return Term(
            self.tensor.sum(dims, dtype=self.tensor.dtype), tuple(label for label in self.labels if label in wanted)
        )


def _read(subscripts: str, hidden: int | None, ndim: int = 0) -> Labels:
    before, dots, after = subscripts.partition("...")
    if any(letter not in LETTERS for letter in before + after):
        raise RuntimeError(f"the subscripts {subscripts!r} may hold only letters and one '...'")
    count = (ndim - len(before + after) if hidden is None else hidden) if dots else 0
    labels = (*before, *range(-count, 0), *after)
    if hidden is None and (count < 0 or len(labels) != ndim):
        raise RuntimeError(f"the subscripts {subscripts!r} do not suit a tensor of {ndim} dimensions")
    return labels


@lru_cache(maxsize=1024)
def _parse(equation: str, ndims: tuple[int, ...]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    if left.count(",") + 1 != len(ndims):
        raise RuntimeError(
            f"the equation {equation!r} names {left.count(',') + 1} operands, but {len(ndims)} were given"
        )
    inputs = [_read(subscripts, None, ndim) for subscripts, ndim in zip(left.split(","), ndims, strict=True)]
    counts = Counter(label for labels in inputs for label in labels)
    if not arrow:
        right = "..." + "".join(
            sorted(label for label, count in counts.items() if isinstance(label, str) and count == 1)
        )
    output = _read(right, sum(isinstance(label, int) for label in counts))
    if len(set(output)) < len(output) or not counts.keys() >= set(output):
        raise RuntimeError(f"each output subscript of {equation!r} must appear once there, and also in an input")
    return inputs, output


def _without_repeats(term: Term) -> Term:
    tensor, labels = term
    for first, second in combinations(range(len(labels)), 2):
        if labels[first] == labels[second]:
            if tensor.shape[first] != tensor.shape[second]:
                raise RuntimeError(
                    f"the subscript {labels[first]} repeats over unequal sizes of the shape {list(tensor.shape)}"
                )
            rest = tuple(label for dim, label in enumerate(labels) if dim not in (first, second))
            return _without_repeats(Term(tensor.diagonal(0, first, second), (*rest, labels[first])))
    return term


def _contract(left: Term, right: Term, wanted: set[Any]) -> Term:
    left, right = left.summed_down_to(wanted | set(right.labels)), right.summed_down_to(wanted | set(left.labels))
    batch = [label for label in left.labels if label in right.labels and label in wanted]
    summed = [label for label in left.labels if label in right.labels and label not in wanted]
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]
    a, b = left.arranged(batch, rows, summed), right.arranged(batch, summed, columns)
    shape = [*map(left.size, batch + rows), *map(right.size, columns)]
    return Term((a.bmm(b) if summed else a * b).view(shape), (*batch, *rows, *columns))


def _from_sublists(arguments: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    def spelled(sublist: Any) -> str:
        if not all(label is Ellipsis or 0 <= label < len(LETTERS) for label in sublist):
            raise ValueError(f"subscripts must be the ellipsis or from 0 to {len(LETTERS) - 1}, got {sublist}")
        return "".join("..." if label is Ellipsis else LETTERS[label] for label in sublist)

    equation = ",".join(map(spelled, arguments[1::2]))
    if len(arguments) % 2:
        return f"{equation}->{spelled(arguments[-1])}", arguments[:-1:2]
    return equation, arguments[::2]


@composite
def einsum(*args: Any) -> Tensor:
    """Sum products over the subscripts that an equation such as `"ij,jk->ik"` leaves out of its output.

    Instead of an equation, each operand may be followed by a list of integer subscripts.
    """
    if len(args) < 2:
        raise ValueError("expected an equation and at least one operand")
    equation, operands = (args[0], args[1:]) if isinstance(args[0], str) else _from_sublists(args)
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    if not all(isinstance(operand, Tensor) for operand in operands):
        raise TypeError(f"expected tensors, got {', '.join(type(operand).__name__ for operand in operands)}")
    inputs, output = _parse(equation, tuple(operand.ndim for operand in operands))
    terms = [_without_repeats(Term(*pair)) for pair in zip(operands, inputs, strict=True)]

    sizes: dict[Any, int] = {}
    for tensor, labels in terms:
        for label, size in zip(labels, tensor.shape, strict=True):
            if size != 1 and sizes.setdefault(label, size) != size:
                raise RuntimeError(
                    f"the subscript {label} of {equation!r} has both size {sizes[label]} and size {size}"
                )
    # A dimension that broadcasts is as good as absent.
    terms = [
        term.summed_down_to({label for label in term.labels if term.size(label) == sizes.get(label, 1)})
        for term in terms
    ]

    def wanted_after(pair: tuple[int, int]) -> set[Any]:
        return {*output, *(label for at, term in enumerate(terms) if at not in pair for label in term.labels)}

    def result_size(pair: tuple[int, int]) -> int:
        return math.prod(
            sizes.get(label, 1) for label in wanted_after(pair) & {*terms[pair[0]].labels, *terms[pair[1]].labels}
        )

    while len(terms) > 1:
        pair = min(combinations(range(len(terms)), 2), key=result_size) if len(terms) > 2 else (0, 1)
        terms[pair[0]] = _contract(terms[pair[0]], terms[pair[1]], wanted_after(pair))
        del terms[pair[1]]
    last = terms[0].summed_down_to(set(output))
    return last.tensor.permute([last.labels.index(label) for label in output])
