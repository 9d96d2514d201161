"""A compilation unit: the classes and functions that some files of TorchScript define."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .errors import InvalidScriptError, excerpt
from .functions import Function, Source
from .metering import Meter
from .parsing import dotted, parse, unmarked
from .types import GENERIC, NAMED, ClassType, EnumType, InterfaceType, NamedTupleType, Type

# The newest version of the format. Older ones give some operators another meaning.
VERSION = 10
HOOKS = "__forward_pre_hooks__", "__forward_hooks__"
NATIVE_CLASSES = "__torch__.torch.classes."


class Unit:
    """`sources` holds each file's text by its qualifier, such as `__torch__.models`, and `constants` the values of
    `CONSTANTS.c0` and so on. Only code that `is_trusted` may call whatever operators the program has defined.
    """

    def __init__(
        self, sources: Mapping[str, str], constants: Sequence[Any] = (), version: int = VERSION, is_trusted: bool = True
    ) -> None:
        self.sources, self.constants, self.version, self.is_trusted = dict(sources), constants, version, is_trusted
        self.assignments = 0  # To the attributes of its modules. Each makes their plans stale.
        self.meter: Meter | None = None  # Set while a file's code runs as part of loading it.
        self._definitions: dict[str, tuple[ast.ClassDef | ast.FunctionDef, Source]] = {}
        self._made: dict[str, Type | Function] = {}
        self._generic: dict[tuple[Any, ...], Type] = {}
        self._incomplete: list[tuple[ClassType, ast.ClassDef, Source]] = []
        self._is_completing = False
        for qualifier, text in self.sources.items():
            source = Source(f"code/{qualifier.replace('.', '/')}.py", text.split("\n"))
            for node in parse(text, source.file):
                match node:
                    case ast.ClassDef(name, decorator_list=[]) | ast.FunctionDef(name):
                        self._definitions[f"{qualifier}.{unmarked(name)}"] = node, source
                    case ast.Import() | ast.Assign([ast.Name("op_version_set")], ast.Constant()):
                        pass  # Older files begin with these. Every name in them is spelled in full all the same.
                    case _:
                        raise source.invalid(node, "a file may hold only classes and functions")

    def __deepcopy__(self, memo: Any) -> Unit:
        return self

    def defines(self, name: str) -> bool:
        return name in self._definitions

    def find(self, name: str) -> Any:
        """The type or the `Function` of a qualified name."""
        if name not in self._made:
            if name.startswith(NATIVE_CLASSES) and not name.endswith("._RecordFunction"):
                raise InvalidScriptError(
                    f"it needs torch.classes.{excerpt(name.removeprefix(NATIVE_CLASSES))}, which is compiled for "
                    "PyTorch, and is not supported"
                )
            if name not in self._definitions:
                raise InvalidScriptError(f"the code does not define {excerpt(name)}")
            node, source = self._definitions[name]
            self._made[name] = (
                Function(node, source, self) if isinstance(node, ast.FunctionDef) else self._declare(name, node, source)
            )
            self._complete_classes()
        return self._made[name]

    def constant(self, name: str) -> Any:
        """The value of `CONSTANTS.name`."""
        if not re.fullmatch(r"c[0-9]{1,9}", name) or int(name[1:]) >= len(self.constants):
            raise InvalidScriptError(f"there is no constant {excerpt(name)}")
        return self.constants[int(name[1:])]

    def functions(self) -> Iterator[Function]:
        for made in map(self.find, self._definitions):
            if isinstance(made, ClassType):
                yield from made.methods.values()
            elif isinstance(made, Function):
                yield made

    def type(self, node: ast.expr) -> Type:
        """The type that an annotation names. Equal annotations give the same object."""
        match node:
            case ast.Subscript(ast.Name(name), inner) if name in GENERIC:
                parts = tuple(map(self.type, inner.elts if isinstance(inner, ast.Tuple) else [inner]))
                if (key := (name, *parts)) not in self._generic:
                    try:
                        self._generic[key] = GENERIC[name](*parts)
                    except TypeError:
                        raise InvalidScriptError(f"{name} cannot have {len(parts)} parameters") from None
                return self._generic[key]
            case ast.Constant(None):
                return NAMED["None"]
        name = dotted(node)
        if not isinstance(found := NAMED.get(name) or (name and self.find(name)), Type):
            raise InvalidScriptError(f"{excerpt(ast.unparse(node))} is not a type")
        return found

    def _declare(self, name: str, node: ast.ClassDef, source: Source) -> Type:
        match [dotted(each) for each in node.bases]:
            case [] | ["Module"]:
                self._incomplete.append((kind := ClassType(name, bool(node.bases), self), node, source))
                return kind
            case ["NamedTuple"]:
                fields = (each for each in node.body if isinstance(each, ast.AnnAssign))
                return NamedTupleType(name, {unmarked(dotted(at.target)): self.type(at.annotation) for at in fields})
            case ["Enum"]:
                members = (each for each in node.body if isinstance(each, ast.Assign))
                values = {unmarked(dotted(each.targets[0])): source.constant(each.value, self) for each in members}
                if not all(isinstance(each, int | float | str) for each in values.values()):
                    raise source.invalid(node, "the values of an enum must be numbers or strings")
                return EnumType(name, values)
            case ["Interface" | "ModuleInterface" as base]:
                methods = (each.name for each in node.body if isinstance(each, ast.FunctionDef))
                return InterfaceType(name, methods, base == "ModuleInterface")
        raise source.invalid(node, "a class cannot have these bases")

    def _complete_classes(self) -> None:
        """From a work list, since classes may name each other."""
        if not self._is_completing:
            self._is_completing = True
            while self._incomplete:
                self._complete(*self._incomplete.pop())
            self._is_completing = False

    def _complete(self, kind: ClassType, node: ast.ClassDef, source: Source) -> None:
        listed: dict[str, list[str]] = {}
        for member in node.body:
            match member:
                case ast.FunctionDef(name):
                    kind.methods[unmarked(name)] = Function(member, source, self, kind)
                case ast.AnnAssign(ast.Name(name), annotation, None):
                    kind.attributes[unmarked(name)] = self.type(annotation)
                case ast.Assign([ast.Subscript(ast.Name("__annotations__"), ast.Constant(str(name)))], annotation):
                    kind.attributes[name] = self.type(annotation)
                case ast.AnnAssign(ast.Name(name), ast.Subscript(ast.Name("Final")), ast.expr() as value):
                    kind.constants[unmarked(name)] = source.constant(value, self)
                case ast.Assign([ast.Name(name)], ast.List(names)):
                    listed[name] = [str(each.value) for each in names if isinstance(each, ast.Constant)]
                case ast.Pass():
                    pass
                case _:
                    raise source.invalid(member, "a class may hold only attributes, constants and methods")
        tables = {name: f"_{table}" for table in ("buffers", "parameters") for name in listed.get(f"__{table}__", ())}
        for name, declared in kind.attributes.items():
            is_child = isinstance(declared, ClassType | InterfaceType) and declared.is_module
            table = "_modules" if is_child else tables.get(name, "_attributes")
            kind.tables[name] = table if kind.is_module else "_attributes"
        for when in HOOKS:
            if not kind.methods.keys() >= set(listed.get(when, ())):
                raise source.invalid(node, "the class lists a hook that it does not define")
            kind.hooks[when] = [kind.methods[name] for name in listed.get(when, ())]
