"""Sends each call that has a sparse argument to its operator's `sparse` rule.

A rule gets the operator, and then all its bound arguments in order. Its steps record the history, unless it
`keeps_derivatives`. Where overrides are off, as in the backward pass, the call comes here from below autograd instead.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from ... import _core
from ..._base.errors import name_error
from ..._base.typing import Tensor
from ..._core import is_grad_enabled, thread_state
from ..._dispatch.definitions import describe_operator, full_name, is_view_in_place, listed_node, works_in_place
from ..._dispatch.node_names import IN_PLACE_NODES
from ..._dispatch.out import write_out
from ..._dispatch.rules import AS_IT_IS, KEEPS_ZERO, MULTIPLIES, REDUCES_STORED, SUBSCRIPTS
from ..._tensor.subclasses import proceed, without_overrides
from . import arithmetic, memory, products, reductions, shapes
from .bridge import become, renamed
from .calls import Rule, call_with, refuse
from .tensor import SparseTensor, hold


def _as_it_is(op: Any, *values: Any) -> Any:
    return call_with(op._body, op, values)


RULES: dict[Any, Rule] = {
    AS_IT_IS: _as_it_is,
    **arithmetic.RULES,
    **memory.RULES,
    **products.RULES,
    **reductions.RULES,
    **shapes.RULES,
}
NAMED_BY_STEPS = {RULES[each] for each in (SUBSCRIPTS, REDUCES_STORED)}


@cache
def rule_for(op: Any) -> Rule:
    definition = op._definition
    # As under `vmap`, a composite that has no rule is known to keep to operators.
    is_plain = definition.is_composite and not (definition.option("batching") or definition.extra_parameters)
    given = definition.option("sparse") or (
        KEEPS_ZERO if definition.option("is_elementwise") else AS_IT_IS if is_plain else refuse
    )
    if given is not refuse and is_view_in_place(op):
        return shapes.viewing_in_place
    return RULES.get(given, given)


def takes_gradient(op: Any, grad: SparseTensor) -> bool:
    """Whether the operator's derivative rules can be given this sparse gradient."""
    if op._definition.option("sparse") is MULTIPLIES:
        return grad.ndim == grad.sparse_dim() == 2
    return hasattr(rule_for(op), "keeps_derivatives")


def take_over(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    facts = getattr(function, "__dict__", {})
    if "_definition" not in facts:
        return proceed(function, arguments, keywords)
    op = facts.get("_operator", function)
    if facts.get("_is_reflected"):
        arguments = arguments[::-1]
    try:
        if "out" in keywords and "out" in describe_operator(op).signature.positions:
            keywords = dict(keywords)
            if (out := keywords.pop("out")) is not None:
                return _write(out, op(*arguments, **keywords), op)
        try:
            values = _core.bound_arguments(op, arguments, keywords)
        except TypeError:
            if overload := op._definition.option("overload"):
                return overload(*arguments, **keywords)
            raise
        return _run(op, values)
    except Exception as error:
        name_error(error, op.__name__, ())
        raise


def _run(op: Any, values: tuple[Any, ...]) -> Any:
    rule = rule_for(op)
    if rule is _as_it_is:
        return call_with(op._body, op, values)
    if "keeps_derivatives" not in rule.__dict__:
        result = rule(op, *values)
        if isinstance(result, Tensor) and result.grad_fn is not None and rule not in NAMED_BY_STEPS:
            _name_node(result, op, values)
        return result
    if is_grad_enabled() and _any_requires_grad(values):
        return _run_under_own_node(op, values)
    result = rule(op, *values)
    if works_in_place(op):
        _core.count_write(values[0], op.__name__)
    return result


def _any_requires_grad(values: tuple[Any, ...]) -> bool:
    for each in values:
        if _any_requires_grad(each) if type(each) is tuple else getattr(each, "requires_grad", False):
            return True
    return False


def _run_under_own_node(op: Any, values: tuple[Any, ...]) -> Tensor:
    if works_in_place(op) and (target := values[0])._is_sparse_layout and not (target.is_leaf and target.requires_grad):
        # The history of whatever shares its values would miss the write.
        hold(target, target._pattern, target._stored.clone())
    result = without_overrides(call_with, op, op, values)
    if (node := result.grad_fn) is not None and not thread_state.packer:
        # A write to the values does not count as one to the tensor, so the node watches them too.
        for each in node._saved():
            if type(each) is SparseTensor:
                node._save(each._stored, -1)
    return result


def serve_below_overrides(op: Any, values: tuple[Any, ...]) -> Any:
    """A primitive has recorded its node by now."""
    outer = thread_state.grad_enabled, thread_state.overrides_enabled
    thread_state.grad_enabled, thread_state.overrides_enabled = outer[0] and op._definition.is_composite, True
    try:
        return rule_for(op)(op, *values)
    finally:
        thread_state.grad_enabled, thread_state.overrides_enabled = outer


def _name_node(result: Tensor, op: Any, values: tuple[Any, ...]) -> None:
    if any(result is each for each in values) and not works_in_place(op):
        return
    name = op._definition.option("node") or listed_node(op) or f"{full_name(op).title().replace('_', '')}Backward0"
    if name := name if isinstance(name, str) else name(*values):
        renamed(result, IN_PLACE_NODES.get(name, name) if works_in_place(op) else name)


def _write(out: Any, result: Any, op: Any) -> Any:
    if not isinstance(out, Tensor) or not isinstance(result, Tensor):
        raise TypeError("out= must be a tensor, as the result must")
    if is_grad_enabled() and (out.requires_grad or result.requires_grad):
        raise RuntimeError("out= cannot record gradients, but one of the tensors requires them")
    if out.layout is not result.layout:
        raise RuntimeError(f"a result of the layout {result.layout} cannot be stored in a tensor of {out.layout}")
    if not isinstance(out, SparseTensor):
        return write_out(result, out)
    return become(out, memory.to_hold(out, result), op.__name__)
