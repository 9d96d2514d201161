"""Compiles a function's syntax tree to closures over a frame, which is the list of its variables.

PyTorch prints code from a graph, so it has only a few forms: no operators, no `break`, and one `return`, at the end.
Those forms are all that is accepted, and no name in them is ever looked up on a Python object.
"""

from __future__ import annotations

import ast
import math
from collections import Counter
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

from ..._devices.device import device
from ...futures import Future
from . import operators
from .errors import InvalidScriptError, excerpt
from .objects import Await, ScriptObject, attribute, method, set_attribute
from .operators.control import implied_scope
from .operators.table import checked_key
from .parsing import dotted, unmarked
from .sizes import without_boxed_sizes
from .types import ClassType, EnumType, ListType, NamedTupleType, Type

if TYPE_CHECKING:
    from .functions import Parameter, Source
    from .metering import Meter
    from .unit import Unit

Frame: TypeAlias = list[Any]
Code: TypeAlias = Callable[[Frame], Any]
Step: TypeAlias = tuple[Code, int]  # A statement's code, and the slot that takes its value.
Store: TypeAlias = Callable[[Frame, Any], None]
NUMBERS = {"inf": math.inf, "nan": math.nan, "infj": complex(0, math.inf), "nanj": complex(0, math.nan)}
_UNKNOWN: Any = object()
# The last slot, for the values that no variable takes.
SPARE = -1


class Compiler:
    """Of one function. With a `meter`, the code pays for whatever it does."""

    def __init__(self, unit: Unit, source: Source, meter: Meter | None = None) -> None:
        self.unit, self.source, self.meter = unit, source, meter
        self.slots: dict[str, int] = {}
        self.mentions_left: Counter[str] = Counter()
        self.dead: list[int] = []  # The slots that no later code mentions, and that are yet to be cleared.
        self.declared: dict[str, Type] = {}
        self.functions: dict[str, Any] = {}  # The variables that stand for a function, or for a nested `def`.

    def function(self, node: ast.FunctionDef, parameters: Sequence[Parameter]) -> Code:
        body = without_boxed_sizes(node, self.source.lines, self.unit)
        self.mentions_left.update(each.id for part in body for each in ast.walk(part) if type(each) is ast.Name)
        for each, parameter in zip((*node.args.args, *node.args.kwonlyargs), parameters, strict=True):
            self.slots[each.arg], self.declared[each.arg] = len(self.slots), parameter.type
        if (count := len(self.slots)) != len(parameters):
            raise self.source.invalid(node, "two parameters have the same name")
        run = self.body(body)
        blanks, name = [None] * (len(self.slots) - count + 1), node.name

        def call(frame: Frame) -> Any:
            if len(frame) != count:
                raise RuntimeError(f"{name}() takes {count} arguments, but the script gave it {len(frame)}")
            frame += blanks
            return run(frame)

        return call

    def body(self, nodes: list[ast.stmt]) -> Code:
        """A block that gives the value of its last statement, if that is a `return`."""
        *leading, last = nodes
        if isinstance(last, ast.Return):
            return self.block([*leading, ast.copy_location(ast.Expr(last.value or ast.Constant(None)), last)])
        return self.block([*nodes, ast.copy_location(ast.Pass(), last)])

    def block(self, nodes: list[ast.stmt]) -> Code:
        """A variable of the block is cleared after its last use, so that its tensor is freed."""
        first_own, where, meter = len(self.slots), self.source.where, self.meter
        steps: list[tuple[Code, int, tuple[int, ...], ast.stmt]] = []
        outer, self.dead = self.dead, []
        for node in nodes:
            try:
                code, target = self.step(node)
            except InvalidScriptError as error:
                raise error if error.is_located else self.source.invalid(node, error) from None
            if meter:
                steps.append((lambda frame: meter.spend(), SPARE, (), node))
            steps.append((code, target, tuple(slot for slot in self.dead if slot >= first_own), node))
            outer += (slot for slot in self.dead if slot < first_own)
            self.dead = []
        self.dead = outer

        def run(frame: Frame) -> Any:
            try:
                for code, target, dead, node in steps:  # noqa: B007
                    frame[target] = code(frame)
                    for slot in dead:
                        frame[slot] = None
            except Exception as error:
                if not isinstance(node, ast.If | ast.For | ast.While | ast.With):
                    error.add_note(f"  in {where(node)}")
                raise
            return frame[SPARE]

        return run

    def step(self, node: ast.stmt) -> Step:
        match node:
            case ast.Assign([ast.Name(name)], value) if function := self.named_function(value):
                self.functions[name] = function
                return _nothing, SPARE
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if kind := self.declared_type(value):
                    self.declared[name] = kind
                return self.expression(value), self.slot(name, is_store=True)
        return self.statement(node), SPARE

    def statement(self, node: ast.stmt) -> Code:
        match node:
            case ast.Assign([target], value):
                return self.assignment(target, value)
            case ast.Expr(value):
                return self.expression(value)
            case ast.Pass():
                return _nothing
            case ast.If(test, body, orelse):
                holds, then, otherwise = self.expression(test), self.block(body), self.block(orelse or [ast.Pass()])
                return lambda frame: then(frame) if holds(frame) else otherwise(frame)
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [count], []), body, []):
                return _counting(self.expression(count), self.slot(name, is_store=True), self.block(body))
            case ast.While(test, body, []):
                return _repeating(self.expression(test), self.block(body))
            case ast.With([ast.withitem(manager, target)], body):
                return _managing(self.expression(manager), self.store(target) if target else None, self.block(body))
            case ast.FunctionDef(name, ast.arguments([], [], None, [], [], None, []), body, []):
                self.functions[name] = body
                return _nothing
        raise InvalidScriptError("saved TorchScript has no such statement")

    def slot(self, name: str, is_store: bool = False) -> int:
        if name not in self.slots and not is_store:
            raise InvalidScriptError(f"{excerpt(name)} is not defined")
        slot = self.slots.setdefault(name, len(self.slots))
        self.mentions_left[name] -= 1
        if not self.mentions_left[name]:
            self.dead.append(slot)
        return slot

    def assignment(self, target: ast.expr, value: ast.expr) -> Code:
        compute, store = self.expression(value), self.store(target)
        return lambda frame: store(frame, compute(frame))

    def store(self, target: ast.expr) -> Store:
        match target:
            case ast.Name(name):
                slot = self.slot(name, is_store=True)
                return lambda frame, value: frame.__setitem__(slot, value)
            case ast.Attribute(owner, name):
                find, name = self.expression(owner), unmarked(name)
                return lambda frame, value: set_attribute(find(frame), name, value)
            case ast.Tuple(targets) if all(isinstance(each, ast.Name) for each in targets):
                return _unpacking([self.slot(dotted(each), is_store=True) for each in targets])
        raise InvalidScriptError("saved TorchScript assigns only to variables and attributes")

    def declared_type(self, node: ast.expr) -> Type | None:
        """Where the code spells it out. Only an empty list does not show its own."""
        match node:
            case ast.Name(name):
                return self.declared.get(name)
            case ast.Call(ast.Name("annotate" | "unchecked_cast"), [annotation, _]):
                return self.unit.type(annotation)
        return None

    def literal(self, node: ast.expr) -> Any:
        """The value of an expression that is always the same object, and otherwise `_UNKNOWN`."""
        match node:
            case ast.Constant(None | bool() | int() | float() | complex() | str() as value):
                return value
            case ast.Name(name):
                return _UNKNOWN if name in self.slots else NUMBERS.get(name, _UNKNOWN)
            case ast.UnaryOp(ast.USub(), operand) if isinstance(value := self.literal(operand), int | float | complex):
                return -value
            case ast.BinOp(real, ast.Add() | ast.Sub() as sign, imaginary):
                match self.literal(real), self.literal(imaginary):
                    case float(first), complex() as second:
                        return complex(first, second.imag if isinstance(sign, ast.Add) else -second.imag)
            case ast.Attribute(ast.Name("CONSTANTS"), name):
                return self.unit.constant(name)
            case ast.Attribute(owner, name) if self.unit.defines(qualified := dotted(owner)):
                if isinstance(kind := self.unit.find(qualified), EnumType):
                    return kind.members.get(unmarked(name), _UNKNOWN)
            case ast.Call(ast.Attribute(ast.Name("torch"), "device"), [ast.Constant(str(name))], []):
                return device(name)
        return _UNKNOWN

    def constant(self, node: ast.expr) -> Any:
        """The value of a default or of a `Final`, which must call nothing."""
        for each in ast.walk(node):
            if isinstance(each, ast.Call) and self.literal(each) is _UNKNOWN:
                name = dotted(each.func)
                if name != "annotate" and not (self.unit.defines(name) and isinstance(self.unit.find(name), Type)):
                    raise self.source.invalid(node, "a constant cannot be computed")
        return self.expression(node)([])

    def expression(self, node: ast.expr) -> Code:
        if type(node) is ast.Name and node.id in self.slots:
            return itemgetter(self.slot(node.id))
        if (value := self.literal(node)) is not _UNKNOWN:
            return lambda frame: value
        match node:
            case ast.Call():
                return self.call(node)
            case ast.Attribute(owner, name):
                find, name = self.expression(owner), unmarked(name)
                return lambda frame: attribute(find(frame), name)
            case ast.List(elements):
                return self.sequence(elements)
            case ast.Tuple(elements):
                gather = self.sequence(elements)
                return lambda frame: tuple(gather(frame))
            case ast.Dict(keys, values) if all(keys):
                pairs = [(self.expression(key), self.expression(each)) for key, each in zip(keys, values, strict=True)]  # type: ignore[arg-type]
                return lambda frame: {checked_key(key(frame)): each(frame) for key, each in pairs}
            case ast.Subscript(container, ast.Slice(ast.expr() as start, ast.expr() as end, None)):
                return self.operator("aten::slice", [container, start, end])
            case ast.Subscript(container, key):
                return self.operator("aten::__getitem__", [container, key])
            case ast.Name(name):
                raise InvalidScriptError(f"{excerpt(name)} is not defined")
        raise InvalidScriptError("saved TorchScript has no such expression")

    def sequence(self, nodes: Sequence[ast.expr]) -> Code:
        """Gives a new list each time. Its literals are put there once."""
        template = list(map(self.literal, nodes))
        computed = [(at, self.expression(nodes[at])) for at, each in enumerate(template) if each is _UNKNOWN]

        def gather(frame: Frame) -> list[Any]:
            values = template.copy()
            for at, compute in computed:
                values[at] = compute(frame)
            return values

        return gather

    def named_function(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return self.functions.get(node.id)
        if self.unit.defines(name := dotted(node)) and not isinstance(found := self.unit.find(name), Type):
            return found
        return None

    def call(self, node: ast.Call) -> Code:
        callee, arguments = node.func, node.args
        match dotted(callee).split("."):
            case ["torch", name] | ["torch", "autograd", "grad" | "backward" as name] if "torch" not in self.slots:
                return self.operator(f"aten::{name}", arguments, node.keywords)
            case ["ops", space, name] if "ops" not in self.slots:
                return self.operator(f"{space}::{name}", arguments, node.keywords)
            case [name] if name in operators.FUNCTIONS and name not in self.functions:
                return self.operator(operators.FUNCTIONS[name], arguments, node.keywords)
        if node.keywords:
            raise InvalidScriptError("saved TorchScript names the arguments only of operators")
        if function := self.named_function(callee):
            if isinstance(function, list):
                raise InvalidScriptError("a nested function can only be forked")
            gather, run = self.sequence(arguments), function.call
            return lambda frame: run(gather(frame))
        match callee, arguments:
            case ast.Name(name), _:
                return self.special_form(name, arguments)
            case ast.Attribute(owner, "tolist"), []:
                return self.operator("prim::tolist", [owner])
            case ast.Attribute(owner, "__new__"), [_]:
                if isinstance(kind := self.unit.type(owner), ClassType) and not kind.is_module:
                    return lambda frame: ScriptObject(kind)
            case ast.Attribute(), _ if dotted(callee).startswith("__torch__."):
                if isinstance(named := self.unit.type(callee), NamedTupleType):
                    gather = self.sequence(arguments)
                    return lambda frame: named.make(*gather(frame))
            case ast.Attribute(owner, name), _:
                return _calling_method(unmarked(name), self.sequence([owner, *arguments]))
        raise InvalidScriptError("saved TorchScript has no such call")

    def special_form(self, name: str, arguments: list[ast.expr]) -> Code:
        match name, arguments:
            case "getattr", [owner, ast.Constant(str(field))]:
                find = self.expression(owner)
                return lambda frame: attribute(find(frame), field)
            case "setattr", [owner, ast.Constant(str(field)), value]:
                return self.assignment(ast.Attribute(owner, field), value)
            case "annotate", [annotation, value]:
                conversion = operators.CONVERSIONS.get(self.unit.type(annotation).name)
                return self.operator(conversion, [value]) if conversion else self.expression(value)
            case "unchecked_cast", [annotation, value]:
                self.unit.type(annotation)
                return self.expression(value)
            case "uninitialized", [annotation]:
                self.unit.type(annotation)
                return _nothing
            case "isinstance", [value, annotations]:
                kinds = list(map(self.unit.type, getattr(annotations, "elts", [annotations])))
                return self.applying(operators.Site(lambda found: any(each.holds(found) for each in kinds)), [value])
            case "fork" | "awaitable", [function, *rest]:
                # It runs here, so it is compiled here: its variables must live until now.
                is_nested = isinstance(self.named_function(function), list)
                run = (
                    self.body(self.functions.pop(dotted(function)))
                    if is_nested
                    else self.call(ast.Call(function, rest, []))
                )
                return _forking(run) if name == "fork" else _deferring(run)
        raise InvalidScriptError(f"{excerpt(name)}() is not among the functions that a script may call")

    def operator(self, name: str, arguments: list[ast.expr], keywords: Sequence[ast.keyword] = ()) -> Code:
        site = operators.call_site(name, self.unit)
        kind = self.declared_type(arguments[0]) if name in ("aten::tensor", "aten::as_tensor") and arguments else None
        if isinstance(kind, ListType):
            site = site.wrapped(operators.of_list_type, kind)
        return self.applying(site, arguments, keywords, name)

    def applying(
        self, site: operators.Site, arguments: list[ast.expr], keywords: Sequence[ast.keyword] = (), name: str = ""
    ) -> Code:
        if self.meter:
            site = site.wrapped(self.meter.operator, name)
        if not keywords and len(arguments) == 1:
            only = self.expression(arguments[0])
            return lambda frame: site.call(only(frame))
        if not keywords and len(arguments) == 2:
            first, second = map(self.expression, arguments)
            return lambda frame: site.call(first(frame), second(frame))
        gather = self.sequence(arguments)
        if not keywords:
            return lambda frame: site.call(*gather(frame))
        if not all(each.arg for each in keywords):
            raise InvalidScriptError("saved TorchScript never unpacks arguments")
        names, named = [unmarked(each.arg or "") for each in keywords], self.sequence([each.value for each in keywords])
        return lambda frame: site.call(*gather(frame), **dict(zip(names, named(frame), strict=True)))


def _nothing(frame: Frame) -> None:
    pass


def _unpacking(slots: list[int]) -> Store:
    def store_all(frame: Frame, values: Any) -> None:
        if not isinstance(values, (list, tuple)) or len(values) != len(slots):
            found = len(values) if isinstance(values, (list, tuple)) else f"a {type(values).__name__}"
            raise RuntimeError(f"expected {len(slots)} values to unpack, but found {found}")
        for slot, value in zip(slots, values, strict=False):
            frame[slot] = value

    return store_all


def _counting(count: Code, slot: int, body: Code) -> Code:
    def run(frame: Frame) -> None:
        for index in range(count(frame)):
            frame[slot] = index
            body(frame)

    return run


def _repeating(holds: Code, body: Code) -> Code:
    def run(frame: Frame) -> None:
        while holds(frame):
            body(frame)

    return run


def _managing(find: Code, store: Store | None, body: Code) -> Code:
    def run(frame: Frame) -> None:
        manager = find(frame)
        leave, entered = method(manager, "__exit__"), method(manager, "__enter__").call([manager])
        try:
            if store:
                store(frame, entered)
            with implied_scope(manager):
                body(frame)
        finally:
            leave.call([manager, None, None, None])

    return run


def _calling_method(name: str, gather: Code) -> Code:
    def run(frame: Frame) -> Any:
        arguments = gather(frame)
        return method(arguments[0], name).call(arguments)

    return run


def _forking(run: Code) -> Code:
    """The work is done at once, since its kernels use all the threads anyway."""

    def fork(frame: Frame) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(run(frame))
        return future

    return fork


def _deferring(run: Code) -> Code:
    def defer(frame: Frame) -> Await:
        captured = frame.copy()
        return Await(lambda: run(captured))

    return defer
