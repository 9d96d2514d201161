"""The recurrent layers and cells of `nn`, as functions of their weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._base.typing import Builder, Ints, Tensor
from .._dispatch.definitions import composite
from .._dispatch.rules import SHORT_ON_GPU, STEPWISE
from .checks import check_ndim
from .functional.recurrence import CELLS, Stack, run_step, step_sizes
from .functional.recurrence_onnx import cell_in_onnx, layers_in_onnx

if TYPE_CHECKING:
    from .._core import Operator


def _checked_state(mode: str, hx: Any, weights: list[list[Any]], batch: Ints) -> list[Tensor]:
    """The tensors of `hx`, which like the weights must fit the first layer's recurrent weight."""
    state = list(hx) if mode == "LSTM" and isinstance(hx, tuple | list) else [hx]
    if not all(isinstance(each, Tensor) for each in state) or isinstance(hx, Tensor) == (mode == "LSTM"):
        raise TypeError(f"hx must be {'a pair of tensors' if mode == 'LSTM' else 'a tensor'}")
    check_ndim("the recurrent weight", weights[0][1], 2)
    gates, width = weights[0][1].shape
    size, rest = divmod(gates, CELLS[mode].gates)
    wanted = [(*batch, width), (*batch, size)][: 1 + (mode == "LSTM")]
    if [each.shape for each in state] != wanted:
        raise RuntimeError(f"expected a state of the shapes {wanted}, got {[tuple(each.shape) for each in state]}")
    for input_weight, *others, projection in weights:
        found = [input_weight.shape[:-1], *(each.shape for each in others if each is not None)]
        if (
            rest
            or found != [(gates,), (gates, width), (gates,), (gates,)][: len(found)]
            or (width, size) != ((width, width) if projection is None else projection.shape)
        ):
            raise RuntimeError(f"the weights do not all fit a recurrent weight of shape {[gates, width]}")
    return state


def _layers(mode: str, params: Sequence[Tensor], has_biases: bool, count: int) -> list[list[Any]]:
    """Groups the parameters as (input weight, recurrent weight, their biases, projection)."""
    plain = 4 if has_biases else 2
    if count < 1 or len(params) not in (count * plain, count * (plain + (mode == "LSTM"))):
        raise RuntimeError(f"{count} layers and directions need {plain} parameters each, but there are {len(params)}")
    groups = [params[at * len(params) // count : (at + 1) * len(params) // count] for at in range(count)]
    return [[*own[:plain], *[None] * (4 - plain), own[plain] if own[plain:] else None] for own in groups]


def _define_layers(name: str) -> Operator[tuple[Tensor, ...]]:
    mode = name.upper()

    @composite(name=name, public=False, autocast=STEPWISE)
    def packed(
        data: Tensor,
        batch_sizes: Tensor,
        hx: Any,
        params: Sequence[Tensor],
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
    ) -> tuple[Tensor, ...]:
        check_ndim("data", data, 2)
        sizes = step_sizes(data, batch_sizes)
        weights = _layers(mode, params, has_biases, num_layers * (1 + bidirectional))
        state = _checked_state(mode, hx, weights, (len(weights), *sizes[:1]))
        output, last = Stack(mode, weights, dropout * train, bidirectional).run_packed(data, sizes, state)
        return output, *last

    @composite(name=name, method=False, overload=packed, autocast=STEPWISE)
    def padded(
        input: Tensor,
        hx: Any,
        params: Sequence[Tensor],
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> tuple[Tensor, ...]:
        """The output and the last state of the `nn` layer of this kind that has the parameters `params`.

        For packed sequences, `data` and `batch_sizes` take the place of `input`, and `batch_first` is left out.
        """
        check_ndim("input", input, 3)
        weights = _layers(mode, params, has_biases, num_layers * (1 + bidirectional))
        state = _checked_state(mode, hx, weights, (len(weights), input.size(0 if batch_first else 1)))
        stack = Stack(mode, weights, dropout * train, bidirectional)
        output, last = stack.run_padded(input, state, batch_first)
        return output, *last

    @packed.rule("onnx")
    def _(
        g: Builder,
        data: Tensor,
        batch_sizes: Tensor,
        hx: Any,
        params: Any,
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
    ) -> Any:
        weights = _layers(mode, params, has_biases, num_layers * (1 + bidirectional))
        present = g.arange(batch_sizes.select(0, 0)) < batch_sizes.unsqueeze(1)
        places = present.argwhere()
        steps = g.ScatterND(g.full((*present.shape, data.size(1)), 0, data.dtype), places, data)
        output, *last = layers_in_onnx(
            g, Stack(mode, weights, dropout * train, bidirectional), steps, hx, present.sum(0)
        )
        return g.GatherND(output, places), *last

    @padded.rule("onnx")
    def _(
        g: Builder,
        input: Tensor,
        hx: Any,
        params: Any,
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> Any:
        weights = _layers(mode, params, has_biases, num_layers * (1 + bidirectional))
        stack = Stack(mode, weights, dropout * train, bidirectional)
        output, *last = layers_in_onnx(g, stack, input.transpose(0, int(batch_first)), hx, None)
        return output.transpose(0, int(batch_first)), *last

    return padded


def _define_cell(name: str) -> Operator[Any]:
    mode = name.upper()

    @composite(name=f"{name}_cell", method=False, autocast=STEPWISE | SHORT_ON_GPU)
    def cell(
        input: Tensor, hx: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
    ) -> Any:
        """The state after one step of the `nn` cell of this kind that has these weights and biases."""
        check_ndim("input", input, 2)
        weights = [w_ih, w_hh, b_ih, b_hh]
        state = _checked_state(mode, hx, [[*weights, None]], (len(input),))
        if (b_ih is None) != (b_hh is None):
            weights[2:] = (w_hh.new_zeros(len(w_hh)) if each is None else each for each in weights[2:])
        state = run_step(mode, input, state, weights)
        return tuple(state) if mode == "LSTM" else state[0]

    cell.rule("onnx")(
        lambda g, input, hx, w_ih, w_hh, b_ih, b_hh: cell_in_onnx(g, mode, input, hx, [w_ih, w_hh, b_ih, b_hh, None])
    )

    return cell


KINDS = "lstm", "gru", "rnn_tanh", "rnn_relu"
lstm, gru, rnn_tanh, rnn_relu = map(_define_layers, KINDS)
lstm_cell, gru_cell, rnn_tanh_cell, rnn_relu_cell = map(_define_cell, KINDS)
