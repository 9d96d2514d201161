"""Turns definitions into the public surface: functions of the package, and methods and operators of `Tensor`.

A family's file is loaded when one of its names is first used. `_names/index.py` says which file has which name.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

from .. import _core
from .._core import Tensor
from .._dispatch.callbacks import hook
from .._dispatch.definitions import DEFINED, submodule_of
from .._dispatch.signatures import running_module
from .._formula.definition import Formula

if TYPE_CHECKING:
    from .._core import Method, Operator

Function = TypeVar("Function", bound=Callable[..., Any])
# An operator that is defined in one of these becomes part of the package, unless its folder serves a submodule.
FOLDERS = ("_ops", "_top_level")
UNREFLECTED = {"eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "pos"}
# The Python operators that modes and subclasses are offered under the name of a method.
OFFERED_AS = {
    **{f"__{name}__": name for name in ("abs", "add", "matmul", "mul", "neg", "pow", "sub")},
    **{f"__{name}__": name for name in ("ge", "gt", "le", "lt", "ne")},
    **{f"__i{name}__": f"{name}_" for name in ("add", "mul", "pow", "sub")},
    **{f"__r{name}__": f"bitwise_{name}" for name in ("and", "or", "xor")},
    "__radd__": "add", "__rmul__": "mul", "__pos__": "positive", "__ifloordiv__": "floor_divide_",
    "__truediv__": "div", "__itruediv__": "div_", "__rtruediv__": "__rdiv__", "__mod__": "remainder",
    "__imod__": "remainder_",
}  # fmt: skip
# By module, the methods that it adds by hand.
ATTACHED: dict[str, dict[str, Method]] = {}


def method(function: Function) -> Function:
    """Make a plain function a method of `Tensor`."""
    setattr(Tensor, function.__name__, function)
    return function


def overridable(function: Function) -> Function:
    """Make a plain function a method of `Tensor` whose calls modes and `__torch_function__` can take over."""
    made = _core.make_overridable(function)
    vars(made).update(
        __name__=function.__name__, __qualname__=f"Tensor.{function.__name__}", __module__="rushlight",
        __doc__=function.__doc__, __wrapped__=function, _proceed=function,
    )  # fmt: skip
    return method(made)  # type: ignore[return-value]


def attribute(getter: Function) -> Function:
    """Make a function a read-only property of `Tensor`."""
    setattr(Tensor, getter.__name__, property(getter))
    return getter


def _as_method(name: str, op: Operator[Any], is_symbol: bool = False, is_reflected: bool = False) -> Method:
    bound = _core.make_method(op, is_symbol, is_reflected)
    vars(bound).update(vars(op), __name__=name, __qualname__=f"Tensor.{name}", __module__="rushlight", _operator=op)
    vars(bound).update(_is_symbol=is_symbol, _is_reflected=is_reflected)
    return bound


def _as_alias(name: str, op: Operator[Any], module: str) -> Operator[Any]:
    alias = _core.make_alias(name)
    vars(alias).update(vars(op), __name__=name, __qualname__=name, __module__=module, _operator=op)
    return alias


@hook
def method_to_offer(symbol: Method) -> Any:
    return getattr(Tensor, OFFERED_AS[symbol.__name__]) if symbol.__name__ in OFFERED_AS else symbol


def attach(name: str, op: Operator[Any], is_symbol: bool = False, is_reflected: bool = False) -> None:
    """Make an operator a method of `Tensor` under a name that is not its own."""
    ATTACHED.setdefault(running_module(), {})[name] = _as_method(name, op, is_symbol, is_reflected)


def _methods_of(op: Operator[Any], names: list[str], is_inplace: bool) -> Iterator[Method]:
    options = op._definition.options
    if op._definition.function.__code__.co_varnames[:1] == ("input",) and options.get("method", True):
        yield from (_as_method(name, op) for name in names)
    if symbol := options.get("symbol"):
        if not is_inplace:
            yield _as_method(f"__{symbol}__", op, True)
        if symbol not in UNREFLECTED:
            yield _as_method(f"__{'i' if is_inplace else 'r'}{symbol}__", op, True, not is_inplace)


def exports(family: str) -> tuple[dict[str, Operator[Any]], dict[str, Method]]:
    """The public functions and methods of one file in the `FOLDERS`."""
    module = import_module(f"rushlight.{family}")
    # A finaliser or a signal handler may ask while the file is still being run. That answer must not be kept.
    return (_exports.__wrapped__ if getattr(module.__spec__, "_initializing", False) else _exports)(module.__name__)


@cache
def _exports(module: str) -> tuple[dict[str, Operator[Any]], dict[str, Method]]:
    for formula in Formula.defined:
        if formula.defining_module == module:
            _ = formula.operator
    functions, methods = {}, dict(ATTACHED.get(module, {}))
    for op in [op for op in DEFINED if op._definition.defining_module == module]:
        name, options = op.__name__, op._definition.options
        is_special = name.endswith("__")
        if (name.startswith("_") and not is_special) or not options.get("public", True):
            continue
        is_inplace = name.endswith("_") and not is_special
        names = [name, *(f"{alias}_" if is_inplace else alias for alias in options.get("aliases", ()))]
        methods.update({each.__name__: each for each in _methods_of(op, names, is_inplace)})
        # As in PyTorch, an in-place operator is also a function only if it is element-wise on one tensor, or says so.
        is_unary = options.get("is_elementwise") and not {"other", "src"} & {
            *op._definition.function.__code__.co_varnames
        }
        if options.get("function", is_unary or not is_inplace) and not is_special:
            vars(op).update(__module__="rushlight", __qualname__=name)
            functions[name] = op
            functions.update({alias: _as_alias(alias, op, "rushlight") for alias in names[1:]})
    return functions, methods


def families() -> list[str]:
    """Every file that defines operators of the package."""
    from pathlib import Path

    root = Path(__file__).parents[1]
    files = [file for folder in FOLDERS for file in sorted((root / folder).rglob("[!_]*.py"))]
    names = [".".join(file.relative_to(root).with_suffix("").parts) for file in files]
    return [name for name in names if not submodule_of(f"rushlight.{name}")]


class Pending:
    """Holds a method's place in `Tensor` until its first use."""

    __slots__ = ("family", "name")

    def __init__(self, family: str, name: str) -> None:
        self.family, self.name = family, name

    def __get__(self, instance: Tensor | None, owner: type | None = None) -> Any:
        if instance is not None and self.name.startswith("__"):
            # Python hides any error in the lookup of an operator, even Ctrl-C, so the file is loaded during the call.
            return lambda *arguments, **keywords: self.__get__(None)(instance, *arguments, **keywords)
        found: Any = exports(self.family)[1][self.name]
        if vars(Tensor).get(self.name) is self:
            setattr(Tensor, self.name, found)
        return found if instance is None else found.__get__(instance)


def declare_lazy_methods(index: dict[str, str]) -> None:
    for family, names in index.items():
        for name in names.split():
            setattr(Tensor, name, Pending(family, name))


def claim(namespace: dict[str, Any], aliases: str = "") -> None:
    """Have the operators in a public module say that they come from it, which is how pickle finds them again.

    `aliases` names those that are the package's own, but that PyTorch has here as functions of their own.
    """
    namespace.update({name: _as_alias(name, namespace[name], namespace["__name__"]) for name in aliases.split()})
    for name, op in namespace.items():
        if isinstance(op, _core.Operator) and vars(op)["__module__"] != "rushlight":
            vars(op).update(__module__=namespace["__name__"], __qualname__=name)
        elif isinstance(op, FunctionType | type) and op.__name__ == name and submodule_of(op.__module__):
            op.__module__ = namespace["__name__"]
