"""Questions about conditions on sizes that may be symbolic."""

from __future__ import annotations

from typing import Any

from ..._graph.expressions import interval_of
from ..._graph.symbols import is_symbolic, sym_not


def _follows_data(condition: Any) -> bool:
    owner = is_symbolic(condition) and condition.owner
    return bool(owner and owner.probes.follows_data(condition.expression) and not statically_known_true(condition))


def statically_known_true(x: Any) -> bool:
    """Whether a condition is known to hold for all inputs. Asking restricts nothing."""
    if not is_symbolic(x):
        return bool(x)
    return bool(interval_of(x.expression)[0] > 0 or (x.owner and x.owner.holds(x.expression)))


def statically_known_false(x: Any) -> bool:
    """Whether a condition is known to hold for no input."""
    return statically_known_true(sym_not(x))


def guard_or_false(a: Any) -> bool:
    """`bool(a)`, or False where only the data can tell."""
    return not _follows_data(a) and bool(a)


def guard_or_true(a: Any) -> bool:
    """`bool(a)`, or True where only the data can tell."""
    return not guard_or_false(sym_not(a))


def has_static_value(a: Any) -> bool:
    """Whether a number is the same for all inputs."""
    return not is_symbolic(a) or len(set(interval_of(a.expression))) == 1


guard_size_oblivious = bool
