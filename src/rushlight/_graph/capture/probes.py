"""Shape inference by probing: each call is repeated on the meta device at a few other sizes of the inputs.

So an operator's body is also its rule for dynamic shapes. A size that is the same in every probe is static. A probe at
which a call fails is dropped, and a dimension that then has one value left is fixed by the program.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.layouts import strided
from ..._base.typing import DType, Ints, Tensor
from ..._devices.device import device
from ..._dispatch.overloads import OpOverload
from ..._tensor.nested import tensors_in
from ...fx.node import map_aggregate
from ..expressions import Applied, Expression, Symbol, evaluate, symbols_in
from ..symbols import is_symbolic

META = device("meta")
LARGE = 1024
DATA_SHIFT = 2  # What a number that is read from data gains in every probe but the first.
Probe = dict[Symbol, Any]
Geometry = tuple[Ints, Ints, int]  # The shape, the strides and the offset.


@dataclass(frozen=True, slots=True)
class Form:
    """A tensor's geometry in each probe, with None in dropped ones. A static tensor has one, and an opaque one none."""

    dtype: DType
    geometries: tuple[Geometry | None, ...]
    follows_data: bool = False  # Of an opaque one.

    @property
    def is_static(self) -> bool:
        return len(self.geometries) == 1

    def on_meta(self, probe: int) -> Tensor:
        geometry: Any = self.geometries[0 if self.is_static else probe]
        return _core.view_storage(_core.empty((2**60,), _dtypes.uint8, META).untyped_storage(), self.dtype, *geometry)


def _geometry(tensor: Tensor) -> Geometry:
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset()


def static_form(tensor: Tensor) -> Form:
    return Form(tensor.dtype, (_geometry(tensor) if tensor.layout is strided else _dense(tensor.shape),))


def _dense(shape: Ints, order: Sequence[int] | None = None) -> Geometry:
    strides, stride = [0] * len(shape), 1
    for dim in reversed(order or range(len(shape))):
        strides[dim], stride = stride, stride * max(shape[dim], 1)
    return tuple(shape), tuple(strides), 0


def _other_values(symbol: Symbol, value: int) -> list[int]:
    """The next, twice as much, the least and a large one. Not 1, which would broadcast against anything."""
    low, high = max(symbol.low, 2), symbol.high
    large = high if high <= 8 * LARGE else max(value, 1) * max(3, LARGE // max(value, 1))
    wanted = (value + 1 if value < high else value - 1, 2 * value if 2 * value <= high else value // 2, low, large)
    return [int(min(max(each, low), high)) for each in wanted]


def _varied(example: Probe, places: dict[Symbol, int]) -> Iterator[Probe]:
    """Each symbol changes alone, with those that the program may need it to equal, and with all."""
    groups: dict[Any, list[Symbol]] = defaultdict(list)
    for symbol, value in example.items():
        for key in symbol, (value, places[symbol]), value, None:
            groups[key].append(symbol)
    for group in dict.fromkeys(map(tuple, groups.values())):
        for values in dict.fromkeys(zip(*(_other_values(each, example[each]) for each in group), strict=True)):
            yield example | dict(zip(group, values, strict=True))


def _ranks(geometries: list[Geometry] | None) -> list[int]:
    return [len(shape) for shape, _, _ in geometries or ()]


def _masked(count: int, input: Tensor, indices: list[Any]) -> Tensor:
    spread: list[Any] = []
    for index in indices:
        is_mask = index is not None and index.dtype in (_dtypes.bool, _dtypes.uint8)
        spread += [index.new_empty(count, dtype=_dtypes.int64)] * index.ndim if is_mask else [index]
    return input[tuple(slice(None) if each is None else each for each in spread)]


def _mask_count(input: Tensor, indices: list[Any]) -> int:
    return max(int(each.count_nonzero()) for each in indices if each is not None and each.itemsize == 1)


# For the commonest operators whose result's length depends on the data: that length, and the result that has it.
COUNTED: dict[str, tuple[Callable[..., int], Callable[..., Tensor]]] = {
    "nonzero": (lambda input: int(input.count_nonzero()), lambda count, input: input.new_empty(count, input.ndim)),
    "masked_select": (lambda *call: len(call[0].masked_select(call[1])), lambda count, *call: call[0].new_empty(count)),
    "index": (_mask_count, _masked),
}


class Probes:
    """`example` has the value of each symbol for the inputs' sizes, and `places` the dimension that it stands at.

    Without them nothing is probed, and whatever is computed from a tensor of unknown sizes is *opaque*: each of its
    sizes is a new symbol.
    """

    def __init__(self, example: Probe | None = None, places: dict[Symbol, int] | None = None) -> None:
        self.example: Probe = dict(example or {})
        self.inputs = tuple(self.example)
        # The second differs from the first only in the numbers that depend on data.
        self.all = [self.example, dict(self.example), *_varied(self.example, places or {})]
        self.living = list(range(len(self.all)))
        self.excluded: set[int] = set()  # By guards. They still show which of the graph's sizes vary.
        self._is_too_narrow = False
        self.from_data: set[Symbol] = set()
        self._inferred: dict[Any, Any] = {}
        self._known: dict[Expression, tuple[Any, ...]] = {}
        self._named: dict[tuple[Any, ...], Expression] = {}
        self._letter, self._count = "s" if example is None else "u", 0

    def keep(self, living: list[int]) -> None:
        self.living = living
        self._named = {self._alive(values): expression for expression, values in reversed(self._known.items())}
        # If only the next size is left above the example, a size may seem static that changes a little further on.
        largest = {each: max(self.all[probe][each] for probe in living) for each in self.inputs}
        self._is_too_narrow = any(2 < self.example[each] + 1 == size < each.high for each, size in largest.items())

    def fixed_inputs(self) -> list[Symbol]:
        admitted = [self.all[probe] for probe in self.living if probe not in self.excluded]
        return [each for each in self.inputs if all(probe[each] == self.example[each] for probe in admitted)]

    def _alive(self, values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(values[probe] for probe in self.living)

    def values_of(self, expression: Expression) -> tuple[Any, ...] | None:
        """Its value in each probe, or None where that fails. Just None if it holds an opaque size."""
        if expression in self._known:
            return self._known[expression]
        if any(each not in self.example for each in symbols_in(expression)):
            return None
        values: list[Any] = [None] * len(self.all)
        for probe in self.living:
            try:
                values[probe] = evaluate(expression, self.all[probe])
            except (ArithmeticError, TypeError, ValueError):
                continue
        if type(values[0]) is int:
            self._known[expression] = tuple(values)
            self._named.setdefault(self._alive(values), expression)
        return tuple(values)

    def follows_data(self, expression: Expression) -> bool:
        return not self.from_data.isdisjoint(symbols_in(expression))

    def new_symbol(self, values: Sequence[Any] = (), follows_data: bool = False, low: float = 0) -> Symbol:
        """Without values it is opaque."""
        letter = "u" if follows_data else self._letter
        symbol, self._count = Symbol(f"{letter}{self._count}", low), self._count + 1
        for probe, value in zip(self.all, values, strict=False):
            probe[symbol] = value
        if follows_data:
            self.from_data.add(symbol)
        self.values_of(symbol)
        return symbol

    def data_symbol(self, value: Any, low: float) -> Symbol:
        """Equal numbers stay equal in every probe, as the lengths of `a[mask]` and `b[mask]` must."""
        other = value + DATA_SHIFT if type(value) is int else value
        return self.new_symbol([value, *[other] * (len(self.all) - 1)], True, low)

    def form_of_input(self, tensor: Tensor, sizes: Sequence[Expression]) -> Form:
        if all(isinstance(each, int) for each in sizes):
            return static_form(tensor)
        order = sorted(range(tensor.ndim), key=lambda dim: -tensor.stride()[dim]) if tensor.layout is strided else None
        columns: list[Any] = [self.values_of(each) for each in sizes]
        return Form(tensor.dtype, tuple(_dense(shape, order) for shape in zip(*columns, strict=True)))

    def sizes_of(self, form: Form, ndim: int, related: Sequence[Expression]) -> list[Expression]:
        """An expression for each size. It is sought among those known, and the sums and products of the `related`."""
        if not form.geometries:
            return [self.new_symbol((), form.follows_data) for _ in range(ndim)]
        columns = ([each and each[0][dim] for each in form.geometries] for dim in range(ndim))
        return [values[0] if form.is_static else self._identify(values, related) for values in columns]

    def _identify(self, values: list[Any], related: Sequence[Expression]) -> Expression:
        alive = self._alive(values)
        if len(set(alive)) == 1:
            return alive[0]
        # Numbers from data that are equal in the example are so in every probe, whether or not they must be.
        follows_data = values[0] != values[1]
        if not follows_data and alive in self._named:
            return self._named[alive]
        for guess in self._guesses(alive[0], related):
            if (found := self.values_of(guess)) and self._alive(found) == alive:
                return guess
        return self.new_symbol(values, follows_data)

    def _guesses(self, value: int, related: Sequence[Expression]) -> Iterator[Expression]:
        terms = list(
            dict.fromkeys(each for each in related if not isinstance(each, int | float) and self.values_of(each))
        )[:6]
        pairs = [
            Applied(function, pair) for pair in combinations(terms, 2) for function in (operator.mul, operator.add)
        ]
        for term in (*terms, *pairs):
            own = evaluate(term, self.example)
            if own == value:
                yield term
            elif type(own) is int:
                yield Applied(operator.add if value > own else operator.sub, (term, abs(value - own)))
                if own and value % own == 0:
                    yield Applied(operator.mul, (value // own, term))

    def infer(self, target: OpOverload, call: Any, real_call: Any, results: list[Tensor]) -> list[Form]:
        """The forms of a call's results. `call` is its arguments and keywords, with forms in place of tensors."""
        leaves: list[Any] = []
        key = target, map_aggregate(call, lambda leaf: self._describe(leaf, leaves))
        forms = [each for each in leaves if type(each) is Form]
        numbers = [each for each in leaves if type(each) is not Form]
        follows_data = any(each.follows_data for each in forms) or any(map(self.follows_data, numbers))
        found = None
        if all(each.geometries for each in forms) and all(map(self.values_of, numbers)):
            varies = bool(numbers) or not all(each.is_static for each in forms)
            if key not in self._inferred:
                self._inferred[key] = self._probe(target, call, self.living if varies else [0])
            found = self._inferred[key]
            if found[0] is None:  # Only the data can tell.
                found, follows_data = self._counted(target, call, real_call), True
        if found and found[0] and [each[0] for each in found[0][: len(results)]] == [each.shape for each in results]:
            failed = {probe for probe in self.living if len(found) > 1 and _ranks(found[probe]) != _ranks(found[0])}
            if failed and (follows_data or 1 in failed):  # The made-up numbers may be at fault, not the sizes.
                return [Form(each.dtype, ()) for each in results]
            if failed:
                self.keep([probe for probe in self.living if probe not in failed])
            if len(found) == 1 or not self._is_too_narrow:
                return [self._form(each, found, at) for at, each in enumerate(results)]
        return [Form(each.dtype, (), follows_data) for each in results]

    def _describe(self, leaf: Any, leaves: list[Any]) -> Any:
        if type(leaf) is Form or is_symbolic(leaf):
            leaves.append(leaf := getattr(leaf, "expression", leaf))
        return leaf

    def _form(self, result: Tensor, found: list[Any], at: int) -> Form:
        if len(found) == 1 or len({found[probe][at] for probe in self.living}) == 1:
            return Form(result.dtype, (found[0][at],))
        return Form(result.dtype, tuple(each[at] if probe in self.living else None for probe, each in enumerate(found)))

    def _counted(self, target: OpOverload, call: Any, real_call: Any) -> list[Any] | None:
        if target._opname not in COUNTED or any(each.is_meta for each in tensors_in(real_call)):
            return None
        count_of, stand_in = COUNTED[target._opname]
        count = count_of(*real_call[0])
        return self._probe(target, call, self.living, lambda probe: partial(stand_in, count + DATA_SHIFT * bool(probe)))

    def _probe(self, target: OpOverload, call: Any, probes: list[int], stand_in: Any = None) -> list[Any]:
        found: list[Any] = [None] * (len(self.all) if len(probes) > 1 else 1)
        for probe in probes:

            def on_meta(leaf: Any, probe: int = probe) -> Any:
                if is_symbolic(leaf):
                    return self.values_of(leaf.expression)[probe]  # type: ignore[index]
                return leaf.on_meta(probe) if type(leaf) is Form else META if isinstance(leaf, device) else leaf

            try:
                arguments, keywords = map_aggregate(call, on_meta)
                run = stand_in(probe) if stand_in else target
                found[probe] = [_geometry(each) for each in tensors_in(run(*arguments, **keywords))]
            except Exception:
                if not probe:
                    break
        return found
