"""Takes nested containers apart into their leaves, and puts them together again."""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from types import UnionType
from typing import Any, NamedTuple, TypeAlias

from .._core import Size

PyTree: TypeAlias = Any
Context: TypeAlias = Any
KeyPath: TypeAlias = tuple[Any, ...]
_IsLeaf: TypeAlias = Callable[[Any], bool] | None


@dataclass(frozen=True)
class SequenceKey:
    """A step to a position."""

    idx: int

    def __str__(self) -> str:
        return f"[{self.idx}]"

    def get(self, container: Any) -> Any:
        return container[self.idx]


@dataclass(frozen=True)
class MappingKey:
    """A step to a key."""

    key: Any

    def __str__(self) -> str:
        return f"[{self.key!r}]"

    def get(self, container: Any) -> Any:
        return container[self.key]


@dataclass(frozen=True)
class GetAttrKey:
    """A step to an attribute."""

    name: str

    def __str__(self) -> str:
        return f".{self.name}"

    def get(self, container: Any) -> Any:
        return getattr(container, self.name)


class NodeDef(NamedTuple):
    """How to open and rebuild one type of container."""

    type: Any
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Context]]
    unflatten_fn: Callable[[Any, Context], Any]
    flatten_with_keys_fn: Callable[[Any], tuple[list[tuple[Any, Any]], Context]] | None


class _SerializeNodeDef(NamedTuple):
    """The name under which a type of container is saved, and the functions that take its context to JSON and back."""

    serialized_type_name: str
    to_dumpable_context: Callable[[Context], Any] | None = None
    from_dumpable_context: Callable[[Any], Context] | None = None


SUPPORTED_NODES: dict[Any, NodeDef] = {}
SUPPORTED_SERIALIZED_TYPES: dict[Any, _SerializeNodeDef] = {}
SERIALIZED_TYPE_TO_PYTHON_TYPE: dict[str, Any] = {}


def _name_type(cls: Any, name: str, *converters: Any) -> None:
    SUPPORTED_SERIALIZED_TYPES[cls], SERIALIZED_TYPE_TO_PYTHON_TYPE[name] = _SerializeNodeDef(name, *converters), cls


def register_pytree_node(
    cls: Any,
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Context]],
    unflatten_fn: Callable[[Any, Context], Any],
    *,
    serialized_type_name: str | None = None,
    to_dumpable_context: Callable[..., Any] | None = None,
    from_dumpable_context: Callable[..., Any] | None = None,
    flatten_with_keys_fn: Callable[[Any], tuple[list[tuple[Any, Any]], Context]] | None = None,
) -> None:
    """Make `cls` a container. `flatten_fn` gives its children and a context, from which `unflatten_fn` rebuilds it.

    Only a type with a `serialized_type_name` can be saved. A context that JSON cannot hold needs the two converters.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"register_pytree_node(): {cls} is registered already")
    if (to_dumpable_context is None) != (from_dumpable_context is None):
        raise ValueError("register_pytree_node(): give both to_dumpable_context and from_dumpable_context, or neither")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)
    if serialized_type_name is not None:
        _name_type(cls, serialized_type_name, to_dumpable_context, from_dumpable_context)


_register_pytree_node = register_pytree_node


def _deregister_pytree_node(cls: Any) -> None:
    del SUPPORTED_NODES[cls]
    if named := SUPPORTED_SERIALIZED_TYPES.pop(cls, None):
        SERIALIZED_TYPE_TO_PYTHON_TYPE.pop(named.serialized_type_name, None)


def register_dataclass(
    cls: Any,
    *,
    field_names: list[str] | None = None,
    drop_field_names: list[str] | None = None,
    serialized_type_name: str | None = None,
) -> None:
    """Make a dataclass a container of the fields that are not None. Those in `drop_field_names` must be None."""
    dropped = drop_field_names or []
    names = [each.name for each in fields(cls) if each.init] if field_names is None else field_names

    def flatten(instance: Any) -> tuple[list[Any], Context]:
        if lost := [name for name in dropped if getattr(instance, name, None) is not None]:
            raise ValueError(f"the field {lost[0]} of {cls.__name__} is dropped, so it must be None")
        values = {name: getattr(instance, name) for name in names if name not in dropped}
        present = [name for name, value in values.items() if value is not None]
        return [values[name] for name in present], [present, [name for name in values if name not in present]]

    def unflatten(values: Iterable[Any], context: Context) -> Any:
        return cls(**_dict_unflatten(values, context[0]), **dict.fromkeys(context[1]))

    def flatten_with_keys(instance: Any) -> tuple[list[tuple[Any, Any]], Context]:
        values, context = flatten(instance)
        return list(zip(map(GetAttrKey, context[0]), values, strict=True)), context

    register_pytree_node(
        cls, flatten, unflatten, serialized_type_name=serialized_type_name, flatten_with_keys_fn=flatten_with_keys
    )


def _register_namedtuple(cls: Any, *, serialized_type_name: str) -> None:
    """Give a named tuple the name under which it is saved."""
    _name_type(cls, serialized_type_name)


def _dict_flatten(mapping: Any) -> tuple[list[Any], Context]:
    return list(mapping.values()), list(mapping)


def _dict_unflatten(values: Iterable[Any], keys: Context) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def _dict_flatten_with_keys(mapping: Any) -> tuple[list[tuple[Any, Any]], Context]:
    return [(MappingKey(key), value) for key, value in mapping.items()], list(mapping)


def _register_builtin(
    cls: Any,
    context: Callable[[Any], Context],
    rebuild: Callable[[Any, Context], Any],
    keys: Callable[[Any], Iterable[Any]] = lambda node: map(SequenceKey, range(len(node))),
) -> None:
    def flatten(node: Any) -> tuple[list[Any], Context]:
        return list(node.values() if isinstance(node, dict) else node), context(node)

    def flatten_with_keys(node: Any) -> tuple[list[tuple[Any, Any]], Context]:
        steps = map(MappingKey, node) if isinstance(node, dict) else keys(node)
        return list(zip(steps, flatten(node)[0], strict=True)), context(node)

    SUPPORTED_NODES[cls] = NodeDef(cls, flatten, rebuild, flatten_with_keys)
    _name_type(cls, "torch.Size" if cls is Size else f"{cls.__module__}.{cls.__name__}")


_register_builtin(tuple, lambda node: None, lambda values, _: tuple(values))
_register_builtin(list, lambda node: None, lambda values, _: list(values))
_register_builtin(Size, lambda node: None, lambda values, _: Size(values))
_register_builtin(deque, lambda node: node.maxlen, deque)
_register_builtin(dict, list, _dict_unflatten)
_register_builtin(OrderedDict, list, lambda values, keys: OrderedDict(_dict_unflatten(values, keys)))
_register_builtin(
    defaultdict,
    lambda node: [node.default_factory, list(node)],
    lambda values, context: defaultdict(context[0], _dict_unflatten(values, context[1])),
)
# This one stands for every tuple with named fields, the results of operators among them.
_register_builtin(
    namedtuple, type, lambda values, cls: tuple.__new__(cls, values), lambda node: map(GetAttrKey, node._fields)
)

# A saved form names its factory, and nothing is ever imported to find one.
_FACTORIES = {each.__name__: each for each in (bool, dict, float, int, list, set, str, tuple)}


def _dump_defaultdict(context: Context) -> Any:
    factory, keys = context
    if factory not in _FACTORIES.values():
        raise NotImplementedError(f"only a defaultdict of a built-in type can be saved, not one of {factory!r}")
    return {"default_factory_module": "builtins", "default_factory_name": factory.__name__, "dict_context": keys}


def _load_defaultdict(saved: Any) -> Context:
    module, name = saved["default_factory_module"], saved["default_factory_name"]
    if module != "builtins" or name not in _FACTORIES:
        raise NotImplementedError(f"only a defaultdict of a built-in type can be loaded, not one of {module}.{name}")
    return [_FACTORIES[name], saved["dict_context"]]


def _named(cls: Any) -> _SerializeNodeDef:
    if cls not in SUPPORTED_SERIALIZED_TYPES:
        raise NotImplementedError(f"{cls} cannot be saved until it is registered with a serialized_type_name")
    return SUPPORTED_SERIALIZED_TYPES[cls]


def _type_named(name: str) -> Any:
    if name not in SERIALIZED_TYPE_TO_PYTHON_TYPE:
        raise NotImplementedError(f"no container is registered under the name {name!r}")
    return SERIALIZED_TYPE_TO_PYTHON_TYPE[name]


_name_type(defaultdict, "collections.defaultdict", _dump_defaultdict, _load_defaultdict)
_name_type(namedtuple, "collections.namedtuple", lambda cls: _named(cls).serialized_type_name, _type_named)


def _get_node_type(tree: PyTree) -> Any:
    is_named = type(tree) not in SUPPORTED_NODES and isinstance(tree, tuple) and hasattr(tree, "_fields")
    return namedtuple if is_named else type(tree)


def _definition(tree: PyTree, is_leaf: _IsLeaf) -> NodeDef | None:
    """How to open `tree`, or None if it is a leaf."""
    return None if is_leaf and is_leaf(tree) else SUPPORTED_NODES.get(_get_node_type(tree))


@dataclass(repr=False)
class TreeSpec:
    """The form of a tree, without its leaves. A leaf's `type` is None."""

    type: Any = None
    context: Context = None
    children_specs: list[TreeSpec] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.num_children = len(self.children_specs)
        self.num_nodes: int = 1 + sum(child.num_nodes for child in self.children_specs)
        self.num_leaves: int = self.is_leaf() + sum(child.num_leaves for child in self.children_specs)

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))

    def __repr__(self) -> str:
        return "*" if self.is_leaf() else f"TreeSpec({self.type.__name__}, {self.context}, {self.children_specs})"

    def is_leaf(self) -> bool:
        """Whether the whole tree is one leaf."""
        return self.type is None

    def children(self) -> list[TreeSpec]:
        """The forms of the root's children."""
        return list(self.children_specs)

    def child(self, index: int) -> TreeSpec:
        """The form of one of the root's children."""
        return self.children_specs[index]

    def unflatten(self, leaves: Iterable[Any]) -> PyTree:
        """A tree of this form with these leaves."""
        leaves = list(leaves)
        if len(leaves) != self.num_leaves:
            raise ValueError(f"a tree of the form {self} has {self.num_leaves} leaves, but {len(leaves)} were given")
        return self._filled(iter(leaves))

    def _filled(self, leaves: Iterator[Any]) -> PyTree:
        if self.is_leaf():
            return next(leaves)
        children = [child._filled(leaves) for child in self.children_specs]
        return SUPPORTED_NODES[self.type].unflatten_fn(children, self.context)

    def flatten_up_to(self, tree: PyTree) -> list[PyTree]:
        """The parts of `tree` that stand where this form has its leaves."""
        if self.is_leaf():
            return [tree]
        parts = self._matching_children(tree)
        if parts is None or len(parts) != self.num_children:
            raise ValueError(f"expected a tree of the form {self}, got one of the form {tree_structure(tree)}")
        return [
            leaf for child, part in zip(self.children_specs, parts, strict=True) for leaf in child.flatten_up_to(part)
        ]

    def _matching_children(self, tree: PyTree) -> Sequence[PyTree] | None:
        definition = _definition(tree, None)
        # The built-in dictionaries match by key, whatever their order.
        if definition and {self.type, definition.type} <= {dict, OrderedDict, defaultdict}:
            keys = self.context[1] if self.type is defaultdict else self.context
            return [tree[key] for key in keys] if tree.keys() == set(keys) else None
        if not definition or definition.type is not self.type:
            return None
        children, context = definition.flatten_fn(tree)
        return list(children) if context == self.context else None


PyTreeSpec = TreeSpec
LeafSpec = TreeSpec  # With no arguments it is the form of a leaf.


def _flatten(tree: PyTree, is_leaf: _IsLeaf, leaves: list[Any]) -> TreeSpec:
    definition = _definition(tree, is_leaf)
    if definition is None:
        leaves.append(tree)
        return _LEAF
    children, context = definition.flatten_fn(tree)
    return TreeSpec(definition.type, context, [_flatten(child, is_leaf, leaves) for child in children])


_LEAF = TreeSpec()


def tree_is_leaf(tree: PyTree, is_leaf: _IsLeaf = None) -> bool:
    """Whether `tree` is not a container, or `is_leaf` says to treat it so."""
    return _definition(tree, is_leaf) is None


_is_leaf = tree_is_leaf


def tree_flatten(tree: PyTree, is_leaf: _IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """The leaves from left to right, and the form that holds them."""
    leaves: list[Any] = []
    return leaves, _flatten(tree, is_leaf, leaves)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> PyTree:
    """The inverse of `tree_flatten`."""
    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"tree_unflatten(): expected a TreeSpec after the leaves, got {type(treespec).__name__}")
    return treespec.unflatten(leaves)


def tree_iter(tree: PyTree, is_leaf: _IsLeaf = None) -> Iterator[Any]:
    """The leaves, one by one."""
    if definition := _definition(tree, is_leaf):
        for child in definition.flatten_fn(tree)[0]:
            yield from tree_iter(child, is_leaf)
    else:
        yield tree


def tree_leaves(tree: PyTree, is_leaf: _IsLeaf = None) -> list[Any]:
    """The leaves from left to right."""
    return list(tree_iter(tree, is_leaf))


def tree_structure(tree: PyTree, is_leaf: _IsLeaf = None) -> TreeSpec:
    """The form of the tree."""
    return _flatten(tree, is_leaf, [])


def tree_map(func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: _IsLeaf = None) -> PyTree:
    """The tree with `func` of each leaf, and of what stands at the same place in each of `rests`."""
    leaves, form = tree_flatten(tree, is_leaf)
    return form.unflatten(map(func, leaves, *map(form.flatten_up_to, rests)))


def tree_map_(func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: _IsLeaf = None) -> PyTree:
    """Call `func` as `tree_map` does, but return the same tree."""
    leaves, form = tree_flatten(tree, is_leaf)
    list(map(func, leaves, *map(form.flatten_up_to, rests)))
    return tree


def _only(kind: Any, func: Callable[[Any], Any]) -> Callable[[Any], Any]:
    is_type = isinstance(kind, type | tuple | UnionType)
    return lambda leaf: func(leaf) if (isinstance(leaf, kind) if is_type else kind(leaf)) else leaf


def tree_map_only(kind: Any, /, func: Callable[[Any], Any], tree: PyTree, is_leaf: _IsLeaf = None) -> PyTree:
    """`tree_map` on the leaves of a type, or on those that pass a test. The others stay."""
    return tree_map(_only(kind, func), tree, is_leaf=is_leaf)


def tree_map_only_(kind: Any, /, func: Callable[[Any], Any], tree: PyTree, is_leaf: _IsLeaf = None) -> PyTree:
    """Call `func` as `tree_map_only` does, but return the same tree."""
    return tree_map_(_only(kind, func), tree, is_leaf=is_leaf)


def tree_all(pred: Callable[[Any], bool], tree: PyTree, is_leaf: _IsLeaf = None) -> bool:
    """Whether every leaf passes."""
    return all(map(pred, tree_iter(tree, is_leaf)))


def tree_any(pred: Callable[[Any], bool], tree: PyTree, is_leaf: _IsLeaf = None) -> bool:
    """Whether some leaf passes."""
    return any(map(pred, tree_iter(tree, is_leaf)))


def tree_all_only(kind: Any, /, pred: Callable[[Any], bool], tree: PyTree, is_leaf: _IsLeaf = None) -> bool:
    """Whether every leaf of this type passes."""
    return all(pred(leaf) for leaf in tree_iter(tree, is_leaf) if isinstance(leaf, kind))


def tree_any_only(kind: Any, /, pred: Callable[[Any], bool], tree: PyTree, is_leaf: _IsLeaf = None) -> bool:
    """Whether some leaf of this type passes."""
    return any(pred(leaf) for leaf in tree_iter(tree, is_leaf) if isinstance(leaf, kind))


def tree_leaves_with_path(tree: PyTree, is_leaf: _IsLeaf = None) -> list[tuple[KeyPath, Any]]:
    """Each leaf, after the steps that lead to it."""
    definition = _definition(tree, is_leaf)
    if definition is None:
        return [((), tree)]
    if definition.flatten_with_keys_fn is None:
        raise ValueError(f"{definition.type} was registered without a flatten_with_keys_fn, so it has no paths")
    return [
        ((step, *path), leaf)
        for step, child in definition.flatten_with_keys_fn(tree)[0]
        for path, leaf in tree_leaves_with_path(child, is_leaf)
    ]


def tree_flatten_with_path(tree: PyTree, is_leaf: _IsLeaf = None) -> tuple[list[tuple[KeyPath, Any]], TreeSpec]:
    """`tree_flatten`, with a path before each leaf."""
    return tree_leaves_with_path(tree, is_leaf), tree_structure(tree, is_leaf)


def tree_map_with_path(func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: _IsLeaf = None) -> PyTree:
    """`tree_map`, with each leaf's path as the first argument of `func`."""
    paths = (path for path, _ in tree_leaves_with_path(tree, is_leaf))
    return tree_map(lambda *leaves: func(next(paths), *leaves), tree, *rests, is_leaf=is_leaf)


def keystr(kp: KeyPath) -> str:
    """A path as Python would spell it."""
    return "".join(map(str, kp))


def key_get(obj: Any, kp: KeyPath) -> Any:
    """What a path leads to."""
    for step in kp:
        obj = step.get(obj)
    return obj


def _dump_node(spec: TreeSpec) -> dict[str, Any]:
    import json

    name, to_dumpable, _ = _named(spec.type)
    if to_dumpable:
        return {"type": name, "context": to_dumpable(spec.context)}
    text = json.dumps(spec.context)
    if spec.type in (dict, OrderedDict) and json.loads(text) != spec.context:
        raise TypeError(f"the keys {spec.context} would not be the same once they had been saved as JSON")
    return {"type": name, "context": text}


def _load_node(saved: dict[str, Any]) -> tuple[Any, Context]:
    import json

    cls = _type_named(saved["type"])
    return cls, (_named(cls).from_dumpable_context or json.loads)(saved["context"])


def treespec_dumps(treespec: TreeSpec, protocol: int | None = None, *, _dump_node: Any = _dump_node) -> str:
    """A form as JSON text."""
    import json

    def dump(spec: TreeSpec) -> dict[str, Any]:
        node = {"type": None, "context": None} if spec.is_leaf() else _dump_node(spec)
        return {**node, "children_spec": list(map(dump, spec.children_specs))}

    if protocol not in (None, 1):
        raise ValueError(f"treespec_dumps(): the only protocol is 1, not {protocol}")
    return json.dumps([1, dump(treespec)])


def treespec_loads(serialized: str, *, _load_node: Any = _load_node) -> TreeSpec:
    """The inverse of `treespec_dumps`. The types must be registered already."""
    import json

    def load(saved: dict[str, Any]) -> TreeSpec:
        if saved["type"] is None:
            return _LEAF
        cls, context = _load_node(saved)
        return TreeSpec(cls, context, list(map(load, saved["children_spec"])))

    protocol, root = json.loads(serialized)
    if protocol != 1:
        raise ValueError(f"treespec_loads(): the only protocol is 1, not {protocol}")
    return load(root)
