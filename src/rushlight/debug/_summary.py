"""A tensor in one line."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from .. import _core
from .._base import dtypes as _dtypes
from .._base.scopes import Setting
from .._core import Tensor
from .._tensor.wrappers import stored_values

PIECE = 1 << 20  # Elements that are looked at together, which bounds the memory taken.
BYTE_UNITS = "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"


def unnoticed() -> Setting:
    """Operators in this block run at once, and no history, mode, autocast or watcher sees them."""
    return Setting(_core.thread_state, modes=None, grad_enabled=False, defers=False)


def elements(tensor: Tensor) -> Tensor:
    """A plain tensor of what this one holds: under `vmap` the whole batch, and of expanded elements only one.

    Of a sparse tensor it has the stored values.
    """
    tensor = stored_values(tensor)
    tensor = tensor._all_samples
    tensor = _core.alias_as(tensor.dequantize() if tensor.is_quantized else tensor, Tensor)
    if 0 not in tensor.stride():
        return tensor
    return tensor[tuple(slice(None if stride else 1) for stride in tensor.stride())]


def _pieces(tensor: Tensor) -> Iterator[Tensor]:
    if tensor.numel() <= PIECE:
        yield tensor
        return
    steps = [abs(stride) * (size > 1) for size, stride in zip(tensor.shape, tensor.stride(), strict=True)]
    for half in tensor.chunk(2, steps.index(max(steps))):
        yield from _pieces(half)


class Statistics:
    """The range and mean of the finite elements, and counts of the others. Complex numbers count by magnitude."""

    def __init__(self, values: Tensor) -> None:
        self.count = values.numel()
        self.finite = 0
        self.low: Any = math.inf
        self.high: Any = -math.inf
        self.others = {"NaN": 0, "+inf": 0, "-inf": 0}
        self._share = 0.0  # The sum over `count`, which cannot overflow.
        for piece in _pieces(values) if self.count else ():
            self._add(real_numbers(piece))

    def _add(self, piece: Tensor) -> None:
        share = piece.sum(dtype=_dtypes.float64).item() / self.count
        if not math.isfinite(share):
            for name, found in zip(self.others, (piece.isnan(), piece.isposinf(), piece.isneginf()), strict=True):
                self.others[name] += int(found.count_nonzero())
            piece = piece[piece.isfinite()]
            share = (piece.double() / self.count).sum().item()
        if piece.numel():
            self.low, self.high = min(self.low, piece.amin().item()), max(self.high, piece.amax().item())
            self.finite, self._share = self.finite + piece.numel(), self._share + share

    @property
    def mean(self) -> float:
        return self._share * (self.count / self.finite)


def real_numbers(values: Tensor) -> Tensor:
    return values.cdouble().abs() if values.dtype.is_complex else values


def format_number(number: Any) -> str:
    return str(number) if isinstance(number, int) else f"{number:.4g}"


def format_bytes(nbytes: int) -> str:
    power = max(nbytes.bit_length() - 1, 0) // 10
    return f"{nbytes / 1024**power:.4g} {BYTE_UNITS[power]}"


def format_form(shape: Any, dtype: Any) -> str:
    return f"{dtype._name}{list(shape)}"


def _contents(tensor: Tensor, stats: Statistics, repeats: int) -> Iterator[str]:
    if tensor.dtype is _dtypes.bool:
        yield f"{round(stats.mean * stats.count) * repeats:,} true"
    elif stats.finite:
        low, high = format_number(stats.low), format_number(stats.high)
        prefix = "magnitude " * tensor.dtype.is_complex
        if stats.low != stats.high:
            yield f"{prefix}{low} to {high}, mean {stats.mean:.4g}"
        elif stats.finite < stats.count:
            yield f"{prefix}{low} where finite"
        else:
            yield f"{'all ' * (stats.count * repeats > 1)}{prefix}{low}"
    if tensor.dtype._is_inexact:
        if not stats.others["NaN"]:
            yield "no NaN"
        yield from (f"{count * repeats:,} {name}" for name, count in stats.others.items() if count)


def one_line(tensor: Tensor, stats: Statistics | None, is_sample: bool = False) -> str:
    whole, parts = tensor._all_samples, []
    values = stored_values(whole)
    if values is not whole:
        parts.append(f"{whole.layout._name} with {values.numel():,} stored")
    if stats and stats.count:
        contents = ", ".join(_contents(tensor, stats, 1 if is_sample else values.numel() // stats.count))
        parts.append(f"in a sample of {stats.count:,}: {contents}" if is_sample else contents)
    own, held = values.nbytes, Tensor.untyped_storage(values).nbytes()
    parts.append(format_bytes(own) + (f" (storage {format_bytes(held)})" if held != own else ""))
    if whole.requires_grad:
        parts.append(whole.grad_fn.name() if whole.grad_fn else "requires grad")
    place = "" if tensor.is_cpu else f" on {tensor.device}"
    batch = "" if whole is tensor else f", over a batch {list(whole.shape)}"
    return f"{format_form(tensor.shape, tensor.dtype)}{place}{batch}: {', '.join(parts)}"


def check_tensor(function: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{function}(): expected a tensor, got {type(value).__name__}")


def summary(tensor: Tensor) -> str:
    """The dtype, shape, range, mean, NaN count, memory and history of a tensor, in one line.

    The range and the mean leave out NaN and the infinities, which are counted. Every element is read. For a sparse
    tensor, the figures are those of the values that it stores.
    """
    check_tensor("summary", tensor)
    with unnoticed():
        return one_line(tensor, None if tensor.is_meta else Statistics(elements(tensor)))
