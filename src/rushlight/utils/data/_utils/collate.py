"""Turns a list of samples into one batch of the same structure."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from copy import copy
from typing import Any

from ...._base import dtypes as _dtypes
from ...._core import Tensor
from ...._ops.memory.data import as_tensor
from ...._ops.shape.join import stack
from ...._tensor.arrays import is_numpy

Rules = dict[Any, Callable[..., Any]]


def _mapping_like(model: Mapping[Any, Any], items: dict[Any, Any]) -> Any:
    if type(model) is dict:
        return items
    try:
        if isinstance(model, MutableMapping):  # A copy keeps its other attributes.
            made = copy(model)
            made.update(items)
            return made
        return type(model)(items)  # type: ignore[call-arg]
    except TypeError:
        return items


def _sequence_like(model: Sequence[Any], items: list[Any]) -> Any:
    """A plain tuple becomes a list, and so does a type that cannot be made from one."""
    if isinstance(model, tuple):
        return type(model)(*items) if hasattr(model, "_fields") else items
    try:
        if isinstance(model, MutableSequence):
            made = copy(model)
            for at, item in enumerate(items):
                made[at] = item
            return made
        return type(model)(items)  # type: ignore[call-arg]
    except TypeError:
        return items


def _is_numeric_array(value: Any) -> bool:
    return is_numpy(value, "ndarray", "generic") and value.dtype.kind not in "SUOV"


def _each_part(function: Callable[[Any], Any], data: Any) -> Any:
    """A mapping or a sequence with `function` of each of its values. Anything else stays as it is."""
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: function(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [function(item) for item in data])
    return data


def default_convert(data: Any) -> Any:
    """The same structure, with tensors in place of NumPy's arrays and numbers."""
    return as_tensor(data) if _is_numeric_array(data) else _each_part(default_convert, data)


def pin_memory(data: Any) -> Any:
    """The same structure, with everything in it pinned that can be."""
    return data.pin_memory() if hasattr(data, "pin_memory") else _each_part(pin_memory, data)


def collate(batch: Sequence[Any], *, collate_fn_map: Rules | None = None) -> Any:
    """Go through dicts and sequences, and batch each value by the rule that `collate_fn_map` has for its type."""
    first, rules = batch[0], collate_fn_map or {}
    rule = rules.get(type(first)) or next((rule for kind, rule in rules.items() if isinstance(first, kind)), None)
    if rule:
        return rule(batch, collate_fn_map=rules)
    if isinstance(first, Mapping):
        return _mapping_like(
            first, {key: collate([each[key] for each in batch], collate_fn_map=rules) for key in first}
        )
    if not isinstance(first, Sequence):
        raise _unsupported(type(first))
    if len(lengths := set(map(len, batch))) > 1:
        raise RuntimeError(
            f"each element in list of batch should be of equal size, but they have {sorted(lengths)} items"
        )
    return _sequence_like(first, [collate(column, collate_fn_map=rules) for column in zip(*batch, strict=True)])


def _unsupported(kind: object) -> TypeError:
    return TypeError(
        f"default_collate: a batch can hold tensors, arrays, numbers, strings, dicts and lists, not {kind}"
    )


def stacked_tensors(batch: Sequence[Any], *, collate_fn_map: Rules | None = None) -> Tensor:
    return stack(batch)


def _stacked_arrays(batch: Sequence[Any], *, collate_fn_map: Rules | None = None) -> Any:
    if not _is_numeric_array(batch[0]):
        raise _unsupported(f"arrays of {batch[0].dtype}")
    return collate([as_tensor(each) for each in batch], collate_fn_map=collate_fn_map)


def _numpy_type(*names: str) -> type:
    """Stands for some of NumPy's types in `isinstance`, without importing it."""
    return type("Matcher", (type,), {"__instancecheck__": lambda _, value: is_numpy(value, *names)})(names[0], (), {})


# Users may add rules of their own.
default_collate_fn_map: Rules = {
    Tensor: stacked_tensors,
    _numpy_type("ndarray"): _stacked_arrays,
    _numpy_type("number", "bool_"): lambda batch, *, collate_fn_map=None: as_tensor(batch),
    float: lambda batch, *, collate_fn_map=None: as_tensor(batch, _dtypes.float64),
    int: lambda batch, *, collate_fn_map=None: as_tensor(batch),
    str: lambda batch, *, collate_fn_map=None: batch,
    bytes: lambda batch, *, collate_fn_map=None: batch,
}


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack the samples' tensors, arrays and numbers along a new first dimension, keeping the structure around them."""
    return collate(batch, collate_fn_map=default_collate_fn_map)
