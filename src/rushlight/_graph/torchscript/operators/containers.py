"""The methods of lists and dicts. A list's mutating methods give it back, as its schemas say."""

from __future__ import annotations

from collections.abc import Callable
from functools import cmp_to_key
from typing import Any

from ...._core import Tensor
from ..objects import ScriptObject, attribute, method
from .table import builtin, checked_key, checked_length

CONTAINERS = list, tuple, dict, str


def _keyed(use: Callable[..., Any]) -> Callable[..., Any]:
    return lambda mapping, key, *rest: use(mapping, checked_key(key), *rest)


builtin("len", (*CONTAINERS, Tensor))(len)
builtin("__getitem__ select prim::TupleIndex prim::StringIndex", CONTAINERS)(
    lambda container, key: container[checked_key(key)]
)
builtin("__getitem__ prim::ModuleContainerIndex", ScriptObject)(lambda modules, key: attribute(modules, str(key)))
builtin("__contains__", CONTAINERS)(lambda whole, item: (checked_key(item) if type(whole) is dict else item) in whole)
builtin("slice", (list, tuple, str))(lambda whole, start=None, end=None, step=1: whole[start:end:step])
builtin("list Size", (list, str))(list)
builtin("prim::rangelist")(lambda count: list(range(checked_length(count))))
builtin("prim::id")(lambda value: 0 if value is None else id(value))
builtin("all", list)(all)
builtin("any", list)(any)
builtin("sum", list)(sum)
for _name in "clear", "copy", "count", "extend", "index", "insert", "pop", "remove", "reverse":
    builtin(_name, list)(getattr(list, _name))
for _name in "clear", "copy":
    builtin(_name, dict)(getattr(dict, _name))
for _name in "get", "pop", "setdefault":
    builtin(_name, dict)(_keyed(getattr(dict, _name)))
builtin("update", dict)(lambda mapping, more: dict.update(mapping, dict.items(more)))
builtin("dict", dict)(dict.copy)
builtin("dict")(lambda pairs=(): {checked_key(key): value for key, value in pairs})
builtin("keys", dict)(list)
builtin("values", dict)(lambda mapping: list(dict.values(mapping)))
builtin("items", dict)(lambda mapping: list(dict.items(mapping)))


@builtin("list_with_default", list)
def _with_defaults(sizes: list[int | None], defaults: list[int]) -> list[int]:
    return [each if size is None else size for size, each in zip(sizes, defaults[-len(sizes) :], strict=True)]


@builtin("hash")
def _hash(value: Any) -> int:
    return hash(tuple(map(_hash, value)) if isinstance(value, tuple) else value)


@builtin("popitem", dict)
def _pop_first(mapping: dict[Any, Any]) -> tuple[Any, Any]:
    """Unlike Python's, which takes the last."""
    if not mapping:
        raise KeyError("popitem(): the dict is empty")
    key = next(iter(mapping))
    return key, dict.pop(mapping, key)


@builtin("_set_item", (list, dict))
def _set_item(container: Any, key: Any, value: Any) -> Any:
    container[checked_key(key)] = value
    return container


@builtin("Delete", (list, dict))
def _delete(container: Any, key: Any) -> None:
    del container[checked_key(key)]


@builtin("append", list)
def _append(items: list[Any], item: Any) -> list[Any]:
    list.append(items, item)
    return items


@builtin("add_", list)
def _extend(items: list[Any], more: list[Any]) -> list[Any]:
    list.extend(items, more)
    return items


@builtin("mul_", list)
def _repeat(items: list[Any], count: int) -> list[Any]:
    checked_length(len(items) * count)
    items *= count
    return items


def _is_less(a: Any, b: Any) -> bool:
    if isinstance(a, tuple):
        return next((_is_less(*pair) for pair in zip(a, b, strict=True) if _differ(*pair)), False)
    return method(a, "__lt__").call([a, b]) if isinstance(a, ScriptObject) else bool(a < b)


def _differ(a: Any, b: Any) -> bool:
    return _is_less(a, b) or _is_less(b, a)


@builtin("sort", list)
def _sort(items: list[Any], reverse: bool = False) -> None:
    is_plain = items and isinstance(items[0], (int, float, str))
    list.sort(items, key=None if is_plain else cmp_to_key(lambda a, b: -_is_less(a, b)), reverse=reverse)


@builtin("sorted", list)
def _sorted(items: list[Any]) -> list[Any]:
    _sort(copy := list(items))
    return copy
