"""Script modules and functions, as Python sees them."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

from ...nn.modules.module import Module
from .objects import ScriptObject

if TYPE_CHECKING:
    from ...serialization._files import FileLike
    from .functions import Function
    from .types import ClassType

ExtraFiles: TypeAlias = Mapping[str, str | bytes] | None


class Saveable:
    def _as_script(self) -> RecursiveScriptModule:
        """The module of TorchScript that is saved."""
        raise NotImplementedError(f"{type(self).__name__} has no TorchScript to save")

    def save(self, f: FileLike, _extra_files: ExtraFiles = None) -> None:
        """Write a TorchScript archive to a path or a binary stream, as `jit.save` does."""
        from .writing import write

        write(self._as_script(), f, _extra_files or {})

    def save_to_buffer(self, _extra_files: ExtraFiles = None) -> bytes:
        """The bytes that `save` would write."""
        self.save(buffer := io.BytesIO(), _extra_files)
        return buffer.getvalue()


class ScriptModule(Saveable, Module):
    """A module that can be saved as TorchScript."""

    __module__ = "rushlight.jit"

    def _as_script(self) -> RecursiveScriptModule:
        from ..scripting.capture import capture_module

        return capture_module(self)

    @property
    def code(self) -> str:
        """The TorchScript source of `forward`."""
        return self._as_script().forward.code

    @property
    def code_with_constants(self) -> tuple[str, Any]:
        """`code`, and an object whose `const_mapping` has the values that it calls `CONSTANTS.c0` and so on."""
        script = self._as_script()
        code, unit = script.code, script._type.unit
        used = {name: unit.constant(name) for name in re.findall(r"\bCONSTANTS\.(c\d+)", code)}
        return code, SimpleNamespace(const_mapping=used, **used)


class _Hook:
    def __init__(self, function: Function) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.function.call_from_python(arguments, {})


class _Forward:
    """Finds the script's `forward` in place of `Module`'s. Unlike a property, an instance's own may replace it."""

    def __get__(self, module: ScriptObject | None, owner: type) -> Any:
        return Module.forward if module is None else module.__getattr__("forward")


class RecursiveScriptModule(ScriptObject, ScriptModule):
    """A module whose methods are TorchScript, as are those of all its children."""

    __module__ = "rushlight.jit"

    forward: Any = _Forward()

    def __init__(self, kind: ClassType, attributes: Mapping[str, Any] | None = None) -> None:
        """Without `attributes` it is blank, for `__setstate__` to fill."""
        Module.__init__(self)
        ScriptObject.__init__(self, kind)
        own = vars(self)
        if "training" in kind.attributes:
            del own["training"]
        else:
            own["training"] = False  # It is frozen.
        for hook in kind.hooks["__forward_pre_hooks__"]:
            self.register_forward_pre_hook(_Hook(hook))
        for hook in kind.hooks["__forward_hooks__"]:
            self.register_forward_hook(_Hook(hook))
        if attributes is not None:
            kind.fill(self, attributes, {})

    def _as_script(self) -> RecursiveScriptModule:
        return self

    @property
    def original_name(self) -> str:
        """The name of the class that was scripted or traced."""
        return self._type.short_name

    def extra_repr(self) -> str:
        return f"original_name={self.original_name}"

    def __getattr__(self, name: str) -> Any:
        if name == "forward" and name not in self._type.methods:
            raise AttributeError(
                f"this {self.original_name} has no forward(): a script has only the methods that were captured, and a "
                "trace has the code of its submodules in its own. Trace the submodule itself"
            )
        return super().__getattr__(name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *filter(str.isidentifier, (*self._type.attributes, *self._type.methods))})

    def __copy__(self) -> RecursiveScriptModule:
        copy = object.__new__(type(self))
        vars(copy).update({name: at.copy() if isinstance(at, dict) else at for name, at in vars(self).items()})
        return copy


class ScriptFunction(Saveable):
    """A function of TorchScript. It is saved as a module whose `forward` it is."""

    __module__ = "rushlight.jit"

    def __init__(self, module: RecursiveScriptModule, name: str) -> None:
        self._module, self.name, self.__name__, self.qualified_name = module, name, name, f"__torch__.{name}"

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    @property
    def _function(self) -> Any:
        return self._module.forward

    def _as_script(self) -> RecursiveScriptModule:
        return self._module

    @property
    def code(self) -> str:
        """Its TorchScript source."""
        return re.sub(r"\Adef forward\(\w+(,\s*)?", lambda start: f"def {self.name}(", self._as_script().code)
