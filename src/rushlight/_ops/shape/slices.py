"""Views of parts of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count, pairwise
from operator import index
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Ints, Operand, Size, Tensor
from ..._dispatch.definitions import IndexedGrad, composite, view
from ..._dispatch.rules import ALONG_EXISTING_DIM, MOVES_ELEMENTS, NARROWS, SELECTS, UNBINDS
from .join import cat, stack


@view(
    shortcut=_core.select,
    batching=ALONG_EXISTING_DIM,
    quantized=MOVES_ELEMENTS,
    sparse=SELECTS,
    onnx=lambda g, input, dim, index: g.Gather(input, index, axis=dim),
)
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """The slice at one position of a dimension, without that dimension."""
    return _core.select(input, dim, index)


select.derivatives(
    input=lambda grad, dim, index: IndexedGrad(
        lambda total: total.select(dim, index).add_(grad),
        lambda aten, shape: aten.select_backward.default(grad, shape, dim, index),
    )
)


@view(shortcut=_core.narrow, batching=ALONG_EXISTING_DIM)
def _narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    return _core.narrow(input, dim, start, length)


def _bounds(size: int, start: int, length: int) -> tuple[int, int]:
    start += size if start < 0 else 0
    return start, start + length


@_narrow.rule("aten")
def _(aten: Any, input: Tensor, dim: int, start: int, length: int) -> Tensor:
    _core.narrow(input, dim, start, length)  # It refuses the bounds that a slice would clip.
    return aten.slice.Tensor(input, dim, *_bounds(input.size(dim), start, length))


@composite(quantized=MOVES_ELEMENTS, sparse=NARROWS)
def narrow(input: Tensor, dim: int, start: Operand, length: int) -> Tensor:
    """`length` positions of a dimension, from `start` on."""
    _check_not_scalar(input)
    if isinstance(start, Tensor) and (start.ndim or start.dtype._category != 1):
        raise RuntimeError(f"start must be a 0-d integer tensor, not {start.dtype} of shape {list(start.shape)}")
    return _narrow(input, dim, start, length)


@narrow.rule("onnx")
def _(g: Builder, input: Tensor, dim: int, start: Operand, length: int) -> Any:
    first = g.where(start < 0, start + input.size(dim), start)
    return g.slice(input, dim, first, first + length)


_narrow.derivatives(
    input=lambda grad, dim, start, length: IndexedGrad(
        lambda total: total.narrow(dim, start, length).add_(grad),
        lambda aten, shape: aten.slice_backward.default(grad, shape, dim, *_bounds(shape[dim], start, length), 1),
    )
)


def _check_not_scalar(input: Tensor) -> None:
    if not input.ndim:
        raise RuntimeError("a 0-d tensor has no dimension to cut")


def _with_zeros(grads: list[Tensor | None], shapes: Sequence[Sequence[int]]) -> list[Tensor]:
    model = next(grad for grad in grads if grad is not None)
    return [
        model.new_zeros(()).expand(shape) if grad is None else grad for grad, shape in zip(grads, shapes, strict=True)
    ]


def _piece_numbers(count: int) -> list[int]:
    """They are listed first, so that an absurd count is refused before its pieces fill the memory one by one."""
    try:
        return list(range(count))
    except (MemoryError, OverflowError):
        raise RuntimeError(f"not enough memory for {count} pieces") from None


@view(batching=ALONG_EXISTING_DIM, quantized=MOVES_ELEMENTS, sparse=UNBINDS)
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """All the slices of a dimension."""
    return tuple([_core.select(input, dim, index) for index in _piece_numbers(input.size(dim))])


def _unbind_gradient(grads: list[Tensor | None], dim: int) -> Tensor:
    shape = next(grad.shape for grad in grads if grad is not None)
    return stack(_with_zeros(grads, [shape] * len(grads)), dim)


unbind.derivatives(input=_unbind_gradient)


unbind.rule("onnx")(lambda g, input, dim: (input.select(dim, index) for index in count()))


@view(shortcut=_core.pieces, batching=ALONG_EXISTING_DIM)
def _pieces(input: Tensor, sizes: Ints, dim: int, node: str) -> tuple[Tensor, ...]:
    return _core.pieces(input, sizes, dim, node)


@_pieces.rule("aten")
def _(aten: Any, input: Tensor, sizes: Ints, dim: int, node: str) -> list[Tensor]:
    if node == "SplitBackward0":
        return aten.split.Tensor(input, sizes[0], dim)
    return aten.split_with_sizes.default(input, sizes, dim)


def _pieces_gradient(grads: list[Tensor | None], input_shape: Size, sizes: Ints, dim: int) -> Tensor:
    dim %= len(input_shape)
    return cat(_with_zeros(grads, [(*input_shape[:dim], size, *input_shape[dim + 1 :]) for size in sizes]), dim)


_pieces.derivatives(input=_pieces_gradient)


@composite(
    aliases=("unsafe_split_with_sizes",),
    quantized=MOVES_ELEMENTS,
    onnx=lambda g, input, split_sizes, dim: g.Split(input, split=split_sizes, axis=dim, outputs=len(split_sizes)),
)
def split_with_sizes(input: Tensor, split_sizes: Ints, dim: int = 0) -> tuple[Tensor, ...]:
    """Consecutive pieces of these sizes."""
    _check_not_scalar(input)
    if sum(split_sizes) != input.size(dim) or min(split_sizes, default=0) < 0:
        raise RuntimeError(
            f"the sizes {list(split_sizes)} do not add up to dimension {dim} of the shape {list(input.shape)}"
        )
    return _pieces(input, split_sizes, dim, "SplitWithSizesBackward0")


@composite(
    aliases=("unsafe_split",),
    keywords={"tensor": "input", "split_size": "split_size_or_sections"},
    quantized=MOVES_ELEMENTS,
)
def split(input: Tensor, split_size_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Consecutive pieces of one size, with a smaller last one if need be; or pieces of the sizes in a list."""
    if isinstance(split_size_or_sections, tuple | list):
        return split_with_sizes(input, split_size_or_sections, dim)
    _check_not_scalar(input)
    size, total = index(split_size_or_sections), input.size(dim)
    if size < 0 or (size == 0 and total):
        raise RuntimeError(f"pieces of size {size} cannot cover dimension {dim} of the shape {list(input.shape)}")
    return _even_pieces(input, size, total, dim) if total else _pieces(input, (0,), dim, "SplitBackward0")


def _even_pieces(input: Tensor, size: int, total: int, dim: int) -> tuple[Tensor, ...]:
    whole = (total - 1) // size
    return _pieces(input, (size,) * whole + (total - whole * size,), dim, "SplitBackward0")


@split.rule("onnx")
def _split_in_onnx(g: Builder, input: Tensor, split_size_or_sections: Any, dim: int) -> Any:
    size, total = split_size_or_sections, input.size(dim)
    if isinstance(size, list):
        return input.split_with_sizes(size, dim)
    if g.is_static(size, total) and total:
        return input.split_with_sizes([min(size, total - start) for start in range(0, total, size)], dim)
    return (g.slice(input, dim, at * size, (at + 1) * size) for at in count())


@composite(aliases=("unsafe_chunk",), quantized=MOVES_ELEMENTS)
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """At most `chunks` pieces, all but the last of one size."""
    _check_not_scalar(input)
    if chunks < 1:
        raise RuntimeError(f"expected at least one chunk, got {chunks}")
    total = input.size(dim)
    return _even_pieces(input, -(-total // chunks), total, dim) if total else split_with_sizes(input, [0] * chunks, dim)


chunk.rule("onnx")(
    lambda g, input, chunks, dim: _split_in_onnx(g, input, (input.size(dim) + (chunks - 1)) // chunks, dim)
)


@composite(
    keywords={
        "sections": "indices_or_sections",
        "indices": "indices_or_sections",
        "tensor_indices_or_sections": "indices_or_sections",
    },
    quantized=MOVES_ELEMENTS,
)
def tensor_split(input: Tensor, indices_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Exactly that many pieces, as even as can be; or the pieces between the positions in a list."""
    _check_not_scalar(input)
    cuts, total = indices_or_sections, input.size(dim)
    if isinstance(cuts, Tensor):
        if cuts.dtype is not _dtypes.int64 or cuts.ndim > 1:
            raise RuntimeError(f"expected an int64 number or vector, got {cuts.dtype} of shape {list(cuts.shape)}")
        cuts = cuts.tolist()
    if not isinstance(cuts, tuple | list):
        if (count := index(cuts)) < 1:
            raise RuntimeError(f"expected at least one section, got {cuts}")
        cuts = [piece * (total // count) + min(piece, total % count) for piece in _piece_numbers(count)[1:]]
    spans = (range(total)[start:end] for start, end in pairwise([0, *cuts, total]))
    return tuple(narrow(input, dim, span.start, len(span)) for span in spans)


@tensor_split.rule("onnx")
def _(g: Builder, input: Tensor, indices_or_sections: Any, dim: int) -> Any:
    cuts, total = indices_or_sections, input.size(dim)
    if isinstance(cuts, int):
        cuts = [piece * (total // cuts) + g.minimum(piece, total % cuts) for piece in range(1, cuts)]
    elif not isinstance(cuts, list):
        cuts = (
            [cuts.select(0, at) for at in range(cuts.example[0])] if cuts.ndim else g.refuse("for a count that varies")
        )
    return [g.slice(input, dim, start, end) for start, end in pairwise([0, *cuts, None])]
