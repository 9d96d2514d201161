"""Dual tensors: the tangents that a tensor carries in forward mode. `dual_rules.py` takes them through operators.

The native core keeps a dict for each dual tensor, with a `Tangent` for each level. Views share the dict of their base,
and see a tangent through the strides by which they see the memory, so a write through any of them reaches all.

Duals lie below `vmap`, so the tensors here are never batched. A tangent may be, as for the columns of a Jacobian.
"""

from __future__ import annotations

from _thread import _local
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from itertools import count
from typing import Any

from .. import _core
from .._base.scopes import Setting
from .._core import Scope, Tensor, set_tangents, tangents_of, thread_state
from .._dispatch.callbacks import hook
from .._ops.numbers.complex_views import view_as_complex, view_as_real
from .._ops.shape.strided import Layout
from .batched import levels_of
from .conjugated import CONJUGATED, FLIPS, NEGATED

# The fields of a `Layout`, and the signs that the view flips.
Place = tuple[Any, Any, int, bool, int]


class _Thread(_local):
    levels: tuple[DualLevel, ...] = ()


thread = _Thread()
_open_anywhere: set[DualLevel] = set()
_orders = count()


class DualLevel(Scope):
    """One direction of differentiation. Levels sort from the outermost, and a tangent is dual only in outer ones.

    With `is_recorded`, every tangent gets a history back to the first ones, even where gradients are off.
    """

    def __init__(self, is_recorded: bool = False) -> None:
        self.order, self.is_recorded = next(_orders), is_recorded

    def __lt__(self, other: DualLevel) -> bool:
        return self.order < other.order

    def _outer_state(self) -> None:
        return None

    def _begin_scope(self) -> None:
        self.open()

    def _restore_state(self, saved: None) -> None:
        self.close()

    def open(self) -> None:
        _open_anywhere.add(self)
        thread.levels += (self,)

    def close(self) -> None:
        thread.levels = tuple(each for each in thread.levels if each is not self)
        _open_anywhere.discard(self)
        duals = [(each, tangents_of(each) or {}) for each in _core.dual_tensors()]
        for tensor, tangents in duals:
            if not _open_anywhere or tangents.keys() == {self}:
                set_tangents(tensor, None)
        for _, tangents in duals:
            tangents.pop(self, None)


def _place_of(tensor: Tensor) -> Place:
    return tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype.is_complex, tensor._flags & FLIPS


def _flipped(cells: Tensor, flips: int) -> Tensor:
    if flips & CONJUGATED:
        cells = cells._conj() if cells.dtype.is_complex else view_as_real(view_as_complex(cells.view(-1, 2))._conj())
    return cells._neg_view() if flips & NEGATED else cells


def _span(layout: Layout, is_complex: bool) -> tuple[int, int]:
    """The cells that a layout reaches, if those are complex or real."""
    if layout.is_complex or not is_complex:
        return (layout if is_complex else layout.in_reals()).span()
    start, end = layout.span()
    return start // 2, (end + 1) // 2


def _window(cells: Tensor, first: int, place: Place) -> Tensor:
    """The view of `cells` at a place. Their first element stands for the cell `first` of the primal's storage."""
    layout, cells = Layout(*place[:4]), _flipped(cells, place[4])
    if layout.is_complex == cells.dtype.is_complex:
        return layout.read(cells, first)
    if layout.is_complex:
        return view_as_complex(layout.in_reals().read(cells, first))
    return layout.read(view_as_real(cells), 2 * first)


class Tangent:
    """The tangent of a tensor and of its views. One that `is_borrowed` is copied before it is written."""

    __slots__ = ("is_borrowed", "is_moved", "place", "value")

    def __init__(self, value: Tensor, primal: Tensor, is_borrowed: bool = False) -> None:
        self.value, self.place, self.is_borrowed, self.is_moved = value, _place_of(primal), is_borrowed, False

    def replaced(self, value: Tensor) -> Tangent:
        other = copy(self)
        other.value, other.is_borrowed = value, True
        return other

    def at(self, place: Place, capacity: int) -> Tensor:
        """The part for a view of a storage of `capacity` bytes."""
        value, own = self.value, Layout(*self.place[:4])
        if place == self.place:
            return value
        if 0 in place[0]:
            return value.new_zeros(place[0], dtype=value.dtype.to_complex() if place[3] else value.dtype.to_real())
        (start, end), (first, last) = _span(Layout(*place[:4]), own.is_complex), own.span()
        needs_pairs = not own.is_complex and (place[3] or place[4] & CONJUGATED)
        if start < first or last < end or not value.numel():
            self._move((0, capacity // value.dtype.itemsize), ())
        elif not self.is_moved and (needs_pairs or not self._mirrors_primal()):
            self._move((first, last), ())
        return _window(self.value, self.place[2], place)

    def _mirrors_primal(self) -> bool:
        value = self.value
        is_flipped = self.place[4] or value._all_samples._flags & FLIPS
        return not is_flipped and value.stride() == self.place[1] and _core.is_dense(value)

    def _move(self, span: tuple[int, int], sources: Sequence[Tensor]) -> None:
        """Copy it to a vector that mirrors these cells of the primal's storage, and is batched as `sources` are."""
        # Pairs of reals may be viewed as complex numbers.
        first, end, value = span[0] - span[0] % 2, span[1] + span[1] % 2, self.value
        with Setting(thread_state, grad_enabled=True):
            model = sum((each.new_zeros((), dtype=value.dtype) for each in sources), value.new_zeros(()))
            cells = model.new_zeros(end - first)
            if value.numel():
                _window(cells, first, self.place).copy_(value)
        self.value, self.place = cells, (cells.shape, (1,), first, self.place[3], 0)
        self.is_borrowed, self.is_moved = False, True

    def prepare_write(self, sources: Sequence[Tensor]) -> None:
        missing = [each for each in sources if not {*levels_of([each])} <= {*levels_of([self.value])}]
        if missing or self.is_borrowed:
            self._move(Layout(*self.place[:4]).span(), missing)


def tensors_in(values: Iterable[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif type(value) in (tuple, list):
            yield from (each for each in value if isinstance(each, Tensor))


def levels_among(values: Iterable[Any]) -> list[DualLevel]:
    return sorted({level for each in tensors_in(values) for level in tangents_of(each) or ()})


def with_tangents(tensor: Tensor) -> Iterator[Tensor]:
    """The tensor, its tangents at all levels, and theirs."""
    yield tensor
    for tangent in list((tangents_of(tensor._all_samples) or {}).values()):
        yield from with_tangents(tangent.value)


def tangent_of(tensor: Tensor, level: DualLevel) -> Tensor | None:
    tangent = (tangents_of(tensor) or {}).get(level)
    if tangent is None:
        return None
    place = _place_of(tensor)
    return tangent.value if place == tangent.place else tangent.at(place, tensor.untyped_storage().nbytes())


def outer_tangents(tensor: Tensor, level: DualLevel) -> dict[DualLevel, Tangent]:
    return {outer: each for outer, each in (tangents_of(tensor) or {}).items() if outer < level}


def primal_of(tensor: Tensor, level: DualLevel, keeps_history: bool) -> Tensor:
    """A plain alias, to be read only, that is dual only in the levels around this one."""
    node = _core.gradient_target(tensor) if keeps_history else None
    alias = _core.detach(tensor) if node is None else _core.with_history(tensor, node, tensor.output_nr)
    if outer := outer_tangents(tensor, level):
        set_tangents(alias, outer)
    return alias


def _root_of(tensor: Tensor) -> Tensor:
    base = tensor._base
    return base if base is not None and base.untyped_storage() is tensor.untyped_storage() else tensor


def expect_tangents(tensor: Tensor) -> dict[DualLevel, Tangent]:
    """The dict of the tensor's tangents. If it has none, its base gets an empty one."""
    tangents = tangents_of(tensor)
    if tangents is None:
        set_tangents(_root_of(tensor), tangents := {})
    return tangents


def tangent_to_write(tensor: Tensor, level: DualLevel, sources: Sequence[Tensor]) -> Tensor:
    """The tensor's tangent, or zeros that become it, such that `sources` can be written into it."""
    tangents = expect_tangents(tensor)
    if level not in tangents:
        root = _root_of(tensor)
        zeros = _core.empty_like(root, root.dtype, root.device).zero_()
        tangents[level] = Tangent(zeros, root)
    tangents[level].prepare_write(sources)
    return tangents[level].at(_place_of(tensor), tensor.untyped_storage().nbytes())


@hook
def unpack_with_tangents(unpack: Callable[[], Any], saved: Any) -> Callable[[], Any]:
    """A hook for saved tensors sees only their primals, and may give them back in other memory."""
    kept = [(tangents_of(each), _place_of(each), each.untyped_storage().nbytes()) for each in tensors_in([saved])]

    def dual(primal: Tensor, tangents: dict[DualLevel, Tangent] | None, place: Place, capacity: int) -> Tensor:
        if not tangents or _open_anywhere.isdisjoint(tangents):
            return primal
        alias = primal_of(primal, min(tangents), True)
        with Setting(thread_state, overrides_enabled=True):
            values = {level: each.at(place, capacity) for level, each in tangents.items() if level in _open_anywhere}
        set_tangents(alias, {level: Tangent(value, alias, True) for level, value in values.items()})
        return alias

    def unpack_duals() -> Any:
        value, remaining = unpack(), iter(kept)
        if isinstance(value, Tensor):
            return dual(value, *kept[0])
        return tuple(dual(each, *next(remaining)) if isinstance(each, Tensor) else each for each in value)

    return unpack_duals


@hook
def refuse_dual_out(values: tuple[Any, ...], out: Any) -> None:
    if levels_among((*values, out)) and any(each.dtype._is_inexact for each in tensors_in([out])):
        raise NotImplementedError("out= cannot carry tangents in forward mode; use the result, or copy_() it")
