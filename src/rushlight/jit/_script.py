"""Scripting. Nothing is compiled: the Python runs as it is, and is captured only when its TorchScript is wanted."""

from __future__ import annotations

from collections.abc import Callable
from functools import update_wrapper, wraps
from types import FunctionType, MethodType
from typing import Any

from .._graph.scripting.twins import twin_of
from .._graph.torchscript.modules import RecursiveScriptModule as RecursiveScriptModule
from .._graph.torchscript.modules import ScriptFunction as ScriptFunction
from .._graph.torchscript.modules import ScriptModule as ScriptModule
from ..nn.modules.module import Module
from ._state import is_tracing


class ScriptedModule(ScriptModule):
    """Stands before a module, and has the same `__dict__`, so the two have one mode and the same members."""

    __slots__ = ("_python",)
    __module__ = "rushlight.jit._script"

    def __init__(self, python: Module) -> None:
        object.__setattr__(self, "_python", python)
        object.__setattr__(self, "__dict__", vars(python))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_python":
            raise AttributeError(f"a script module has no attribute {name!r}")
        return getattr(self._python, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._python, name, value)

    @property
    def forward(self) -> Any:  # type: ignore[override]
        """The Python that a call runs."""
        return self._python.forward

    @property
    def original_name(self) -> str:
        """The name of the class that was scripted."""
        return type(self._python).__name__

    def extra_repr(self) -> str:
        return f"original_name={self.original_name}"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return script, (self._python,)

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self._python)

    def __getitem__(self, key: Any) -> Any:
        return self._python[key]

    def __iter__(self) -> Any:
        return iter(self._python)

    def __contains__(self, key: Any) -> bool:
        return key in self._python


class ScriptedFunction(ScriptFunction):
    """Stands before a function."""

    __module__ = "rushlight.jit._script"

    def __init__(self, python: Callable[..., Any]) -> None:
        update_wrapper(self, python)
        self._python, self.name, self.qualified_name = python, python.__name__, f"__torch__.{python.__name__}"

    @property
    def _function(self) -> Callable[..., Any]:
        return self._python

    def _as_script(self) -> RecursiveScriptModule:
        from .._graph.scripting.capture import capture_function

        return capture_function(self._python)

    def __deepcopy__(self, memo: Any) -> ScriptedFunction:
        return self

    def __reduce__(self) -> Any:
        # As a decorator `script` has taken the function's name, under which pickle would look for it.
        is_decorated = getattr(self._python, "__globals__", {}).get(self.name) is self
        return self.name if is_decorated else (script, (self._python,))


def script(obj: Any, optimize: Any = None, _frames_up: int = 0, _rcb: Any = None, example_inputs: Any = None) -> Any:
    """A module or a function that runs the same Python, and that `save` takes. Anything else is returned as it is.

    The module shares its parameters and buffers with `obj`, but has a mode of its own. Saving it, or asking for its
    `code`, captures each path through `forward` and the exported methods, or raises and names the line in the way.
    The other arguments are hints to PyTorch's compiler.
    """
    if isinstance(obj, Module) and not isinstance(obj, ScriptModule):
        return ScriptedModule(twin_of(obj))
    return ScriptedFunction(obj) if isinstance(obj, FunctionType | MethodType) else obj


def script_if_tracing(fn: Callable[..., Any]) -> Any:
    """The function, which is scripted where `trace` calls it."""
    scripted = script(fn)

    @wraps(fn)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return (scripted if is_tracing() else fn)(*arguments, **keywords)

    return call
