"""Recurrent layers, and the cells that take one step of them."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

from ..._base.typing import DeviceLike, DType, Tensor
from ..._ops import recurrent
from ..._ops.functional.cells import CELLS
from .. import init
from ..parameter import Parameter
from ..utils.rnn import PackedSequence, first_count
from ._layer import Layer, check_ndim

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]


_WEIGHTS = "weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"


def _plain_mode(nonlinearity: str, error: type[Exception]) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise error(f"the nonlinearity must be 'tanh' or 'relu', got {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


class _Recurrent(Layer):
    input_size: int
    hidden_size: int
    bias: bool

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly, within one over the root of `hidden_size`."""
        bound = self.hidden_size and self.hidden_size**-0.5
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _check_input(self, input: Tensor, ndims: tuple[int, ...]) -> None:
        check_ndim(self, input, ndims)
        if input.size(-1) != self.input_size:
            raise RuntimeError(f"expected {self.input_size} input features, got the shape {list(input.shape)}")

    def _first_state(self, input: Tensor, hx: Any, shapes: list[tuple[int, ...]]) -> list[Tensor]:
        """The tensors of `hx`, checked against their shapes, or else zeros."""
        if hx is None:
            return [input.new_zeros(shape) for shape in shapes]
        state = list(hx) if len(shapes) > 1 else [hx]
        given = [each.shape if isinstance(each, Tensor) else type(each).__name__ for each in state]
        if given != shapes:
            raise RuntimeError(f"{type(self).__name__}: expected a hidden state of the shapes {shapes}, got {given}")
        # Under autocast the state may be a shorter float than the input, or the other way round.
        if any(each.dtype._computed_as is not input.dtype._computed_as for each in state):
            raise RuntimeError(f"the input is of {input.dtype}, but the state of {[each.dtype for each in state]}")
        return state


class RNNBase(_Recurrent):
    """Layers of the cell that `mode` names. A call returns the last layer's output at each step, and the last state."""

    _added_later: ClassVar = {"proj_size": 0, "input_size": lambda layer: layer.weight_ih_l0.size(1)}

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(hidden_size, int):
            raise TypeError(f"hidden_size must be an int, got {type(hidden_size).__name__}")
        for is_valid, rule, value in (
            (mode in CELLS, f"mode must be one of {list(CELLS)}", mode),
            (not isinstance(dropout, bool) and 0 <= dropout <= 1, "dropout must be a probability", dropout),
            (hidden_size > 0, "hidden_size must be positive", hidden_size),
            (num_layers > 0, "num_layers must be positive", num_layers),
            (0 <= proj_size < hidden_size, "proj_size must be from 0 to below hidden_size", proj_size),
            (mode == "LSTM" or not proj_size, "only an LSTM takes a proj_size", proj_size),
        ):
            if not is_valid:
                raise ValueError(f"{rule}, got {value!r}")
        if dropout and num_layers == 1:
            warnings.warn(f"dropout={dropout} acts between layers, so it does nothing with one", stacklevel=3)
        self.mode, self.input_size, self.hidden_size, self.proj_size = mode, input_size, hidden_size, proj_size
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional = float(dropout), bidirectional
        gates, width, directions = CELLS[mode].gates * hidden_size, proj_size or hidden_size, 1 + bool(bidirectional)
        self._all_weights: list[list[str]] = []
        for at, suffix in enumerate(self._suffixes()):
            inputs = input_size if at < directions else directions * width
            biases, projection = bias and (gates,), proj_size and (width, hidden_size)
            shapes = (gates, inputs), (gates, width), biases, biases, projection
            named = {name + suffix: shape for name, shape in zip(_WEIGHTS, shapes, strict=True) if shape}
            self._all_weights.append(list(named))
            for name, shape in named.items():
                self._add_parameter(name, shape, device, dtype)
        self.reset_parameters()

    def __getstate__(self) -> dict[str, Any]:
        """With two lists that PyTorch needs in a pickle."""
        names = [name for each in self._all_weights for name in each]
        flat = {"_flat_weights_names": names, "_flat_weights": [self._parameters.get(name) for name in names]}
        return super().__getstate__() | flat

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if not name.startswith("_flat_weight")})

    def _suffixes(self) -> list[str]:
        directions = ("", "_reverse") if self.bidirectional else ("",)
        return [f"_l{layer}{direction}" for layer in range(self.num_layers) for direction in directions]

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def flatten_parameters(self) -> None:
        """Nothing needs doing: every call reads the parameters where they are."""

    def _run(self, inputs: tuple[Tensor, ...], state: list[Tensor], *layout: bool) -> tuple[Tensor, list[Tensor]]:
        names = [
            name for name, has in zip(_WEIGHTS, (True, True, self.bias, self.bias, self.proj_size), strict=True) if has
        ]
        weights = [getattr(self, name + suffix) for suffix in self._suffixes() for name in names]
        settings = bool(self.bias), self.num_layers, self.dropout, self.training, bool(self.bidirectional), *layout
        run = getattr(recurrent, self.mode.lower())
        output, *last = run(*inputs, state if self.mode == "LSTM" else state[0], weights, *settings)
        return output, last

    def _state_for(self, input: Tensor, hx: Any, batch: tuple[int, ...]) -> list[Tensor]:
        widths = [self.proj_size or self.hidden_size, *[self.hidden_size] * (self.mode == "LSTM")]
        return self._first_state(input, hx, [(len(self._all_weights), *batch, width) for width in widths])

    def _run_packed(self, input: PackedSequence, hx: Any) -> tuple[Any, list[Tensor]]:
        def reordered(state: list[Tensor], order: Tensor | None) -> list[Tensor]:
            return state if order is None else [each.index_select(1, order) for each in state]

        self._check_input(input.data, (2,))
        batch = first_count(input.batch_sizes) if input.sorted_indices is None else input.sorted_indices.size(0)
        state = reordered(self._state_for(input.data, hx, (batch,)), input.sorted_indices)
        rows, state = self._run((input.data, input.batch_sizes), state)
        return input._replace(data=rows), reordered(state, input.unsorted_indices)

    def _run_padded(self, input: Tensor, hx: Any) -> tuple[Any, list[Tensor]]:
        self._check_input(input, (2, 3))
        if input.ndim == 3:
            state = self._state_for(input, hx, (input.size(0 if self.batch_first else 1),))
            return self._run((input,), state, bool(self.batch_first))
        state = [each.unsqueeze(1) for each in self._state_for(input, hx, ())]
        output, state = self._run((input.unsqueeze(1),), state, False)
        return output.squeeze(1), [each.squeeze(1) for each in state]

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        """The output and the last state, from `input` and the first state `hx`, which is zero by default.

        `input` is shaped (steps, batch, features), unless `batch_first`, and may lack the batch or be packed. A state
        is shaped (layers * directions, batch, features).
        """
        run: Any = self._run_packed if isinstance(input, PackedSequence) else self._run_padded
        output, state = run(input, hx)
        return output, tuple(state) if self.mode == "LSTM" else state[0]

    def extra_repr(self) -> str:
        changed = self._changed(proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False)
        return self._describe(f"=input_size =hidden_size {changed}")


class RNN(RNNBase):
    """Elman's network: each state is "tanh" or "relu" of an affine map of the input and the state before."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        options = num_layers, bias, batch_first, dropout, bidirectional, proj_size
        super().__init__(_plain_mode(nonlinearity, ValueError), input_size, hidden_size, *options, device, dtype)
        self.nonlinearity = nonlinearity


class _Gated(RNNBase):
    _mode: ClassVar[str]
    _added_later: ClassVar = {"mode": lambda layer: layer._mode}

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        options = num_layers, bias, batch_first, dropout, bidirectional, proj_size
        super().__init__(self._mode, input_size, hidden_size, *options, device, dtype)


class LSTM(_Gated):
    """Long short-term memory. Its state is a pair `(h, c)`, and `proj_size` narrows `h` by a further product."""

    _mode = "LSTM"


class GRU(_Gated):
    """Gated recurrent units."""

    _mode = "GRU"


class RNNCellBase(_Recurrent):
    """The parameters of one step, with `num_chunks` gates."""

    _added_later: ClassVar = {
        "input_size": lambda cell: cell.weight_ih.size(1),
        "hidden_size": lambda cell: cell.weight_hh.size(1),
        "bias": lambda cell: cell.bias_ih is not None,
    }

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        for name, inputs in zip(_WEIGHTS, ((input_size,), (hidden_size,), (), ()), strict=False):
            self._add_parameter(name, (num_chunks * hidden_size, *inputs), device, dtype, bool(inputs) or bias)
        self.reset_parameters()

    def _step(self, mode: str, input: Tensor, hx: Any) -> list[Tensor]:
        self._check_input(input, (1, 2))
        state = self._first_state(input, hx, [(*input.shape[:-1], self.hidden_size)] * (1 + (mode == "LSTM")))
        weights = [self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh]
        if is_lone := input.ndim == 1:
            input, state = input[None], [each[None] for each in state]
        step = getattr(recurrent, f"{mode.lower()}_cell")
        state = list(step(input, state, *weights)) if mode == "LSTM" else [step(input, state[0], *weights)]
        return [each.squeeze(0) for each in state] if is_lone else state

    def extra_repr(self) -> str:
        activation = " nonlinearity" * (getattr(self, "nonlinearity", "tanh") != "tanh")
        return self._describe(f"=input_size =hidden_size {self._changed(bias=True)}{activation}")


class RNNCell(RNNCellBase):
    """One step of `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """The next state, from the last one, which is zero by default."""
        return self._step(_plain_mode(self.nonlinearity, RuntimeError), input, hx)[0]


class _GatedCell(RNNCellBase):
    _mode: ClassVar[str]

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, CELLS[self._mode].gates, device, dtype)


class LSTMCell(_GatedCell):
    """One step of `LSTM`."""

    _mode = "LSTM"

    def forward(self, input: Tensor, hx: Sequence[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """The next pair `(h, c)`, from the last one, which is zero by default."""
        hidden, memory = self._step(self._mode, input, hx)
        return hidden, memory


class GRUCell(_GatedCell):
    """One step of `GRU`."""

    _mode = "GRU"

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """The next state, from the last one, which is zero by default."""
        return self._step(self._mode, input, hx)[0]
