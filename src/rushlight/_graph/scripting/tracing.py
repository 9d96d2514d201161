"""Runs a program on example inputs, and writes what it did as a method."""

from __future__ import annotations

import inspect
import warnings
from functools import partial, reduce
from typing import Any

from ..._core import Tensor
from ...nn.modules.module import Module
from ..capture.guards import TracerWarning, Tracing
from ..symbols import is_symbolic
from ..torchscript.types import TENSOR, Type, type_of
from .body import Body, definition
from .classes import Classes
from .graphs import print_graph
from .nested import leaves_of, map_leaves
from .nesting import ScriptCall, keeping_scripts
from .spelling import Term, is_name, member, parameter_names


class Trace:
    """One run of a method of `root`. `results` are what it returned, with a tensor for each size."""

    def __init__(self, root: Module, name: str, arguments: Any, keywords: Any, strict: bool) -> None:
        self.root, self.name, self.capture = root, name, Tracing(root)
        if not is_name(name):
            raise ValueError(f"jit.trace_module(): a method of a script cannot be called {name!r}")
        self._inputs, self._strict = [*arguments, *keywords.values()], strict
        self._count, self._keywords = len(arguments), list(keywords)

    def run(self) -> None:
        capture = self.capture
        function = self.root if self.name == "forward" else getattr(self.root, self.name)  # With its hooks.
        given = map_leaves(self._add_input, self._inputs)
        try:
            with keeping_scripts(capture), capture.running():
                results = function(
                    *given[: self._count], **dict(zip(self._keywords, given[self._count :], strict=True))
                )
                self.results = map_leaves(self._checked_result, results)
        finally:
            capture.undo.forget_symbols()
        if self._strict:
            _check_containers(self.results)
        capture.finish(list(leaves_of(self.results)))

    def _add_input(self, value: Any) -> Tensor:
        if not isinstance(value, Tensor):
            raise RuntimeError(
                f"jit.trace(): an input is a {type(value).__name__}, but only tensors, and tuples, lists and dicts of "
                "them, can be traced"
            )
        return self.capture.add_input("input", value, None)

    def _checked_result(self, value: Any) -> Tensor:
        if is_symbolic(value):
            return self.capture.as_tensor(value)
        if not isinstance(value, Tensor):
            raise RuntimeError(
                f"jit.trace(): the result holds a {type(value).__name__}, but only tensors, and tuples, lists and "
                "dicts of them, can be returned"
            )
        return value

    def write(self, classes: Classes) -> Classes:
        """Add the method."""
        body = Body(classes, lambda value: None)
        names = parameter_names([*positional_names(getattr(self.root, self.name), self._count), *self._keywords])
        parameters = [Term(name, _type_of(each)) for name, each in zip(names, self._inputs, strict=True)]
        inputs = [leaf for pair in zip(parameters, self._inputs, strict=True) for leaf in body.leaves(*pair)]
        results = iter(print_graph(body, self.capture.graph, inputs, partial(self._attribute, classes)))
        result = body.term(map_leaves(lambda leaf: next(results), self.results))
        declared = [f"{each}: {each.type}" for each in parameters]
        classes.methods[id(self.root)][self.name] = definition(declared, result, body.lines)
        return classes

    def _attribute(self, classes: Classes, path: str | ScriptCall) -> Any:
        if isinstance(path, ScriptCall):
            return reduce(member, classes.adopt(self.root, path.callee, path.script), "self")
        value, (*above, name) = self.capture.attributes[path], path.split(".")
        if not isinstance(value, Tensor):
            return value
        owner = self.root.get_submodule(".".join(above))
        if owner._parameters.get(name, owner._buffers.get(name)) is value:
            return Term(reduce(member, path.split("."), "self"), TENSOR)
        if not value.requires_grad:
            return classes.constant(value)
        own = classes.tensors[id(self.root)]  # PyTorch refuses a constant that requires gradients.
        own[name := f"_tensor_constant{len(own)}"] = value
        return Term(f"self.{name}", TENSOR)


def positional_names(function: Any, count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"argument_{at + 1}" for at in range(len(names), count))][:count]


def _type_of(example: Any) -> Type:
    kind = type_of(map_leaves(lambda leaf: leaf, example))
    if "Union" in str(kind):
        raise RuntimeError(f"jit.trace(): the elements of a list or a dict must be of one type, unlike those of {kind}")
    return kind


def _check_containers(value: Any) -> None:
    advice = "may be made up otherwise for other inputs. Return a tuple, or pass strict=False"
    if isinstance(value, dict):
        raise RuntimeError(f"jit.trace(): the result holds a dict, which {advice}")
    if isinstance(value, list):
        warnings.warn(f"The traced result holds a list, which {advice}.", TracerWarning, stacklevel=2)
    for each in value if isinstance(value, tuple | list) else ():
        _check_containers(each)
