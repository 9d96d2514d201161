"""Brings the arguments of PyTorch's two exporters into one form: a module, an example, its dynamic axes, and names."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._core import Tensor
from .._graph.symbols import is_symbolic
from .._ops.memory.data import tensor
from ..export.dynamic_shapes import Dim, _Leaves, specs_of_leaves
from ..nn import Module
from ..utils._pytree import tree_leaves, tree_map


def as_module(function: Callable[..., Any]) -> Module:
    module = Module()
    module.forward = function  # type: ignore[method-assign]
    return module.eval()


def older_call(module: Module, args: Any, kwargs: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A last dict holds keywords, which go in the order of the signature. Numbers become inputs, as tensors."""
    if args and isinstance(args[-1], dict) and not kwargs:
        args, kwargs = args[:-1], args[-1]
    order = {name: at for at, name in enumerate(inspect.signature(module.forward).parameters)}
    call = args, dict(sorted(kwargs.items(), key=lambda item: order.get(item[0], len(order))))
    return tree_map(lambda leaf: tensor(leaf) if type(leaf) in (int, float) else leaf, call)


def names_of_leaves(counted: Sequence[bool], names: Sequence[str]) -> list[str | None]:
    """The names go in order to the leaves that are `counted`. Any more must be for the weights, which keep theirs."""
    given = iter(names)
    return [next(given, None) if is_counted else None for is_counted in counted]


def named_axes(dynamic_axes: Mapping[str, Any], known: Sequence[str]) -> dict[str, dict[int, str]]:
    found = {}
    for name, axes in dynamic_axes.items():
        if name not in known:
            warnings.warn(
                f"onnx.export: dynamic_axes has the key {name!r}, which is no input's or output's name", stacklevel=3
            )
        numbered = {axis: f"{name}_dynamic_axes_{at}" for at, axis in enumerate(axes, 1)}
        found[name] = (
            {axis: getattr(own, "__name__", own) for axis, own in axes.items()}
            if isinstance(axes, Mapping)
            else numbered
        )
        if not all(type(axis) is int and isinstance(own, str) for axis, own in found[name].items()):
            raise ValueError(
                f"onnx.export: dynamic_axes must number the axes of {name} and may name them, unlike {axes}"
            )
    return found


def _by_axis(spec: Any) -> dict[int, Any]:
    return spec if isinstance(spec, dict) else dict(enumerate(spec)) if type(spec) in (tuple, list) else {}


def dynamic_leaves(
    module: Module, call: Any, dynamic_shapes: Any, axes: Sequence[Mapping[int, str]]
) -> tuple[_Leaves, list[dict[int, str]]]:
    """For each leaf, what `export` takes, and the names of its axes. A string names an axis, and promises no more."""
    specs = specs_of_leaves(module, *call, dynamic_shapes) if dynamic_shapes else axes
    plain, names = _Leaves(), []
    for leaf, spec in zip(tree_leaves(call), specs, strict=True):
        given = _by_axis(spec)
        if given and (not isinstance(leaf, Tensor) or not all(-leaf.ndim <= axis < leaf.ndim for axis in given)):
            raise ValueError(
                f"onnx.export: the axes {list(given)} do not suit an input of shape {list(getattr(leaf, 'shape', ()))}"
            )
        hints = {axis: Dim.DYNAMIC if isinstance(each, str) else each for axis, each in given.items()}
        plain.append(hints if given else spec or None)
        names.append(
            {axis: getattr(each, "__name__", each) for axis, each in given.items() if isinstance(each, str | Dim)}
        )
    return plain, names


def dynamic_leaves_of(program: Any) -> _Leaves:
    """What makes the same sizes of an exported program's inputs dynamic again."""
    pairs = zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)

    def spec(known: Any) -> Any:
        if not isinstance(known, Tensor):
            return Dim.DYNAMIC if is_symbolic(known) else None
        return {axis: dim_of(size) for axis, size in enumerate(known.shape) if is_symbolic(size)}

    def dim_of(size: Any) -> Any:
        """Sizes that the program holds to be equal must change together."""
        return Dim(repr(size)) if repr(size).isidentifier() else Dim.DYNAMIC

    return _Leaves(spec(call.meta["val"]) for call, own in pairs if own.target is None)
