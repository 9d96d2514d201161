"""Symbolic tracing: runs a module's Python on proxies, and keeps the graph that they leave."""

from __future__ import annotations

import functools
import inspect
import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from types import FunctionType as FunctionType
from types import ModuleType
from typing import Any

from .._base.generators import Generator
from .._base.scopes import Setting
from .._core import Tensor
from .._names.loading import submodule_loader
from ..autograd.function import Function
from ..nn.modules.container import Sequential
from ..nn.modules.module import Module
from ..nn.parameter import Parameter
from ._compatibility import compatibility as compatibility
from ._inputs import PH as PH
from ._inputs import PHBase as PHBase
from ._inputs import PHWithMeta as PHWithMeta
from ._inputs import _assert_is_none as _assert_is_none
from ._inputs import create_inputs
from ._naming import suggested_name
from ._patching import _autowrap_check, _patch_wrapped_functions, _Patcher, public_functions, unpatched
from ._patching import _create_wrapped_func as _create_wrapped_func
from ._patching import wrap as wrap
from .graph import Graph
from .graph_module import GraphModule
from .node import Argument
from .proxy import ParameterProxy, Proxy, Scope, ScopeContextManager, TracerBase, tracer_among

# A library that writes its own `Tracer.trace` takes the parts from this module.
__getattr__ = submodule_loader(__name__)
_orig_module_call: Callable[..., Any] = Module.__call__
_orig_module_getattr: Callable[..., Any] = Module.__getattr__
_run_forward = vars(Function)["_run_forward"].__func__


class _State(threading.local):
    is_tracing = False


_STATE = _State()


def is_fx_symbolic_tracing() -> bool:
    """Whether this thread is inside `Tracer.trace`."""
    return _STATE.is_tracing


is_fx_tracing = is_fx_symbolic_tracing


def _record_function(kind: type[Function], ctx: Any, inputs: tuple[Any, ...]) -> Any:
    """A program's own `Function` is one node, since a trace of its `forward` would lose its `backward`."""
    if kind.__module__.startswith(("rushlight.", "torch.")) or not (tracer := tracer_among(inputs)):
        return _run_forward(kind, ctx, inputs)
    return tracer.create_proxy("call_function", kind.apply, inputs, {}, suggested_name(kind))


class ProxyableClassMeta(type):
    """Making an instance of such a class from proxies is recorded as one call."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if is_fx_tracing() and (tracer := tracer_among((args, kwargs))):
            return tracer.create_proxy("call_function", cls, args, kwargs)
        return super().__call__(*args, **kwargs)


class Tracer(TracerBase):
    """Traces modules and functions. Override its methods to choose what is traced through, and what is recorded.

    The functions of `autowrap_modules`, and `autowrap_functions`, are recorded as if given to `wrap`. With
    `param_shapes_constant` the sizes of parameters are plain numbers.
    """

    root: Module

    def __init__(
        self,
        autowrap_modules: Sequence[ModuleType] = (math,),
        autowrap_functions: Sequence[Callable[..., Any]] = (),
        param_shapes_constant: bool = False,
    ) -> None:
        super().__init__()
        self._autowrap_search = list(autowrap_modules)
        functions = [each for module in autowrap_modules for each in public_functions(vars(module)).values()]
        self._autowrap_function_ids = {*map(id, functions), *(id(unpatched(each)) for each in autowrap_functions)}
        self.param_shapes_constant = param_shapes_constant
        self.submodule_paths: dict[Module, str] | None = None
        self.tensor_attrs: dict[Any, str] = {}
        self.root_module_name = ""
        self.num_calls: dict[str, int] = Counter()
        self._members: tuple[Graph | None, dict[Tensor, str]] = None, {}

    def trace(self, root: Module | Callable[..., Any], concrete_args: Any = None) -> Graph:
        """The graph of a module or a function. Afterwards `self.root` has the attributes that it names."""
        if isinstance(root, Module):
            self.root, function = root, getattr(type(root), self.traced_func_name)
            self.root_module_name = root._get_name()
        else:
            self.root, function = Module(), root
        self.graph, self.num_calls = Graph(tracer_cls=type(self)), Counter()
        self.submodule_paths = {module: path for path, module in self.root.named_modules()}
        self.tensor_attrs = {
            value: f"{path}.{name}".removeprefix(".")
            for path, module in self.root.named_modules()
            for name, value in vars(module).items()
            if isinstance(value, Tensor)
        }
        try:
            with Setting(_STATE, is_tracing=True), _Patcher() as patcher:
                body, args = self.create_args_for_root(function, isinstance(root, Module), concrete_args)
                self._intercept(patcher, function)
                result = self.create_arg(body(*args))
                returns = getattr(body, "__annotations__", {}).get("return")
                self.create_node("output", "output", (result,), {}, type_expr=returns)
        finally:
            self.submodule_paths, self._members = None, (None, {})
        return self.graph

    def _intercept(self, patcher: _Patcher, function: Callable[..., Any]) -> None:
        proxies: dict[str, Proxy] = {}

        def wrap_globals_of(function: Any) -> None:
            for each in function, inspect.unwrap(function):
                _autowrap_check(patcher, getattr(each, "__globals__", {}), self._autowrap_function_ids)

        def get_member(module: Module, name: str) -> Any:
            return self.getattr(name, _orig_module_getattr(module, name), proxies)

        def call(module: Module, /, *args: Any, **kwargs: Any) -> Any:
            wrap_globals_of(module.forward)
            return self.call_module(module, functools.partial(_orig_module_call, module), args, kwargs)

        patcher.patch(Module, "__getattr__", get_member)
        patcher.patch(Module, "__call__", call)
        patcher.patch(Function, "_run_forward", _record_function)
        _patch_wrapped_functions(patcher)
        wrap_globals_of(function)
        for module in self._autowrap_search:
            _autowrap_check(patcher, vars(module), self._autowrap_function_ids)

    def create_args_for_root(self, root_fn: Any, is_module: bool, concrete_args: Any = None) -> tuple[Any, list[Any]]:
        """Add the placeholders. Return a form of `root_fn`, and the values to call it with."""
        return create_inputs(self, root_fn, [self.root] * is_module, concrete_args)

    def is_leaf_module(self, m: Module, module_qualified_name: str) -> bool:
        """Whether a module's call is one node. The built-in layers' are, but for `Sequential`."""
        return m.__module__.startswith(("rushlight.nn", "torch.nn")) and not isinstance(m, Sequential)

    def path_of_module(self, mod: Module) -> str:
        """The dotted path of a module below the root."""
        path = (self.submodule_paths or {}).get(mod)
        if path is None:
            path = next((path for path, module in self.root.named_modules() if module is mod), None)
        if path is None:
            raise NameError(f"the {type(mod).__name__} module is not installed as a submodule of the one being traced")
        return path

    def call_module(self, m: Module, forward: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Answers each call of a module: a leaf becomes a node, and any other has its `forward` traced."""
        path = self.path_of_module(m)
        calls = self.num_calls.get(path, 0)
        key, self.num_calls[path] = f"{path}@{calls}" if calls else path, calls + 1
        self.module_stack[key] = path, type(m)
        try:
            with ScopeContextManager(self.scope, Scope(path, type(m))):
                if self.is_leaf_module(m, path):
                    return self.create_proxy("call_module", path, args, kwargs)
                return forward(*args, **kwargs)
        finally:
            del self.module_stack[key]

    def _path_of_member(self, tensor: Tensor) -> str | None:
        """Of a parameter or a buffer. The program may have added it since the last look."""
        if self._members[0] is not self.graph or tensor not in self._members[1]:
            named = *self.root.named_parameters(), *self.root.named_buffers()
            self._members = self.graph, {member: path for path, member in reversed(named)}
        return self._members[1].get(tensor)

    def get_fresh_qualname(self, prefix: str) -> str:
        """A name that the root lacks."""
        return next(name for number in count() if not hasattr(self.root, name := f"{prefix}{number}"))

    def _path_of_constant(self, value: Any, prefix: str) -> str:
        """One that the root does not hold yet becomes its attribute."""
        if value not in self.tensor_attrs:
            self.tensor_attrs[value] = self.get_fresh_qualname(prefix)
            setattr(self.root, self.tensor_attrs[value], value)
        return self.tensor_attrs[value]

    def create_arg(self, a: Any) -> Argument:
        """Tensors and modules become reads of the root's attributes, and named tuples calls of their class."""
        if isinstance(a, Parameter):
            if not (path := self._path_of_member(a)):
                raise NameError("the parameter is not a member of the module that is being traced")
        elif isinstance(a, Tensor):
            path = self._path_of_member(a) or self._path_of_constant(a, "_tensor_constant")
        elif isinstance(a, Module):
            path = self.path_of_module(a)
        elif isinstance(a, Generator) or isinstance(type(a), ProxyableClassMeta):
            path = self._path_of_constant(a, "_opaque_obj")
        elif isinstance(a, tuple) and hasattr(a, "_make"):
            return self.create_node("call_function", type(a), tuple(map(self.create_arg, a)), {})
        else:
            return super().create_arg(a)
        return self.create_node("get_attr", path, (), {})

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: dict[str, Proxy]) -> Any:
        """Answers each read of a module's member. A parameter gives a proxy, the same one each time."""
        is_parameter = isinstance(attr_val, Parameter)
        is_proxied = is_parameter or (self.proxy_buffer_attributes and isinstance(attr_val, Tensor))
        if not is_proxied or not (path := self._path_of_member(attr_val)):
            return attr_val
        if path not in parameter_proxy_cache:
            options = {}  # An override of `create_proxy` may not know this one.
            if self.param_shapes_constant:
                options["proxy_factory_fn"] = functools.partial(ParameterProxy, self, name=path, param=attr_val)
            parameter_proxy_cache[path] = self.create_proxy("get_attr", path, (), {}, **options)  # type: ignore[arg-type]
        return parameter_proxy_cache[path]


def symbolic_trace(root: Module | Callable[..., Any], concrete_args: Any = None) -> GraphModule:
    """Trace a module or a function. `concrete_args` fixes arguments by name, so that the program may branch on them.

    A fixed value may be a container with `PH` for the leaves that stay inputs.
    """
    tracer = Tracer()
    graph = tracer.trace(root, concrete_args)
    name = type(root).__name__ if isinstance(root, Module) else getattr(root, "__name__", type(root).__name__)
    return GraphModule(tracer.root, graph, name)
