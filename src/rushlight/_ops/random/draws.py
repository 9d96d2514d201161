"""Random tensors. Which words are drawn, and in what order, is chosen so that a seed gives PyTorch's numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import index
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.generators import Generator, state_of
from ..._base.layouts import memory_format
from ..._base.limits import finfo, iinfo
from ..._base.typing import Builder, DeviceLike, DType, Ints, Operand, Tensor
from ..._core import get_default_dtype, kernels
from ..._dispatch.definitions import composite, factory, mutating, no_effect, operator
from ..._dispatch.rules import (
    DRAWS_BY_SIZE,
    DRAWS_FROM_INPUTS,
    DRAWS_FROM_ROWS,
    DRAWS_LIKE_INPUT,
    DRAWS_ONE_BY_ONE,
    FILLS_LIKE,
    FILLS_STORED,
)
from ..checks import check_floating, check_probability
from ..memory.copies import blank_like
from ..numbers.complex_views import view_as_real
from ..reductions.sorting import searchsorted

# `from` cannot be a parameter's name.
BOUND_KEYWORDS = {"uniform_": {"from": "a", "to": "b"}, "random_": {"from": "start"}}


def sampler(function: Callable[..., None]) -> Any:
    """Define an operator that overwrites a tensor with random numbers, through which no gradient passes."""
    name = function.__name__
    op = mutating(keywords=BOUND_KEYWORDS.get(name, {}), batching=DRAWS_LIKE_INPUT, sparse=FILLS_STORED)(function)
    op.derivatives(input=no_effect)
    return op


def in_memory_order(input: Tensor) -> Tensor:
    strides = input.stride()
    return _core.permute(input, sorted(range(input.ndim), key=lambda dim: -abs(strides[dim])))


def draw(input: Tensor, dtype: DType, kernel: str, generator: Generator | None, *arguments: Any) -> None:
    """Fill `input`, in the order of its memory, from a kernel that gives `dtype`."""
    target = input if input._is_row_major else in_memory_order(input)
    drawn = target if target._is_row_major and target.dtype is dtype else _core.empty(target.shape, dtype, input.device)
    getattr(kernels(input), kernel)(state_of(generator, input.device), drawn, *arguments)
    if drawn is not target:
        kernels(input).copy(target, drawn)


@composite(
    public=False,
    batching=DRAWS_BY_SIZE,
    aten=lambda aten, size, dtype, device: aten.empty.memory_format(size, dtype=dtype, device=device),
)
def blank_for_draws(size: Ints, dtype: DType, device: DeviceLike) -> Tensor:
    """Room for random numbers. Where `vmap` draws anew for each sample, there is room for each."""
    return _core.empty(size, dtype, device)


def unit_doubles(input: Tensor, generator: Generator | None) -> Tensor:
    """A float64 tensor like `input`, uniform from 0 to 1."""
    drawn = _core.empty_like(input, _dtypes.float64, input.device)
    draw(drawn, _dtypes.float64, "random_uniform", generator, 0.0, 1.0)
    return drawn


def _uniform(input: Tensor, low: float, high: float, generator: Generator | None) -> Tensor:
    if input.dtype is _dtypes.float32:
        draw(input, input.dtype, "random_uniform", generator, low, high)
        return input
    parts = view_as_real(input) if input.dtype.is_complex else input
    check_floating(parts)
    draw(parts, parts.dtype._computed_as, "random_uniform", generator, low, high)
    if parts.dtype.itemsize == 2:
        parts.masked_fill_(parts == high, low)  # Rounding can reach the bound.
    return input


def _normal(input: Tensor, mean: float, std: float, generator: Generator | None) -> Tensor:
    if not std >= 0:
        raise RuntimeError(f"the standard deviation must not be negative, got {std}")
    if input.dtype is _dtypes.float32:
        draw(input, input.dtype, "random_normal", generator, mean, std, input._is_row_major)
        return input
    parts, std = (view_as_real(input), std / math.sqrt(2)) if input.dtype.is_complex else (input, std)
    check_floating(parts)
    count = parts.numel()
    if parts.dtype.itemsize == 2 and parts._is_row_major and count > 16 and count % 16:
        # Short floats draw nothing for the ragged end before its block is drawn.
        _normal(parts.view(-1)[: count - count % 16], mean, std, generator)
        _normal(parts.view(-1)[-16:], mean, std, generator)
    else:
        draw(parts, parts.dtype._computed_as, "random_normal", generator, mean, std, parts._is_row_major)
    return input


def _exact_integers(dtype: DType) -> tuple[int, int]:
    """The range in which `dtype` holds every integer."""
    if dtype.is_floating_point:
        return -round(2 / finfo(dtype).eps), round(2 / finfo(dtype).eps)
    if dtype.is_complex:
        raise NotImplementedError(f"not implemented for {dtype}")
    return (0, 1) if dtype is _dtypes.bool else (iinfo(dtype).min, iinfo(dtype).max)


def _integers(input: Tensor, low: int, high: int, generator: Generator | None) -> Tensor:
    lowest, highest = _exact_integers(input.dtype)
    if low >= high:
        raise RuntimeError(f"there is no integer from {low} up to but not including {high}")
    if not input.dtype.is_floating_point and (low < lowest or high - 1 > highest):
        raise RuntimeError(f"the integers from {low} to {high - 1} do not all fit {input.dtype}")
    draw(input, _dtypes.int64, "random_integers", generator, low, high - 1 - low, high - low >= 2**28)
    return input


@sampler
def uniform_(input: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Generator | None = None) -> None:
    """Fill with numbers spread evenly from `a` up to but not including `b`."""
    if input.dtype._is_inexact and not 0 <= b - a <= finfo(input.dtype).max:
        raise RuntimeError(f"the bounds {a} and {b} must rise, and lie close enough for {input.dtype}")
    _uniform(input, a, b, generator)


uniform_.rule("onnx")(lambda g, input, a, b: g.draw("Uniform", input.shape, input.dtype) * (b - a) + a)


@sampler
def normal_(input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None) -> None:
    """Fill with normally distributed numbers."""
    _normal(input, mean, std, generator)


normal_.rule("onnx")(lambda g, input, mean, std: g.draw("Normal", input.shape, input.dtype) * std + mean)


@sampler
def random_(input: Tensor, start: int | None = None, to: Any = ..., *, generator: Generator | None = None) -> None:
    """Fill with integers from `start` up to but not including `to`. One bound is the upper.

    With no bounds, or with None as `to`, they reach as far as the dtype holds every integer.
    """
    highest = _exact_integers(input.dtype)[1]
    if start is None and (to is ... or to is None):
        draw(input, _dtypes.int64, "random_integers", generator, 0, highest, input.dtype.itemsize == 8)
    else:
        low, high = (0, start) if to is ... else (start or 0, highest + 1 if to is None else to)
        _integers(input, low, index(high), generator)  # type: ignore[arg-type]


@random_.rule("aten")  # type: ignore[untyped-decorator]
def _(aten: Any, input: Tensor, start: int | None, to: Any, generator: Generator | None) -> Tensor:
    if start is None and (to is ... or to is None):
        return aten.random_.default(input, generator=generator)
    return aten.random_(input, *((start,) if to is ... else (start or 0, to)), generator=generator)


@sampler
def exponential_(input: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> None:
    """Fill with exponentially distributed numbers of rate `lambd`."""
    check_floating(input)
    if not lambd > 0:
        raise RuntimeError(f"the rate must be positive, got {lambd}")
    kernels(input).copy(input, unit_doubles(input, generator).neg_().log1p_().div_(-lambd))


exponential_.rule("onnx")(lambda g, input, lambd: (1 - g.draw("Uniform", input.shape, _dtypes.float64)).log() / -lambd)


@sampler
def bernoulli_(input: Tensor, p: Operand = 0.5, *, generator: Generator | None = None) -> None:
    """Fill with ones at probability `p`, and zeros."""
    if not isinstance(p, Tensor):
        check_probability(p)
        return draw(input, _dtypes.bool, "random_below", generator, p)
    check_floating(p)
    if not p.is_meta and not ((p >= 0) & (p <= 1)).all():
        raise RuntimeError("every probability must be from 0 to 1")
    drawn = _uniform(_core.empty_like(input, p.dtype._computed_as, input.device), 0, 1, generator)
    kernels(input).copy(input, drawn < p.expand(input.shape))


bernoulli_.derivatives(p=no_effect)


@operator(batching=DRAWS_FROM_INPUTS("p"))
def bernoulli(input: Tensor, p: float | None = None, *, generator: Generator | None = None) -> Tensor:
    """Ones at the probabilities in `input`, or at `p`, and zeros."""
    return bernoulli_(input.new_empty(input.shape), input if p is None else p, generator=generator)


bernoulli.derivatives(input=no_effect)


bernoulli_.rule("onnx")(lambda g, input, p: g.draw("Uniform", input.shape, _dtypes.float32) < p)
bernoulli.rule("onnx")(lambda g, input, p: g.call(bernoulli_, input, input if p is None else p))


def _define_factories(name: str, doc: str, fill: Callable[[Tensor, float, float, Generator | None], Tensor]) -> Any:
    def plain(
        size: Ints, *, generator: Generator | None = None, dtype: DType | None = None, device: DeviceLike | None = None
    ) -> Tensor:
        return fill(_core.empty(size, dtype or get_default_dtype(), device), 0.0, 1.0, generator)

    def like(
        input: Tensor,
        *,
        generator: Generator | None = None,
        dtype: DType | None = None,
        device: DeviceLike | None = None,
        memory_format: memory_format | None = None,
    ) -> Tensor:
        return fill(blank_like(input, dtype, device, memory_format), 0.0, 1.0, generator)

    kind = "Normal" if fill is _normal else "Uniform"

    plain.__name__, plain.__doc__ = name, f"A tensor of {doc}."
    like.__name__, like.__doc__ = f"{name}_like", f"A tensor like `input`, of {doc}."
    return factory(batching=DRAWS_BY_SIZE, onnx=lambda g, size, dtype: g.draw(kind, size, dtype))(plain), factory(
        batching=DRAWS_LIKE_INPUT, sparse=FILLS_LIKE, onnx=lambda g, input, dtype: g.draw(kind, input.shape, dtype)
    )(like)


rand, rand_like = _define_factories("rand", "numbers spread evenly from 0 up to but not including 1", _uniform)
randn, randn_like = _define_factories("randn", "normally distributed numbers with mean 0 and variance 1", _normal)


@factory(batching=DRAWS_BY_SIZE)
def randint(
    low: int | None = None,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor of integers from `low`, or from 0 if it is left out, up to but not including `high`."""
    if size is None:
        low, high, size = None, low, high
    elif high is None:
        low, high = None, low
    if not hasattr(high, "__index__") or not isinstance(size, tuple | list):
        raise TypeError(f"expected an integer bound and a tuple of sizes, got {high!r} and {size!r}")
    return _integers(_core.empty(size, dtype or _dtypes.int64, device), low or 0, high.__index__(), generator)


@randint.rule("graph")
def _(aten: Any, low: Any, high: Any, size: Any, generator: Any, dtype: Any, **options: Any) -> Tensor:
    *bounds, size = (each for each in (low, high, size) if each is not None)
    given = {} if generator is None else {"generator": generator}
    return aten.randint(*bounds, size, dtype=dtype or _dtypes.int64, **given, **options)


@randint.rule("aten")
def _(aten: Any, low: Any, high: Any, size: Any, generator: Any, dtype: Any, **options: Any) -> Tensor:
    given = [each for each in (low, high, size) if each is not None]
    return aten.randint(
        *given, dtype=dtype or _dtypes.int64, **options | ({"generator": generator} if generator else {})
    )


@factory(batching=DRAWS_LIKE_INPUT)
def randint_like(
    input: Tensor,
    low: int = 0,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
    memory_format: memory_format | None = None,
) -> Tensor:
    """A tensor like `input`, of integers from `low` up to but not including `high`. One bound is the upper."""
    low, high = (0, low) if high is None else (low, high)
    return _integers(blank_like(input, dtype, device, memory_format), low, high, generator)


@randint_like.rule("graph")
def _(aten: Any, input: Tensor, low: int, high: int | None, generator: Any, **options: Any) -> Tensor:
    return NotImplemented if high is not None or generator else aten.randint_like.default(input, low, **options)


@randint_like.rule("aten")
def _(aten: Any, input: Tensor, low: int, high: int | None, generator: Any, **options: Any) -> Tensor:
    bounds = [low] if high is None else [low, high]
    return aten.randint_like(input, *bounds, **options | ({"generator": generator} if generator else {}))


@factory(batching=DRAWS_ONE_BY_ONE)
def randperm(
    n: int, *, generator: Generator | None = None, dtype: DType | None = None, device: DeviceLike | None = None
) -> Tensor:
    """The integers below `n`, shuffled."""
    out = _core.empty((n,), dtype or _dtypes.int64, device)
    if n - 1 > _exact_integers(out.dtype)[1]:
        raise RuntimeError(f"{out.dtype} cannot hold every integer below {n}")
    draw(out, _dtypes.int64, "random_permutation", generator)
    return out


randperm.rule("onnx")(lambda g, n: g.draw("Uniform", [n], _dtypes.float64).argsort())


@operator(batching=DRAWS_FROM_INPUTS, aten="normal")
def _normal_around(mean: Operand, std: Operand, generator: Generator | None) -> Tensor:
    tensors = [each for each in (mean, std) if isinstance(each, Tensor)]
    out = tensors[0].new_empty(_core.broadcast_shapes([each.shape for each in tensors]))
    if not isinstance(std, Tensor):
        return _normal(out, 0.0, std, generator).add_(mean)
    if std.dtype.is_complex or (not std.is_meta and not (std >= 0).all()):
        raise RuntimeError("every standard deviation must be real and not negative")
    return _normal(out, 0.0, 1.0, generator).mul_(std).add_(mean)


_normal_around.derivatives(mean=no_effect, std=no_effect)


@_normal_around.rule("onnx")
def _(g: Builder, mean: Operand, std: Operand) -> Any:
    mean, std = g.broadcast(*g.promoted(mean, std))
    return g.draw("Normal", mean.shape, mean.dtype) * std + mean


@factory(batching=DRAWS_BY_SIZE)
def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Ints | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Normally distributed numbers: one for each element of `mean` and `std`, or as many as `size` says."""
    has_tensor = isinstance(mean, Tensor) or isinstance(std, Tensor)
    if size is not None:
        return _normal(_core.empty(size, dtype or get_default_dtype(), device), float(mean), float(std), generator)
    if not has_tensor:
        raise TypeError("size is needed when mean and std are both numbers")
    return _normal_around(mean, std, generator).to(device=device, dtype=dtype)


@normal.rule("onnx")
def _(g: Builder, mean: Operand, std: Operand, size: Ints | None, dtype: DType) -> Any:
    return g.call(_normal_around, mean, std, None) if size is None else g.draw("Normal", size, dtype) * std + mean


@operator(differentiable=False, batching=DRAWS_FROM_ROWS)
def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Draw positions from each row, at chances in proportion to its elements."""
    check_floating(input)
    if (
        input.ndim not in (1, 2)
        or num_samples < 1
        or not input.shape[-1]
        or (not replacement and num_samples > input.shape[-1])
    ):
        raise RuntimeError(
            f"cannot draw {num_samples} samples {'with' if replacement else 'without'} replacement from "
            f"the shape {list(input.shape)}"
        )
    if not input.is_meta and not (((input >= 0) & input.isfinite()).all() and (input != 0).any(-1).all()):
        raise RuntimeError("the weights must be finite and not negative, with a positive one in each row")
    if not replacement or num_samples == 1:
        # Each position waits an exponential time at its own rate, and the first to arrive win.
        speeds = input / exponential_(_core.empty_like(input, input.dtype, input.device), generator=generator)
        return speeds.argmax(-1, keepdim=True) if num_samples == 1 else speeds.topk(num_samples).indices
    totals = input.to(input.dtype._computed_as).cumsum(-1)
    bounds = (totals / totals[..., -1:]).double()
    return searchsorted(bounds, unit_doubles(input.new_empty((*input.shape[:-1], num_samples)), generator))


@multinomial.rule("onnx")
def _(g: Builder, input: Tensor, num_samples: int, replacement: bool) -> Any:
    weights = input.to(_dtypes.float64)
    if not replacement:
        return (weights / weights.exponential_()).topk(num_samples)[1]
    totals = weights.cumsum(-1)
    draws = g.draw("Uniform", (*input.shape[:-1], num_samples), _dtypes.float64)
    return g.call(searchsorted, totals / g.slice(totals, -1, -1), draws, right=True)
