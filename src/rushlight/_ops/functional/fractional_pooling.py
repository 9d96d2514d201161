"""Max pooling whose stride is fractional, with a random phase for each plane."""

from __future__ import annotations

from collections.abc import Sequence
from math import trunc
from typing import TYPE_CHECKING, Any

from ..._base.typing import Ints, Size, Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_CPU
from ..checks import check_floating, check_same_dtype
from ..layers.images import check_images, per_dimension
from ..layers.pooling import MAX_POOL_NODE
from ..layers.pooling_windows import find_maxima, place, sliding
from ..memory.ranges import arange

if TYPE_CHECKING:
    from ..._core import Operator


def _starts(phases: Tensor, choices: int, count: int) -> Tensor:
    """For each plane, `count` of the `choices` places for a window, evenly spread from the first to the last."""
    stride = phases.new_full((), choices - 1) / max(count - 1, 1)
    steps = arange(count, dtype=phases.dtype, device=phases.device)
    starts = ((steps + phases[:, None]) * stride).long() - (phases[:, None] * stride).long()
    starts[:, -1:] = choices - 1
    return starts.clamp_(0, choices - 1)


@operator(returns=("values", "indices"))
def _fractional_maxima(input: Tensor, phases: Tensor, kernel: Ints, size: Ints) -> tuple[Tensor, Tensor]:
    dims = len(size)
    grid = sliding(input, dims, kernel, (1,), (0,), (1,), False)
    if any(count > each.size for count, each in zip(size, grid, strict=True)):
        raise RuntimeError(
            f"{list(size)} windows of size {list(kernel)} do not fit in an input of size {list(input.shape[-dims:])}"
        )
    chosen = input.new_zeros((len(phases), 1)).long()
    for dim, (count, each) in enumerate(zip(size, grid, strict=True)):
        chosen = (chosen[:, :, None] * each.size + _starts(phases[:, dim], each.size, count)[:, None]).flatten(1)
    outer = input.shape[:-dims]
    chosen = chosen.view(*outer, chosen.shape[1])
    values, indices = (
        input.new_empty((*outer, *size), dtype=everywhere.dtype).copy_(
            everywhere.flatten(-dims).gather(-1, chosen).view(*outer, *size)
        )
        for everywhere in find_maxima(input, grid, MAX_POOL_NODE)
    )
    return values, indices


def _gradient(grad: Tensor, indices: Tensor, size: Ints, input_shape: Size) -> Tensor:
    return place(grad, indices, input_shape[-len(size) :], True)


_fractional_maxima.derivatives(input=_gradient, phases=None)


def _samples_shape(input: Tensor, dims: int) -> Ints:
    return (input.shape[0] if input.ndim == dims + 2 else 1, input.shape[-dims - 1], dims)


def _phases(input: Tensor, dims: int, samples: Tensor | None) -> Tensor:
    """A row for each plane, with a number in [0, 1) for each dimension."""
    shape = _samples_shape(input, dims)
    samples = input.new_empty(shape).uniform_() if samples is None else samples
    check_same_dtype(input, samples)
    if samples.shape[1:] != shape[1:] or len(samples) < shape[0]:
        raise RuntimeError(f"expected random samples of shape {list(shape)}, got {list(samples.shape)}")
    phases = samples[: shape[0]].flatten(0, 1)
    # In two dimensions, and only there, PyTorch draws for the width first.
    return phases.flip(1) if dims == 2 else phases


def _define(dims: int, suffix: str = "") -> Operator[Any]:
    @composite(name=f"fractional_max_pool{dims}d{suffix}", autocast=FLOAT32_ON_CPU)
    def fractional_max_pool(
        input: Tensor,
        kernel_size: Ints,
        output_size: Ints | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        """The maxima of windows at random spacings, which give `output_size`, or `output_ratio` of the input's size.

        With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane.
        """
        check_images(input, dims)
        check_floating(input)
        if output_size is None:
            ratios: Sequence[Any] = output_ratio if isinstance(output_ratio, Sequence) else (output_ratio,) * dims
            if len(ratios) != dims or output_ratio is None:
                raise ValueError(f"expected output_size, or one or {dims} numbers as output_ratio, got {output_ratio}")
            output_size = tuple(int(length * ratio) for length, ratio in zip(input.shape[-dims:], ratios, strict=True))
        size = per_dimension("output_size", output_size, dims, 0)
        found = _fractional_maxima(input, _phases(input, dims, _random_samples), kernel_size, size)
        return tuple(found) if return_indices or suffix else found[0]

    @fractional_max_pool.rule("graph")
    def _(aten: Any, input: Tensor, kernel: Ints, size: Any, ratio: Any, with_indices: bool, samples: Any) -> Any:
        if size is None:
            ratios = ratio if isinstance(ratio, Sequence) else (ratio,) * dims
            size = [trunc(length * each) for length, each in zip(input.shape[-dims:], ratios, strict=True)]
        samples = input.new_empty(_samples_shape(input, dims)).uniform_() if samples is None else samples
        found = getattr(aten, f"fractional_max_pool{dims}d").default(input, kernel, size, samples)
        return found if with_indices or suffix else found[0]

    return fractional_max_pool


fractional_max_pool2d, fractional_max_pool2d_with_indices = _define(2), _define(2, "_with_indices")
fractional_max_pool3d, fractional_max_pool3d_with_indices = _define(3), _define(3, "_with_indices")

__all__ = [
    "fractional_max_pool2d", "fractional_max_pool2d_with_indices", "fractional_max_pool3d",
    "fractional_max_pool3d_with_indices",
]  # fmt: skip
