"""States which sizes of a program's inputs follow from others, as the Python text by which PyTorch checks that."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from ..._core import Tensor
from ...export._calling import keys_of
from ...export.exported_program import ExportedProgram
from ...export.graph_signature import InputKind
from ...fx._naming import is_name
from ...utils._pytree import TreeSpec
from ..expressions import Applied, Expression, Symbol
from ..symbols import expression_of


def _paths(spec: TreeSpec, path: str | None) -> Iterator[str | None]:
    """None for a leaf inside a container of another type, or under a key that is no plain name."""
    if spec.is_leaf():
        yield path
    for key, child in zip(keys_of(spec), spec.children_specs, strict=False):
        is_plain = path and spec.type in (tuple, list, dict, OrderedDict) and (type(key) is int or is_name(key))
        yield from _paths(child, f"{path}[{key!r}]" if is_plain else None)


def _as_linear(size: Expression) -> tuple[Symbol, int, int] | None:
    """Its one symbol, its factor and its offset."""
    match size:
        case Symbol():
            return size, 1, 0
        case Applied(operator.add | operator.sub | operator.mul as function, (first, second)):
            inner, number = (second, first) if type(first) is int and function is not operator.sub else (first, second)
            if type(number) is int and (linear := _as_linear(inner)):
                symbol, factor, offset = linear
                return symbol, factor * number if function is operator.mul else factor, function(offset, number)
    return None


def relations_among_sizes(program: ExportedProgram) -> list[str]:
    call, specs = program._root_call, program.graph_signature.input_specs
    arguments = [each for group in call.in_spec.children_specs for each in group.children_specs]
    names: list[Any] = call.forward_arg_names or []
    if len(names) != len(arguments) or not all(map(is_name, names)):
        return []
    paths = (path for spec, name in zip(arguments, names, strict=True) for path in _paths(spec, f"L[{name!r}]"))
    nodes = zip(program.graph.find_nodes(op="placeholder"), specs, strict=True)
    values = [node.meta.get("val") for node, spec in nodes if spec.kind is InputKind.USER_INPUT]
    # For each symbol, where it first appears, with its factor and its offset there.
    firsts: dict[Symbol, tuple[str, int, int]] = {}
    relations = []
    for path, value in zip(paths, values, strict=True):
        for dim, size in enumerate(value.shape if path and isinstance(value, Tensor) else ()):
            if linear := _as_linear(expression_of(size)):
                symbol, factor, offset = linear
                own = (place := f"{path}.size()[{dim}]"), factor, offset
                if (first := firsts.setdefault(symbol, own)) is not own:
                    relations.append(f"({place} - {offset}) * {first[1]} == ({first[0]} - {first[2]}) * {factor}")
    return relations
