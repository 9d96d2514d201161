"""A `NamedTuple` for start-up. That of `typing` compiles each annotation, which would take a twentieth of it."""

from collections import namedtuple
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:

    class _Declaring(type):
        def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> type:
            if not bases:
                return super().__new__(cls, name, bases, members)
            fields = type(name, (), members).__annotations__
            defaults = [members.pop(field) for field in fields if field in members]
            return type(name, (namedtuple(name, fields, defaults=defaults),), {**members, "__slots__": ()})

    class NamedTuple(metaclass=_Declaring):
        pass
