"""Between sparse tensors and ordinary ones: `values_of` and `sparse_from`, each of which is the other's derivative.

The gradient of a sparse tensor stands for a dense one, of which only the stored places count. It may have any layout.
"""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from ... import _core
from ..._base.typing import Tensor
from ..._core import Node, is_grad_enabled, without_history
from ..._dispatch.definitions import with_node_name
from ..._ops.indexing.sparse_indices import flatten_coordinates, group_coordinates
from ..._ops.products.sparse import coalesce_entries
from ..._ops.reductions.sorting import searchsorted
from .pattern import Pattern, coo, rises
from .tensor import SparseTensor, hold, hollow, wrap


class Bridge(Node):
    pattern: Pattern

    def record(self, input: Tensor, result: Tensor, pattern: Pattern) -> None:
        self.pattern = pattern
        self._connect([input])
        self._add_output(result, True, False)


class ValuesBackward0(Bridge):
    def _backward(self, grads: list[Any]) -> tuple[Tensor | None]:
        grad, pattern = grads[0], self.pattern
        if grad is None:
            return (None,)
        grad = dense(grad)
        if pattern.is_coalesced:
            return (sparse_from(pattern, grad),)
        repeated = Repeated(pattern, grad)
        if grad._is_differentiated:
            return (sparse_from(*repeated.parts()),)
        pending = hollow(pattern.shape + grad.shape[1:], grad)
        vars(pending)["_pending"] = repeated
        return (pending,)


class Repeated(NamedTuple):
    """The gradient of values whose indices repeat. The rows of one place are equal, and only one of them must count.

    Finding those takes a sort, which is put off: most such gradients go straight back to a constructor's values.
    """

    pattern: Pattern
    rows: Tensor

    def parts(self) -> tuple[Pattern, Tensor]:
        unique, order, bounds = group_coordinates(self.pattern.indices, self.pattern.shape)
        return coo(unique, self.pattern.shape, True), self.rows.index_select(0, order.index_select(0, bounds[:-1]))


class FromValues(Bridge):
    def _backward(self, grads: list[Any]) -> tuple[Tensor | None]:
        return (None if grads[0] is None else sample(grads[0], self.pattern),)


@cache
def named(kind: type[Node], name: str) -> Any:
    return type(name, (kind,), {"__module__": "builtins"})


def values_of(tensor: Tensor) -> Tensor:
    """The stored values, with the tensor's history. If indices repeat, only the sum of their values may count."""
    if not (tensor.requires_grad and is_grad_enabled()):
        return tensor._stored  # type: ignore[attr-defined]
    values = without_history(tensor._stored)  # type: ignore[attr-defined]
    ValuesBackward0().record(tensor, values, tensor._pattern)  # type: ignore[attr-defined]
    return values


def sparse_from(pattern: Pattern, values: Tensor, node: str = "SparseCooTensorWithDimsAndTensorsBackward0") -> Any:
    """The tensor that stores `values`, whose memory and history it shares. Nothing is checked."""
    if values._is_batched:
        raise NotImplementedError("vmap: the values of a sparse tensor cannot be batched")
    made = wrap(pattern, without_history(values))
    if values.requires_grad and is_grad_enabled():
        named(FromValues, node)().record(values, made, pattern)
    return made


def renamed(result: Tensor, node: str) -> Tensor:
    """Have the result's own node print under this name."""
    if not isinstance(result.grad_fn, FromValues):
        return with_node_name(result, node)
    result.grad_fn.__class__ = named(FromValues, node)
    return result


def become(tensor: SparseTensor, result: SparseTensor, writer: str) -> SparseTensor:
    """The in-place form of what made `result`: the tensor takes its parts and its history."""
    _core.become(tensor, result, writer)
    return hold(tensor, result._pattern, result._stored)


def coalesced(tensor: Any) -> SparseTensor:
    """The tensor itself, if it claims to have no repeats."""
    pattern = tensor._pattern
    if pattern.is_coalesced:
        return tensor
    indices, values = coalesce_entries(pattern.indices, values_of(tensor), pattern.shape)
    return sparse_from(coo(indices, pattern.shape, True), values, "CoalesceBackward0")


def sorted_entries(tensor: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The coordinates, the rising positions and the values of the stored elements, whatever the tensor claims."""
    pattern = tensor._pattern
    coordinates, rows = pattern.coordinates() if pattern.blocksize else pattern.cells(), pattern.flat(values_of(tensor))
    if pattern.is_coalesced and rises(positions := flatten_coordinates(coordinates, pattern.shape)):
        return coordinates, positions, rows
    coordinates, rows = coalesce_entries(coordinates, rows, pattern.shape)
    return coordinates, flatten_coordinates(coordinates, pattern.shape), rows


def dense(tensor: Any) -> Tensor:
    """Any tensor, with its zeros filled in."""
    return tensor.to_dense() if tensor._is_sparse_layout else tensor


def look_up(positions: Tensor, among: Tensor) -> tuple[Tensor, Tensor]:
    """For each position, where it is in `among`, which rises and is not empty, and whether it is there at all."""
    places = searchsorted(among, positions).clamp_(max=len(among) - 1)
    return places, among.index_select(0, places) == positions


def sample(source: Any, pattern: Pattern) -> Tensor:
    """The elements of a tensor of any layout at the places of `pattern`, in the shape of its values."""
    if not source._is_sparse_layout:
        coordinates = pattern.coordinates()
        if len(coordinates) == 1:
            return source.index_select(0, coordinates[0])
        rows = source[tuple(coordinates)] if len(coordinates) else source.expand(pattern.nnz, *source.shape).clone()
        return pattern.unflat(rows)
    if (pending := vars(source).get("_pending")) and pending.pattern.is_shared_with(pattern):
        return pending.rows
    if source._pattern.is_coalesced and source._pattern.equals(pattern):
        return values_of(source)
    if not source._pattern.nnz:
        return pattern.unflat(source._stored.new_zeros((len(pattern.positions()), *source.shape[len(pattern.shape) :])))
    if len(source._pattern.shape) != len(pattern.shape):
        raise RuntimeError(f"expected {len(pattern.shape)} sparse dimensions, got {len(source._pattern.shape)}")
    _, among, rows = sorted_entries(source)
    positions = pattern.positions()
    places, is_stored = look_up(positions, among)
    return pattern.unflat(rows.index_select(0, places).masked_fill(~is_stored.view(-1, *[1] * (rows.ndim - 1)), 0))
