"""Declares a class for each module of a tree, and makes the script module that has the same tensors."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ..._core import Tensor
from ...nn.modules.module import Module
from ..torchscript.modules import RecursiveScriptModule
from ..torchscript.types import TENSOR, NamedTupleType, Type
from ..torchscript.unit import Unit
from .copying import Copier, replaced_in_code
from .spelling import Term, as_name, is_name, quoted

_GLOBAL_NAMES = r"\bCONSTANTS\.c\d+|\b__torch__\b(?!\.torch\.classes\.)"


class PlaceholderModule(Module):
    """A function is saved as the `forward` of one of these."""

    def __init__(self, function: Any) -> None:
        super().__init__()
        vars(self)["forward"] = function


class Classes:
    """The first four tables are by the id of a module, and then by name."""

    def __init__(self) -> None:
        self.methods: dict[int, dict[str, list[str]]] = defaultdict(dict)
        self.tensors: dict[int, dict[str, Tensor]] = defaultdict(dict)  # Beside its parameters and buffers.
        self.settings: dict[int, dict[str, Term]] = defaultdict(dict)
        self._functions: dict[int, dict[str, Any]] = defaultdict(dict)  # The scripted ones that its code calls.
        self._adopted: dict[int, tuple[RecursiveScriptModule, Callable[[str], str]]] = {}
        self.constants: list[Tensor] = []
        self._constant_numbers: dict[int, int] = {}
        self._sources: dict[str, str] = defaultdict(str)
        self._names: dict[tuple[str, ...], str] = {}
        self._namesakes: Counter[str] = Counter()

    def constant(self, tensor: Tensor) -> Term:
        if (number := self._constant_numbers.setdefault(id(tensor), len(self.constants))) == len(self.constants):
            self.constants.append(tensor)
        return Term(f"CONSTANTS.c{number}", TENSOR)

    def adopt(self, root: Module, callee: Any, script: RecursiveScriptModule) -> list[str]:
        """Put a script, with its code, in the place of the module or the function that it is of. Give its path."""
        if id(callee) not in self._adopted:
            unit, qualifier = script._type.unit, f"__torch__.script_{len(self._adopted)}"

            def renamed(name: str) -> str:
                if name.startswith("CONSTANTS."):
                    return self.constant(unit.constant(name.removeprefix("CONSTANTS."))).text
                return qualifier + name.removeprefix("__torch__")

            for name, text in unit.sources.items():
                self._sources[renamed(name)] = replaced_in_code(_GLOBAL_NAMES, renamed, text)
            self._adopted[id(callee)] = script, renamed
            if not isinstance(callee, Module):
                self._functions[id(root)][f"_{as_name(callee.name)}_{len(self._adopted)}"] = callee
        named = *root.named_modules(), *self._functions[id(root)].items()
        return next(path for path, each in named if each is callee).split(".")

    def named_tuple(self, cls: type, kinds: Sequence[Type]) -> NamedTupleType | None:
        """None for a tuple whose fields have no names that TorchScript can use."""
        fields = getattr(cls, "_fields", ())
        if not fields or not all(map(is_name, fields)):
            return None
        declared = dict(zip(fields, kinds, strict=True))
        lines = [f"{name} : {kind}" for name, kind in declared.items()]
        return NamedTupleType(self._declare(cls.__name__, "NamedTuple", lines, {}), declared)

    def _declare(self, name: str, base: str, lines: list[str], methods: dict[str, list[str]]) -> str:
        """Its qualified name. Equal classes are declared once, and namesakes each get a file, as in PyTorch."""
        name = as_name(name)
        key = name, base, *lines, *(line for method, code in methods.items() for line in (method, *code))
        if key not in self._names:
            count = self._namesakes[name]
            qualifier = f"__torch__.___torch_mangle_{count}" if count else "__torch__"
            self._namesakes[name], self._names[key] = count + 1, f"{qualifier}.{name}"
            for method, (header, *rest) in methods.items():
                lines = [*lines, f"def {method}(self: {qualifier}.{name}{header}", *rest]
            self._sources[qualifier] += f"class {name}({base}):\n" + "".join(f"  {line}\n" for line in lines)
        return self._names[key]

    def _declare_module(self, module: Module, names: dict[int, str]) -> str:
        if id(module) in self._adopted:
            script, renamed = self._adopted[id(module)]
            return renamed(script._type.name)
        if id(module) not in names:
            tensors = {**module._parameters, **module._buffers, **self.tensors[id(module)]}
            declared = {name: "Optional[Tensor]" if each is None else "Tensor" for name, each in tensors.items()}
            declared["training"] = "bool"
            declared |= {name: self._declare_module(child, names) for name, child in self._children(module).items()}
            lines = [
                f"__{table}__ = [{''.join(f'{quoted(name)}, ' for name in getattr(module, f'_{table}'))}]"
                for table in ("parameters", "buffers")
            ]
            if not all(map(is_name, declared)):
                lines.append("__annotations__ = []")
            for name, kind in declared.items():
                lines.append(f"{name} : {kind}" if is_name(name) else f"__annotations__[{quoted(name)}] = {kind}")
            lines += [f"{name} : Final[{each.type}] = {each}" for name, each in self.settings[id(module)].items()]
            name = getattr(module, "original_name", None) or type(module).__name__
            names[id(module)] = self._declare(name, "Module", lines, self.methods[id(module)])
        return names[id(module)]

    def module(self, root: Module) -> RecursiveScriptModule:
        names: dict[int, str] = {}
        made: dict[int, RecursiveScriptModule] = {}
        self._declare_module(root, names)
        is_trusted = all(script._type.unit.is_trusted for script, _ in self._adopted.values())
        unit = Unit(self._sources, self.constants, is_trusted=is_trusted)
        for key, (script, renamed) in self._adopted.items():
            made[key] = Copier(script._type.unit, unit, renamed, lambda tensor: tensor).copy(script)

        def make(module: Module) -> RecursiveScriptModule:
            if id(module) not in made:
                values: dict[str, Any] = {**module._parameters, **module._buffers, **self.tensors[id(module)]}
                values |= {name: make(child) for name, child in self._children(module).items()}
                values["training"] = bool(module.training)
                made[id(module)] = RecursiveScriptModule(unit.find(names[id(module)]), values)
                made[id(module)]._non_persistent_buffers_set.update(module._non_persistent_buffers_set)
            return made[id(module)]

        return make(root)

    def _children(self, module: Module) -> dict[str, Any]:
        return {name: each for name, each in module._modules.items() if each is not None} | self._functions[id(module)]
