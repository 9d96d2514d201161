"""A node's saved values as attributes, under PyTorch's names: `_saved_self`, `_raw_saved_result` and so on.

They are descriptors on `Node`, added when an operator is first recorded. A `__getattr__` would slow the backward walk.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from .. import _core
from .._base.scopes import Setting
from .._core import Node, Tensor
from .._dispatch.definitions import Origin, describe_operator
from .._dispatch.signatures import Kind
from ._packing import pack_with

# Where PyTorch's name for a value is not the one that `_name_and_kind` gives, by the name of the node.
RENAMED = {
    **{f"Native{kind}NormBackward0": {"self": "input"} for kind in ("Batch", "Group", "Layer")},
    **{f"MaxPool{ndim}DWithIndicesBackward0": {"indices": "result1"} for ndim in (2, 3)},
    **{
        f"{kind}MaxPool{ndim}DBackward0": {"indices": "result1"}
        for kind in ("Adaptive", "Fractional")
        for ndim in (2, 3)
    },
    **{f"GridSampler{ndim}DBackward0": {"self": "input"} for ndim in (2, 3)},
    "AddmmBackward0": {"self": "mat1", "weight": "mat2"},
    "BmmBackward0": {"other": "mat2"},
    "ConvolutionBackward0": {"self": "input"},
    "DotBackward0": {"other": "tensor"},
    "MmBackward0": {"other": "mat2", "weight": "mat2"},
    "MvBackward0": {"other": "vec"},
}
# The suffixes under which PyTorch keeps what is known of a tensor that it does not save.
FACTS = {"shape": "sym_sizes", "dtype": "scalar_type"}
REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}


class Value(NamedTuple):
    """Something that a derivative rule saves."""

    rule: int
    name: str | None
    kind: int


def _name_and_kind(definition: Any, origin: int, index: int, attribute: str | None) -> tuple[str | None, int]:
    if origin == Origin.RESULT:
        fields = definition.option("returns")
        return fields[index] if fields else "result", Kind.TENSOR
    parameter = definition.parameters()[index]
    name = "self" if parameter.name == "input" else parameter.name
    if origin == Origin.ARGUMENT:
        return name, parameter.kind
    return f"{name}_{FACTS[attribute]}" if attribute in FACTS else None, Kind.ANY


@cache
def _values_of(op: Any) -> list[Value]:
    """In the order in which a node keeps them."""
    return [
        Value(rule, *_name_and_kind(op._definition, origin, index, attribute))
        for rule, (_, _, sources) in enumerate(describe_operator(op).rules)
        for origin, index, attribute in sources
        if origin >= Origin.ARGUMENT
    ]


def _is_tensor(kind: int) -> bool:
    return kind in (Kind.TENSOR, Kind.TENSORS, Kind.OPERAND)


def _places_in(node: Node) -> dict[str, tuple[int, list[int]]]:
    """For each name, the kind of its value and where the node keeps it: nowhere if no gradient needs it."""
    op, active_rules = node._recorded_call
    renamed, found, place = RENAMED.get(node.name(), {}), {}, 0  # type: ignore[var-annotated]
    for rule, name, kind in _values_of(op) if op else ():
        is_kept = active_rules >> rule & 1
        if name is not None:
            found.setdefault(renamed.get(name, name), (kind, []))[1].extend([place] * is_kept)
        place += is_kept
    return found


class SavedTensor:
    """A tensor as a node keeps it. Several of the node's rules may each keep it, in places of their own."""

    def __init__(self, node: Node, places: list[int]) -> None:
        self._node, self._places = node, places

    def unpack(self) -> Any:
        """The tensor."""
        return self._node._unpack(self._places[0]) if self._places else None

    def register_hooks(self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]) -> None:
        """Have the node keep `pack_hook(tensor)` from now on, and get the tensor back from `unpack_hook`."""
        if not callable(pack_hook) or not callable(unpack_hook):
            raise TypeError("register_hooks(): expected two functions")
        packed: list[Callable[[], Any]] = []

        def pack_once(value: Any) -> Callable[[], Any]:
            if value is None:
                raise RuntimeError("register_hooks(): the saved tensor is None")
            packed[:] = packed or [pack_with(pack_hook, unpack_hook, value)]
            return packed[0]

        if not self._places:
            raise RuntimeError("register_hooks(): the tensor was not saved, since no gradient needs it")
        for place in self._places:
            self._node._repack(place, pack_once)


class _Attribute:
    """It has no `__set__`, so a `Function` may keep a value of its own under the same name."""

    def __init__(self, prefix: str, name: str) -> None:
        self.prefix, self.name = prefix, name

    def __get__(self, node: Node | None, owner: type | None = None) -> Any:
        if node is None:
            return self
        found, is_raw = _places_in(node).get(self.name), self.prefix == "_raw_saved_"
        if found is None or (is_raw and not _is_tensor(found[0])):
            raise AttributeError(f"{node.name()!r} object has no attribute {self.prefix + self.name!r}")
        places = found[1]
        if is_raw:
            return SavedTensor(node, places)
        with Setting(_core.thread_state, grad_enabled=True):  # Only then does a saved result get its history.
            value = SavedTensor(node, places).unpack()
        return value if value is None else _in_pytorchs_form(node, self.name, value)


def _in_pytorchs_form(node: Node, name: str, value: Any) -> Any:
    if name == "mat2" and getattr(node._recorded_call[0], "__name__", "") == "linear":
        return value.t()
    if name == "other" and type(value) in (bool, int, float, complex):
        return _core.from_data(value, _core.hooks["builtin_dtypes"][type(value)])
    return REDUCTIONS.get(value, value) if name == "reduction" else value


def declare_attributes(op: Any) -> None:
    for _, name, _ in _values_of(op):
        for each in {name, *(renamed.get(name or "") for renamed in RENAMED.values())} - {None}:
            for prefix in ("_saved_", "_raw_saved_") if f"_saved_{each}" not in vars(Node) else ():
                setattr(Node, f"{prefix}{each}", _Attribute(prefix, str(each)))


def _list_attributes(node: Node) -> list[str]:
    declared = {name for name, value in vars(Node).items() if type(value) is _Attribute}
    names = set(object.__dir__(node)) - declared.difference(getattr(node, "__dict__", ()))
    for name, (kind, _) in _places_in(node).items():
        names |= {f"_saved_{name}", f"_raw_saved_{name}"} if _is_tensor(kind) else {f"_saved_{name}"}
    return list(names)


Node.__dir__ = _list_attributes  # type: ignore[assignment,method-assign]
