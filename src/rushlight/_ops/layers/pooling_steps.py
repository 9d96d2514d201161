"""Shows pooling as ATen's operators, which take the sizes that the user gave and have no forms for one dimension."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._base.typing import Ints, Tensor
from ..steps import Step
from .images import per_dimension
from .pooling_windows import average_gradient, sliding, stretched, window_sizes

NEUTRAL = {"kernel_size": 1, "stride": 1, "padding": 0, "dilation": 1, "output_size": 1}


def _pool(aten: Any, pattern: str, input: Tensor, dims: int, sizes: dict[str, Ints], *flags: Any) -> tuple[Any, ...]:
    """The result, and the positions if the operator has them. `pattern` lacks the number of dimensions."""
    sizes = {name: per_dimension(name, each, dims, 0) for name, each in sizes.items()}
    if dims == 1:
        sizes = {name: (NEUTRAL[name], *each) for name, each in sizes.items()}
        results = _pool(aten, pattern, input.unsqueeze(-2), 2, sizes, *flags)
        return tuple(each if each is None else each.squeeze(-2) for each in results)
    name, settings = pattern.format(dims), (*sizes.values(), *flags)
    forward, backward = getattr(aten, name).default, getattr(aten, f"{name}_backward").default
    again = () if "output_size" in sizes else settings

    def of_averages(grad: Tensor, _: Any, input: Tensor) -> Tensor:
        ceil_mode, counts_padding, divisor = flags or (False, False, None)
        if flags:
            grid = sliding(input, dims, sizes["kernel_size"], sizes["stride"], sizes["padding"], (1,), ceil_mode)
        else:
            grid = stretched(input, dims, sizes["output_size"])
        shares = divisor or window_sizes(input, grid, counts_padding)
        return average_gradient(grad, grid, shares, "AvgPool{}DBackward0", input.shape)

    return Step(
        f"{name.title().replace('_', '')}Backward0",
        lambda input: forward(input, *settings),
        lambda grad, _, input, *positions: backward(grad, input, *again, *positions),
        of_averages if "avg" in name else None,
    )(input)[:2]


def max_pool_rule(dims: int, gives_positions: bool) -> Callable[..., Any]:
    def show(
        aten: Any, input: Tensor, kernel: Ints, stride: Any, padding: Ints, dilation: Ints, ceil_mode: bool, *asks: bool
    ) -> Any:
        sliding(input, dims, kernel, stride, padding, dilation, ceil_mode)  # For its checks.
        sizes = {"kernel_size": kernel, "stride": stride or kernel, "padding": padding, "dilation": dilation}
        results = _pool(aten, "max_pool{}d_with_indices", input, dims, sizes, ceil_mode)
        return results if gives_positions or any(asks) else results[0]

    return show


def average_pool_rule(dims: int) -> Callable[..., Tensor]:
    def show(
        aten: Any,
        input: Tensor,
        kernel: Ints,
        stride: Ints | None,
        padding: Ints,
        ceil_mode: bool,
        counts_padding: bool,
        divisor: int | None = None,
    ) -> Tensor:
        sliding(input, dims, kernel, stride, padding, (1,), ceil_mode)  # For its checks.
        sizes = {"kernel_size": kernel, "stride": stride or kernel, "padding": padding}
        return _pool(aten, "avg_pool{}d", input, dims, sizes, ceil_mode, counts_padding, divisor)[0]

    return show


def show_adaptive_pool(aten: Any, input: Tensor, output_size: Ints, takes_max: bool) -> tuple[Any, ...]:
    pattern = "adaptive_max_pool{}d" if takes_max else "_adaptive_avg_pool{}d"
    return _pool(aten, pattern, input, len(output_size), {"output_size": output_size})
