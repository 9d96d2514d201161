"""Takes a call of an exported program apart into the graph's inputs, and refuses one that the graph does not cover."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Sequence
from typing import Any

from .._core import Size, Tensor
from .._graph.expressions import Applied, Expression, Symbol, symbols_in
from .._graph.interpreting import BOUNDED
from .._graph.symbols import expression_of, is_symbolic
from ..fx._naming import is_name
from ..fx.graph import CodeGen
from ..utils._pytree import TreeSpec, tree_structure
from ._records import Record


class InputError(RuntimeError, AssertionError, ValueError):
    """An input is not like those for which the program was exported. Programs catch any of these."""


def keys_of(spec: TreeSpec) -> Sequence[Any]:
    """What a container calls its children: keys or fields, and failing those, positions."""
    context = spec.context
    if spec.type is namedtuple or spec.type is Record:
        return context.keys if spec.type is Record else context._fields
    # The keys are all of a mapping's context, and a part of a dataclass's or a defaultdict's.
    for keys in (context, *context) if isinstance(context, list) else ():
        if isinstance(keys, list) and len(keys) == spec.num_children and not any(type(each) is list for each in keys):
            return keys
    return range(spec.num_children)


def _labels(spec: TreeSpec, label: str) -> list[str]:
    if spec.is_leaf():
        return [label]
    children = zip(keys_of(spec), spec.children_specs, strict=False)
    return [each for key, child in children for each in _labels(child, f"{label}[{key!r}]")]


def _parts(spec: TreeSpec, value: Any) -> Sequence[Any] | None:
    if spec.type is Record:
        return spec.context.parts_of(value)
    if spec.type in (tuple, list, Size, namedtuple) and isinstance(value, tuple | list):
        fields = getattr(spec.context, "_fields", None)
        return value if not fields or getattr(value, "_fields", fields) == fields else None
    return spec._matching_children(value)


def _flatten(spec: TreeSpec, value: Any, label: str, leaves: list[Any]) -> None:
    if spec.type is None:
        return leaves.append(value)
    parts = _parts(spec, value)
    if parts is None or len(parts) != spec.num_children:
        raise InputError(f"{label} must have the form {spec}, but has the form {tree_structure(value)}")
    for child, part in zip(spec.children_specs, parts, strict=True):
        _flatten(child, part, f"a part of {label.removeprefix('a part of ')}", leaves)


def _evaluate(expression: Expression, values: dict[Symbol, Any]) -> Any:
    if isinstance(expression, Applied):
        function = BOUNDED.get(expression.function, expression.function)
        return function(*(_evaluate(each, values) for each in expression.operands))
    return values[expression] if isinstance(expression, Symbol) else expression


def _is_same(given: Any, fixed: Any) -> bool:
    is_alike = isinstance(given, int | float if type(fixed) is float else type(fixed))
    return is_alike and bool(given == fixed or (given != given and fixed != fixed))


class Convention(CodeGen):
    """How a program is called. `examples` has the `meta["val"]` or the fixed value of each input's leaf."""

    def __init__(self, in_spec: TreeSpec, out_spec: TreeSpec, names: list[str] | None, examples: list[Any]) -> None:
        super().__init__()
        positional, named = in_spec.children_specs
        count = positional.num_children
        self.in_spec, self.out_spec, self.examples = in_spec, out_spec, examples
        self.positional = names[:count] if names and len(names) >= count else [f"arg_{at}" for at in range(count)]
        self.keywords: list[str] = named.context
        specs = *positional.children_specs, *named.children_specs
        self.arguments = list(zip(specs, (*self.positional, *self.keywords), strict=True))
        self.labels = [each for spec, name in self.arguments for each in _labels(spec, name)]
        # For each size, the leaf and the dimension that have it. Plain symbols come first, to give the rest values.
        sizes = [
            (at, dim, expression_of(size))
            for at, each in enumerate(examples)
            for dim, size in (enumerate(each.shape) if isinstance(each, Tensor) else [(None, each)] * is_symbolic(each))
        ]
        self.sizes = sorted(sizes, key=lambda size: isinstance(size[2], Applied))

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        wanted = [*self.positional[len(args) :], *self.keywords]
        if len(args) > len(self.positional) or len(kwargs) != len(wanted) or not all(key in kwargs for key in wanted):
            raise InputError(
                f"the program was exported with the arguments {self.positional} and the keywords {self.keywords}, "
                f"but is called with {len(args)} arguments and the keywords {list(kwargs)}"
            )
        return [*args, *map(kwargs.__getitem__, wanted)]

    def flatten(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """The checked value of each placeholder."""
        leaves: list[Any] = []
        for (spec, name), value in zip(self.arguments, self._bind(args, kwargs), strict=True):
            _flatten(spec, value, name, leaves)
        self._check_kinds(leaves)
        self._check_sizes(leaves)
        return leaves

    def _check_kinds(self, leaves: list[Any]) -> None:
        for given, example, label in zip(leaves, self.examples, self.labels, strict=True):
            if isinstance(example, Tensor):
                if not isinstance(given, Tensor):
                    raise InputError(f"{label} must be a tensor, not a {type(given).__name__}")
                if given.ndim != example.ndim:
                    raise InputError(f"{label} must have {example.ndim} dimensions, but has {given.ndim}")
            elif is_symbolic(example):
                if not isinstance(given, example.kind):
                    raise InputError(f"{label} must be of type {example.kind.__name__}, not {type(given).__name__}")
            elif not _is_same(given, example):
                raise InputError(f"{label} was {example!r} when the program was exported, and cannot be {given!r}")

    def _check_sizes(self, leaves: list[Any]) -> None:
        values: dict[Symbol, Any] = {}
        for at, dim, expression in self.sizes:
            size = leaves[at] if dim is None else leaves[at].shape[dim]
            if type(expression) is not int and (unknown := set(symbols_in(expression)) - values.keys()):
                # A derived size is a multiple of one symbol, plus a constant.
                symbol = unknown.pop()
                start, end = (_evaluate(expression, {**values, **dict.fromkeys((symbol, *unknown), n)}) for n in (0, 1))
                values[symbol] = size if symbol is expression else (size - start) // (end - start or 1)
                if not symbol.low <= values[symbol] <= symbol.high:
                    bounds = f"{expression}, with {symbol} from {symbol.low} to {symbol.high}"
                    raise self._refusal(at, dim, size, bounds)
                if unknown:
                    raise NotImplementedError(f"{self.labels[at]} has the size {expression}, which cannot be checked")
            if size != (expected := _evaluate(expression, values)):
                advice = ". To let it vary, export with dynamic_shapes" if type(expression) is int else ""
                known = ", ".join(f"{each} = {values[each]}" for each in dict.fromkeys(symbols_in(expression)))
                raise self._refusal(at, dim, size, f"{expression} where {known}" if known else expected, advice)

    def _refusal(self, at: int, dim: int | None, size: int, expected: object, advice: str = "") -> InputError:
        place = self.labels[at] + ("" if dim is None else f".shape[{dim}]")
        return InputError(f"{place} must be {expected}, but is {size}{advice}")

    def process_inputs(self, *args: Any) -> Any:
        """The keywords come by position too, after the rest."""
        count = len(self.positional)
        return self.flatten(args[:count], dict(zip(self.keywords, args[count:], strict=False)))

    def process_outputs(self, outputs: Any) -> Any:
        return self.out_spec.unflatten(outputs)

    @property
    def has_plain_names(self) -> bool:
        """Whether the arguments' names can be those of a function's parameters."""
        names = [*self.positional, *self.keywords]
        return all(map(is_name, names)) and len({*names, "self", "torch", "pytree"}) == len(names) + 3

    def gen_fn_def(self, free_vars: list[str], maybe_return_annotation: str) -> str:
        parameters, call = "*args, **kwargs", "args, kwargs"
        if self.has_plain_names:
            parameters = ", ".join((*self.positional, *self.keywords))
            call = f"[{', '.join(self.positional)}], {{{', '.join(f'{key!r}: {key}' for key in self.keywords)}}}"
        targets = ", ".join(each.partition(":")[0].strip() for each in free_vars)
        return f"def forward(self, {parameters}){maybe_return_annotation}:\n    [{targets}] = pytree.flatten({call})"

    def generate_output(self, output_args: Any) -> str:
        return f"return pytree.process_outputs({output_args!r})"

    def additional_globals(self) -> list[tuple[str, Any]]:
        return [("pytree", self)]
