"""Follows a module's imports and assignments to the full PyTorch name of everything that it uses."""

from __future__ import annotations

import ast
import builtins
from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

# What a variable stands for is a full name, such as "torch.nn" or "numpy", or else this.
UNKNOWN = ""
Scope = ChainMap[str, str]
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
CAUGHT = {"ImportError", "ModuleNotFoundError", "AttributeError", "Exception", "BaseException"}


class Way(Enum):
    NAMED = auto()
    PASSED = auto()
    CALLED = auto()  # Or subclassed.
    AS_METHOD = auto()  # Called on an object of unknown type.


class Use(NamedTuple):
    name: str
    way: Way
    line: int
    is_guarded: bool  # The program catches its absence, or asks `hasattr` first.
    keywords: tuple[str, ...] = ()
    starred: tuple[str, ...] = ()  # For a bare name, the modules whose `import *` may have brought it.


def _is_torch(name: str) -> bool:
    return name.partition(".")[0] == "torch"


def _is_within(name: str, owners: Iterable[str]) -> bool:
    return any(f"{name}.".startswith(f"{owner}.") for owner in owners)


def _as_torch(module: str) -> str:
    return f"torch{module.removeprefix('rushlight')}" if _is_within(module, ["rushlight"]) else module


def _names_absence(errors: ast.expr) -> bool:
    return any(isinstance(each, ast.Name) and each.id in CAUGHT for each in ast.walk(errors))


def _catches_absence(handler: ast.ExceptHandler) -> bool:
    return (handler.type is None or _names_absence(handler.type)) and not isinstance(handler.body[-1], ast.Raise)


class Reader(ast.NodeVisitor):
    """Reads statements in order, and the body of a function after the scope around it, as a call would find that."""

    def __init__(self) -> None:
        self.uses: list[Use] = []
        self.scope: Scope = ChainMap()
        self.closure = self.scope  # What a function defined here sees, which leaves out the names of a class.
        self.functions: list[tuple[Function, Scope, tuple[str, ...]]] = []
        self.guards: tuple[str, ...] = ()
        self.starred: tuple[str, ...] = ()
        self.defined: set[str] = set()  # Names of its own, and those that the program adds to PyTorch.
        self.evaluates_annotations = True
        self.is_in_function = False  # There the annotations of variables are never evaluated.

    def read(self, tree: ast.Module) -> None:
        self.visit(tree)
        self.is_in_function = True
        for function, closure, guards in self.functions:  # The list grows meanwhile.
            self.guards = guards
            parameters = [each.arg for each in ast.iter_child_nodes(function.args) if isinstance(each, ast.arg)]
            self.scope = self.closure = closure.new_child(dict.fromkeys(parameters, UNKNOWN))
            self.visit_all(*(function.body if isinstance(function.body, list) else [function.body]))

    def visit_all(self, *nodes: ast.AST | None) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def note(self, name: str, way: Way, line: int, keywords: tuple[str, ...] = ()) -> None:
        if _is_torch(name) or way is Way.AS_METHOD:
            self.uses.append(Use(name, way, line, _is_within(name, self.guards), keywords))

    def bind(self, variable: str, meaning: str = UNKNOWN) -> None:
        self.scope[variable] = meaning
        self.defined.add(variable)

    def meaning(self, node: ast.AST | None) -> str:
        match node:
            case ast.Name(variable):
                return self.scope.get(variable, UNKNOWN)
            case ast.Attribute(owner, name) | ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name))]):
                return (prefix := self.meaning(owner)) and f"{prefix}.{name}"
        return UNKNOWN

    def use(self, node: ast.expr, way: Way, keywords: tuple[str, ...] = ()) -> None:
        line = node.end_lineno or node.lineno
        if name := self.meaning(node):
            self.note(name, way, line, keywords)
        elif isinstance(node, ast.Name):
            self.use_starred(node.id, way, line, keywords)
        elif isinstance(node, ast.Attribute):
            if way is Way.CALLED:
                self.note(node.attr, Way.AS_METHOD, line)
            self.visit(node.value)
        else:
            self.visit(node)

    def use_starred(self, name: str, way: Way, line: int, keywords: tuple[str, ...]) -> None:
        is_free = name not in self.scope and not hasattr(builtins, name) and not name.startswith("_")
        if is_free and self.starred and all(map(_is_torch, self.starred)):
            self.uses.append(Use(name, way, line, "torch" in self.guards, keywords, self.starred))

    @contextmanager
    def guarding(self, names: Iterable[str]) -> Iterator[None]:
        before = self.guards
        self.guards += tuple(names)
        yield
        self.guards = before

    def probed(self, test: ast.AST) -> Iterator[str]:
        """The names whose presence an expression asks about."""
        for node in ast.walk(test):
            match node:
                case ast.Call(ast.Name("hasattr" | "getattr"), [owner, ast.Constant(str(name)), *_]):
                    yield f"{self.meaning(owner)}.{name}".removeprefix(".")

    # Uses

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Load):
            self.use(node, Way.NAMED)
        else:
            self.bind(node.id)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if isinstance(node.ctx, ast.Load):
            self.use(node, Way.NAMED)
        else:
            self.defined |= {node.attr, self.meaning(node)}
            self.visit(node.value)

    def visit_Call(self, node: ast.Call) -> None:
        self.note(self.meaning(node), Way.NAMED, node.lineno)
        self.use(node.func, Way.CALLED, tuple(each.arg for each in node.keywords if each.arg))
        only_asks = self.meaning(node.func) == "torch.finfo"
        for argument in *node.args, *(each.value for each in node.keywords):
            self.use(argument, Way.NAMED if only_asks else Way.PASSED)

    # Bindings

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = _as_torch(alias.name)
            self.note(module, Way.NAMED, alias.lineno)
            self.bind(alias.asname or alias.name.partition(".")[0], module if alias.asname else module.split(".")[0])

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = _as_torch("." * node.level + (node.module or ""))
        for alias in node.names:
            if alias.name == "*":
                self.note(module, Way.NAMED, alias.lineno)
                self.starred += (module,)
            else:
                self.note(f"{module}.{alias.name}", Way.NAMED, alias.lineno)
                self.bind(alias.asname or alias.name, f"{module}.{alias.name}")
            self.evaluates_annotations &= (module, alias.name) != ("__future__", "annotations")

    def assign(self, target: ast.expr, value: ast.expr) -> None:
        match target, value:
            case ast.Name(variable), ast.Constant(None) if self.scope.maps[0].get(variable):
                pass  # This is the other branch of an optional import.
            case ast.Name(variable), _:
                self.bind(variable, self.meaning(value))
            case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
                for pair in zip(targets, values, strict=True):
                    self.assign(*pair)
            case _:
                self.visit(target)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        for target in node.targets:
            self.assign(target, node.value)

    def visit_NamedExpr(self, node: ast.NamedExpr | ast.AnnAssign) -> None:
        if node.value:
            self.visit(node.value)
            self.assign(node.target, node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.visit_NamedExpr(node)
        if self.evaluates_annotations and not self.is_in_function:
            self.visit(node.annotation)

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self.visit_all(node.iter, node.target, *node.body, *node.orelse)

    visit_AsyncFor = visit_For

    def visit_MatchAs(self, node: ast.MatchAs | ast.MatchStar | ast.ExceptHandler) -> None:
        self.bind(node.name or "_")
        self.generic_visit(node)

    visit_MatchStar = visit_ExceptHandler = visit_MatchAs

    # Scopes

    def visit_Lambda(self, node: Function) -> None:
        self.visit_all(*node.args.defaults, *node.args.kw_defaults)
        self.functions.append((node, self.closure, self.guards))

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        for decorator in node.decorator_list:
            self.use(decorator, Way.CALLED)
        if self.evaluates_annotations:
            parameters = [each for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)]
            self.visit_all(*parameters, node.returns)
        self.visit_Lambda(node)
        self.bind(node.name)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        for each in *node.decorator_list, *node.bases:
            self.use(each, Way.CALLED)
        before = self.scope, self.is_in_function
        self.scope, self.is_in_function = self.scope.new_child(), False
        self.visit_all(*node.keywords, *node.body)
        self.scope, self.is_in_function = before
        self.bind(node.name)

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        before = self.scope, self.closure
        self.scope = self.closure = self.scope.new_child()
        for loop in node.generators:
            self.visit_all(loop.iter, loop.target, *loop.ifs)
        self.visit_all(*((node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)))
        self.scope, self.closure = before

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    # Guards

    def visit_If(self, node: ast.If | ast.IfExp | ast.BoolOp) -> None:
        if isinstance(node, ast.If) and self.meaning(node.test).endswith(".TYPE_CHECKING"):
            return self.visit_all(*node.orelse)
        probed = list(self.probed(node if isinstance(node, ast.BoolOp) else node.test))
        with self.guarding(probed):
            self.generic_visit(node)
        if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Return | ast.Continue):
            self.guards += tuple(probed)

    visit_IfExp = visit_BoolOp = visit_If

    def visit_Try(self, node: ast.Try | ast.TryStar) -> None:
        with self.guarding(["torch"] if any(map(_catches_absence, node.handlers)) else []):
            self.visit_all(*node.body, *node.orelse)
        self.visit_all(*node.handlers, *node.finalbody)

    visit_TryStar = visit_Try

    def suppresses_absence(self, item: ast.withitem) -> bool:
        call = item.context_expr
        return isinstance(call, ast.Call) and self.meaning(call.func) == "contextlib.suppress" and _names_absence(call)

    def visit_With(self, node: ast.With) -> None:
        with self.guarding(["torch"] if any(map(self.suppresses_absence, node.items)) else []):
            self.generic_visit(node)


def uses_in(tree: ast.Module) -> list[Use]:
    reader = Reader()
    reader.read(tree)
    if all(use.way is Way.AS_METHOD for use in reader.uses):
        return []
    return [use for use in reader.uses if not _is_within(use.name, reader.defined - {"torch"})]
