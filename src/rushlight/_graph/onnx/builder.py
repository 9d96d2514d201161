"""What an operator's `onnx` rule gets: ONNX's operators, the rules of ours, and the steps that many rules share."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NoReturn

from ..._base import dtypes
from ..._base.typing import DType, Ints
from ..._core import wrap_dim, wrap_dims
from ..._ops.pointwise import comparison, logic
from . import complex_numbers, formulas, rules
from .nodes import Nodes
from .values import Unsupported, Value

END = sys.maxsize


class Builder(Nodes):
    def __init__(self, opset: int) -> None:
        super().__init__(opset)
        self.checks: list[Value] = []  # Zeros that fail to be computed unless some condition holds.

    def call(self, op: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """What one of our operators, or a formula, gives for these values."""
        return rules.apply(self, op, arguments, keywords)

    def refuse(self, reason: str) -> NoReturn:
        """`reason` follows the words "has no ONNX form"."""
        raise Unsupported(reason)

    def check(self, condition: Any, message: str) -> None:
        """Have the model fail unless `condition` holds. ONNX has no assertion, so an index goes out of range."""
        if isinstance(condition, Value) or not condition:
            failures = self.constant(condition, dtypes.bool).logical_not().sum()
            self.checks.append(self.Gather(self.ints([0]), failures))
            self.checks[-1].node.name = message

    def checked(self, results: list[Any]) -> list[Any]:
        """These values, made to depend on the checks, which a runtime would otherwise leave out."""
        if not self.checks:
            return results
        zero = reduce(self.Add, {each.key: each for each in self.checks}.values())
        return [
            each if each is None else replace(self._reshaped(each, self.Shape(each) + zero, True), dims=each.dims)
            for each in results
        ]

    @staticmethod
    def is_static(*numbers: Any) -> bool:
        return not any(isinstance(each, Value) for each in numbers)

    is_number = staticmethod(formulas.is_number)

    def promoted(self, *operands: Any) -> list[Value]:
        dtype = formulas.result_type(operands)
        return [self.constant(each, dtype) for each in operands]

    def widened(self, *operands: Any) -> list[Any]:
        """Short floats as float32, in which our kernels compute."""
        return [each if each is None else each.to(each.dtype._computed_as) for each in operands]

    def where(self, condition: Any, input: Any, other: Any) -> Any:
        if isinstance(condition, Value):
            return self.call(logic.where, condition, input, other)
        return input if condition else other

    def maximum(self, a: Any, b: Any) -> Any:
        return max(a, b) if self.is_static(a, b) else self.call(comparison.maximum, a, b)

    def minimum(self, a: Any, b: Any) -> Any:
        return min(a, b) if self.is_static(a, b) else self.call(comparison.minimum, a, b)

    def whole(self, number: Any) -> Any:
        """`int(number)`."""
        return replace(number.to(dtypes.int64), is_number=True) if isinstance(number, Value) else int(number)

    # Shapes.

    def reshape(self, input: Value, sizes: Sequence[Any]) -> Value:
        if tuple(map(self.label_of, sizes)) == input.dims:
            return input
        if 0 in map(self.label_of, sizes):
            return self.full(sizes, 0, input.dtype)
        is_vector = len(sizes) == 1 and self.opset < 14
        return self.sized(self._reshaped(input, [-1] if is_vector else sizes, not self.is_static(*sizes)), sizes)

    def _reshaped(self, input: Value, sizes: Any, may_be_empty: bool) -> Value:
        """Before opset 14 a size of 0 keeps the input's, so that an empty tensor may make the model fail."""
        return self.Reshape(input, sizes, allowzero=1 if may_be_empty and self.opset >= 14 else None)

    def expand(self, input: Value, sizes: Sequence[Any]) -> Value:
        """-1 keeps a size."""
        kept = [1] * (len(sizes) - input.ndim) + list(input.shape)
        sizes = [own if self.is_static(size) and size == -1 else size for own, size in zip(kept, sizes, strict=True)]
        if tuple(map(self.label_of, sizes)) == input.dims:
            return input
        if input.ndim and 0 in map(self.label_of, sizes):  # ONNX Runtime would take this expansion for none.
            input = self.constant(0, input.dtype)
        return self.sized(self.Expand(input, sizes), sizes)

    def full(self, sizes: Sequence[Any], value: Any, dtype: DType) -> Value:
        return self.expand(self.constant(value, dtype), sizes)

    def arange(self, count: Any) -> Value:
        return self.sized(self.Range(self.constant(0), count, 1), [count])

    def slice(self, input: Value, dim: int, start: Any = None, end: Any = None, step: Any = 1) -> Value:
        start, end = 0 if start is None else start, END if end is None else end
        if self.is_static(start, end, step) and (start, end, step) == (0, END, 1):
            return input
        found = self.Slice(input, [start], [end], [dim], None if self.is_static(step) and step == 1 else [step])
        dims = list(input.dims)  # Inference keeps no size where a bound is dynamic.
        dims[dim] = found.dims[dim]
        return replace(found, dims=tuple(dims))

    def cat(self, parts: Sequence[Value], dim: int = 0) -> Value:
        return parts[0] if len(parts) == 1 else self.Concat(*parts, axis=dim)

    def stack(self, parts: Sequence[Value], dim: int = 0) -> Value:
        return self.cat([each.unsqueeze(dim) for each in parts], dim)

    def broadcast(self, *values: Value) -> list[Value]:
        """Each in the shape that they broadcast to."""
        if len({each.dims for each in values}) == 1:
            return list(values)
        whole = reduce(lambda a, b: self.Expand(a, b.shape), values)
        return [self.expand(each, whole.shape) for each in values]

    def along(self, vector: Value, dim: int, ndim: int) -> Value:
        """A vector that runs along that dimension when it is broadcast."""
        after = range(1, ndim - wrap_dim(dim, ndim))
        return self.Unsqueeze(vector, axes=list(after)) if after and vector.ndim else vector

    def with_rank(self, ndim: int, compute: Callable[..., Any], *inputs: Value) -> Any:
        """`compute` of inputs that may lack the first of `ndim` dimensions, as an image without a batch does."""
        if inputs[0].ndim >= ndim:
            return compute(*inputs)
        results = compute(*(each if each.ndim >= ndim else each.unsqueeze(0) for each in inputs))
        if isinstance(results, Value):
            return self.Squeeze(results, axes=[0]) if results.ndim else results
        return [self.Squeeze(each, axes=[0]) if each is not None and each.ndim else each for each in results]

    # Reductions.

    def reduce(self, name: str, input: Value, dim: Ints | None, keepdim: bool) -> Value:
        """No `dim` means all."""
        if not input.ndim:
            return input
        return self.op(f"Reduce{name}", input, axes=sorted(wrap_dims(dim, input.ndim)), keepdims=int(keepdim))

    def count(self, input: Value, dim: Ints | None) -> Any:
        """How many elements a reduction turns into one."""
        return math.prod(input.size(each) for each in wrap_dims(dim, input.ndim))

    def scan(self, combine: Callable[..., Any], dim: int, *inputs: Value) -> list[Value]:
        """A Hillis-Steele scan. `combine` takes the earlier of each input and then the later, and gives one of each."""

        def step(reach: Any, *lines: Value) -> list[Any]:
            earlier = [self.slice(each, dim, 0, -reach) for each in lines]
            joined = zip(lines, combine(*earlier, *(self.slice(each, dim, reach) for each in lines)), strict=True)
            return [reach * 2, *(self.cat([self.slice(old, dim, 0, reach), new], dim) for old, new in joined)]

        if not inputs[0].ndim:
            return list(inputs)
        return self.loop(lambda reach, *_: reach < inputs[0].size(dim), step, [self.constant(1), *inputs])[1:]

    # Writes.

    def scatter(self, input: Value, dim: int, index: Value, source: Any, reduction: str | None = None) -> Value:
        """`source` is broadcast to `index`. The reductions are "add", "mul", "max" and "min"."""
        if reduction in ("max", "min") and self.opset < 18:
            self.refuse("before opset 18")
        source = self.constant(source, input.dtype)
        wide = input.dtype._computed_as if reduction else input.dtype

        def write(input: Value, index: Value, source: Value) -> Value:
            updates = self.expand(source.to(wide), index.shape)
            return self.ScatterElements(input.to(wide), index.to(dtypes.int64), updates, axis=dim, reduction=reduction)

        return self.with_rank(1, write, input, index if index.ndim else index.unsqueeze(0), source).to(input.dtype)

    def scatter_slices(self, input: Value, dim: int, index: Value, source: Any, reduction: str | None = None) -> Value:
        """`index` is a vector that names whole slices."""
        sizes = [index.numel() if at == wrap_dim(dim, input.ndim) else size for at, size in enumerate(input.shape)]
        return self.scatter(
            input, dim, self.expand(self.along(index, dim, input.ndim), sizes or [1]), source, reduction
        )

    def overwritten(self, input: Value, pick: Callable[[Value], Value], source: Any, how: str | None = None) -> Value:
        """`input` with `source` at the elements that `pick` reads. Picking from their places tells which."""
        places = pick(self.reshape(self.arange(input.numel()), input.shape))
        source = self.constant(source, input.dtype)
        if (extra := source.ndim - places.ndim) > 0:
            source = self.Squeeze(source, axes=list(range(extra)))
        updates = self.expand(source, places.shape).flatten()
        return self.reshape(self.scatter(input.flatten(), 0, places.flatten(), updates, how), input.shape)

    # The rest.

    def op(self, name: str, *inputs: Any, **settings: Any) -> Any:
        if any(isinstance(each, Value) and each.dtype.is_complex for each in inputs):
            return complex_numbers.op(self, name, list(inputs), settings)
        return super().op(name, *inputs, **settings)

    def cast(self, input: Value, dtype: DType) -> Any:
        if input.constant is not None:
            return self.constant(
                (input.constant.real if not dtype.is_complex and dtype is not dtypes.bool else input.constant).to(dtype)
            )
        if dtype.is_complex:
            return self.complex(*(each.to(dtype.to_real()) for each in self.parts(input)))
        if input.dtype.is_complex:
            return input != 0 if dtype is dtypes.bool else self.parts(input)[0].to(dtype)
        return self.Cast(input, to=dtype)

    complex, parts = complex_numbers.joined, complex_numbers.parts_of

    def fourier(self, input: Value, dim: int, is_inverse: bool = False, is_half: bool = False) -> Value:
        """Along one dimension. The inverse divides by the length, and a half keeps what a real signal needs."""
        lines = input.movedim(dim, -1)
        pairs = self.stack(self.parts(lines), -1) if lines.dtype.is_complex else lines.unsqueeze(-1)
        rows = self.reshape(pairs, (math.prod(lines.shape[:-1]), *pairs.shape[-2:]))
        # For any length but a power of two, ONNX Runtime's method loses several digits.
        is_binary = self.is_static(length := lines.size(-1)) and length.bit_count() == 1
        found = self.DFT(rows if is_binary else rows.to(dtypes.float64), axis=1, inverse=is_inverse, onesided=is_half)
        found = self.reshape(found.to(rows.dtype), (*lines.shape[:-1], length // 2 + 1 if is_half else length, 2))
        return self.complex(found.select(-1, 0), found.select(-1, 1)).movedim(-1, dim)

    def draw(self, kind: str, sizes: Sequence[Any], dtype: DType) -> Value:
        """Standard "Normal" or "Uniform" numbers."""
        if not dtype.is_floating_point:
            self.refuse(f"for {dtype}")
        return self.op(f"Random{kind}Like", self.full(sizes, 0, dtype._computed_as), dtype=dtype._computed_as).to(dtype)
