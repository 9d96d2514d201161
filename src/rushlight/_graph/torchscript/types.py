"""TorchScript's types. They check what enters a script from Python or from a file; inside it nothing is checked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from ..._base.generators import Generator
from ..._core import Tensor
from ..._devices.device import device
from ..._dispatch.schema_types import CODES, NUMBERS, Mismatch
from ..._tensor.arrays import is_numpy
from ...futures import Future
from .errors import InvalidScriptError, excerpt
from .objects import Await, EnumMember, NamedTuple, ScriptObject

if TYPE_CHECKING:
    from .functions import Function

# By the ids of a container and of a type, the container and what it became. A shared one is converted once.
Memo: TypeAlias = dict[tuple[int, int], tuple[Any, Any]]
MOST_CHOICES = 64
CODED = tuple(type(constants[0]) for constants in CODES.values())


def code_of(constant: Any) -> int:
    """In a script a dtype, a layout or a memory format is an integer."""
    for constants in CODES.values():
        if constant in constants:
            return constants.index(constant)
    raise NotImplementedError(f"TorchScript's number for {constant} is not known")


class Type:
    """It prints as its annotation."""

    def __init__(self, name: str, *parts: Type) -> None:
        self.name, self.parts = name, parts
        # In how many ways, at most, one part of a value may have to be tried.
        self.choices: int = max((each.choices for each in parts), default=1)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    def holds(self, value: Any) -> bool:
        """`isinstance`, as a script means it."""
        raise NotImplementedError

    def accept(self, value: Any, memo: Memo) -> Any:
        """The value in the form that a script works with."""
        if self.holds(value):
            return value
        raise self.refusal(value)

    def refusal(self, value: Any) -> Mismatch:
        found = value._type if isinstance(value, ScriptObject) else type(value).__name__
        return Mismatch(f"expected a value of type {excerpt(str(self))!r}, but found {str(found)!r}")

    def __str__(self) -> str:
        return f"{self.name}[{', '.join(map(str, self.parts))}]" if self.parts else self.name

    def __deepcopy__(self, memo: Any) -> Type:
        return self


class PlainType(Type):
    """The instances of some classes. `convert` makes one of a value of the `others`."""

    def __init__(self, name: str, classes: Any, others: Any = (), convert: Callable[[Any], Any] = id) -> None:
        super().__init__(name)
        self.classes, self.others, self.convert = classes, others, convert

    def holds(self, value: Any) -> bool:
        return isinstance(value, self.classes) and not (self.classes is int and isinstance(value, bool))

    def accept(self, value: Any, memo: Memo) -> Any:
        if self.holds(value):
            return value
        if self.classes in (*NUMBERS, NUMBERS) and (isinstance(value, Tensor) or is_numpy(value, "generic")):
            return self.accept(value.item(), memo)
        if isinstance(value, self.others):
            return self.convert(value)
        raise self.refusal(value)


TENSOR = PlainType("Tensor", Tensor)
NONE = PlainType("NoneType", type(None))
BOOL = PlainType("bool", bool, (int, float), bool)
INT = PlainType("int", int, (bool, *CODED), lambda value: int(value) if isinstance(value, bool) else code_of(value))
FLOAT = PlainType("float", float, int, float)
COMPLEX = PlainType("complex", complex, (int, float), complex)
STR = PlainType("str", str)
DEVICE = PlainType("Device", device, str, device)
PLAIN = TENSOR, NONE, BOOL, INT, FLOAT, COMPLEX, STR, DEVICE, PlainType("Generator", Generator)


class AnyType(Type):
    """Any value of a script, but no other Python object."""

    def holds(self, value: Any) -> bool:
        return True

    def accept(self, value: Any, memo: Memo) -> Any:
        if isinstance(value, list):
            return _LIST_OF_ANY.accept(value, memo)
        if isinstance(value, dict):
            return _DICT_OF_ANY.accept(value, memo)
        if isinstance(value, tuple) and not isinstance(value, NamedTuple):
            return tuple(_LIST_OF_ANY.accept(value, memo))
        if isinstance(value, (ScriptObject, EnumMember, NamedTuple)) or any(each.holds(value) for each in PLAIN):
            return value
        if isinstance(value, CODED):
            return code_of(value)
        raise self.refusal(value)


class _ContainerType(Type):
    def accept(self, value: Any, memo: Memo) -> Any:
        if (key := (id(value), id(self))) not in memo:
            memo[key] = value, self.converted(value, memo)
        return memo[key][1]

    def converted(self, value: Any, memo: Memo) -> Any:
        raise NotImplementedError


class ListType(_ContainerType):
    def __init__(self, element: Type) -> None:
        super().__init__("List", element)

    def holds(self, value: Any) -> bool:
        return isinstance(value, list) and all(map(self.parts[0].holds, value))

    def converted(self, value: Any, memo: Memo) -> Any:
        if not isinstance(value, (list, tuple)):
            raise self.refusal(value)
        return [self.parts[0].accept(each, memo) for each in value]


class DictType(_ContainerType):
    def __init__(self, key: Type, value: Type) -> None:
        super().__init__("Dict", key, value)

    def holds(self, value: Any) -> bool:
        keys, values = self.parts
        return isinstance(value, dict) and all(map(keys.holds, value)) and all(map(values.holds, value.values()))

    def converted(self, value: Any, memo: Memo) -> Any:
        if not isinstance(value, Mapping):
            raise self.refusal(value)
        keys, values = self.parts
        return {keys.accept(key, memo): values.accept(each, memo) for key, each in value.items()}


class TupleType(_ContainerType):
    def __init__(self, *elements: Type) -> None:
        super().__init__("Tuple", *elements)

    def holds(self, value: Any) -> bool:
        is_like = isinstance(value, tuple) and len(value) == len(self.parts)
        return is_like and all(kind.holds(each) for kind, each in zip(self.parts, value, strict=True))

    def converted(self, value: Any, memo: Memo) -> Any:
        if not isinstance(value, (list, tuple)) or len(value) != len(self.parts):
            raise self.refusal(value)
        return tuple(kind.accept(each, memo) for kind, each in zip(self.parts, value, strict=True))

    def __str__(self) -> str:
        return super().__str__() if self.parts else "Tuple[()]"


class NamedTupleType(TupleType):
    def __init__(self, name: str, fields: dict[str, Type]) -> None:
        Type.__init__(self, name, *fields.values())
        self.make: Any = type(self.short_name, (NamedTuple,), {"_fields": tuple(fields), "_type": self})

    def converted(self, value: Any, memo: Memo) -> Any:
        return self.make(*super().converted(value, memo))

    def __str__(self) -> str:
        return self.name


class UnionType(Type):
    def __init__(self, *members: Type) -> None:
        super().__init__("Union", *members)
        self.choices = sum(each.choices for each in members if each is not NONE)
        if self.choices > MOST_CHOICES:
            raise InvalidScriptError(f"its unions allow over {MOST_CHOICES} types for one value")

    def holds(self, value: Any) -> bool:
        return any(each.holds(value) for each in self.parts)

    def accept(self, value: Any, memo: Memo) -> Any:
        return self.member_for(value).accept(value, memo)

    def member_for(self, value: Any) -> Type:
        """A plain value keeps its own type if it can. Any other is told by its outside, and then by its parts."""
        if own := [each for each in self.parts if isinstance(each, PlainType) and each.holds(value)]:
            return own[0]
        candidates = [each for each in self.parts if each is not NONE]
        if len(candidates) == 1:
            return candidates[0]
        if isinstance(value, tuple) and not any(isinstance(each, TupleType) for each in candidates):
            value = list(value)
        for each in candidates:
            if each.holds(value):
                return each
        raise self.refusal(value)


class OptionalType(UnionType):
    def __init__(self, element: Type) -> None:
        super().__init__(element, NONE)

    def accept(self, value: Any, memo: Memo) -> Any:
        return None if value is None else self.parts[0].accept(value, memo)

    def __str__(self) -> str:
        return f"Optional[{self.parts[0]}]"


class FutureType(Type):
    def __init__(self, result: Type) -> None:
        super().__init__("Future", result)

    def holds(self, value: Any) -> bool:
        return isinstance(value, Future)


class AwaitType(Type):
    def __init__(self, result: Type) -> None:
        super().__init__("Await", result)

    def holds(self, value: Any) -> bool:
        return isinstance(value, Await)


class EnumType(Type):
    def __init__(self, name: str, values: dict[str, Any]) -> None:
        super().__init__(name)
        self.members = {key: EnumMember(self, key, value) for key, value in values.items()}
        self.by_value = {each.value: each for each in reversed(self.members.values())}

    def holds(self, value: Any) -> bool:
        return isinstance(value, EnumMember) and value._type is self

    def accept(self, value: Any, memo: Memo) -> Any:
        for each in self.members.values():
            if each.__eq__(value):
                return each
        raise self.refusal(value)


class InterfaceType(Type):
    def __init__(self, name: str, methods: Iterable[str], is_module: bool) -> None:
        super().__init__(name)
        self.methods, self.is_module = frozenset(methods), is_module

    def holds(self, value: Any) -> bool:
        if not isinstance(value, ScriptObject):
            return False
        return self.methods <= value._type.methods.keys() and value._type.is_module >= self.is_module


class ClassType(Type):
    """A class or a module. `tables` says in which of an instance's dicts each attribute stands."""

    def __init__(self, name: str, is_module: bool, unit: Any) -> None:
        super().__init__(name)
        self.is_module, self.unit = is_module, unit
        self.attributes: dict[str, Type] = {}
        self.tables: dict[str, str] = {}
        self.constants: dict[str, Any] = {}
        self.methods: dict[str, Function] = {}
        self.hooks: dict[str, list[Function]] = {}

    def holds(self, value: Any) -> bool:
        return isinstance(value, ScriptObject) and value._type is self

    def accept(self, value: Any, memo: Memo) -> Any:
        """An instance of the Python class that was scripted is copied."""
        if self.holds(value):
            return value
        fields = getattr(value, "__dict__", {}) if type(value).__name__ == self.short_name else None
        if self.is_module or fields is None or not self.attributes.keys() <= fields.keys():
            raise self.refusal(value)
        self.fill(made := ScriptObject(self), {name: fields[name] for name in self.attributes}, memo)
        return made

    def fill(self, instance: ScriptObject, values: Mapping[str, Any], memo: Memo) -> None:
        """Give an instance all its attributes."""
        if values.keys() != self.attributes.keys():
            odd = min(map(repr, values.keys() ^ self.attributes.keys()))
            raise Mismatch(f"{self} and its values disagree on the attribute {excerpt(odd)}")
        for name, table in self.tables.items():
            vars(instance)[table][name] = self.accept_attribute(name, values[name], memo)

    def accept_attribute(self, name: str, value: Any, memo: Memo) -> Any:
        try:
            return self.attributes[name].accept(value, memo)
        except Mismatch as error:
            raise Mismatch(f"for the attribute {name!r} of {self}, {error}") from None


ANY = AnyType("Any")
_LIST_OF_ANY, _DICT_OF_ANY = ListType(ANY), DictType(ANY, ANY)
NAMED: dict[str, Type] = {
    **{each.name: each for each in (*PLAIN, ANY, PlainType("number", NUMBERS), PlainType("Capsule", ()))},
    "None": NONE, "Layout": INT, "ScalarType": INT, "MemoryFormat": INT, "list": _LIST_OF_ANY,
    "tuple": PlainType("tuple", tuple),
}  # fmt: skip
GENERIC: dict[str, Callable[..., Type]] = {
    "List": ListType, "Dict": DictType, "Tuple": TupleType, "Union": UnionType, "Optional": OptionalType,
    "Future": FutureType, "Await": AwaitType,
}  # fmt: skip


def type_of(value: Any) -> Type:
    """For a value that nothing declares. As in PyTorch, an empty list is one of tensors."""
    if isinstance(value, (ScriptObject, EnumMember, NamedTuple)):
        return value._type
    if isinstance(value, tuple):
        return TupleType(*map(type_of, value))
    if isinstance(value, list):
        return ListType(_common_type(value, TENSOR))
    if isinstance(value, dict):
        return DictType(_common_type(value, STR), _common_type(value.values(), TENSOR))
    for each in PLAIN:
        if each.holds(value):
            return each
    raise TypeError(f"TorchScript has no type for a {type(value).__name__}")


def _common_type(values: Iterable[Any], default: Type) -> Type:
    telling = [each for each in values if not isinstance(each, (list, dict)) or each] or values
    kinds = list({str(kind): kind for kind in map(type_of, telling)}.values()) or [default]
    if len(kinds) == 2 and NONE in kinds:
        return OptionalType(kinds[kinds[0] is NONE])
    return kinds[0] if len(kinds) == 1 else UnionType(*kinds)
