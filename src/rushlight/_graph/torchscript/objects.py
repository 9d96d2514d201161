"""The values of a script that Python has no class for: instances, named tuples, members of enums, and promises."""

from __future__ import annotations

import enum
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from ..._core import thread_state, without_caching

if TYPE_CHECKING:
    from inspect import Signature

    from .functions import Function
    from .types import ClassType, EnumType, TupleType


def exported(value: Any) -> Any:
    """For Python, which must not change the lists and dicts that a script has checked."""
    kind = type(value)
    if kind is dict:
        return {key: exported(each) for key, each in value.items()}
    if kind is list or kind is tuple:
        return kind(map(exported, value))
    return kind(*map(exported, value)) if isinstance(value, NamedTuple) else value


class _Plans(dict[str, Any]):
    """For each method of a frozen module that has been called, None at first, and then what runs it."""

    def __deepcopy__(self, memo: Any) -> _Plans:
        return _Plans()


class ScriptMethod:
    """A method of a script's object, as Python calls it."""

    def __init__(self, owner: ScriptObject, function: Function) -> None:
        self.owner, self._function = owner, function
        self.name = self.__name__ = function.name

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        kind, own = self.owner._type, vars(self.owner)
        if not kind.is_module or "training" in kind.attributes or thread_state.modes or thread_state.dispatch_modes:
            return self._interpret(*arguments, **keywords)
        # It is frozen. Planning waits for a second call, so that a program which makes only one answers at once.
        plans = own["_plans"] if "_plans" in own else own.setdefault("_plans", _Plans())
        if self.name not in plans:
            plans[self.name] = None
            return without_caching(lambda: self._interpret(*arguments, **keywords))
        if not (planned := plans[self.name]) or planned.is_stale:
            from ..plan.frozen import PlannedMethod

            planned = plans[self.name] = PlannedMethod(kind.unit)
        return planned(self.owner, self._interpret, arguments, keywords)

    def _interpret(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._function.call_from_python((self.owner, *arguments), keywords)

    @property
    def __signature__(self) -> Signature:
        return self._function.signature

    @property
    def code(self) -> str:
        """Its TorchScript source."""
        return self._function.code


class ScriptObject:
    """An instance of a script's class.

    The attributes stand in tables and never in `__dict__`, so no name in a file can replace or reach one of Python's.
    """

    _type: ClassType
    _attributes: dict[str, Any]

    def __init__(self, kind: ClassType) -> None:
        vars(self).update(_type=kind, _attributes={})

    def __getattr__(self, name: str) -> Any:
        own = vars(self)
        if (kind := own.get("_type")) and not name.startswith("__"):
            if name in (table := own[kind.tables.get(name, "_attributes")]):
                return exported(table[name])
            if name in kind.constants:
                return exported(kind.constants[name])
            if name in kind.methods:
                return ScriptMethod(self, kind.methods[name])
            if getter := kind.methods.get(f"__{name}_getter"):
                return ScriptMethod(self, getter)()
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        kind = self._type
        if name in kind.attributes and name not in vars(self):
            vars(self)[kind.tables[name]][name] = kind.accept_attribute(name, value, {})
            kind.unit.assignments += 1
        elif name in kind.constants:
            raise AttributeError(f"cannot assign {name!r}, which is a constant of the script")
        elif setter := kind.methods.get(f"__{name}_setter"):
            ScriptMethod(self, setter)(value)
        else:
            object.__setattr__(self, name, value)

    def _call_special(self, name: str, *arguments: Any) -> Any:
        if name not in self._type.methods:
            raise NotImplementedError(f"{self._type} has no {name}")
        return ScriptMethod(self, self._type.methods[name])(*arguments)

    def __len__(self) -> int:
        return self._call_special("__len__")

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> Any:
        return self._call_special("__getitem__", key)

    def __contains__(self, key: Any) -> bool:
        return self._call_special("__contains__", key)

    def __iter__(self) -> Any:
        return self._call_special("__iter__")

    def __deepcopy__(self, memo: dict[int, Any]) -> ScriptObject:
        copy = memo[id(self)] = object.__new__(type(self))
        vars(copy).update(deepcopy(vars(self), memo))
        return copy

    def __reduce_ex__(self, protocol: Any) -> Any:
        raise RuntimeError("the objects of a script cannot be pickled; save a script module with jit.save()")


def attribute(owner: Any, name: str) -> Any:
    """What `owner.name` means in a script."""
    if isinstance(owner, ScriptObject):
        own = owner.__dict__
        kind = own["_type"]
        try:
            return own[kind.tables[name]][name]
        except KeyError:
            if name in kind.constants:
                return kind.constants[name]
            raise RuntimeError(f"{kind} has no attribute {name!r} that has been set") from None
    if isinstance(owner, EnumMember) and name in ("name", "value"):
        return owner.name if name == "name" else owner.value
    if isinstance(owner, NamedTuple) and name in owner._fields:
        return owner[owner._fields.index(name)]
    raise RuntimeError(f"a script cannot read the attribute {name!r} of a {type(owner).__name__}")


def set_attribute(owner: Any, name: str, value: Any) -> None:
    if not isinstance(owner, ScriptObject) or name not in owner._type.tables:
        raise RuntimeError(f"a script cannot set the attribute {name!r} of a {type(owner).__name__}")
    owner.__dict__[owner._type.tables[name]][name] = value
    owner._type.unit.assignments += owner._type.is_module


def method(owner: Any, name: str) -> Function:
    if isinstance(owner, ScriptObject) and (found := owner._type.methods.get(name)):
        return found
    raise RuntimeError(f"a script cannot call the method {name!r} of a {type(owner).__name__}")


class NamedTuple(tuple[Any, ...]):
    """As `collections.namedtuple`, which would make Python code of a file's names."""

    __slots__ = ()
    _fields: ClassVar[tuple[str, ...]]
    _type: ClassVar[TupleType]

    def __new__(cls, *values: Any) -> NamedTuple:
        if len(values) != len(cls._fields):
            raise TypeError(f"{cls.__name__} has {len(cls._fields)} fields, but got {len(values)} values")
        return super().__new__(cls, values)

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields or name.startswith("__"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self[self._fields.index(name)]

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={each!r}' for name, each in self._asdict().items())})"


class EnumMember:
    """It equals the member of a Python enum that has the same names."""

    def __init__(self, kind: EnumType, name: str, value: Any) -> None:
        self._type, self.name, self.value = kind, name, value

    def __eq__(self, other: object) -> bool:
        if isinstance(other, enum.Enum):
            return (type(other).__name__, other.name) == (self._type.short_name, self.name)
        return isinstance(other, EnumMember) and other._type is self._type and other.value == self.value

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return f"<{self._type.short_name}.{self.name}: {self.value!r}>"


class Await:
    """A call that is made when its result is first wanted."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self.wait = cache(call)
