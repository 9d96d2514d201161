"""Einstein summation, planned as a series of batched matrix products."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations
from operator import itemgetter, matmul, methodcaller, mul
from typing import Any, NamedTuple

from ..._base.typing import DType, Ints, Tensor
from ..._dispatch.definitions import composite, with_node_name
from ..._dispatch.rules import STEPWISE
from ..checks import check_tensors

LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
# A label is a letter, or for a dimension under the ellipsis, its negative position from the end of those.
Labels = tuple[str | int, ...]


class Term(NamedTuple):
    """A tensor that is yet to be computed from the operands. A plan is made of these, once for each set of shapes."""

    labels: Labels
    shape: Ints
    compute: Callable[[Sequence[Tensor]], Tensor]

    def size(self, label: str | int) -> int:
        return self.shape[self.labels.index(label)]

    def then(self, labels: Sequence[str | int], step: Callable[[Tensor], Tensor]) -> Term:
        before = self.compute
        return Term(tuple(labels), tuple(map(self.size, labels)), lambda operands: step(before(operands)))

    def permuted(self, labels: Sequence[str | int]) -> Term:
        order = [self.labels.index(label) for label in labels]
        return self if order == sorted(order) else self.then(labels, methodcaller("permute", order))

    def arranged(self, groups: list[list[Any]]) -> Callable[[Sequence[Tensor]], Tensor]:
        """Computes the tensor with one dimension for each group of labels."""
        ordered = self.permuted([label for group in groups for label in group])
        shape = tuple(math.prod(map(self.size, group)) for group in groups)
        return (ordered if shape == ordered.shape else ordered.then((), methodcaller("reshape", shape))).compute

    def squeezed_but_for(self, wanted: set[Any]) -> Term:
        dims = [dim for dim, label in enumerate(self.labels) if self.shape[dim] == 1 and label not in wanted]
        kept = [label for dim, label in enumerate(self.labels) if dim not in dims]
        return self.then(kept, methodcaller("squeeze", dims)) if dims else self

    def summed_down_to(self, wanted: set[Any], output: Labels) -> Term:
        """A sum comes out in the order of the output, so that the result can be viewed where PyTorch's can."""
        if wanted.issuperset(self.labels):
            return self
        kept = [label for label in dict.fromkeys((*output, *self.labels)) if label in self.labels and label in wanted]
        ordered = self.permuted([*kept, *(label for label in self.labels if label not in wanted)])
        dims = list(range(len(kept), len(self.labels)))
        return ordered.then(kept, lambda tensor: tensor.sum(dims, dtype=tensor.dtype))


def _read(subscripts: str, hidden: int | None, ndim: int = 0) -> Labels:
    before, dots, after = subscripts.partition("...")
    if any(letter not in LETTERS for letter in before + after):
        raise RuntimeError(f"the subscripts {subscripts!r} may hold only letters and one '...'")
    count = (ndim - len(before + after) if hidden is None else hidden) if dots else 0
    labels = (*before, *range(-count, 0), *after)
    if hidden is None and (count < 0 or len(labels) != ndim):
        raise RuntimeError(f"the subscripts {subscripts!r} do not suit a tensor of {ndim} dimensions")
    return labels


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
    labels, shape, _ = term
    for first, second in combinations(range(len(labels)), 2):
        if labels[first] == labels[second]:
            if shape[first] != shape[second]:
                raise RuntimeError(
                    f"the subscript {labels[first]} repeats over unequal sizes of the shape {list(shape)}"
                )
            rest = [label for dim, label in enumerate(labels) if dim not in (first, second)]
            return _without_repeats(term.then([*rest, labels[first]], methodcaller("diagonal", 0, first, second)))
    return term


def _contract(left: Term, right: Term, wanted: set[Any], output: Labels) -> Term:
    left, right = (
        term.summed_down_to(wanted | set(other.labels), output) for term, other in ((left, right), (right, left))
    )
    sizes = dict(zip(left.labels + right.labels, left.shape + right.shape, strict=True))
    # Following the output's order gives the result PyTorch's strides.
    kept = [label for label in dict.fromkeys((*output, *sizes)) if label in sizes and label in wanted]
    if summed := [label for label in sizes if label not in wanted]:
        # The batch stays in its dimensions, since merging those could need a copy.
        batch = [[label] for label in kept if label in left.labels and label in right.labels]
        rows, columns = ([label for label in kept if label not in other.labels] for other in (right, left))
        if rows and columns and kept.index(columns[-1]) < kept.index(rows[0]):
            left, right, rows, columns = right, left, columns, rows
        kept = [*(label for (label,) in batch), *rows, *columns]
        product, a, b = matmul, left.arranged([*batch, rows, summed]), right.arranged([*batch, summed, columns])
        has_its_shape = len(rows) == len(columns) == 1
    else:
        a, b = (term.arranged([[label] * (label in term.labels) for label in kept]) for term in (left, right))
        product, has_its_shape = mul, True
    term = Term(tuple(kept), tuple(sizes[label] for label in kept), lambda tensors: product(a(tensors), b(tensors)))
    return term if has_its_shape else term.then(kept, methodcaller("view", term.shape))


@lru_cache(maxsize=1024)
def _plan(equation: str, forms: tuple[tuple[Ints, DType], ...]) -> tuple[Callable[[Sequence[Tensor]], Tensor], str]:
    """The function that computes the result, and the name of the result's node."""
    shapes, are_integers = [shape for shape, _ in forms], not any(dtype._is_inexact for _, dtype in forms)
    inputs, output = _parse(equation, tuple(map(len, shapes)))
    terms = [_without_repeats(Term(labels, tuple(shapes[at]), itemgetter(at))) for at, labels in enumerate(inputs)]
    sizes: dict[Any, int] = {}
    for labels, shape, _ in terms:
        for label, size in zip(labels, shape, strict=True):
            if size != 1 and sizes.setdefault(label, size) != size:
                raise RuntimeError(
                    f"the subscript {label} of {equation!r} has both size {sizes[label]} and size {size}, "
                    f"in the shapes {', '.join(str(list(each)) for each in shapes)}"
                )
    has_sums = any(label not in output for labels in inputs for label in labels)
    lone = Counter(label for term in terms for label in term.labels if len(terms) == 1 or term.size(label) != 1)
    sums_within, dtype = any(count == 1 and label not in output for label, count in lone.items()), forms[0][1]
    # A sum within one operand is a `sum`, which widens integers. In a short float it could overflow before a product.
    is_widened = sums_within and len(terms) > 1 and all(each is dtype is not each._computed_as for _, each in forms)
    if is_widened or (sums_within and are_integers):
        widen = methodcaller("long") if are_integers else methodcaller("to", dtype._computed_as)
        terms = [term.then(term.labels, widen) for term in terms]
    if len(terms) == 1:
        # Even an order that stays is a step, which gives the result a node of its own.
        last = terms[0].summed_down_to(set(output), output)
        last = last.then(output, methodcaller("permute", [last.labels.index(label) for label in output]))
        return last.compute, "SumBackward1" if has_sums else "PermuteBackward0"
    # A dimension that broadcasts, or a sum of one element, is as good as absent.
    terms = [term.squeezed_but_for({label for label in output if label not in sizes}) for term in terms]

    def wanted_after(pair: tuple[int, int]) -> set[Any]:
        both = terms[pair[0]].labels + terms[pair[1]].labels
        return {label for label in both if uses[label] > both.count(label)}

    def result_size(pair: tuple[int, int]) -> int:
        return math.prod(sizes.get(label, 1) for label in wanted_after(pair))

    while len(terms) > 1:
        uses = Counter((*output, *(label for term in terms for label in term.labels)))
        pair = min(combinations(range(len(terms)), 2), key=result_size)
        terms[pair[0]] = _contract(terms[pair[0]], terms[pair[1]], wanted_after(pair), output)
        del terms[pair[1]]
    last = terms[0].permuted(output)
    if is_widened and not are_integers:
        last = last.then(output, methodcaller("to", dtype))
    return last.compute, "ViewBackward0" if has_sums else "MulBackward0"


def _from_sublists(arguments: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    def spelled(sublist: Any) -> str:
        if not all(label is Ellipsis or 0 <= label < len(LETTERS) for label in sublist):
            raise ValueError(f"subscripts must be the ellipsis or from 0 to {len(LETTERS) - 1}, got {sublist}")
        return "".join("..." if label is Ellipsis else LETTERS[label] for label in sublist)

    equation = ",".join(map(spelled, arguments[1::2]))
    if len(arguments) % 2:
        return f"{equation}->{spelled(arguments[-1])}", arguments[:-1:2]
    return equation, arguments[::2]


def _equation_and_operands(args: tuple[Any, ...]) -> tuple[str, Any]:
    if len(args) < 2:
        raise ValueError("expected an equation and at least one operand")
    equation, operands = (args[0], args[1:]) if isinstance(args[0], str) else _from_sublists(args)
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    check_tensors(operands)
    return equation, operands


@composite(autocast=STEPWISE)
def einsum(*args: Any) -> Tensor:
    """Sum products over the subscripts that an equation such as `"ij,jk->ik"` leaves out of its output.

    Instead of an equation, each operand may be followed by a list of integer subscripts.
    """
    equation, operands = _equation_and_operands(args)
    compute, node = _plan(equation, tuple([(operand.shape, operand.dtype) for operand in operands]))
    return with_node_name(compute(operands), node)


einsum.rule("graph")(lambda aten, args: aten.einsum.default(*_equation_and_operands(args)))
