"""Brings the arguments of PyTorch's two exporters into one form: a module, an example, its dynamic axes, and names."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from .._core import Tensor
from .._graph.symbols import is_symbolic
from .._ops.memory.data import tensor
from ..export import ExportedProgram
from ..export._inputs import _name_of
from ..export.dynamic_shapes import Dim, _Leaves, named_arguments, specs_of_leaves
from ..nn import Module
from ..utils._pytree import tree_flatten_with_path, tree_map

Axes = dict[int, str]


def _as_module(model: Any) -> Module:
    if isinstance(model, ExportedProgram | Module):
        return model if isinstance(model, Module) else model.module()
    if not callable(model):
        raise TypeError(f"onnx.export: expected a module, a function or a program, got a {type(model).__name__}")
    module = Module()
    module.forward = model
    return module.eval()


def _in_order(module: Module, args: Any, kwargs: Mapping[str, Any]) -> Any:
    order = {name: at for at, name in enumerate(inspect.signature(module.forward).parameters)}
    return args, dict(sorted(kwargs.items(), key=lambda item: order.get(item[0], len(order))))


def _older_call(module: Module, args: Any, kwargs: Mapping[str, Any]) -> Any:
    """A last dict holds keywords, which go in the order of the signature. Numbers become inputs, as tensors."""
    if args and isinstance(args[-1], dict) and not kwargs:
        args, kwargs = args[:-1], args[-1]
    return tree_map(lambda leaf: tensor(leaf) if type(leaf) in (int, float) else leaf, _in_order(module, args, kwargs))


def _specs_of(program: ExportedProgram) -> list[Any]:
    """What makes the same sizes of a program's inputs dynamic again. Those that it holds equal change together."""

    def spec(known: Any) -> Any:
        if not isinstance(known, Tensor):
            return Dim.DYNAMIC if is_symbolic(known) else None
        texts = {axis: repr(size) for axis, size in enumerate(known.shape) if is_symbolic(size)}
        return {axis: Dim(text) if text.isidentifier() else Dim.DYNAMIC for axis, text in texts.items()}

    pairs = zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)
    return [spec(call.meta["val"]) for call, own in pairs if own.target is None]


def named_axes(name: str, axes: Any) -> Axes:
    """An entry of `dynamic_axes`."""
    if not isinstance(axes, Mapping):
        axes = {axis: f"{name}_dynamic_axes_{at}" for at, axis in enumerate(axes, 1)}
    found = {axis: getattr(own, "__name__", own) for axis, own in axes.items()}
    if not all(type(axis) is int and isinstance(own, str) for axis, own in found.items()):
        raise ValueError(f"onnx.export: dynamic_axes must number the axes of {name} and may name them, unlike {axes}")
    return found


def _by_axis(leaf: Any, spec: Any) -> dict[int, Any]:
    given = spec if isinstance(spec, dict) else dict(enumerate(spec)) if type(spec) in (tuple, list) else {}
    if not all(-(ndim := getattr(leaf, "ndim", 0)) <= axis < ndim for axis in given):
        raise ValueError(f"onnx.export: the axes {list(given)} do not suit an input of {ndim} dimensions")
    return given


class Example:
    """The call to capture. For each of its leaves there is a name, what `export` takes, and the names of its axes."""

    def __init__(self, model: Any, args: Any, kwargs: Mapping[str, Any], is_older: bool, has_axes: bool) -> None:
        self.model, self.module, self.is_older = model, _as_module(model), is_older
        is_spread = type(args) is tuple or (type(args) is list and not is_older)
        self.call: Any = tuple(args) if is_spread else (args,), dict(kwargs)
        if isinstance(model, ExportedProgram):
            self.call = self.call if any(self.call) else model.example_inputs or self.call
        elif is_older:
            self.call = _older_call(self.module, *self.call)
        elif has_axes:  # As in PyTorch, the newer exporter sorts the keywords only then.
            self.call = _in_order(self.module, *self.call)
        self.paths_and_leaves = tree_flatten_with_path(named_arguments(self.module.forward, *self.call))[0]

    def describe(self, names: Sequence[str], shapes: Any, axes: Mapping[str, Axes], outputs: Sequence[str]) -> None:
        """The names go to the inputs in order, and with the older exporter any more go to the weights."""
        leaves = [leaf for _, leaf in self.paths_and_leaves]
        specs = specs_of_leaves(self.module, self.call[0], self.call[1], shapes) if shapes else [None] * len(leaves)
        given, self.names = iter(names), list[Any]()
        for (path, leaf), spec in zip(self.paths_and_leaves, specs, strict=True):
            is_named = isinstance(leaf, Tensor) or spec is not None or (self.is_older and type(leaf) is bool)
            own = _name_of(path)
            self.names.append((is_named and next(given, None)) or (None if own in chain(names, outputs) else own))
        self.weight_names = dict(zip(self.module.state_dict() if self.is_older else (), given, strict=False))
        if extra := list(given):
            raise RuntimeError(f"onnx.export: the model has no inputs for the names {extra}")
        for key in axes.keys() - {*self.names, *outputs}:
            warnings.warn(f"onnx.export: dynamic_axes has {key!r}, which names no input or output", stacklevel=3)
        self.specs, self.axes = _Leaves(), list[Axes]()
        for leaf, name, spec in zip(leaves, self.names, specs, strict=True):
            by_axis = _by_axis(leaf, spec if shapes else axes.get(name or ""))
            # A string names an axis, and does not promise that it equals another.
            self.specs.append({at: Dim.DYNAMIC if type(each) is str else each for at, each in by_axis.items()} or spec)
            labels = {at: getattr(each, "__name__", each) for at, each in by_axis.items()}
            self.axes.append({at: each for at, each in labels.items() if type(each) is str})
        if isinstance(self.model, ExportedProgram):
            self.specs = _Leaves(_specs_of(self.model))
