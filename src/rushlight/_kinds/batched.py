"""The tensor that a function sees under `vmap`: one sample to the eye, and the whole batch inside.

It is a wrapper: it has a sample's shape and strides but no memory, so that no kernel can mistake it for data. Autograd
never sees it. History is recorded on the tensor inside, which holds the batch in its first dimension, and is itself
batched if an outer `vmap` maps over it too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from .. import _core
from .._base.layouts import contiguous_format
from .._core import Tensor
from ..utils.hooks import RemovableHandle

if TYPE_CHECKING:
    from .batching.levels import Level


def _refuse(*arguments: Any, **keywords: Any) -> NoReturn:
    raise RuntimeError(
        "vmap: a batched tensor has other elements in each sample, so it cannot be read with item(), tolist() or "
        "numpy(), or decide data-dependent control flow; use torch.where, or read it outside vmap"
    )


class Batched(Tensor):
    __slots__ = ("_level", "_rows")
    _is_batched = True
    _level: Level
    _rows: Tensor
    _dispatch: ClassVar[Callable[..., Any]]

    @classmethod
    def __torch_function__(cls, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        return cls._dispatch(func, args, kwargs or {})

    _all_samples = property(lambda self: self._rows._all_samples)
    data = property(lambda self: wrap(self._rows.data, self._level))

    @property
    def requires_grad(self) -> bool:
        return self._rows.requires_grad

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        raise RuntimeError("vmap: requires_grad cannot be set on a batched tensor; use torch.func.grad or vjp")

    item = tolist = numpy = data_ptr = untyped_storage = __reduce_ex__ = __dlpack__ = as_subclass = _refuse

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        level = self._level

        def on_rows(grad: Tensor) -> Tensor | None:
            with level:
                replaced = hook(batch(grad, level))
                return None if replaced is None else unbatch(replaced, level)

        return self._rows.register_hook(on_rows)

    def __repr__(self) -> str:
        return f"BatchedTensor(bdim=0, value={self._rows!r})"

    def __format__(self, format_spec: str) -> str:
        return repr(self)


def wrap(rows: Tensor, level: Level) -> Batched:
    """The first dimension of `rows`, which belongs to no inner level, as the batch of `level`."""
    if capture := _core.thread_state.capture:  # It answers for the wrapper's sizes by those of `rows`.
        with capture.paused():
            return wrap(rows, level)
    form = rows.shape[1:], rows.stride()[1:], rows.storage_offset(), rows.dtype, rows.device
    made: Any = _core.make_wrapper(Batched, *form)
    made._rows, made._level = rows, level
    return made


def batch(rows: Tensor, level: Level) -> Tensor:
    """Hide the first dimension of any tensor as the batch of `level`."""
    if type(rows) is Batched and level < rows._level:
        return wrap(batch(rows._rows.transpose(0, 1), level), rows._level)
    return wrap(rows, level)


def unbatch(tensor: Tensor, level: Level) -> Tensor:
    """Show the batch of `level` as the first dimension. A tensor that does not vary with it is repeated."""
    if type(tensor) is not Batched or tensor._level < level:
        return tensor.expand(level.size, *tensor.shape)
    if tensor._level is level:
        return tensor._rows
    return wrap(unbatch(tensor._rows, level).transpose(0, 1), tensor._level)


def batch_all(rows: Tensor, levels: Sequence[Level]) -> Tensor:
    for level in levels:
        rows = batch(rows, level)
    return rows


def unbatch_all(tensor: Tensor, levels: Sequence[Level]) -> Tensor:
    for level in reversed(levels):
        tensor = unbatch(tensor, level)
    return tensor


def spread(tensor: Tensor, levels: Sequence[Level]) -> Tensor:
    """The tensor as one that varies with these levels, by repetition where it does not."""
    return batch_all(unbatch_all(tensor, levels), levels)


def copy_to_hold(tensor: Tensor, source: Tensor) -> Tensor:
    """A copy into which `source` can be written."""
    return spread(tensor, levels_of([source])).clone(memory_format=contiguous_format)


def levels_of(values: Iterable[Any]) -> list[Level]:
    """The levels with which any of the values varies, outermost first."""
    found = set()
    for value in values:
        while type(value) is Batched:
            found.add(value._level)
            value = value._rows
    return sorted(found)
