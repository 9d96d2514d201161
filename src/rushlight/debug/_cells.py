"""Which cells of their storage some tensors read, cut down to what can be shown."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from .. import _core
from .._core import Tensor
from .._kinds.quantized import QuantizedTensor
from ._summary import format_form

# The most that is shown of a storage's cells, and of a tensor's matrices, rows and columns.
STRIP, MATRICES, ROWS, COLUMNS = 16, 3, 6, 8


class Cell(NamedTuple):
    number: int  # Its place in the storage.
    value: str


Row = list[Cell | None]  # None stands for what is left out.


def _ends(count: int, most: int) -> Sequence[int | None]:
    last = max(most // 3, 1)
    return range(count) if count <= most else [*range(most - last - 1), None, *range(count - last, count)]


def _value(element: Tensor) -> str:
    if element.is_meta:
        return "?"
    number = element.item()
    return str(int(number)) if isinstance(number, int) else f"{number:.{2 if isinstance(number, complex) else 3}g}"


class View:
    """One tensor. Its cells are counted in `unit` bytes, which are fewer than its own if a narrower view is shown."""

    def __init__(self, name: str, tensor: Tensor, unit: int) -> None:
        self.name, self.tensor, self.scale = name, tensor, tensor.itemsize // unit
        reaches = [(size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)]
        self.first = (tensor.storage_offset() + sum(each for each in reaches if each < 0)) * self.scale
        self.end = self.first + (sum(map(abs, reaches)) + 1) * self.scale if tensor.numel() else self.first

    def facts(self) -> list[str]:
        tensor = self.tensor
        kind = "contiguous" if tensor.is_contiguous() else "not contiguous"
        dtype = f", {tensor.dtype._name}" if self.scale > 1 else ""
        return [
            f"shape {tuple(tensor.shape)}{dtype}",
            f"strides {tensor.stride()}",
            f"offset {tensor.storage_offset()}, {kind}",
        ]

    def cells_read(self) -> set[int]:
        """It takes time in proportion to the storage, so it is for small ones."""
        cells = {self.tensor.storage_offset() * self.scale + each for each in range(self.scale)}
        for size, stride in zip(self.tensor.shape, self.tensor.stride(), strict=True):
            cells = {
                cell + at * stride * self.scale for cell in cells for at in range(size if stride else min(size, 1))
            }
        return cells

    def has_gaps(self) -> bool:
        distinct = prod(size for size, stride in zip(self.tensor.shape, self.tensor.stride(), strict=True) if stride)
        return distinct * self.scale < self.end - self.first

    def matrices(self) -> list[tuple[str, list[Row]]]:
        """The last two dimensions, for some indices of the others. Each has a caption if there are others."""
        tensor = self.tensor[(None,) * max(2 - self.tensor.ndim, 0)]
        *outer, height, width = tensor.shape
        found: list[tuple[str, list[Row]]] = []
        for flat in _ends(prod(outer), MATRICES) if tensor.numel() else ():
            if flat is None:
                found.append(("", [[None]]))
                continue
            index = tuple(flat // prod(outer[dim + 1 :]) % size for dim, size in enumerate(outer))
            columns = _ends(width, COLUMNS if height > 1 or outer else STRIP)
            rows = [[self._cell(tensor[index], row, column) for column in columns] for row in _ends(height, ROWS)]
            found.append((str(list(index)) if outer else "", rows))
        return found

    def _cell(self, matrix: Tensor, row: int | None, column: int | None) -> Cell | None:
        if row is None or column is None:
            return None
        return Cell(matrix[row, column].storage_offset() * self.scale, _value(matrix[row, column]))


class Group:
    """The tensors that share one storage."""

    def __init__(self, number: int, tensors: list[tuple[str, Tensor]]) -> None:
        narrowest = min((tensor for _, tensor in tensors), key=lambda tensor: tensor.itemsize)
        storage = narrowest.untyped_storage()
        self.size = storage.nbytes() // narrowest.itemsize
        self.views = [View(name, tensor, narrowest.itemsize) for name, tensor in tensors]
        whole = _core.view_storage(storage, narrowest.dtype, (self.size,), (1,), 0)
        self.strip: Row = [None if at is None else Cell(at, _value(whole[at])) for at in _ends(self.size, STRIP)]
        place = "" if narrowest.is_cpu else f" on {narrowest.device}"
        sharing = f", shared by {len(tensors)} tensors" if len(tensors) > 1 else ""
        self.title = f"Storage {number}: {format_form((self.size,), narrowest.dtype)}{place}{sharing}"


def grouped(tensors: list[tuple[str, Tensor]]) -> list[Group]:
    sharers: dict[object, list[tuple[str, Tensor]]] = {}
    for name, tensor in tensors:
        tensor = tensor._integers if isinstance(tensor, QuantizedTensor) else tensor
        storage = tensor.untyped_storage()
        # Two storages may borrow the same memory, as from one NumPy array.
        key = (storage.data_ptr(), storage.nbytes()) if tensor.is_cpu and storage.nbytes() else id(storage)
        sharers.setdefault(key, []).append((name, _core.alias_as(tensor, Tensor)))
    return [Group(number, each) for number, each in enumerate(sharers.values(), 1)]
