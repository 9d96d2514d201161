"""Reading and writing by index tensors along one dimension."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.dtypes import int64
from ..._base.errors import SliceIndexError
from ..._base.layouts import contiguous_format
from ..._base.typing import Builder, Call, Ints, Number, Operand, Size, Tensor
from ..._core import kernels, wrap_dim
from ..._devices.interface import Selection
from ..._dispatch.definitions import IndexedGrad, composite, mutating, operator
from ..._dispatch.rules import BY_SLICES, MOVES_ELEMENTS, SCATTERS, SELECTS_SLICES, WIDEST_ON_GPU
from ..checks import as_indices, check_same_dtype
from ..memory.create import filled
from ..memory.ranges import arange
from .scattering import scatter_into


def _at_least_1d(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim else _core.unsqueeze(tensor, 0)


def _walks_except(dim: int, ndim: int) -> list[int]:
    walks = list(range(ndim))
    walks[dim] = -1
    return walks


def select_elements(input: Tensor, dim: int, index: Tensor) -> Selection:
    """Pairs each element of `index` with the one of `input` that it names. Both have at least one dimension."""
    dim = wrap_dim(dim, input.ndim)
    fits = index.ndim == input.ndim and all(size <= input.size(at) or at == dim for at, size in enumerate(index.shape))
    if not fits and index.numel():
        raise RuntimeError(
            f"an index of shape {list(index.shape)} does not fit the shape {list(input.shape)} outside dimension {dim}"
        )
    walks = _walks_except(dim, input.ndim) if fits else [-1] * index.ndim
    return Selection((dim,), (as_indices(index),), walks, index.ndim, False, RuntimeError)


def select_slices(input: Tensor, dim: int, index: Tensor, wraps: bool = False) -> tuple[list[int], Selection]:
    """The shape of the slices of `input` that the vector `index` names, and how they pair with it."""
    if index.ndim > 1:
        raise IndexError(f"the index must be a vector, but its shape is {list(index.shape)}")
    dim = wrap_dim(dim, input.ndim)
    shape = list(input.shape)
    shape[dim] = index.numel()
    return shape, Selection(
        (dim,), (as_indices(index),), _walks_except(dim, len(shape)), dim + 1, wraps, SliceIndexError
    )


@operator(linear="input")
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """Pick along `dim` the elements that `index` names. With `sparse_grad` the gradient is a sparse tensor."""
    out = _core.empty(index.shape, input.dtype, input.device)
    source = _at_least_1d(input)
    kernels(input).gather(_at_least_1d(out), source, select_elements(source, dim, _at_least_1d(index)))
    return out


def elements_grad(grad: Tensor, dim: int, index: Tensor) -> IndexedGrad:
    return IndexedGrad.scattering(grad, lambda total, values: total.scatter_add_(dim, index, values))


def _gather_gradient(grad: Tensor, input_shape: Size, dim: int, index: Tensor, sparse_grad: bool) -> Any:
    if not sparse_grad:
        return elements_grad(grad, dim, index)
    from ..._kinds.sparse.bridge import sparse_from
    from ..._kinds.sparse.pattern import coo

    coordinates = index.new_empty((len(input_shape), index.numel()), dtype=int64)
    if coordinates.numel():
        index = _at_least_1d(index)
        for at, row in enumerate(coordinates.view(-1, *index.shape)):
            along = arange(index.size(at), device=index.device).view(-1, *[1] * (index.ndim - at - 1))
            row.copy_(index if at == dim % index.ndim else along)
    return sparse_from(coo(coordinates, input_shape), grad.reshape(-1))


gather.derivatives(input=_gather_gradient, index=None)


@gather.rule("batching")
def _(call: Call, input: Tensor, dim: int, index: Tensor) -> Any:
    dim = wrap_dim(dim, input.ndim)
    if not call.varies(input) and index.ndim == input.ndim > 0:
        # One long index reads the shared input, which then gets one gradient.
        found = call.run(index=call.rows(index).movedim(0, dim).flatten(dim, dim + 1))
        return found.unflatten(dim, (call.size, index.size(dim))).movedim(dim, 0).contiguous()
    found = call.run(input=call.rows(input, 1), index=call.rows(index, 1), dim=dim + 1)
    return found if index.ndim else found.view(call.size)


@gather.rule("onnx")
def _(g: Builder, input: Tensor, dim: int, index: Tensor) -> Any:
    if input.ndim != index.ndim or not input.ndim:
        return g.GatherElements(input.flatten(), index.flatten()).reshape(index.shape)
    return g.GatherElements(input, index, axis=dim)


def scatter_elements(input: Tensor, dim: int, index: Tensor, src: Operand, how: str) -> None:
    """The write behind `scatter_` and its kin. `how` is as for the kernel."""
    input, index = _at_least_1d(input), _at_least_1d(index)
    selection = select_elements(input, dim, index)
    if not isinstance(src, Tensor):
        values = _core.expand(filled(_core.empty((), input.dtype, input.device), src), index.shape)
    else:
        check_same_dtype(input, src)
        src = _at_least_1d(src)
        if index.numel() and (src.ndim != index.ndim or any(map(int.__gt__, index.shape, src.shape))):
            raise RuntimeError(
                f"an index of shape {list(index.shape)} does not fit within a source of shape {list(src.shape)}"
            )
        values = src[tuple(map(slice, index.shape))] if index.numel() else src.new_empty(index.shape)
    scatter_into(input, values, selection, how)


def scatter_in_onnx(g: Builder, input: Tensor, dim: int, index: Tensor, src: Any, reduction: str | None) -> Any:
    if not g.is_static(src) and src.ndim == index.ndim and src.dims != index.dims:  # type: ignore[attr-defined]
        src = g.Slice(src, [0] * src.ndim, index.shape)
    return g.scatter(input, dim, index, src, reduction)


def scattered_gradient(grad: Tensor, dim: int, index: Tensor, src_shape: Size) -> Any:
    """The gradient of a source of which only the part under `index` was used."""
    picked = gather(grad, dim, index)
    if index.shape == src_shape:
        return picked
    if not index.numel():
        return grad.new_zeros(src_shape)
    return IndexedGrad(
        lambda total: total[tuple(map(slice, index.shape))].add_(picked) if total.ndim else total.add_(picked.sum())
    )


SCATTER_REDUCTIONS = {None: "assign", "add": "sum", "multiply": "prod"}


@mutating(outplace=contiguous_format, keywords={"value": "src"}, batching=SCATTERS)
def scatter_(input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | None = None) -> None:
    """Write each element of `src`, or one number, to the position along `dim` that `index` names."""
    if reduce not in SCATTER_REDUCTIONS:
        raise RuntimeError(f"reduce must be 'add' or 'multiply', not {reduce!r}")
    scatter_elements(input, dim, index, src, SCATTER_REDUCTIONS[reduce])


def _scatter_gradients(
    grad: Tensor, needs: tuple[bool, bool], dim: int, index: Tensor, src_shape: Size, reduce: str | None
) -> Any:
    if reduce == "multiply":
        raise NotImplementedError("scatter() has no derivative with reduce='multiply'; use scatter_reduce()")
    of_input = (grad if reduce else grad.scatter(dim, index, 0)) if needs[0] else None
    return of_input, scattered_gradient(grad, dim, index, src_shape) if needs[1] else None


scatter_.derivatives(input=_scatter_gradients, src=_scatter_gradients, index=None)


scatter_.rule("onnx")(
    lambda g, input, dim, index, src, reduce: scatter_in_onnx(g, input, dim, index, src, reduce and reduce[:3])
)


@mutating(outplace=contiguous_format, batching=SCATTERS, autocast=WIDEST_ON_GPU, linear="input src")
def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> None:
    """Add each element of `src` at the position along `dim` that `index` names."""
    scatter_elements(input, dim, index, src, "sum")


scatter_add_.derivatives(input=lambda grad: grad, src=scattered_gradient, index=None)


scatter_add_.rule("onnx")(lambda g, input, dim, index, src: scatter_in_onnx(g, input, dim, index, src, "add"))


@operator(shortcut=_core.cpu.plain_index_select, quantized=MOVES_ELEMENTS, linear="input", sparse=SELECTS_SLICES)
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` that the vector `index` names."""
    source = _at_least_1d(input)
    shape, selection = select_slices(source, dim, index)
    out = _core.empty(shape, input.dtype, input.device)
    kernels(input).gather(out, source, selection)
    return out if input.ndim else out.view(())


index_select.derivatives(
    input=lambda grad, dim, index: IndexedGrad.scattering(
        grad, lambda total, values: total.index_add_(dim, index, values)
    ),
    index=None,
)


def _for_each_element(index: Tensor, dim: int, shape: Ints) -> Tensor:
    """A vector that names slices along `dim`, as an index of their elements."""
    sizes = (*shape[:dim], index.numel(), *shape[dim + 1 :])
    return index.view(index.numel(), *[1] * (len(shape) - dim - 1)).expand(sizes)


@index_select.rule("batching")
def _(call: Call, input: Tensor, dim: int, index: Tensor) -> Any:
    if not (call.varies(index) and input.ndim and index.ndim <= 1):
        return call.apply(BY_SLICES)
    dim = wrap_dim(dim, input.ndim)
    return input.gather(dim, _for_each_element(index, dim, input.shape))


@index_select.rule("onnx")
def _(g: Builder, input: Tensor, dim: int, index: Tensor) -> Any:
    return g.Gather(input, index.flatten(), axis=dim) if input.ndim else input


def scatter_slices(input: Tensor, dim: int, index: Tensor, source: Tensor, how: str, scale: Number = 1) -> None:
    """The write behind `index_add_` and its kin. `how` is as for the kernel."""
    check_same_dtype(input, source)
    if scale != 1:
        wide = source.dtype._computed_as
        source = source.to(wide) * source.new_full((), scale, dtype=wide)
    input, source = _at_least_1d(input), _at_least_1d(source)
    shape, selection = select_slices(input, dim, index)
    if list(source.shape) != shape:
        raise RuntimeError(
            f"the source must have shape {shape}, to match the index and the tensor, not {list(source.shape)}"
        )
    scatter_into(input, source, selection, how)


@mutating(outplace=contiguous_format, linear="input source")
def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> None:
    """Add `alpha` times each slice of `source` to the slice along `dim` that `index` names."""
    scatter_slices(input, dim, index, source, "sum", alpha)


index_add_.derivatives(
    input=lambda grad: grad,
    source=lambda grad, dim, index, alpha, source_shape: (
        grad.index_select(dim, index).reshape(source_shape) * alpha.conjugate()
    ),
    index=None,
)


@index_add_.rule("batching")
def _(call: Call, input: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Number) -> Any:
    if not (call.varies(index) and input.ndim and index.ndim <= 1 and source.ndim == input.ndim):
        return call.apply(BY_SLICES)
    dim = wrap_dim(dim, input.ndim)
    spread = _for_each_element(index, dim, input.shape)
    if source.shape != spread.shape:
        return NotImplemented
    scaled = source if alpha == 1 else source * source.new_full((), alpha, dtype=source.dtype._computed_as)
    return (input.scatter_add_ if call.writes else input.scatter_add)(dim, spread, scaled)


index_add_.rule("onnx")(
    lambda g, input, dim, index, source, alpha: g.scatter_slices(input, dim, index, source * alpha, "add")
)


@composite
def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at these positions of the flattened tensor."""
    return input.reshape(-1)[as_indices(index).reshape(-1)].view(index.shape)


@composite
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, where the other dimensions broadcast and negative indices count from the end.

    Without `dim`, both tensors are flattened.
    """
    indices = as_indices(indices)
    if dim is None:
        input, indices, dim = input.reshape(-1), indices.reshape(-1), 0
    if input.ndim != indices.ndim:
        raise RuntimeError(f"the shapes {list(input.shape)} and {list(indices.shape)} differ in their dimensions")
    length, dim = input.size(dim), wrap_dim(dim, input.ndim)
    shape = list(_core.broadcast_shapes([(*each.shape[:dim], 1, *each.shape[dim + 1 :]) for each in (input, indices)]))
    shape[dim] = -1
    if not indices.is_meta and indices.numel() and indices._all_samples.min() < 0:
        indices = indices.where((indices >= 0) | (indices < -length), indices + length)
    return gather(input.expand(shape), dim, indices.expand(shape))


@take_along_dim.rule("onnx")
def _(g: Builder, input: Tensor, indices: Tensor, dim: int | None) -> Any:
    if dim is None:
        return g.Gather(input.flatten(), indices.flatten())
    sizes, others = (
        [1 if at == dim % input.ndim else size for at, size in enumerate(each.shape)] for each in (indices, input)
    )
    return g.GatherElements(g.Expand(input, sizes), g.Expand(indices, others), axis=dim)
