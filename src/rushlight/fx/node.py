"""One step of a graph, and the walks over its arguments."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .._core import Operator
from ._naming import qualified_name as _get_qualified_name
from .immutable_collections import immutable_dict, immutable_list
from .operator_schemas import ArgsKwargsPair, normalize_function, normalize_module

if TYPE_CHECKING:
    from .graph import Graph

Target = Callable[..., Any] | str
Argument = Any
Function = TypeVar("Function", bound=Callable[..., Any])
OPCODES = ("placeholder", "get_attr", "call_function", "call_method", "call_module", "output")
# How the names of the operators begin that exist only for their effect.
_EFFECTS = ("_assert", "sym_constrain_range", "_print")
_DRAWS = ("rand", "normal", "poisson", "bernoulli", "multinomial")
_side_effectful_functions: set[Any] = {operator.setitem, operator.delitem, setattr}


def has_side_effect(fn: Function) -> Function:
    """Have `eliminate_dead_code` keep the calls of a function."""
    _side_effectful_functions.add(fn)
    return fn


def map_aggregate(a: Argument, fn: Callable[[Argument], Argument]) -> Argument:
    """`a` with `fn` of everything inside its tuples, lists, dicts and slices."""
    if isinstance(a, tuple):
        parts = [map_aggregate(each, fn) for each in a]
        return type(a)._make(parts) if hasattr(a, "_make") else tuple(parts)
    if isinstance(a, list):
        return immutable_list([map_aggregate(each, fn) for each in a])
    if isinstance(a, dict):
        return immutable_dict({key: map_aggregate(each, fn) for key, each in a.items()})
    if isinstance(a, slice):
        return slice(*map_aggregate((a.start, a.stop, a.step), fn))
    return fn(a)


def map_arg(a: Argument, fn: Callable[[Node], Argument]) -> Argument:
    """`a` with `fn` of each node in it."""
    return map_aggregate(a, lambda each: fn(each) if isinstance(each, Node) else each)


def _format_arg(value: Argument) -> str:
    if isinstance(value, Node):
        return f"%{value}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_format_arg(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, tuple | list):
        return str(value)
    parts = ", ".join(map(_format_arg, value))
    return f"[{parts}]" if isinstance(value, list) else f"({parts}{',' * (len(value) == 1)})"


class Node:
    """A call, an input, a module's attribute, or the graph's result, as `op` says. `Graph.create_node` makes one."""

    def __init__(
        self,
        graph: Graph,
        name: str,
        op: str,
        target: Target,
        args: tuple[Argument, ...],
        kwargs: dict[str, Argument],
        return_type: Any = None,
    ) -> None:
        if op not in (*OPCODES, "root"):
            raise ValueError(f"a node's op must be one of {OPCODES}, not {op!r}")
        if not (callable(target) if op == "call_function" else isinstance(target, str)):
            wanted = "callable" if op == "call_function" else "a string"
            raise ValueError(f"the target of the {op} node {name!r} must be {wanted}, not a {type(target).__name__}")
        self.graph, self.name, self.op, self.type = graph, name, op, return_type
        self.target: Any = target
        self.meta: dict[str, Any] = {}
        self.users: dict[Node, None] = {}
        self._input_nodes: dict[Node, None] = {}
        self._prev = self._next = self
        self._erased = False
        self._update_args_kwargs(args, kwargs)

    def _update_args_kwargs(self, args: tuple[Argument, ...], kwargs: dict[str, Argument]) -> None:
        def use(node: Node) -> Node:
            self._input_nodes[node] = node.users[self] = None
            return node

        for node in self._input_nodes:
            del node.users[self]
        self._input_nodes = {}
        self._args, self._kwargs = map_arg(tuple(args), use), map_arg(kwargs, use)

    @property
    def args(self) -> tuple[Argument, ...]:
        """The positional arguments. Assigning them brings `users` up to date."""
        return self._args

    @args.setter
    def args(self, args: tuple[Argument, ...]) -> None:
        self._update_args_kwargs(args, self._kwargs)

    @property
    def kwargs(self) -> dict[str, Argument]:
        """The keyword arguments. Assigning them brings `users` up to date."""
        return self._kwargs

    @kwargs.setter
    def kwargs(self, kwargs: dict[str, Argument]) -> None:
        self._update_args_kwargs(self._args, kwargs)

    @property
    def all_input_nodes(self) -> list[Node]:
        """The nodes among the arguments, each once."""
        return list(self._input_nodes)

    @property
    def next(self) -> Node:
        """The following node, or after the last a node whose `op` is "root"."""
        return self._next

    @property
    def prev(self) -> Node:
        """The preceding node, or before the first a node whose `op` is "root"."""
        return self._prev

    @property
    def stack_trace(self) -> str | None:
        """Where the program made this call, if that was noted."""
        return self.meta.get("stack_trace")

    @stack_trace.setter
    def stack_trace(self, trace: str) -> None:
        self.meta["stack_trace"] = trace

    def _unlink(self) -> None:
        """The node keeps its own links, so that a loop which stands on it can go on."""
        self._prev._next, self._next._prev = self._next, self._prev

    def prepend(self, x: Node) -> None:
        """Move `x` to just before this node."""
        if x.graph is not self.graph:
            raise RuntimeError(f"{x} belongs to another graph than {self}")
        if x is not self:
            x._unlink()
            x._prev, x._next = self._prev, self
            self._prev._next = self._prev = x

    def append(self, x: Node) -> None:
        """Move `x` to just after this node."""
        self._next.prepend(x)

    def update_arg(self, idx: int, arg: Argument) -> None:
        """Replace one positional argument."""
        args = list(self._args)
        args[idx] = arg
        self.args = tuple(args)

    def insert_arg(self, idx: int, arg: Argument) -> None:
        """Put a positional argument before the one at `idx`."""
        if not 0 <= idx <= len(self._args):
            raise IndexError(f"cannot insert at {idx} among {len(self._args)} arguments")
        self.args = (*self._args[:idx], arg, *self._args[idx:])

    def update_kwarg(self, key: str, arg: Argument) -> None:
        """Add or replace one keyword argument."""
        self.kwargs = {**self._kwargs, key: arg}

    def replace_input_with(self, old_input: Node, new_input: Node) -> None:
        """Use another node wherever the arguments have `old_input`."""
        self._update_args_kwargs(*map_arg((self._args, self._kwargs), lambda n: new_input if n is old_input else n))

    def replace_all_uses_with(
        self, replace_with: Node, delete_user_cb: Callable[[Node], bool] | None = None, *, propagate_meta: bool = False
    ) -> list[Node]:
        """Have this node's users, or those that `delete_user_cb` picks, use another. Return them."""
        if propagate_meta:
            replace_with.meta.update(self.meta)
        changed = [user for user in self.users if not delete_user_cb or delete_user_cb(user)]
        for user in changed:
            user.replace_input_with(self, replace_with)
        return changed

    def is_impure(self, impure_random: bool = True) -> bool:
        """Whether the node matters even if nothing uses its result."""
        if self.op == "call_module":
            module = self.graph.owning_module.get_submodule(self.target)
            return bool(getattr(module, "_is_impure", False))
        if self.op != "call_function":
            return self.op in ("placeholder", "output")
        if schema := getattr(self.target, "_schema", None):
            draws = impure_random and any(tag.name == "nondeterministic_seeded" for tag in self.target.tags)
            return bool(draws or schema.is_mutable or self.target.__name__.startswith(_EFFECTS))
        name = getattr(self.target, "__name__", "")
        draws = impure_random and isinstance(self.target, Operator) and name.startswith(_DRAWS)
        return draws or self.target in _side_effectful_functions or name.startswith(_EFFECTS)

    def normalized_arguments(
        self, root: Any, arg_types: Any = None, kwarg_types: Any = None, normalize_to_only_use_kwargs: bool = False
    ) -> ArgsKwargsPair | None:
        """The arguments of a call of a function, or of a submodule of `root`, with every default filled in."""
        if self.op == "call_module":
            return normalize_module(root, self.target, self.args, self.kwargs, normalize_to_only_use_kwargs)
        if self.op != "call_function":
            return None
        return normalize_function(
            self.target, self.args, self.kwargs, arg_types, kwarg_types, normalize_to_only_use_kwargs
        )

    def format_node(self) -> str:
        """One line of `print(graph)`."""
        if self.op == "output":
            return f"return {self._args[0]}"
        kind = "" if self.type is None else f"{_get_qualified_name(self.type) or repr(self.type)} "
        target = self.target if isinstance(self.target, str) else _get_qualified_name(self.target) or self.target
        target = f"builtins.{target}" if getattr(self.target, "__module__", "") == "builtins" else target
        line = f"%{self} : {kind}[num_users={len(self.users)}] = {self.op}[target={target}]"
        if self.op in ("placeholder", "get_attr"):
            return f"{line}(default={self._args[0]})" if self._args else line
        return f"{line}(args = {_format_arg(self._args)}, kwargs = {_format_arg(self._kwargs)})"

    def _rename(self, candidate: str) -> None:
        self.name = self.graph._graph_namespace.create_name(candidate)

    def __lt__(self, other: Node) -> bool:
        """Whether it comes first in their graph."""
        node = self._next
        while node is not other and node.op != "root":
            node = node._next
        return node is other

    def __le__(self, other: Node) -> bool:
        return self is other or self < other

    def __repr__(self) -> str:
        return self.name
