"""The element-wise part of one step of each recurrent cell, forwards and backwards."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..._dispatch.fused import Fused, fused
from ..._formula.definition import Value
from ..pointwise.activation import relu, sigmoid
from ..pointwise.elementary import tanh
from ..pointwise.logic import where


class Cell(NamedTuple):
    """The state reaches the next step in two ways: `hidden` through the product, and `memory` element by element."""

    gates: int
    kept: int  # How many values `step` keeps for `step_back`.
    step: Fused  # From the gates and the memory to the kept values, the memory and `hidden`.
    step_back: Fused  # From the gradients of `hidden` and the memory and the kept values, to those of step's inputs.


def _lstm(enter: Value, forget: Value, offer: Value, show: Value, memory: Value) -> tuple[Value, ...]:
    enter, forget, offer, show = sigmoid(enter), sigmoid(forget), tanh(offer), sigmoid(show)
    retained = forget * memory
    memory = retained + enter * offer
    squashed = tanh(memory)
    return enter, forget, offer, show, retained, squashed, memory, show * squashed


def _lstm_back(
    grad: Value, later: Value, enter: Value, forget: Value, offer: Value, show: Value, retained: Value, squashed: Value
) -> tuple[Value, ...]:
    shown = grad * show
    total = later + shown * (1 - squashed * squashed)
    entered = total * enter
    gates = entered * offer * (1 - enter), total * retained * (1 - forget), entered * (1 - offer * offer)
    return *gates, shown * squashed * (1 - show), total * forget


def _gru(
    reset: Value, keep: Value, past: Value, input_reset: Value, input_keep: Value, offer: Value, memory: Value
) -> tuple[Value, ...]:
    reset, keep = sigmoid(reset + input_reset), sigmoid(keep + input_keep)
    admitted = reset * past
    offer = tanh(offer + admitted)
    retained = keep * (memory - offer)
    return reset, keep, offer, admitted, retained, offer + retained, offer + retained


def _gru_back(
    grad: Value, later: Value, reset: Value, keep: Value, offer: Value, admitted: Value, retained: Value
) -> tuple[Value, ...]:
    total = grad + later
    renewed = total * (1 - keep)
    to_offer = renewed * (1 - offer * offer)
    to_reset, to_keep = to_offer * admitted * (1 - reset), renewed * retained
    return to_reset, to_keep, to_offer * reset, to_reset, to_keep, to_offer, total * keep


def _plain(activation: Any, slope: Any) -> Cell:
    step = fused(lambda gate, memory: (activation(gate),) * 3)
    return Cell(1, 1, step, fused(lambda grad, later, result: (slope(grad + later, result), 0)))


CELLS = {
    "LSTM": Cell(4, 6, fused(_lstm), fused(_lstm_back)),
    "GRU": Cell(3, 5, fused(_gru), fused(_gru_back)),
    "RNN_TANH": _plain(tanh, lambda grad, result: grad * (1 - result * result)),
    "RNN_RELU": _plain(relu, lambda grad, result: where(result <= 0, 0, grad)),
}
