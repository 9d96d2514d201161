"""Stand-ins for values, which add a node to a graph for everything that is done to them."""

from __future__ import annotations

import copy
import dataclasses
import dis
import operator
import os
import sys
import traceback
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from itertools import dropwhile, islice
from numbers import Number
from types import FrameType, NoneType
from typing import Any

from .._base.dtypes import dtype
from .._base.layouts import layout, memory_format
from .._core import Method, Operator, Tensor
from .._devices.device import device
from .._dispatch.overloads import OpOverload, OpOverloadPacket
from . import traceback as fx_traceback
from ._spelling import recorded_call, replaced_call
from .graph import Graph
from .node import Argument, Node, Target, has_side_effect, map_aggregate, map_arg
from .operator_schemas import check_for_mutable_operation

_CONSTANTS = (
    NoneType, type(...), int, float, complex, str, Enum,
    dtype, layout, memory_format, device, Tensor, OpOverload, OpOverloadPacket,
)  # fmt: skip
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# Libraries probe for these to learn what a value is, so a proxy must not claim them.
_PROTOCOLS = ("__array", "__cuda_array", "__dlpack", "__dataclass", "__fx_", "__wrapped__")


class TraceError(ValueError):
    """The program needs the value that a proxy stands for."""


class Scope:
    """The module in whose `forward` a node was made."""

    def __init__(self, module_path: str, module_type: Any) -> None:
        self.module_path, self.module_type = module_path, module_type


class ScopeContextManager:
    """Gives `scope` the path and the type of `current_scope`, from now until the end of the block."""

    def __init__(self, scope: Scope, current_scope: Scope) -> None:
        self._scope, self._outer = scope, copy.copy(scope)
        vars(scope).update(vars(current_scope))

    def __enter__(self) -> Scope:
        return self._scope

    def __exit__(self, *exception: object) -> None:
        vars(self._scope).update(vars(self._outer))


def _program_stack() -> str:
    """The frames of the traced program, as in a traceback."""
    frames = []
    for frame, line in traceback.walk_stack(sys._getframe()):
        if not frame.f_code.co_filename.startswith(_PACKAGE):
            frames.append((frame, line))
        elif frame.f_code.co_name == "trace":
            break
    return "".join(traceback.StackSummary.extract(reversed(frames)).format()).strip()


class TracerBase:
    """Decides what proxies put in `graph`. Override its methods to change that."""

    graph: Graph
    record_stack_traces = False
    # Whether to refuse calls that write to an argument, whose order a pass could change unawares.
    check_mutable_operations = False
    # Whether `assert proxy` becomes a node.
    trace_asserts = False
    proxy_buffer_attributes = False
    traced_func_name = "forward"

    def __init__(self) -> None:
        self.scope = Scope("", None)
        self.module_stack: OrderedDict[str, tuple[str, Any]] = OrderedDict()
        self.node_name_to_scope: dict[str, tuple[str, Any]] = {}

    def create_node(
        self,
        kind: str,
        target: Target,
        args: tuple[Argument, ...],
        kwargs: dict[str, Argument],
        name: str | None = None,
        type_expr: Any = None,
    ) -> Node:
        """Add a node, with what is known of where it comes from."""
        if kind == "call_function" and self.check_mutable_operations:
            check_for_mutable_operation(target, args, kwargs)
        node = self.graph.create_node(kind, target, args, kwargs, name, type_expr)
        self.node_name_to_scope[node.name] = self.scope.module_path, self.scope.module_type
        if fx_traceback.has_preserved_node_meta():
            node.meta.update(fx_traceback.inherited_meta())
        elif self.module_stack:
            node.meta["nn_module_stack"] = self.module_stack.copy()
        if self.record_stack_traces and not node.stack_trace and (stack := _program_stack()):
            node.stack_trace = stack
        return node

    def proxy(self, node: Node) -> Proxy:
        """The stand-in for a node's value."""
        return Proxy(node, self)

    def create_proxy(
        self,
        kind: str,
        target: Target,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        name: str | None = None,
        type_expr: Any = None,
        proxy_factory_fn: Callable[[Node], Proxy] | None = None,
    ) -> Proxy:
        """Add a node for a call with these values, and return the stand-in for its result."""
        node = self.create_node(kind, target, self.create_arg(args), self.create_arg(kwargs), name, type_expr)
        return (proxy_factory_fn or self.proxy)(node)

    def create_arg(self, a: Any) -> Argument:
        """What stands for a value among a node's arguments."""
        if isinstance(a, Proxy):
            return a.node
        if hasattr(type(a), "__fx_create_arg__"):
            return a.__fx_create_arg__(self)
        if isinstance(a, tuple | list):
            parts = [self.create_arg(each) for each in a]
            return parts if isinstance(a, list) else getattr(a, "_make", tuple)(parts)
        if isinstance(a, dict):
            return {self._create_key(key): self.create_arg(each) for key, each in a.items()}
        if isinstance(a, slice | range):
            return type(a)(*map(self.create_arg, (a.start, a.stop, a.step)))
        if type(a).__module__ == "numpy" and isinstance(a, Number):
            return a.item()  # type: ignore[attr-defined]
        if isinstance(a, _CONSTANTS):
            return a
        if dataclasses.is_dataclass(a) and not isinstance(a, type):
            fields = {each.name: self.create_arg(getattr(a, each.name)) for each in dataclasses.fields(a) if each.init}
            return self.create_node("call_function", type(a), (), fields)
        raise NotImplementedError(f"a graph cannot hold an argument of type {type(a)}")

    def _create_key(self, key: Any) -> Argument:
        def refuse(node: Node) -> None:
            raise RuntimeError(f"the key of a dict in a graph must be a constant, but {key} is traced")

        map_arg(made := self.create_arg(key), refuse)
        return made

    def to_bool(self, obj: Proxy) -> bool:
        """Answers `if proxy`."""
        raise TraceError(
            "symbolically traced variables cannot be used as inputs to control flow. Fix the value with concrete_args, "
            "or move the branch into a leaf module or a function given to fx.wrap"
        )

    def iter(self, obj: Proxy) -> Iterator[Any]:
        """Answers `for each in proxy` and `*proxy`."""
        raise TraceError(
            "Proxy object cannot be iterated, since its length is unknown. Index it, unpack it into a fixed number of "
            "names, or move the loop into a leaf module or a function given to fx.wrap"
        )

    def keys(self, obj: Proxy) -> Any:
        """Answers `proxy.keys()`, which `**proxy` calls."""
        return Attribute(obj, "keys")()


class GraphAppendingTracer(TracerBase):
    """Lets proxies add to a graph that is being built by hand."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph


def tracer_among(values: Any) -> TracerBase | None:
    """The tracer of the proxies inside nested arguments."""
    found: list[TracerBase] = []
    map_aggregate(values, lambda each: found.append(each.tracer) if isinstance(each, Proxy) else None)
    if any(each.graph is not found[0].graph for each in found):
        raise RuntimeError("the proxies in one call belong to different graphs")
    return found[0] if found else None


def _instructions_from(frame: FrameType, count: int) -> list[dis.Instruction]:
    """The one that the frame is running, and those that follow it."""
    coming = dropwhile(lambda each: each.offset < frame.f_lasti, dis.get_instructions(frame.f_code))
    return list(islice((each for each in coming if each.opname not in ("EXTENDED_ARG", "NOT_TAKEN", "TO_BOOL")), count))


def _is_asserting(frame: FrameType) -> bool:
    jump, *rest = _instructions_from(frame, 2)
    fails = any(each.opname == "LOAD_ASSERTION_ERROR" or each.argrepr == "AssertionError" for each in rest)
    return fails and jump.opname.endswith("IF_TRUE")


@has_side_effect
def assert_fn(x: Any) -> None:
    """The node for an `assert` statement."""
    if not x:
        raise AssertionError


class Proxy:
    """Stands for the value of `node`. Operators, methods and functions that get one add a node, and return another."""

    __array_ufunc__ = None  # So that NumPy leaves `number * proxy` to us.

    def __init__(self, node: Node, tracer: TracerBase | None = None) -> None:
        self.tracer = tracer or GraphAppendingTracer(node.graph)
        self.node = node

    def __repr__(self) -> str:
        return f"Proxy({self.node.name})"

    def __getattr__(self, name: str) -> Any:
        if name.startswith(_PROTOCOLS) or "tracer" not in vars(self):
            raise AttributeError(f"a Proxy has no attribute {name!r}")
        return Attribute(self, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Proxy:
        return self.tracer.create_proxy("call_method", "__call__", (self, *args), kwargs)

    def __iter__(self) -> Iterator[Any]:
        # Only the caller's bytecode tells how many values `a, b = proxy` wants.
        (running,) = _instructions_from(sys._getframe(1), 1)
        if running.opname == "UNPACK_SEQUENCE":
            return (self[at] for at in range(running.argval))
        return self.tracer.iter(self)

    def __bool__(self) -> bool:
        if self.tracer.trace_asserts and _is_asserting(sys._getframe(1)):
            self.tracer.create_proxy("call_function", assert_fn, (self,), {})
            return True
        return self.tracer.to_bool(self)

    def __len__(self) -> int:
        raise RuntimeError(
            "'len' is not supported in symbolic tracing by default. To record it, call torch.fx.wrap('len') at the top "
            "level of the module"
        )

    def __getitem__(self, key: Any) -> Proxy:
        return self.tracer.create_proxy("call_function", operator.getitem, (self, key), {})

    def __deepcopy__(self, memo: Any) -> Proxy:
        if self.tracer.graph.find_nodes(op="output"):
            return self  # A module has kept it from a trace that is over.
        return self.tracer.create_proxy("call_function", copy.deepcopy, (self,), {})

    def keys(self) -> Any:
        """What the tracer's `keys` says."""
        return self.tracer.keys(self)

    @classmethod
    def __torch_function__(cls, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tuple(args or ()), kwargs or {}
        tracer = tracer_among((args, kwargs))
        return record_call(tracer, func, args, kwargs) if tracer else NotImplemented


def record_call(tracer: TracerBase, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Add the node for a call that was offered to `__torch_function__`."""
    name: str = getattr(function, "__name__", "")
    if isinstance(function, Method) or function is getattr(Tensor, name, None):
        return tracer.create_proxy("call_method", name.replace("__eq__", "eq"), args, kwargs)
    if isinstance(function, Operator):
        if (result := replaced_call(function, args, kwargs)) is not NotImplemented:
            return result
        function, args, kwargs = recorded_call(function, args, kwargs)
    return tracer.create_proxy("call_function", function, args, kwargs)


def _define_operator(name: str, is_reflected: bool) -> None:
    target = getattr(operator, f"__{name}__")

    def apply(self: Proxy, *other: Any) -> Proxy:
        return self.tracer.create_proxy("call_function", target, (*other, self) if is_reflected else (self, *other), {})

    apply.__name__ = f"__{'r' * is_reflected}{name}__"
    setattr(Proxy, apply.__name__, apply)


_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor"
_UNREFLECTED = "eq ne lt gt le ge pos neg invert abs"
for _name in _ARITHMETIC.split():
    _define_operator(_name, True)
for _name in (*_ARITHMETIC.split(), *_UNREFLECTED.split()):
    _define_operator(_name, False)


class Attribute(Proxy):
    """`root.attr`. It gets a node only once it is used as a value, since most are called as methods."""

    def __init__(self, root: Proxy, attr: str) -> None:
        self.root, self.attr, self.tracer = root, attr, root.tracer
        self._node: Node | None = None

    @property
    def node(self) -> Node:  # type: ignore[override]
        if self._node is None:
            self._node = self.tracer.create_proxy("call_function", getattr, (self.root, self.attr), {}).node
        return self._node

    def __call__(self, /, *args: Any, **kwargs: Any) -> Proxy:
        return self.tracer.create_proxy("call_method", self.attr, (self.root, *args), kwargs)


class ParameterProxy(Proxy):
    """Stands for a parameter, but gives its sizes as plain numbers, on which the program may branch."""

    def __init__(self, tracer: TracerBase, node: Node, name: str, param: Tensor) -> None:
        super().__init__(node, tracer)
        self.name, self.param = name, param

    def __repr__(self) -> str:
        return f"ParameterProxy({self.name})"

    def __getattr__(self, name: str) -> Any:
        is_size = name in ("shape", "size", "dim", "ndim", "numel", "nelement")
        return getattr(self.param, name) if is_size else super().__getattr__(name)
