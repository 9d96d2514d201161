"""A function of a script: its signature, its source, and the way in from Python."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._dispatch.schema_types import Mismatch
from .compiler import Compiler
from .errors import InvalidScriptError, excerpt
from .objects import exported
from .parsing import unmarked
from .types import TENSOR, ClassType, Memo, Type

if TYPE_CHECKING:
    from .unit import Unit

# What Python's own operations raise, where TorchScript's raise a RuntimeError.
FAILURES = ArithmeticError, AttributeError, LookupError, TypeError, ValueError
_REQUIRED: Any = inspect.Parameter.empty


class Source(NamedTuple):
    """A file of code."""

    file: str
    lines: list[str]

    def where(self, node: Any) -> str:
        line = self.lines[node.lineno - 1].strip() if node.lineno <= len(self.lines) else ""
        return f"{self.file}, line {node.lineno}: {excerpt(line)}"

    def invalid(self, node: ast.AST, fault: object) -> InvalidScriptError:
        error = InvalidScriptError(f"{fault}\n  in {self.where(node)}")
        error.is_located = True
        return error

    def constant(self, node: ast.expr, unit: Unit) -> Any:
        return Compiler(unit, self).constant(node)


class Parameter(NamedTuple):
    name: str
    type: Type
    default: Any


class Function:
    def __init__(self, node: ast.FunctionDef, source: Source, unit: Unit, owner: ClassType | None = None) -> None:
        self.node, self.source, self.unit, self.owner, self.name = node, source, unit, owner, unmarked(node.name)
        if node.decorator_list or node.args.vararg or node.args.kwarg or node.args.posonlyargs:
            raise source.invalid(node, "a function may have neither decorators nor variable parameters")

    def __deepcopy__(self, memo: Any) -> Function:
        return self

    @cached_property
    def parameters(self) -> list[Parameter]:
        given, unit = self.node.args, self.unit
        defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults, *given.kw_defaults]
        found: list[Parameter] = []
        for each, default in zip((*given.args, *given.kwonlyargs), defaults, strict=True):
            kind = unit.type(each.annotation) if each.annotation else (not found and self.owner) or TENSOR
            value = self.source.constant(default, unit) if default else _REQUIRED
            found.append(Parameter(unmarked(each.arg), kind, value))
        return found

    @cached_property
    def run(self) -> Callable[[list[Any]], Any]:
        """Takes the value of every parameter, in a list that becomes the call's frame."""
        return Compiler(self.unit, self.source).function(self.node, self.parameters)

    def call(self, arguments: list[Any]) -> Any:
        """From a script, which names every argument."""
        if meter := self.unit.meter:
            return meter.call(self, arguments)
        return self.run(arguments)

    def call_from_python(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        values = self._bind(arguments, keywords)
        try:
            return exported(self.call(values))
        except FAILURES as error:
            if isinstance(error, RuntimeError):
                raise
            failure = RuntimeError(f"{type(error).__name__}: {error}")
            failure.__notes__ = vars(error).pop("__notes__", [])
            raise failure from error

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        parameters, memo = self.parameters, Memo()
        if len(arguments) > len(parameters):
            raise Mismatch(f"{self.name}() expected at most {len(parameters)} arguments, but got {len(arguments)}")
        keywords, values = dict(keywords), []
        for at, (name, kind, default) in enumerate(parameters):
            value = arguments[at] if at < len(arguments) else keywords.pop(name, default)
            if value is _REQUIRED:
                raise Mismatch(f"{self.name}() is missing a value for the argument {name!r}")
            try:
                values.append(None if value is default is None else kind.accept(value, memo))
            except Mismatch as error:
                raise Mismatch(f"{self.name}(): for the argument {name!r}, {error}") from None
        if keywords:
            raise Mismatch(f"{self.name}() got an unknown or repeated argument {next(iter(keywords))!r}")
        return values

    @property
    def signature(self) -> inspect.Signature:
        """Without `self`."""
        either = inspect.Parameter.POSITIONAL_OR_KEYWORD
        listed = self.parameters[bool(self.owner) :]
        return inspect.Signature([inspect.Parameter(each.name, either, default=each.default) for each in listed])

    @property
    def code(self) -> str:
        """As in the file, but at the margin, and without the type of `self`."""
        node = self.node
        lines, body = self.source.lines[node.lineno - 1 : node.end_lineno], node.body[0].lineno - node.lineno
        text = "".join(f"{line if 0 < at < body else line[node.col_offset :]}\n" for at, line in enumerate(lines))
        return re.sub(r"\A(def \w+\(\w+): [\w.]+", r"\1", text) if self.owner else text
