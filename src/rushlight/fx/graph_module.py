"""A module whose `forward` is written from a graph."""

from __future__ import annotations

import copy
import linecache
import os
from collections import OrderedDict
from collections.abc import Iterator
from textwrap import indent
from typing import Any

from .._core import Tensor
from ..nn.modules.module import Module
from ..nn.parameter import Parameter
from . import _saving
from .graph import Graph, PythonCode, _PyTreeCodeGen

_TABLES = dict, OrderedDict, set
_USER_PRESERVED_ATTRIBUTES_KEY = "_user_preserved_attributes"


def _get_attr(owner: Any, path: str) -> Any:
    for name in path.split("."):
        owner = getattr(owner, name)
    return owner


def _has_attr(owner: Any, path: str) -> bool:
    try:
        _get_attr(owner, path)
    except AttributeError:
        return False
    return True


def _assign_attr(value: Any, owner: Module, path: str) -> None:
    """Set the attribute at a dotted path, making plain modules on the way. A tensor becomes a buffer."""
    *parents, name = path.split(".")
    for parent in parents:
        if getattr(owner, parent, None) is None:
            setattr(owner, parent, Module())
        owner = getattr(owner, parent)
    if getattr(owner, name, None) is value:
        return
    if isinstance(value, Tensor) and not isinstance(value, Parameter):
        owner.register_buffer(name, value)
    else:
        setattr(owner, name, value)


def _copy_attr(source: Module, owner: Module, path: str) -> None:
    """As in PyTorch, a buffer is saved from then on, so that the state dicts of both have the same keys."""
    _assign_attr(_get_attr(source, path), owner, path)


class _CodeOnlyModule(Module):
    """A module with the given `__dict__`, from which a `GraphModule` can take its members."""

    def __init__(self, body: dict[str, Any]) -> None:
        self.__setstate__(body)


def reduce_graph_module(body: dict[str, Any], import_block: str) -> GraphModule:
    """Pickles name this function. One from PyTorch has only the code, which is traced again."""
    body = dict(body)
    if "_graph_state" in body:
        graph = Graph()
        graph.__setstate__(body.pop("_graph_state"))
    else:
        from ._retracing import retraced

        graph = retraced(body, _saving.forward_from(import_block + body["_code"]))
    kind = body.pop("_graph_module_class", GraphModule)
    made: GraphModule = kind.__new__(kind)
    made.__setstate__({"meta": {}} | body)
    made.graph = graph
    return made


class _Forward:
    """Compiles the code when it is first needed. Many graphs are only ever read."""

    def __init__(self, code: PythonCode) -> None:
        self.code = code

    def __get__(self, module: GraphModule | None, owner: type) -> Any:
        source, namespace, file = self.code.src, dict(self.code.globals), f"<graph {hash(self.code.src):x}>"
        linecache.cache[file] = (len(source), None, source.splitlines(True), file)  # For tracebacks.
        exec(compile(source, file, "exec", dont_inherit=True), namespace)
        owner.forward = namespace["forward"]  # type: ignore[attr-defined]
        return namespace["forward"].__get__(module, owner)


class GraphModule(Module):
    """Runs `graph`, with the attributes that it names taken from `root`, which is a module or a dict by dotted path."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> GraphModule:
        # `forward` belongs to the class, so each instance has one of its own.
        base = cls.__bases__[0] if "_is_for_one_instance" in vars(cls) else cls
        return super().__new__(
            type(cls.__name__, (base,), {"_is_for_one_instance": True, "__module__": cls.__module__})
        )

    def __init__(self, root: Module | dict[str, Any], graph: Graph, class_name: str = "GraphModule") -> None:
        super().__init__()
        type(self).__name__ = class_name
        paths = [node.target for node in graph.nodes if node.op in ("get_attr", "call_module")]
        if isinstance(root, Module):
            self.training = root.training
            for path in paths:
                _copy_attr(root, self, path)
        elif isinstance(root, dict):
            # A module comes before what is inside it, which it would otherwise replace.
            for path in sorted(paths, key=lambda path: path.count(".")):
                if path not in root:
                    raise RuntimeError(f"the graph refers to {path!r}, which `root` lacks")
                _assign_attr(root[path], self, path)
        else:
            raise RuntimeError(f"root must be a module or a dict, not a {type(root).__name__}")
        self.meta: dict[str, Any] = {}
        self.graph = graph

    @property
    def graph(self) -> Graph:
        """After changing it in place, call `recompile`."""
        return self._graph

    @graph.setter
    def graph(self, graph: Graph) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"expected a Graph, got a {type(graph).__name__}")
        self._graph, graph.owning_module = graph, self
        self.recompile()

    @property
    def code(self) -> str:
        """The source of `forward`."""
        return self._code

    def recompile(self) -> PythonCode:
        """Write `forward` again from the graph."""
        if isinstance(codegen := self._graph._codegen, _PyTreeCodeGen):
            _, self._in_spec, self._out_spec = codegen.pytree_info
        code = self._graph.python_code("self")
        self._code, type(self).forward = code.src, _Forward(code)  # type: ignore[assignment]
        return code

    def add_submodule(self, target: str, m: Module) -> bool:
        """Put a module at a dotted path. False if something other than a module stands in the way."""
        *parents, name = target.split(".")
        owner: Any = self
        for parent in parents:
            if getattr(owner, parent, None) is None:
                setattr(owner, parent, Module())
            if not isinstance(owner := getattr(owner, parent), Module):
                return False
        owner.add_module(name, m)
        return True

    def delete_submodule(self, target: str) -> bool:
        """Remove the module at a dotted path. False if there is none."""
        if target not in dict(self.named_modules(remove_duplicate=False)) or not target:
            return False
        parent, _, name = target.rpartition(".")
        delattr(self.get_submodule(parent), name)
        return True

    def delete_all_unused_submodules(self) -> None:
        """Remove the modules that the graph neither calls nor reaches through, unless it uses one around them."""
        used = [f"{node.target}." for node in self.graph.nodes if node.op in ("get_attr", "call_module")]
        for name, _module in list(self.named_modules(remove_duplicate=False)):
            if not any(path.startswith(f"{name}.") or f"{name}.".startswith(path) for path in used):
                self.delete_submodule(name)

    def _readable(self, name: str, **options: bool) -> Iterator[str]:
        source = self._graph.python_code("self", verbose=True, **options).src
        yield f"class {name}(torch.nn.Module):\n"
        yield indent(source[source.index("\ndef ") :].strip(), "    ") + "\n"
        for child_name, child in self.named_children():
            if isinstance(child, GraphModule):
                yield "\n" + indent("".join(child._readable(child_name, **options)), "    ")

    def print_readable(
        self, print_output: bool = True, include_stride: bool = False, include_device: bool = False
    ) -> str:
        """The code of this module and of the graphs inside it, with the types and source lines that are known."""
        parts = self._readable(type(self).__name__, include_stride=include_stride, include_device=include_device)
        text = "".join(parts)
        if print_output:
            print(text)
        return text

    def to_folder(self, folder: str | os.PathLike[str], module_name: str = "FxModule") -> None:
        """Write a package with the class `module_name`, whose `forward` is `code`, to edit and import."""
        _saving.write_folder(self, folder, module_name)

    def _with_state(self, state: dict[str, Any], memo: dict[int, Any] | None = None) -> GraphModule:
        made = type(self).__new__(type(self))
        if memo is not None:
            memo[id(self)] = made
            state = copy.deepcopy(state, memo)
        vars(made).update(state)
        made.graph = made._graph
        return made

    def __deepcopy__(self, memo: dict[int, Any]) -> GraphModule:
        return self._with_state(self.__getstate__(), memo)

    def __copy__(self) -> GraphModule:
        """It shares the graph and the members, but has tables of its own."""
        state = self.__getstate__()
        return self._with_state(state | {name: each.copy() for name, each in state.items() if type(each) in _TABLES})

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_graph_module, _saving.pickled(self)

    def __str__(self) -> str:
        hint = "# To see more debug info, please use `graph_module.print_readable()`"
        return f"{super().__str__()}\n{self._code}\n{hint}"
