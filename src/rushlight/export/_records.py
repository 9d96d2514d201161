"""Stand-ins for the containers of a loaded program whose classes this process does not have."""

from __future__ import annotations

import copyreg
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from ..utils._pytree import MappingKey, register_pytree_node


class Form(NamedTuple):
    """What a file says of a container: its type's name, its context as JSON, and the fields that are set or None."""

    name: str
    saved_context: str
    keys: tuple[str | int, ...]
    unset: tuple[str, ...] = ()

    def parts_of(self, value: Any) -> Sequence[Any] | None:
        """The fields of a mapping, a dataclass or a sequence that has just these."""
        if isinstance(value, tuple | list):
            return value if self.keys == tuple(range(len(value))) else None
        fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {}) if is_dataclass(value) else {}
        given = {key for key, each in fields.items() if each is not None or key in self.keys}
        return [fields[key] for key in self.keys] if given == set(self.keys) else None


class Record(OrderedDict[Any, Any]):
    """Its fields are read by key, as attributes, or by position."""

    _form: Form

    def __getitem__(self, key: Any) -> Any:
        return self.to_tuple()[key] if isinstance(key, int | slice) else super().__getitem__(key)

    def __getattr__(self, name: str) -> Any:
        if name in self or name in getattr(vars(self).get("_form"), "unset", ()):
            return self.get(name)
        raise AttributeError(f"the record has no field {name!r}, only {list(self)}")

    def to_tuple(self) -> tuple[Any, ...]:
        """The fields that are set, in order."""
        return tuple(self.values())

    def __repr__(self) -> str:
        fields = ", ".join(f"{key}={value!r}" for key, value in self.items())
        return f"{self._form.name.rpartition('.')[2]}({fields})"


def _rebuild(values: Iterable[Any], form: Form) -> Record:
    record = Record(zip(form.keys, values, strict=True))
    record._form = form
    return record


def _flatten(record: Record) -> tuple[list[Any], Form]:
    return list(record.values()), record._form._replace(keys=tuple(record))


def _flatten_with_keys(record: Record) -> tuple[list[tuple[Any, Any]], Form]:
    return [(MappingKey(key), value) for key, value in record.items()], _flatten(record)[1]


register_pytree_node(Record, _flatten, _rebuild, flatten_with_keys_fn=_flatten_with_keys)


class _RowClass(type):
    """A pickle has these by their fields, since no module has their names."""

    _fields: tuple[str, ...]
    _saved_name: str | None


@lru_cache(256)
def row_class(saved_name: str | None, fields: tuple[str, ...]) -> _RowClass:
    """A named tuple. `collections.namedtuple` would make one by evaluating the names."""
    readers = {name: property(itemgetter(at)) for at, name in enumerate(fields) if not name.startswith("_")}
    return _RowClass("Row", (tuple,), {**readers, "__slots__": (), "_fields": fields, "_saved_name": saved_name})


copyreg.pickle(_RowClass, lambda cls: (row_class, (cls._saved_name, cls._fields)))
