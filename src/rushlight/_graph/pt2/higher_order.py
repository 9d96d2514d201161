"""The other operators on graphs that PyTorch's files hold. Each is plain Python, which a capture simply follows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._aten.namespace import aten
from ..._core import Tensor
from ..._dispatch.overloads import OpOverload
from ...amp.autocast_mode import autocast
from ...autograd.grad_mode import set_grad_enabled
from ..control_flow import HigherOrderOperator

Function = Callable[..., Any]
INLINED: dict[str, HigherOrderOperator] = {}


class _Inlined(HigherOrderOperator):
    __module__ = HigherOrderOperator.__module__

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._run(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self.__name__,)


def _find(name: str) -> HigherOrderOperator:
    return INLINED[name]


def _inlined(run: Function) -> HigherOrderOperator:
    return INLINED.setdefault(run.__name__, _Inlined(run))


@_inlined
def wrap_with_set_grad_enabled(is_enabled: bool, body: Function, *operands: Any) -> Any:
    with set_grad_enabled(is_enabled):
        return body(*operands)


@_inlined
def wrap_with_autocast(
    device_type: str, dtype: Any, enabled: bool, cached: bool, body: Function, *operands: Any
) -> Any:
    with autocast(device_type, dtype, enabled, cached):
        return body(*operands)


def _stacked(steps: list[Sequence[Tensor]]) -> list[Tensor]:
    if not steps:
        raise RuntimeError("a loop over the rows of a tensor needs at least one row")
    return [aten.stack.default(each) for each in zip(*steps, strict=True)]


@_inlined
def map_impl(body: Function, mapped: Sequence[Tensor], others: Sequence[Any]) -> tuple[Tensor, ...]:
    return tuple(_stacked([body(*rows, *others) for rows in zip(*mapped, strict=True)]))


@_inlined
def scan(body: Function, carried: Sequence[Tensor], scanned: Sequence[Tensor], others: Sequence[Any]) -> Any:
    steps = []
    for rows in zip(*scanned, strict=True):
        results = body(*carried, *rows, *others)
        carried = results[: len(carried)]
        steps.append(results[len(carried) :])
    return *carried, *_stacked(steps)


def _take_view(name: str, keywords: dict[str, Any], bases: list[Tensor]) -> Any:
    """The argument that the keywords `_name_…` describe as a view of one of the bases, or as a list of those."""

    def take(*fields: str) -> list[Any]:
        return [keywords.pop(f"_{name}_{field}", None) for field in fields]

    length, index, _ = take("length", "base_index", "alias")
    if length is not None:
        return [_take_view(f"{name}_{at}", keywords, bases) for at in range(min(length, len(keywords)))]
    strided, sliced = take("size", "stride", "storage_offset"), take("slice_dim", "slice_start", "slice_end")
    if strided[0] is not None:
        return aten.as_strided.default(bases[index], *strided)
    return None if index is None else bases[index] if sliced[0] is None else aten.slice.Tensor(bases[index], *sliced)


@_inlined
def auto_functionalized_v2(op: OpOverload, /, *, _all_bases: list[Tensor], **keywords: Any) -> tuple[Any, ...]:
    """Call an operator that writes, on copies, and give those after its results."""
    bases = [each.clone() for each in _all_bases]
    written = {each.name: _take_view(each.name, keywords, bases) for each in op._schema.arguments if each.is_write}
    returned = op(**keywords, **written)
    return *(returned if len(op._schema.returns) > 1 else [returned]), *bases
