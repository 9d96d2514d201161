"""Views by explicit strides, and the two nodes that tie any view's history to its base's."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.records import NamedTuple
from ..._base.typing import Call, Ints, Tensor
from ..._dispatch.callbacks import hook
from ..._dispatch.definitions import IndexedGrad, operator, view
from ..._dispatch.rules import MOVES_BY_STRIDES
from ..._names.publish import attribute
from ..memory.ranges import arange
from ..numbers.complex_views import view_as_complex, view_as_real


class Layout(NamedTuple):
    """Which cells of its storage a tensor shows."""

    shape: Ints
    strides: Ints
    offset: int
    is_complex: bool
    flips: int = 0  # Whether it shows them conjugated or negated.

    @property
    def may_overlap(self) -> bool:
        return _core.may_overlap_itself(self.shape, self.strides)

    def span(self) -> tuple[int, int]:
        reaches = [max(size - 1, 0) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        below, above = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
        return self.offset + below, self.offset + above + 1

    def in_reals(self) -> Layout:
        if not self.is_complex:
            return self
        return Layout((*self.shape, 2), (*(2 * stride for stride in self.strides), 1), 2 * self.offset, False)

    def read(self, cells: Tensor, first: int) -> Tensor:
        """This view of `cells`, whose first element stands for the cell `first`."""
        return as_strided(cells, self.shape, self.strides, cells.storage_offset() + self.offset - first)


@attribute
def _layout(self: Tensor) -> Layout:
    return Layout(self.shape, Tensor.stride(self), Tensor.storage_offset(self), self.dtype.is_complex, self._flips)


def _across_flips(grad: Tensor, base: Layout, view: Layout) -> Tensor:
    """A gradient of the view's shape, with the signs flipped in which the view differs from its base."""
    if base.flips == view.flips:
        return grad
    from ..._kinds.conjugated import flip_signs

    return flip_signs(grad, base.flips ^ view.flips, view.strides, view.offset)


class Cells:
    """The storage under a base and a view, as a vector of gradients. Beside reals, a complex number is two cells."""

    def __init__(self, base: Layout, view: Layout) -> None:
        self.splits_complex = base.is_complex != view.is_complex
        spans = [self._own(layout).span() for layout in (base, view)]
        self.first = min(start for start, _ in spans)
        self.count = max(end for _, end in spans) - self.first

    def _own(self, layout: Layout) -> Layout:
        return layout.in_reals() if self.splits_complex else layout

    def window(self, cells: Tensor, layout: Layout) -> Tensor:
        shown = self._own(layout).read(cells, self.first)
        return view_as_complex(shown.clone()) if self.splits_complex and layout.is_complex else shown

    def spread(self, grad: Tensor, layout: Layout) -> Tensor:
        """The sum of `grad` over the elements that show each cell."""
        grad = view_as_real(grad) if self.splits_complex and layout.is_complex else grad
        layout, cells = self._own(layout), grad.new_zeros(self.count)
        if layout.may_overlap:
            positions = layout.read(arange(self.count, device=grad.device), self.first)
            return cells.index_put_((positions,), grad, accumulate=True)
        layout.read(cells, self.first).copy_(grad)
        return cells

    def cleared(self, cells: Tensor, layout: Layout) -> Tensor:
        self._own(layout).read(cells, self.first).zero_()
        return cells

    def shared_out(self, cells: Tensor, layout: Layout) -> Tensor:
        """The gradient of each element. Elements that show one cell take equal parts of it."""
        if layout.may_overlap:
            dtype = cells.dtype.to_complex() if layout.is_complex else cells.dtype
            one = 1 + 1j if self.splits_complex and layout.is_complex else 1
            cells = cells / self.spread(cells.new_full(layout.shape, one, dtype=dtype), layout).real.clamp(min=1)
        return self.window(cells, layout)


def _is_plain_window(tensor: Tensor, base: Layout, view: Layout) -> bool:
    """Whether `view` can be read straight from `tensor`, a tensor of the base's shape."""
    (base_start, base_end), (start, end) = base.span(), view.span()
    is_inside = base.is_complex == view.is_complex and base_start <= start and end <= base_end
    return is_inside and tensor.stride() == base.strides and _core.is_dense(tensor) and not view.may_overlap


def _through_view(grad: Tensor, base: Layout, view: Layout) -> IndexedGrad:
    grad = _across_flips(grad, base, view)

    def add_into(total: Tensor) -> None:
        if _is_plain_window(total, base, view):
            view.read(total, base.offset).add_(grad)
        elif grad.numel() and total.numel():
            cells = Cells(base, view)
            total.add_(cells.shared_out(cells.spread(grad.to(grad.dtype._computed_as), view), base))

    return IndexedGrad(add_into)


@view(inplace=True, function=True, quantized=MOVES_BY_STRIDES)
def as_strided(input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None) -> Tensor:
    """A view of the tensor's storage with any shape, strides and offset that stay inside it."""
    return _core.restride(input, size, stride, input.storage_offset() if storage_offset is None else storage_offset)


as_strided.derivatives(
    input=lambda grad, input_layout, size, stride, storage_offset: _through_view(
        grad,
        input_layout,
        Layout(size, stride, input_layout.offset if storage_offset is None else storage_offset, *input_layout[3:]),
    )
)


@as_strided.rule("batching")
def _(call: Call, input: Tensor, size: Ints, stride: Ints) -> Any:
    rows = call.rows(input)
    if not rows.stride(0) and rows.requires_grad:
        return NotImplemented  # Samples that show the same cells would share their gradients.
    return call.run(input=rows, size=(call.size, *size), stride=(rows.stride(0), *stride))


@hook
@operator
def _view_of_base(base: Tensor, view: Tensor) -> None:
    """Recorded, never run: the history of a view whose base has been written."""


_view_of_base.derivatives(
    base=lambda grad, base_layout, view_layout: _through_view(grad, base_layout, view_layout), view=None
)


@hook
@operator
def _write_to_base(base: Tensor, view: Tensor) -> None:
    """Recorded, never run: the history of a base that has been written through a view."""


def _split_at_write(
    grads: list[Tensor], needs: tuple[bool, bool], base_layout: Layout, view_layout: Layout
) -> tuple[Tensor | None, Tensor]:
    # Reusing the gradient keeps a loop that fills a tensor row by row from copying all of it for each row.
    is_spare, grad = _core.holds_alone(grads, 0) and not _core.is_grad_enabled(), grads[0]
    if _is_plain_window(grad, base_layout, view_layout):
        inside = view_layout.read(grad, base_layout.offset).clone()
        outside = None if not needs[0] else grad if is_spare else grad.clone()
        if outside is not None:
            view_layout.read(outside, base_layout.offset).zero_()
        return outside, _across_flips(inside, base_layout, view_layout)
    if 0 in view_layout.shape:
        return grad, grad.new_zeros(view_layout.shape)
    cells = Cells(base_layout, view_layout)
    spread = cells.spread(grad, base_layout)
    inside = _across_flips(cells.shared_out(spread, view_layout).clone(), base_layout, view_layout)
    return cells.shared_out(cells.cleared(spread, view_layout), base_layout), inside


_write_to_base.derivatives(base=_split_at_write, view=_split_at_write)
