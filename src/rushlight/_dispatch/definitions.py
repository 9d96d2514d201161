"""The decorators that define operators. They only store; the native core asks for the details on first use.

Options that all of them take:

- `aliases`, `symbol`: other names, and the Python operator (`"add"` gives `+`, its reflection and `+=`).
- `inplace=True`: also define `name_`.
- `function`, `method`, `public`: False keeps it out of `rushlight`, off `Tensor`, or both.
- `node`: the name of its `grad_fn`, in place of an entry in `_dispatch/node_names.py`.
- `edges`: the order of its node's edges, and so of its leaves' hooks, where that is not the signature's.
- `returns`: the fields of a named tuple of results.
- `keywords`: further spellings of its parameters.
- `overload`: a function that gets the calls whose arguments do not fit the signature.
- `shortcut`: a native function that gets the arguments before the body does, and returns the result or None.
- `differentiable=False`: its results never depend smoothly on its inputs.
- `follows_out=False`: its `dtype` does not default to that of `out=`.
- `mixes_devices=True`: its tensors may be on different devices.
- `takes_subclasses=True`: its body gets a subclass as it is, even one that shadows methods.
- `batching`, `autocast`, `quantized`, `sparse`, `fusion`, `flops`: its rule for each of those. One that several
  operators share is a token from `_dispatch/rules.py`, which also says where each kind is described.
- `linear`: the parameters in which it is linear together, so that it gives its own tangents. A product has a group for
  each term of the product rule, as in `"input bias, weight bias"`.
- `aten`: how it is shown below autograd. See `_aten/showing.py`.
- `graph`: how it is captured, where that is not as its namesake in ATen. See `_graph/capture/translation.py`.
- `onnx`: what it is in ONNX. See `_graph/onnx/rules.py`.

An option that is a function can also be given afterwards, by decorating it with `@op.rule("option")`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from operator import itemgetter
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from .. import _core
from .._base.layouts import strided
from .._core import Tensor
from .._formula.definition import BOOLEAN, Formula
from .callbacks import hook
from .fused import Fused
from .node_names import COMPOSITE_NODES, IN_PLACE_NODES, PRIMITIVE_NODES, by_last
from .out import store
from .signatures import Kind, Parameter, Signature, is_variadic, parameters_of, running_module

if TYPE_CHECKING:
    import inspect

    from .._core import Operator

Result = TypeVar("Result")
DEFINED: list[Operator[Any]] = []
OPTIONS = {
    "aliases": (), "symbol": "", "inplace": False, "outplace": False, "function": True, "method": True, "public": True,
    "node": None, "returns": (), "keywords": {}, "differentiable": True, "mixes_devices": False, "name": "",
    "is_elementwise": False, "may_fill_repeats": False, "overload": None, "shortcut": None, "follows_out": True,
    "edges": (), "aten": None, "graph": None, "onnx": None, "takes_subclasses": False, "linear": "",
    "batching": None, "autocast": None, "quantized": None, "sparse": None, "fusion": None, "flops": None,
}  # fmt: skip
NATIVE_OPTIONS = ("is_elementwise", "mixes_devices", "may_fill_repeats", "overload", "takes_subclasses")


class Role:
    """In the order of `Role` in `operator.h`."""

    COMPOSITE, FUNCTION, VIEW, MUTATING = range(4)


class Origin:
    """Where a rule's argument comes from, in the order of `Source::Origin` in `operator.h`."""

    GRAD, GRADS, NEEDS, ARGUMENT, ATTRIBUTE, RESULT = range(6)


class Definition:
    """What an operator and its in-place form have in common."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        if not options.keys() <= OPTIONS.keys():
            raise TypeError(f"unknown options for {function.__name__}: {sorted(options.keys() - OPTIONS.keys())}")
        self.function = function
        self.options = options
        self.name: str = options.get("name") or function.__name__
        self.defining_module = running_module()
        self.rules: dict[str, Any] = {}
        self.extra_parameters: list[Parameter] = []
        self.forms: list[Any] = []  # The operator as it was defined comes first.

    @property
    def is_composite(self) -> bool:
        return bool(self.forms[0]._role == Role.COMPOSITE)

    def option(self, name: str) -> Any:
        return self.options.get(name, OPTIONS[name])

    def parameters(self) -> list[Parameter]:
        return parameters_of(self.function) + self.extra_parameters

    def derivatives(self, **rules: Callable[..., Any] | None) -> None:
        """Give the gradient of each tensor parameter, or None for one through which none flows.

        A rule's parameter names say what it gets, and so what is saved: `grad` (of the first result), `grads` (of all
        results, with None for unused ones), `result`, a field of `returns`, an argument, or an attribute of a tensor
        argument, such as `input_shape`. A rule with a parameter `needs` is given for several inputs at once, learns
        from it which of them want a gradient, and returns a tuple in the same order.
        """
        self.rules.update(rules)

    def rule(self, option: str) -> Callable[[Result], Result]:
        """A decorator that makes its function the value of an option."""
        if option not in OPTIONS:
            raise TypeError(f"unknown option for {self.name}: {option}")

        def register(function: Result) -> Result:
            self.options[option] = function
            return function

        return register

    def make(self, name: str, role: int, body: Any) -> Operator[Any]:
        made = _core.make_operator(name)
        function = self.function
        vars(made).update(
            __name__=name, __qualname__=name, __doc__=function.__doc__, __module__=function.__module__,
            __wrapped__=function, derivatives=self.derivatives, rule=self.rule,
            _definition=self, _role=role, _body=body,
        )  # fmt: skip
        self.forms.append(made)
        DEFINED.append(made)
        return made


def submodule_of(module: str) -> str:
    """The folder under `_ops` that holds a module, if it serves a submodule such as `linalg`, and otherwise ""."""
    folder = module.partition("._ops.")[2].partition(".")[0]
    return folder if folder in ("fft", "functional", "linalg", "special") else ""


def _prefix(op: Operator[Any]) -> str:
    return "linalg_" if submodule_of(op._definition.function.__module__) == "linalg" else ""


def full_name(op: Operator[Any]) -> str:
    """The name from which those of its node and its named results are made."""
    return _prefix(op) + op.__name__.strip("_")


def listed_name(op: Operator[Any]) -> str:
    """The key of all its forms in the table of node names."""
    return _prefix(op) + op._definition.forms[0].__name__


def listed_node(op: Operator[Any]) -> Any:
    return (COMPOSITE_NODES if op._definition.is_composite else PRIMITIVE_NODES).get(listed_name(op))


@cache
def node_type(name: str) -> type:
    return type(name, (_core.Node,), {"__slots__": (), "__module__": "builtins"})


def with_node_name(result: Tensor, name: str) -> Tensor:
    """Have a composite's result print PyTorch's `grad_fn`, where its arguments alone do not say which.

    The node is renamed, so it must not be an argument's.
    """
    node = result.grad_fn
    if node is not None and _core.is_grad_enabled() and not hasattr(node, "_backward"):
        node.__class__ = node_type(name)
    return result


def _naming_results(body: Callable[..., Any], node: Any, is_inplace: bool) -> Callable[..., Any]:
    """A composite's body, whose results then print as its entry says."""

    def named(*arguments: Any, **keywords: Any) -> Any:
        results = body(*arguments, **keywords)
        for each in results if isinstance(results, tuple) else (results,):
            # A write through a view leaves it no node of its own.
            has_own_node = each.grad_fn and not (is_inplace and each._base is not None)
            if has_own_node and (name := node if isinstance(node, str) else node(*arguments)):
                with_node_name(each, name)
        return results

    return named


class NamedResults(tuple[Any, ...]):
    __slots__ = ()
    _fields: tuple[str, ...]

    def __new__(cls, values: Any, named_only: Any = None) -> Any:
        """PyTorch's pickles give the second argument, which is empty."""
        return super().__new__(cls, values)

    def __repr__(self) -> str:
        lines = ",\n".join(f"{name}={value!r}" for name, value in zip(self._fields, self, strict=True))
        return f"torch.return_types.{type(self).__name__}(\n{lines})"

    def __reduce__(self) -> tuple[Any, ...]:
        if _core.Tensor.__module__ == "torch":  # Only while we stand in for it is `torch.return_types` ours.
            return type(self), (tuple(self),)
        return _named_results, (type(self).__name__, self._fields, tuple(self))


@cache
def result_type(name: str, fields: tuple[str, ...]) -> type[NamedResults]:
    members = {field: property(itemgetter(at)) for at, field in enumerate(fields)}
    return type(
        name, (NamedResults,), {"__slots__": (), "__module__": "torch.return_types", "_fields": fields, **members}
    )


def _wrapper_of_results(op: Operator[Any]) -> Any:
    """What names an operator's results, without a call into Python."""
    fields = op._definition.option("returns")
    return partial(tuple.__new__, result_type(full_name(op), fields)) if fields else None


def _named_results(name: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> NamedResults:
    return result_type(name, fields)(values)


def no_effect(grad: Tensor) -> Tensor:
    """The rule for an input that the result does not depend on, such as one that is overwritten."""
    return grad.new_zeros(grad.shape)


def _source(name: str, positions: dict[str, int], fields: tuple[str, ...]) -> tuple[int, int, str | None]:
    if name in ("grad", "grads", "needs") and name not in positions:
        return getattr(Origin, name.upper()), 0, None
    if name in positions:
        return Origin.ARGUMENT, positions[name], None
    if name == "result" or name in fields:
        return Origin.RESULT, fields.index(name) if name in fields else 0, None
    argument, _, attribute = name.rpartition("_")
    return (
        Origin.ATTRIBUTE,
        positions[argument],
        {"layout": "_layout", "contiguous": "_is_row_major"}.get(attribute, attribute),
    )


def _describe_rules(definition: Definition, parameters: list[Parameter]) -> tuple[list[Any], list[tuple[int, int]]]:
    """The rules as (function, parameters, sources), and a slot (parameter, rule) for each that gets edges."""
    positions = {parameter.name: at for at, parameter in enumerate(parameters)}
    rules: list[Any] = []
    rule_of = {at: -1 for at, each in enumerate(parameters) if each.kind in (Kind.TENSOR, Kind.TENSORS, Kind.OPERAND)}
    for name, rule in definition.rules.items():
        if rule is None:
            rule_of.pop(positions[name], None)
            continue
        wanted = [each.name for each in parameters_of(getattr(rule, "function", rule)) if each.is_required]
        joined = [positions[other] for other, same in definition.rules.items() if same is rule and "needs" in wanted]
        if joined and joined[0] != positions[name]:
            rule_of[positions[name]] = rule_of[joined[0]]
            continue
        rule_of[positions[name]] = len(rules)
        own = {name: at for name, at in positions.items() if name != "grad"}
        sources = [_source(each, own, definition.option("returns")) for each in wanted]
        rules.append((getattr(rule, "native", rule), joined or [positions[name]], sources))
    order = [positions[name] for name in definition.option("edges")] or sorted(rule_of)
    return rules, [(at, rule_of[at]) for at in order] if definition.option("differentiable") else []


def _overwriting(definition: Definition, name: str) -> Definition:
    """For the in-place form of an operator with no derivative: what it overwrites has no more effect."""
    options = {"differentiable": True, "node": by_last(name.title().replace("_", ""))}
    blocking = Definition(definition.function, definition.options | options)
    blocking.rules = dict.fromkeys((each.name for each in definition.parameters()), no_effect)
    return blocking


def works_in_place(op: Any) -> bool:
    return op.__name__.endswith("_") and not op.__name__.endswith("__")


def is_view_in_place(op: Any) -> bool:
    """Whether it is the form of a view, such as `squeeze_`, that makes its input that view."""
    return bool(works_in_place(op) and op._definition.forms[0]._role == Role.VIEW)


def _takes_out(op: Any) -> bool:
    return not works_in_place(op) and op._role != Role.VIEW


@hook
def describe_operator(op: Any) -> SimpleNamespace:
    definition: Definition = op._definition
    parameters = definition.parameters()
    names = [parameter.name for parameter in parameters]
    is_inplace = works_in_place(op)
    # Only these need a subclass itself. A write to its elements reaches it through a plain view.
    changes_form = definition.option("takes_subclasses") or getattr(op._body, "__name__", "") == "reviewed"
    if is_inplace and not definition.option("differentiable"):
        definition = _overwriting(definition, op.__name__)
    rules, slots = _describe_rules(definition, parameters)
    listed = listed_node(op)
    node = definition.option("node") or listed or f"{full_name(op).title().replace('_', '')}Backward0"
    body = getattr(op._body, "native", op._body)

    def typed(name: str) -> type:
        return node_type(IN_PLACE_NODES.get(name, name) if is_inplace else name)

    return SimpleNamespace(
        signature=Signature(
            parameters, _takes_out(op), is_variadic(definition.function), definition.option("keywords")
        ),
        role=op._role,
        is_inplace=is_inplace and changes_form,
        body=_naming_results(body, listed, is_inplace) if listed and op._definition.is_composite else body,
        # The in-place and out-of-place forms have other bodies.
        shortcut=definition.option("shortcut") if op._body is definition.function else None,
        plain_body=definition.function,
        extras=len(definition.extra_parameters),
        rules=rules,
        slots=slots,
        node_type=typed(node) if isinstance(node, str) else lambda *arguments: typed(node(*arguments)),
        result_type=_wrapper_of_results(op),
        dtype_parameter=names.index("dtype") if "dtype" in names and definition.option("follows_out") else -1,
        **{name: definition.option(name) for name in NATIVE_OPTIONS},
    )


@hook
def python_signature(op: Any) -> inspect.Signature:
    """An operator's or a method's `__signature__`: its body's, with the keywords that the binder adds."""
    import inspect

    def keyword(name: str, annotation: str, default: Any) -> inspect.Parameter:
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    if not hasattr(op, "_definition"):
        return inspect.signature(op.__wrapped__)
    extras = op._definition.extra_parameters
    added = [keyword(each.name, each.annotation + " | None" * each.is_optional, each.default) for each in extras]
    if isinstance(op, _core.Operator) and _takes_out(op):
        added.append(keyword("out", "Any", None))
    own = inspect.signature(op._definition.function)
    # A formula returns a `Value`, and the body of a write returns nothing.
    gives_tensor = own.return_annotation in ("Value", "None") and op.__name__ != "__setitem__"
    result = "Tensor" if gives_tensor else own.return_annotation
    return own.replace(parameters=[*own.parameters.values(), *added], return_annotation=result)


@hook
def print_operator(op: Any) -> str:
    """It lists the parameters, since that is the only way in which `help` shows them."""
    own = python_signature(op)
    bare = own.replace(parameters=[each.replace(annotation=own.empty) for each in own.parameters.values()])
    return f"<operator {op.__qualname__}{bare.replace(return_annotation=own.empty)}>"


def _define(role: int, function: Callable[..., Any], options: dict[str, Any]) -> Operator[Any]:
    definition = Definition(function, options)
    name = definition.name
    op = definition.make(name, role, function)

    def stored(input: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        return store(input, function(input, *arguments, **keywords))

    def recomputed(input: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        # The steps inside may save their input, which the write would then spoil.
        source = input.clone() if _core.is_grad_enabled() else input
        result = function(source, *(source if each is input else each for each in arguments), **keywords)
        store(input, result)
        return with_node_name(input, result.grad_fn.name()) if result.grad_fn and input._base is None else input

    def reviewed(input: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        _core.become(input, op(input, *arguments, **keywords), f"{name}_")
        node = type(input.grad_fn).__name__
        return with_node_name(input, IN_PLACE_NODES[node]) if node in IN_PLACE_NODES else input

    def cloned(input: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        result = input.clone(memory_format=options["outplace"])
        function(result, *arguments, **keywords)
        return result

    if options.get("inplace"):
        body = {Role.FUNCTION: stored, Role.COMPOSITE: recomputed, Role.VIEW: reviewed}[role]
        op.inplace = definition.make(f"{name}_", Role.MUTATING if role == Role.FUNCTION else Role.COMPOSITE, body)
    if options.get("outplace"):
        op.outplace = definition.make(name.removesuffix("_"), Role.FUNCTION, cloned)
    return op


class Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[..., Result], /) -> Operator[Result]: ...
    @overload
    def __call__(self, /, **options: Any) -> Callable[[Callable[..., Result]], Operator[Result]]: ...


def _decorator(define: Callable[[Any, dict[str, Any]], Operator[Any]]) -> Decorator:
    def decorate(bare: Any = None, /, **options: Any) -> Any:
        return define(bare, options) if bare else lambda function: define(function, options)

    return decorate


# Built from other operators, which record their own history. It may return an input or a view of one.
composite = _decorator(partial(_define, Role.COMPOSITE))
# Has derivatives of its own. Nothing inside the body is recorded, and the result must not share an input's memory.
operator = _decorator(partial(_define, Role.FUNCTION))
# Returns one or more views of its first argument, or a copy where no view will do.
view = _decorator(partial(_define, Role.VIEW))
# Writes to its first argument, which is also its result. With `outplace=` a memory format, it also defines the form
# that writes to a clone in that format.
mutating = _decorator(partial(_define, Role.MUTATING))


class IndexedGrad:
    """A rule may return this in place of a gradient, so that many slices of one tensor do not each cost its whole size.

    `add_into` adds the gradient, in place, to a dense tensor with the input's shape. Its dtype is the input's, or for a
    short float it may be wider. `shown(aten, shape)` makes the whole gradient, as modes and wrappers expect to see it.
    """

    __slots__ = ("add_into", "shown")

    def __init__(self, add_into: Callable[[Tensor], object], shown: Callable[..., Tensor] | None = None) -> None:
        self.add_into, self.shown = add_into, shown

    @staticmethod
    def scattering(values: Tensor, scatter: Callable[[Tensor, Tensor], object]) -> IndexedGrad:
        """Calls `scatter(total, values)`, with both of one dtype."""
        return IndexedGrad(
            lambda total: scatter(total, values if values.dtype is total.dtype else values.to(total.dtype))
        )


FACTORY_PARAMETERS = [
    Parameter("layout", "layout | None", None, is_keyword_only=True),
    Parameter("requires_grad", "bool", False, is_keyword_only=True),
    Parameter("pin_memory", "bool | None", False, is_keyword_only=True),
]


def _define_factory(function: Callable[..., Tensor], options: dict[str, Any]) -> Operator[Any]:
    def create(*arguments: Any, layout: Any, requires_grad: bool, pin_memory: bool, **keywords: Any) -> Tensor:
        if layout is not None and layout is not strided:
            made = _core.hooks["make_in_layout"](definition.option("sparse"), layout, arguments, keywords)
        else:
            made = function(*arguments, **keywords)
        if pin_memory:
            made = made.pin_memory()
        if requires_grad:
            made.requires_grad = True
        return made

    name = function.__name__
    definition = Definition(
        function, {"function": not name.startswith("new_"), "method": name.startswith("new_")} | options
    )
    definition.extra_parameters = FACTORY_PARAMETERS
    return definition.make(name, Role.COMPOSITE, create)


# Makes a new leaf. It gains the keywords `layout`, `requires_grad` and `pin_memory`.
factory = _decorator(_define_factory)


def _operator_of_formula(formula: Formula) -> Any:
    """The operator of a `pointwise` formula, with its in-place form."""
    options = {
        **formula.options,
        "is_elementwise": True,
        "differentiable": formula.options.get("differentiable", not formula.result & BOOLEAN),
    }
    definition = Definition(formula.function, options)
    definition.defining_module = formula.defining_module
    definition.rules = {name: rule and Fused(rule) for name, rule in formula.rules.items()}
    name, body = definition.name, Fused(formula)
    op = definition.make(name, Role.FUNCTION, body)
    if formula.options.get("inplace", True):
        op.inplace = definition.make(f"{name}_", Role.MUTATING, body)
    return op


Formula.make_operator = _operator_of_formula  # type: ignore[assignment]
