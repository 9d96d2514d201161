"""Random operators. They answer to every level that is open, whether or not their arguments vary with it."""

from __future__ import annotations

from typing import Any

from ...._dispatch.rules import (
    DRAWS_BY_SIZE,
    DRAWS_FROM_INPUTS,
    DRAWS_FROM_ROWS,
    DRAWS_LIKE_INPUT,
    DRAWS_ONE_BY_ONE,
    Token,
)
from ...._ops.memory.create import empty_like
from ...._ops.shape.join import stack
from ..call import Call
from ..levels import only_levels, open_levels


class _Draw(Call):
    __slots__ = ()

    @property
    def token(self) -> Token:
        return self.op._definition.option("batching")

    def run(self, **changes: Any) -> Any:
        return draw(self.op, {**self.arguments, **changes}) if open_levels() else super().run(**changes)


def _same(call: _Draw) -> Any:
    name, tensors = call.op.__name__, call.tensors()
    varying = [key for key, each in tensors.items() if call.varies(each)]
    if not varying:
        return call.run()
    has_own_law = any(call.arguments[str(key)] is not None for key in call.token.parameters)
    is_form_only = call.token is DRAWS_LIKE_INPUT or has_own_law
    if varying != ["input"] or not is_form_only:
        raise RuntimeError(f"vmap: with randomness='same', {name}() cannot draw from a law that differs by sample")
    rows = call.rows(tensors["input"])
    drawn = call.run(input=empty_like(rows[0]))
    return tensors["input"].copy_(drawn) if call.writes else call.batched(call.rows(drawn).clone())


def _one_by_one(call: Call) -> Any:
    return call.batched(stack([call.run() for _ in range(call.size)]))


def _size_key(arguments: dict[str, Any]) -> str | None:
    """Which argument holds the size. It is `high` in `randint(high, size)`, and none in `normal(mean, std)`."""
    return "size" if arguments["size"] is not None else "high" if "high" in arguments else None


def _by_size(call: Call) -> Any:
    key: Any = _size_key(call.arguments)
    return call.batched(call.run(**{key: (call.size, *call.arguments[key])}))


def _for_each_element(call: Call) -> Any:
    tensors = call.tensors()
    if call.writes and not call.varies(tensors["input"]):
        raise RuntimeError(
            f"vmap: {call.op.__name__}() cannot write different numbers for each sample to a tensor that all share"
        )
    ndim = max(each.ndim for each in tensors.values())
    drawn = call.run(**{key: call.rows(each, ndim) for key, each in tensors.items()})
    return tensors["input"] if call.writes else call.batched(drawn)


def _for_each_row(call: Call) -> Any:
    if call.arguments["input"].ndim != 2:
        return _for_each_element(call)
    rows = call.rows(call.arguments["input"])
    return call.batched(call.run(input=rows.flatten(0, 1)).unflatten(0, rows.shape[:2]))


# How each kind draws different numbers for each sample.
DRAWS = {
    DRAWS_ONE_BY_ONE: _one_by_one,
    DRAWS_BY_SIZE: _by_size,
    DRAWS_LIKE_INPUT: _for_each_element,
    DRAWS_FROM_INPUTS: _for_each_element,
    DRAWS_FROM_ROWS: _for_each_row,
}


def draw(op: Any, arguments: dict[str, Any]) -> Any:
    *outer, level = open_levels()
    call = _Draw(op, arguments, level)
    if call.token is DRAWS_BY_SIZE and _size_key(arguments) is None:
        return NotImplemented
    if level.randomness == "error":
        level.refuse_draw()
    with only_levels(outer):
        return _same(call) if level.randomness == "same" else DRAWS[call.token.family](call)
