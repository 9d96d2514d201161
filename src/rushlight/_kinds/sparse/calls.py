"""What the `sparse` rules share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn

from ..._dispatch.signatures import is_variadic
from ..._tensor.nested import tensors_in

Rule = Callable[..., Any]
# The most elements, stored or not, that a sparse tensor can have and still get a gradient for each.
LARGEST_WHOLE_GRADIENT = 1 << 26


def keeps_derivatives(rule: Rule) -> Rule:
    """Marks a rule that runs unrecorded, under the operator's own node. Its derivatives must take sparse tensors.

    They pass on the whole gradient that arrives, where the steps of a rule would keep only the stored places.
    """
    vars(rule)["keeps_derivatives"] = True
    return rule


@cache
def _form(op: Any) -> tuple[int, list[str], bool]:
    parameters = op._definition.parameters()
    names = [each.name for each in parameters if each.is_keyword_only]
    return len(parameters) - len(names), names, is_variadic(op._definition.function)


def call_with(function: Callable[..., Any], op: Any, values: Sequence[Any]) -> Any:
    """Call a function that has the parameters of `op`, with arguments that are bound to them."""
    count, names, is_spread = _form(op)
    if not names and not is_spread:
        return function(*values)
    positional = (*values[: count - 1], *values[count - 1]) if is_spread else values[:count]
    return function(*positional, **dict(zip(names, values[count:], strict=False)))


def refuse(op: Any, *values: Any, why: str = "") -> NoReturn:
    layouts = dict.fromkeys(str(each.layout) for each in tensors_in(values))
    raise NotImplementedError(
        f"not implemented for the layout{'s' * (len(layouts) > 1)} {' and '.join(layouts)}{why}; use to_dense()"
    )
